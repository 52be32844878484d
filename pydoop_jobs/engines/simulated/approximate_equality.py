"""Compares two answers but for rounding, since a sum of floats depends on its terms' order."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

NUMBER = re.compile(rb"(-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)")


class MagnitudeWatcher:
    """Adds up the absolute values of the floats that a mapper emits, to bound rounding error."""

    def __init__(self, translation: object) -> None:
        self.total = 0.0

    def read(self, name: str, records: object) -> None:
        pass

    def emitted(self, role: str, context: object, key: Any, value: Any) -> None:
        if role == "mapper":
            self.total += _magnitude(value)

    def grouped(self, groups: object) -> None:
        pass

    def summary(self) -> float:
        return self.total


def rounding_noise(magnitudes: Iterable[float]) -> float:
    """Return how far from zero a sum of terms of these sizes may fall by rounding alone."""
    return min(1e-6, 1e-13 * sum(magnitudes))


def _magnitude(item: Any) -> float:
    if isinstance(item, float):
        return abs(item) if math.isfinite(item) else 0.0
    if isinstance(item, list | tuple | dict):
        return sum(map(_magnitude, item.values() if isinstance(item, dict) else item))
    return _magnitude(item.tolist()) if hasattr(item, "tolist") else 0.0


def same(one: Any, other: Any, noise: float) -> bool:
    """Return whether two keys or values are equal but for rounding.

    Floats may differ by `noise`.
    """
    if {type(one), type(other)} == {float, int} or (
        isinstance(one, float) and isinstance(other, float | int)
    ):
        return math.isclose(one, other, abs_tol=noise) or (math.isnan(one) and math.isnan(other))
    if isinstance(one, bytes) and isinstance(other, bytes):
        return one == other or same(_fields(one), _fields(other), noise)
    if isinstance(one, list | tuple) and type(one) is type(other):
        return len(one) == len(other) and all(
            same(*two, noise) for two in zip(one, other, strict=True)
        )
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key], noise) for key in one)
    if hasattr(one, "tolist") and hasattr(other, "tolist"):
        return same(one.tolist(), other.tolist(), noise)
    if type(one) is type(other) and hasattr(one, "__dict__") and not isinstance(one, type):
        by_fields = type(one).__eq__ is object.__eq__ or hasattr(one, "__dataclass_fields__")
        if by_fields:
            return same(vars(one), vars(other), noise)
    return bool(one == other)


def _fields(line: bytes) -> list[str | int | float]:
    """Return a script's line as its numbers, and the text between them."""
    fields: list[str | int | float] = []
    for place, field in enumerate(NUMBER.split(line)):
        is_float = place % 2 and not field.lstrip(b"-").isdigit()
        is_int = place % 2 and not is_float and len(field) < 20
        fields.append(float(field) if is_float else int(field) if is_int else field.hex())
    return fields


def first_difference(pairs: Sequence[Any], other: Sequence[Any], noise: float) -> str | None:
    """Describe the first pair in which two outputs differ beyond `noise`, or return None."""
    for expected, found in zip(pairs, other, strict=False):
        if not same(expected, found, noise):
            return f"{_shown(expected)!r:.300} became {_shown(found)!r:.300}"
    return f"{len(pairs)} pairs became {len(other)}" if len(pairs) != len(other) else None


def _shown(pair: tuple[Any, Any]) -> Any:
    """Return a pair for a message: unchanged, or as text if it is a Streaming script's line."""
    key, value = pair
    return key.decode(errors="replace") if isinstance(key, bytes) and value is None else pair
