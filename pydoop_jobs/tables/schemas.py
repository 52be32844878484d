"""Chooses the Arrow type of a column of Python values, and the schema of several sets of rows.

Arrow's own choice follows the first values, and cuts the others to fit. Here a type follows the
values' classes, so that one job writes one schema on every day's data.
"""

import base64
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.lazy import pa
from pydoop_jobs.tables.columns import MAX_COLUMNS, too_many_columns
from pydoop_jobs.tables.values import CannotHold, hashable, is_map, plain_column

TUPLE_MARK = {b"python": b"tuple"}  # The metadata of the fields of a struct that was a tuple.


@functools.cache
def _scalar_types() -> dict[type, "pa.DataType"]:
    """Return the Arrow type of each Python class. A subclass comes before its base."""
    return {
        bool: pa.bool_(),
        int: pa.int64(),
        float: pa.float64(),
        str: pa.string(),
        bytes: pa.binary(),
        bytearray: pa.binary(),
        Decimal: pa.decimal128(38, 18),  # Spark gives every `Decimal` this type too.
        datetime: pa.timestamp("us"),
        date: pa.date32(),
        time: pa.time64("us"),
        timedelta: pa.duration("us"),
        UUID: pa.uuid(),
    }


def declared_types(columns: Mapping[str, Any]) -> dict[str, "pa.DataType"]:
    """Return the Arrow type of each column to which `Job(columns=...)` gives a type."""
    return {name: _scalar_types().get(kind, kind) for name, kind in columns.items()}


def type_of(values: Sequence[Any]) -> "pa.DataType":
    """Return the Arrow type that holds all these values. Raise `CannotHold` if there is none."""
    values = plain_column(values)
    classes = set(map(type, values))
    found = pa.null()
    for kind in sorted(classes - {type(None)}, key=str):
        alike = values if len(classes) == 1 else [each for each in values if type(each) is kind]
        found = common_type(found, _type_of_class(kind, alike))
    return found


def _type_of_class(kind: type, values: Sequence[Any]) -> "pa.DataType":
    if issubclass(kind, dict):
        return _type_of_dicts(values)
    if issubclass(kind, list | tuple):
        return _type_of_sequences(values)
    if issubclass(kind, datetime):
        return _type_of_moments(values)
    if kind is int and max(values) >= 1 << 63:
        return pa.uint64()
    if issubclass(kind, timedelta) and any(getattr(each, "nanoseconds", 0) for each in values):
        return pa.duration("ns")
    for python_class, arrow_type in _scalar_types().items():
        if issubclass(kind, python_class):
            return arrow_type
    raise CannotHold(f"no column has the type of {values[0]!r:.100}, a {kind.__name__}")


def _type_of_dicts(dicts: Sequence[dict[Any, Any]]) -> "pa.DataType":
    if any(map(is_map, dicts)):
        keys = list(map(hashable, itertools.chain.from_iterable(dicts)))
        if None in keys:
            raise CannotHold("a map's key cannot be None")
        items = list(itertools.chain.from_iterable(map(dict.values, dicts)))
        return _map_of(type_of(keys), type_of(items))
    fields: dict[str, list[Any]] = {}
    for each in dicts:
        for name, item in each.items():
            fields.setdefault(name, []).append(item)
    return _struct([(name, type_of(items)) for name, items in fields.items()])


def _type_of_sequences(sequences: Sequence[Sequence[Any]]) -> "pa.DataType":
    """Return a list type, or for tuples of mixed items a struct of `_1`, `_2` as Spark has."""
    try:
        return pa.list_(type_of(list(itertools.chain.from_iterable(sequences))))
    except CannotHold:
        if not isinstance(sequences[0], tuple) or len(set(map(len, sequences))) > 1:
            raise
    places = enumerate(zip(*sequences, strict=True), 1)
    return pa.struct(
        pa.field(f"_{place}", type_of(items), metadata=TUPLE_MARK) for place, items in places
    )


def _type_of_moments(moments: Sequence[datetime]) -> "pa.DataType":
    """Return a timestamp type. It keeps a zone that has a name, and has UTC for an offset."""
    is_fine = type(moments[0]) is not datetime and any(
        getattr(moment, "nanosecond", 0) for moment in moments
    )
    zones = {moment.tzinfo for moment in moments}
    names = {zone and (getattr(zone, "key", None) or "UTC") for zone in zones}
    kinds = (pa.timestamp("ns" if is_fine else "us", name) for name in sorted(names, key=str))
    return functools.reduce(common_type, kinds)


