"""A column's values as an Arrow array that holds them exactly.

Left alone, Arrow takes a column's type from its first values, and cuts the others to fit.
"""

import base64
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.cell_values import as_text, plain_throughout
from pydoop_jobs.formats.columns_of_pairs import Run
from pydoop_jobs.formats.lazy import pa

# Arrow either holds these exactly, or fails.
SAFE_MIXES = ({str}, {int}, {float}, {bool}, {bytes}, {date}, {int, float})


def exact_array(values: Sequence[Any], kind: "pa.DataType | None" = None) -> "pa.Array | None":
    """An array, of the type `kind` if there is one. None if that would change a value."""
    types = set(map(type, values)) - {type(None)}
    has_times = any(issubclass(each, datetime) for each in types)
    try:
        if has_times or (kind is not None and pa.types.is_timestamp(kind)):
            return _timestamps(values, kind)
        if types not in SAFE_MIXES:  # Arrow crashes on some mixes of NumPy's objects.
            values = list(map(plain_throughout, values))
        array = pa.array(values, kind)
        is_safe = types in SAFE_MIXES and (
            kind is None or types != {int, float} or kind == "double"
        )
        return array if is_safe or all(map(is_kept, values, array.to_pylist())) else None
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return None


def _timestamps(values: Sequence[Any], kind: "pa.DataType | None") -> "pa.Array | None":
    """A date among them is its midnight. Times with a zone and without fit no one column."""
    moments = [_as_moment(value) for value in values]
    present = [moment for moment in moments if moment is not None]
    if len({moment.utcoffset() is None for moment in present}) > 1:
        return None
    array = pa.array(moments, kind and pa.timestamp("us", kind.tz))
    nanoseconds = [getattr(moment, "nanosecond", 0) for moment in moments]
    if not any(nanoseconds) and (kind is None or kind.unit == "us"):
        return array
    counts = zip(array.cast(pa.int64()).to_pylist(), nanoseconds, strict=True)
    exact = [None if count is None else 1000 * count + more for count, more in counts]
    return pa.array(exact, pa.timestamp("ns", array.type.tz))


def _as_moment(value: Any) -> datetime | None:
    if value is None or (isinstance(value, datetime) and value != value):  # As pandas' NaT is.
        return None
    return value if isinstance(value, datetime) else datetime.combine(value, time())


def is_kept(value: Any, held: Any) -> bool:
    """Whether Arrow gave a value back. It may fill in a dict's missing keys with None."""
    if isinstance(value, dict):
        return isinstance(held, dict) and all(
            name in held and is_kept(each, held[name]) for name, each in value.items()
        )
    if isinstance(value, list):
        return isinstance(held, list) and len(value) == len(held) and all(map(is_kept, value, held))
    is_same_kind = isinstance(value, bool) == isinstance(held, bool)
    return is_same_kind and bool(value == held or (value != value and held != held))


def common_type(one: "pa.DataType", other: "pa.DataType") -> "pa.DataType":
    """A type for the values of both, or else text."""
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    for kind, day in ((one, other), (other, one)):
        if pa.types.is_timestamp(kind) and not kind.tz and pa.types.is_date(day):
            return kind
    if pa.types.is_timestamp(one) and pa.types.is_timestamp(other) and one.tz and other.tz:
        other = pa.timestamp(other.unit, one.tz)
    if pa.string() in (one, other):
        return pa.string()
    try:
        both = [pa.schema([("", kind)]) for kind in (one, other)]
        return pa.unify_schemas(both, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def common_schema(schemas: Iterable["pa.Schema"]) -> "pa.Schema":
    """One for the rows of all, with the columns in the order in which they first appear."""
    types: dict[str, Any] = {}
    for found in (field for schema in schemas for field in schema):
        types[found.name] = common_type(types.get(found.name, found.type), found.type)
    return pa.schema(types)


def schema_as_text(schema: "pa.Schema") -> str:
    """For a task's metadata, or a manifest."""
    return base64.b64encode(schema.serialize()).decode()


def schema_from_text(text: str) -> "pa.Schema":
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))


def arrow_types(declared: Mapping[str, Any]) -> dict[str, "pa.DataType"]:
    """Arrow's for those that `Job(columns=...)` gives."""
    if not declared:
        return {}
    usual = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    usual |= {bytes: pa.binary(), date: pa.date32(), datetime: pa.timestamp("us")}
    return {name: usual.get(kind, kind) for name, kind in declared.items()}


def arrow_table(run: Run, types: Mapping[str, "pa.DataType"]) -> "pa.Table":
    """A column with no declared type, whose values fit no one type, is text."""
    arrays = {}
    for name in dict.fromkeys([*run.columns, *types]):
        column = run.column(name)
        if name in types:
            arrays[name] = _declared_array(run, name, types[name])
        elif (array := exact_array(column)) is not None:
            arrays[name] = array
        else:
            arrays[name] = array_of(column, pa.field(name, pa.string()))
    return pa.table(arrays)


def _declared_array(run: Run, name: str, kind: "pa.DataType") -> "pa.Array":
    column = run.column(name)
    if (array := _fitted(column, kind)) is not None:
        return array
    bad = next((at for at, value in enumerate(column) if _fitted([value], kind) is None), 0)
    row = {each: values[bad] for each, values in run.columns.items()}
    raise UserError(
        f"the column {name} is {kind}, which cannot hold {column[bad]!r:.100}, "
        f"in the row {row!r:.300}"
    )


def _fitted(values: Sequence[Any], kind: "pa.DataType") -> "pa.Array | None":
    """Arrow would also take a number for a date, or bytes for text."""
    if (natural := exact_array(values)) is not None and natural.type == kind:
        return natural
    if (array := exact_array(values, kind)) is None:
        return None
    present = [value for value in values if value is not None]
    if pa.types.is_timestamp(kind):
        fits = all(bool(getattr(value, "tzinfo", None)) == bool(kind.tz) for value in present)
    elif kind == pa.float32():  # It is rounding that was asked for.
        fits = all(type(value) in (int, float) for value in present)
    else:
        fits = all(map(is_kept, map(plain_throughout, values), array.to_pylist()))
    return array if fits and array.type == kind else None


def array_of(values: Sequence[Any], column: "pa.Field") -> "pa.Array":
    """The values of a column, in the type that was chosen for all its rows."""
    if column.type == pa.string():
        return pa.array([None if each is None else as_text(each) for each in values], column.type)
    if (array := exact_array(values, column.type)) is None:
        raise UserError(
            f"the column {column.name} does not fit in a table: some of its values are "
            f"{column.type}, which would change others. Save it as .jsonl, or emit one type."
        )
    return array
