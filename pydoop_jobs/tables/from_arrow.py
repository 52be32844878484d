"""Gives an Arrow array's values as Python's, exactly or not at all."""

import functools
import itertools
from collections.abc import Iterable
from datetime import date
from typing import Any

from pydoop_jobs.formats.lazy import arrays, pa, pc
from pydoop_jobs.tables.nanoseconds import with_nanosecond
from pydoop_jobs.tables.schemas import is_list, is_tuple
from pydoop_jobs.tables.values import CannotHold, Map, hashable


def values_of(array: "pa.Array | pa.ChunkedArray") -> list[Any]:
    """Return an array's values. Raise `CannotHold` if Python's types cannot hold one of them."""
    if isinstance(array, pa.ChunkedArray):
        if array.num_chunks == 1:
            return values_of(array.chunk(0))
        return list(itertools.chain.from_iterable(map(values_of, array.chunks)))
    kind = array.type
    if pa.types.is_dictionary(kind):
        return values_of(array.dictionary_decode())
    if pa.types.is_map(kind):
        return _maps(array)
    if is_list(kind):
        return _lists(array)
    if pa.types.is_struct(kind) and len(kind):
        return _structs(array)
    if pa.types.is_temporal(kind):
        return _times(array)
    try:
        return array.to_pylist()
    except ValueError as failure:
        raise CannotHold(str(failure)) from None


def _with_nulls(array: "pa.Array", values: Iterable[Any]) -> list[Any]:
    """Return the values, with None wherever the array has a null."""
    if not array.null_count:
        return list(values)
    validity = array.is_valid().to_pylist()
    return [value if is_valid else None for value, is_valid in zip(values, validity, strict=True)]


def _lists(array: "pa.Array") -> list[Any]:
    items = iter(values_of(array.flatten()))
    sizes = pc.list_value_length(array).to_pylist()
    return [None if size is None else list(itertools.islice(items, size)) for size in sizes]


def _structs(array: "pa.Array") -> list[Any]:
    rows = zip(*map(values_of, array.flatten()), strict=True)
    if is_tuple(array.type):
        return _with_nulls(array, rows)
    names = [field.name for field in array.type]
    if len(set(names)) < len(names):
        raise CannotHold("two fields of a struct have one name")
    return _with_nulls(array, (dict(zip(names, row, strict=True)) for row in rows))


def as_entries(maps: "pa.Array") -> "pa.Array":
    """Return an Arrow array of maps as an array of lists of key-and-value structs."""
    return maps.view(pa.list_(pa.struct([maps.type.key_field, maps.type.item_field])))


def _maps(array: "pa.Array") -> list[Any]:
    entries = as_entries(array)
    keys, items = map(values_of, entries.flatten().flatten())
    pairs = zip(map(hashable, keys), items, strict=True)
    sizes = pc.list_value_length(entries).to_pylist()
    try:
        maps = [None if size is None else Map(itertools.islice(pairs, size)) for size in sizes]
    except TypeError:
        raise CannotHold(f"a dict cannot have keys of the type {array.type.key_type}") from None
    if sum(map(len, filter(None, maps))) < len(keys):
        raise CannotHold("a map has one key twice")
    return maps


def _times(array: "pa.Array") -> list[Any]:
    kind = array.type
    if pa.types.is_time(kind):
        try:
            array.validate(full=True)
        except pa.ArrowInvalid:  # Arrow would give 24:00 as the midnight before it.
            raise CannotHold("a time of day is not below 24:00") from None
    try:
        if kind in (pa.date32(), pa.timestamp("us")) and not array.null_count and len(array):
            return _plain_times(array)
        if getattr(kind, "unit", "") != "ns" or (_has_pandas() and not pa.types.is_time(kind)):
            return array.to_pylist()
        if pa.types.is_timestamp(kind):
            return _fine_moments(array)
        return array.cast(
            pa.time64("us") if pa.types.is_time(kind) else pa.duration("us")
        ).to_pylist()
    except pa.ArrowInvalid as failure:
        lost = "the nanoseconds of " if "would lose" in str(failure) else ""
        raise CannotHold(f"Python's types cannot hold {lost}a {kind} ({failure})") from None
    except (OverflowError, ValueError):
        raise CannotHold(f"a {kind} lies outside Python's range, the years 1 to 9999") from None


def _plain_times(array: "pa.Array") -> list[Any]:
    """Convert days, or times with no zone, through NumPy, which is many times quicker."""
    is_days = array.type == pa.date32()
    counts = arrays.to_numpy(array.view(pa.int32() if is_days else pa.int64()))
    times = counts.astype("datetime64[D]" if is_days else "datetime64[us]")
    if not all(isinstance(each.item(), date) for each in (times.min(), times.max())):
        raise OverflowError  # NumPy gives a number for such a time.
    return times.tolist()


@functools.cache
def _has_pandas() -> bool:
    try:
        import pandas  # noqa: F401
    except ImportError:
        return False
    return True


def _fine_moments(array: "pa.Array") -> list[Any]:
    """Convert timestamps in nanoseconds, which Arrow itself can give only as pandas' objects."""
    counts = array.cast(pa.int64())
    whole = pc.floor_temporal(counts.cast(pa.timestamp("ns")), unit="microsecond")
    moments = whole.cast(pa.timestamp("us")).cast(pa.timestamp("us", array.type.tz)).to_pylist()
    return [
        moment and with_nanosecond(moment, count % 1000)
        for moment, count in zip(moments, counts.to_pylist(), strict=True)
    ]


def unreadable_rows(table: "pa.Table") -> dict[int, str]:
    """Return, by its index, why each row of a table cannot be given as Python's values."""
    causes: dict[int, str] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        for index, cause in _unreadable(column, 0):
            causes.setdefault(index, f"in the column {name}, {cause}")
    return causes


def _unreadable(column: "pa.ChunkedArray", first: int) -> Iterable[tuple[int, CannotHold]]:
    try:
        values_of(column)
    except CannotHold as cause:
        if len(column) == 1:
            return [(first, cause)]
        half = len(column) // 2
        return [*_unreadable(column[:half], first), *_unreadable(column[half:], first + half)]
    return []
