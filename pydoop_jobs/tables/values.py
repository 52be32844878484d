"""Turns the values that a job emits into the plain Python values that a table's cells hold."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from pydoop_jobs.formats.printing import StandsForText, in_full
from pydoop_jobs.tables.nanoseconds import with_nanosecond

SIMPLE = {str, int, float, bool, type(None)}
SCALARS = SIMPLE | {bytes, date, datetime}
ALREADY_PLAIN = SCALARS | {list, tuple, dict}
EPOCH = datetime(1970, 1, 1)


class CannotHold(Exception):
    """Raised when a column's type or a table's format would change a value. It says how."""


class Map(dict[Any, Any]):
    """A dict that is stored as one cell of a map column, since its keys are data and not names."""

    __slots__ = ()


def is_map(item: dict[Any, Any]) -> bool:
    """Return whether a dict is one cell of a map column, and not a set of named fields."""
    return isinstance(item, Map | Counter) or not all(isinstance(name, str) for name in item)


def plain(item: Any) -> Any:
    """Convert a NumPy or pandas value, a set or a dataclass to a built-in Python value.

    A set becomes a sorted list, and a dataclass or a named tuple a dict. Its items do not change.
    """
    if type(item) in ALREADY_PLAIN:
        return item
    if type(item).__name__ in ("NAType", "NaTType"):  # These are pandas' missing values.
        return None
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    if isinstance(item, tuple) and hasattr(item, "_fields"):
        return dict(zip(item._fields, item, strict=True))
    if isinstance(item, StandsForText):
        return str(item)
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    if not hasattr(item, "tolist"):
        return item
    if hasattr(item, "to_dict"):
        return _from_series(item)
    if getattr(getattr(item, "dtype", None), "kind", "") in ("M", "m"):
        return list(map(plain, item)) if item.ndim else _from_numpy_time(item[()])
    return item.tolist()


def hashable(key: Any) -> Any:
    """Return a map's key with plain tuples in place of lists and named tuples."""
    return tuple(map(hashable, key)) if isinstance(key, list | tuple) else key


def plain_column(items: Sequence[Any]) -> Sequence[Any]:
    """Return a column with its NumPy, pandas and other special values made built-in ones."""
    return items if set(map(type, items)) <= ALREADY_PLAIN else list(map(plain, items))


def _from_series(series: Any) -> Any:
    """Return a pandas Series as a list, or as a dict if its index names the items."""
    labels, values = series.index.tolist(), series.tolist()
    if labels == list(range(len(values))):
        return values
    pairs = list(zip(labels, values, strict=True))
    return dict(pairs) if series.index.is_unique else pairs


def _from_numpy_time(time: Any) -> Any:
    """Convert a NumPy time or duration, or return it unchanged if Python's types cannot hold it."""
    if not isinstance(held := time.item(), int):
        return held
    in_microseconds = time.astype(f"{time.dtype.kind}8[us]")
    is_in_months = time.dtype.str.endswith(("[Y]", "[M]"))
    if not is_in_months and in_microseconds == time and not isinstance(in_microseconds.item(), int):
        return in_microseconds.item()
    if time.dtype.str.endswith("M8[ns]"):
        return with_nanosecond(EPOCH + timedelta(microseconds=held // 1000), held % 1000)
    return time


def as_text(item: Any) -> str:
    """Return a value as text for people, such as a chart's label or a folder's name."""
    text = item.decode(errors="backslashreplace") if isinstance(item, bytes) else in_full(item)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
