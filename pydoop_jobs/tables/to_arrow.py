"""Builds an Arrow array of a given type, which holds some Python values exactly or not at all."""

import itertools
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydoop_jobs.formats.lazy import pa
from pydoop_jobs.tables.schemas import is_list, is_tuple
from pydoop_jobs.tables.values import CannotHold, hashable, plain_column


def array_of(values: Sequence[Any], kind: "pa.DataType") -> "pa.Array":
    """Return the values as an array of a type. Raise `CannotHold` if that would change one.

    Two changes count as asked for by the type: a float is rounded to a narrower float, and a date
    is its midnight in a column of timestamps.
    """
    try:
        return _array(plain_column(values), kind)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as failure:
        raise CannotHold(str(failure)) from None


def _array(values: Sequence[Any], kind: "pa.DataType") -> "pa.Array":
    if all(each is None for each in values):
        return pa.nulls(len(values), kind)
    if pa.types.is_dictionary(kind):
        return array_of(values, kind.value_type).dictionary_encode().cast(kind)
    if kind == pa.uuid():
        _require(values, UUID)
        return pa.ExtensionArray.from_storage(
            kind, pa.array([each and each.bytes for each in values], kind.storage_type)
        )
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _array(values, kind.storage_type))
    if pa.types.is_map(kind):
        return _maps(values, kind)
    if is_list(kind):
        return _lists(values, kind)
    if pa.types.is_struct(kind):
        return _structs(values, kind)
    if pa.types.is_temporal(kind):
        return _times(values, kind)
    return _scalars(values, kind)


def _require(values: Sequence[Any], *classes: type, but: type | tuple[()] = ()) -> set[type]:
    """Return the values' classes. Raise `CannotHold` if one is not in `classes`, or is in `but`."""
    found = set(map(type, values)) - {type(None)}
    for kind in found:
        if not issubclass(kind, classes) or issubclass(kind, but):
            raise CannotHold(f"it has no place for a {kind.__name__}")
    return found


def _scalars(values: Sequence[Any], kind: "pa.DataType") -> "pa.Array":
    if pa.types.is_boolean(kind):
        _require(values, bool)
    elif pa.types.is_integer(kind):
        if _require(values, int, float, Decimal, but=bool) != {int}:
            values = [each if each is None else _whole(each) for each in values]
    elif pa.types.is_floating(kind):
        _require(values, int, float, but=bool)
        return pa.array(values, pa.float64()).cast(kind)
    elif pa.types.is_decimal(kind):
        _require(values, int, Decimal, but=bool)
    elif "string" in str(kind):
        _require(values, str)
    else:
        _require(values, bytes, bytearray)
    array = pa.array(values, kind)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _whole(number: Any) -> int:
    if int(number) != number:
        raise CannotHold(f"{number} is not a whole number")
    return int(number)


def _times(values: Sequence[Any], kind: "pa.DataType") -> "pa.Array":
    if pa.types.is_date(kind):
        _require(values, date, but=datetime)
        return pa.array(values, pa.date32()).cast(kind)
    if pa.types.is_duration(kind):
        _require(values, timedelta)
        return _with_nanoseconds(values, pa.duration("us"), "nanoseconds", kind)
    if pa.types.is_time(kind):
        _require(values, time)
        _require_zones(values, is_zoned=False)
        return pa.array(values, pa.time64("us")).cast(kind)
    if not all(issubclass(each, datetime) for each in _require(values, date)):
        values = [_midnight(each) if type(each) is date else each for each in values]
    _require_zones(values, is_zoned=bool(kind.tz))
    return _with_nanoseconds(values, pa.timestamp("us", kind.tz), "nanosecond", kind)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time())


def _require_zones(times: Sequence[Any], *, is_zoned: bool) -> None:
    if any((each.tzinfo is not None) != is_zoned for each in times if each is not None):
        lost = 'the type has no zone, unlike pyarrow.timestamp("us", "UTC")'
        raise CannotHold("the type has a time zone, and the value has none" if is_zoned else lost)


def _with_nanoseconds(
    values: Sequence[Any], coarse: "pa.DataType", attribute: str, kind: "pa.DataType"
) -> "pa.Array":
    """Convert times or durations, whose `attribute` may hold nanoseconds, as those of pandas do."""
    array = pa.array(values, coarse)
    if set(map(type, values)) <= {datetime, timedelta, type(None)}:
        return array.cast(kind)
    nanoseconds = [getattr(each, attribute, 0) for each in values]
    if not any(nanoseconds):
        return array.cast(kind)
    if kind.unit != "ns":
        raise CannotHold("its nanoseconds would be lost")
    counts = zip(array.cast(pa.int64()).to_pylist(), nanoseconds, strict=True)
    exact = [None if count is None else 1000 * count + more for count, more in counts]
    return pa.array(exact, pa.int64()).cast(kind)


def _offsets_and_mask(values: Sequence[Any]) -> tuple["pa.Array", "pa.Array"]:
    sizes = (0 if each is None else len(each) for each in values)
    return pa.array(itertools.accumulate(sizes, initial=0), pa.int32()), _mask(values)


def _mask(values: Sequence[Any]) -> "pa.Array":
    return pa.array([each is None for each in values], pa.bool_())


def _lists(values: Sequence[Any], kind: "pa.DataType") -> "pa.Array":
    _require(values, list, tuple)
    offsets, mask = _offsets_and_mask(values)
    items = array_of(list(itertools.chain.from_iterable(filter(None, values))), kind.value_type)
    if pa.types.is_list(kind):  # Arrow's cast would damage a list of the null type.
        return pa.ListArray.from_arrays(offsets, items, kind, mask=mask)
    return pa.ListArray.from_arrays(offsets, items, mask=mask).cast(kind)


def _maps(values: Sequence[Any], kind: "pa.DataType") -> "pa.Array":
    _require(values, dict)
    offsets, mask = _offsets_and_mask(values)
    filled = list(filter(None, values))
    keys = array_of(list(map(hashable, itertools.chain.from_iterable(filled))), kind.key_type)
    if keys.null_count:
        raise CannotHold("a map's key cannot be None")
    items = array_of(list(itertools.chain.from_iterable(map(dict.values, filled))), kind.item_type)
    return pa.MapArray.from_arrays(offsets, keys, items, kind, mask=mask)


def _structs(values: Sequence[Any], kind: "pa.DataType") -> "pa.Array":
    names = [field.name for field in kind]
    if _require(values, tuple if is_tuple(kind) else dict) and is_tuple(kind):
        values = [each and dict(zip(names, each, strict=True)) for each in values]
    if unknown := set().union(*filter(None, values)) - set(names):
        raise CannotHold(f"it has no field {min(map(repr, unknown))}")
    if not names:
        return pa.array(values, kind)
    children = [
        array_of([each.get(field.name) if each else None for each in values], field.type)
        for field in kind
    ]
    return pa.StructArray.from_arrays(children, fields=list(kind), mask=_mask(values))