def _struct(fields: Sequence[Any]) -> "pa.DataType":
    if len(fields) > MAX_COLUMNS:
        raise too_many_columns()
    return pa.struct(fields)


def _map_of(key: "pa.DataType", item: "pa.DataType") -> "pa.DataType":
    """Return an Arrow map type. Keys of the null type, which Arrow forbids, get a placeholder."""
    return pa.map_(_unknown_key() if pa.types.is_null(key) else key, item)


def _unknown_key() -> "pa.DataType":
    return pa.binary(0)


def is_tuple(kind: "pa.DataType") -> bool:
    """Return whether an Arrow type is a struct that we made to hold Python tuples."""
    return pa.types.is_struct(kind) and len(kind) > 0 and kind[0].metadata == TUPLE_MARK


def is_list(kind: "pa.DataType") -> bool:
    """Return whether a type is any of Arrow's lists."""
    return isinstance(
        kind,
        pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType,
    ) and not pa.types.is_map(kind)


def common_type(one: "pa.DataType", other: "pa.DataType") -> "pa.DataType":
    """Return a type for the values of two types. Raise `CannotHold` if there is none."""
    for first, second in ((one, other), (other, one)):
        if first == second or second in (pa.null(), _unknown_key()):
            return first
        if pa.types.is_integer(second) and (
            pa.types.is_floating(first) or pa.types.is_decimal(first) or first == pa.uint64()
        ):
            return first
        if pa.types.is_map(first) and second == pa.struct([]):  # An empty dict is either.
            return first
    if _both(pa.types.is_timestamp, one, other) and bool(one.tz) == bool(other.tz):
        unit = "ns" if "ns" in (one.unit, other.unit) else "us"
        return pa.timestamp(unit, one.tz if one.tz == other.tz else "UTC")
    if _both(pa.types.is_duration, one, other):
        return pa.duration("ns")
    if _both(pa.types.is_map, one, other):
        key = common_type(one.key_type, other.key_type)
        return pa.map_(key, common_type(one.item_type, other.item_type))
    if _both(pa.types.is_list, one, other):
        return pa.list_(common_type(one.value_type, other.value_type))
    if _both(pa.types.is_struct, one, other) and _tuple_size(one) == _tuple_size(other):
        return _struct(_common_fields([*one, *other]))
    raise CannotHold(f"some of its values are {one} and others are {other}")


def _tuple_size(struct: "pa.DataType") -> int | None:
    return len(struct) if is_tuple(struct) else None


def _both(test: Any, one: "pa.DataType", other: "pa.DataType") -> bool:
    return test(one) and test(other)


def _common_fields(fields: Iterable["pa.Field"]) -> list["pa.Field"]:
    by_name: dict[str, Any] = {}
    for field in fields:
        known = by_name.setdefault(field.name, field)
        by_name[field.name] = known.with_type(common_type(known.type, field.type))
    return list(by_name.values())


def common_schema(schemas: Iterable["pa.Schema"]) -> "pa.Schema":
    """Return one schema for the rows of several, with the columns in order of first appearance."""
    types: dict[str, Any] = {}
    for field in itertools.chain.from_iterable(schemas):
        try:
            types[field.name] = common_type(types.get(field.name, field.type), field.type)
        except CannotHold as cause:
            raise refusal(field.name, cause) from None
    return pa.schema(types)


def refusal(column: str, cause: object) -> UserError:
    """Return the error for a column whose values cannot be stored in a table unchanged."""
    return UserError(
        f"a table cannot hold the column {column}: {cause}. Emit values of one type, such as "
        "str(value), or give the column a type that holds them in Job(columns={...})."
    )


def without_nulls(kind: "pa.DataType") -> "pa.DataType":
    """Return an Arrow type with string in place of any null type in it, which Spark cannot read."""
    if kind in (pa.null(), _unknown_key()):
        return pa.string()
    if pa.types.is_map(kind):
        return pa.map_(without_nulls(kind.key_type), without_nulls(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(without_nulls(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(without_nulls(field.type)) for field in kind])
    return kind


def schema_as_text(schema: "pa.Schema") -> str:
    """Encode a schema as text, for a task's metadata or a result's manifest."""
    return base64.b64encode(schema.serialize()).decode()


def schema_from_text(text: str) -> "pa.Schema":
    """Return the Arrow schema that `schema_as_text` encoded."""
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))
