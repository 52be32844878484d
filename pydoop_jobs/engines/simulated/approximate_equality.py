"""Compares two answers but for rounding, since a sum of floats depends on its terms' order."""

import dataclasses
import math
import re
from collections import deque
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
            self.total += _magnitude(value, {})

    def grouped(self, groups: object) -> None:
        pass

    def summary(self) -> float:
        return self.total


def rounding_noise(magnitudes: Iterable[float]) -> float:
    """Return how far from zero a sum of terms of these sizes may fall by rounding alone."""
    return min(1e-6, 1e-13 * sum(magnitudes))


def _as_python(item: Any) -> Any:
    """Return a NumPy array or scalar as Python's lists and numbers, and anything else unchanged."""
    return item.tolist() if hasattr(item, "tolist") and not isinstance(item, type) else item


def _magnitude(item: Any, met: dict[int, Any]) -> float:
    """Return the sum of the absolute floats in a value. `met` has the containers seen so far."""
    item = _as_python(item)
    if isinstance(item, float):
        return abs(item) if math.isfinite(item) else 0.0
    if not isinstance(item, list | tuple | dict) or id(item) in met:
        return 0.0
    met[id(item)] = item
    items = item.values() if isinstance(item, dict) else item
    return sum(_magnitude(each, met) for each in items)


class Comparison:
    """Compares two keys or values, whose floats may differ by `noise`."""

    def __init__(self, noise: float) -> None:
        self.noise = noise
        # The objects that have been compared, since they may refer to each other in a circle.
        self.met: dict[tuple[int, int], tuple[Any, Any]] = {}

    def same(self, one: Any, other: Any) -> bool:
        """Return whether two objects are equal but for rounding."""
        if one is other or (id(one), id(other)) in self.met:
            return True
        one, other = _as_python(one), _as_python(other)
        if {type(one), type(other)} == {float, int} or (
            isinstance(one, float) and isinstance(other, float | int)
        ):
            is_close = math.isclose(one, other, abs_tol=self.noise)
            return is_close or (math.isnan(one) and math.isnan(other))
        if isinstance(one, bytes) and isinstance(other, bytes):
            return one == other or self.same(_fields(one), _fields(other))
        self.met[id(one), id(other)] = one, other
        if isinstance(one, dict) and isinstance(other, dict):
            return one.keys() == other.keys() and all(self.same(one[x], other[x]) for x in one)
        if type(one) is type(other) and isinstance(one, list | tuple | deque):
            return len(one) == len(other) and all(map(self.same, one, other))
        if type(one) is type(other) and _is_compared_by_fields(one):
            return self.same(object.__getstate__(one), object.__getstate__(other))
        try:
            if one == one:
                return bool(one == other)
        except (ValueError, ArithmeticError):  # Its `==` has met an array, or a signalling NaN.
            pass
        return repr(one) == repr(other)  # As for a NaN, which equals nothing.


def _is_compared_by_fields(item: Any) -> bool:
    """Return whether an object is a dataclass, or has no `==` that looks at its contents."""
    has_no_equality = type(item).__eq__ is object.__eq__
    return not isinstance(item, type) and (has_no_equality or dataclasses.is_dataclass(item))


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
        if not Comparison(noise).same(expected, found):
            return f"{_shown(expected)!r:.300} became {_shown(found)!r:.300}"
    return f"{len(pairs)} pairs became {len(other)}" if len(pairs) != len(other) else None


def _shown(pair: tuple[Any, Any]) -> Any:
    """Return a pair for a message: unchanged, or as text if it is a Streaming script's line."""
    key, value = pair
    return key.decode(errors="replace") if isinstance(key, bytes) and value is None else pair
