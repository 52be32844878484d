"""Writes a DataFrame or an Arrow table as a Parquet file, so that it can be a job's input."""

import sys
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from hdfs_tools.errors import UserError
from pydoop_jobs.tables.from_arrow import values_of
from pydoop_jobs.tables.values import plain

# What pandas calls the columns of Python objects that Arrow holds exactly.
SAFE_OBJECTS = {"string", "bytes", "boolean", "integer", "floating", "empty"}
ADVICE = "convert it first, as with .astype(str) or .map(json.dumps)"


def write_table(table: Any, file: IO[bytes]) -> None:
    """Write a DataFrame or an Arrow table as Parquet, or refuse a column that would change."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.Series):
        raise UserError("a Series cannot be an input: give its .to_frame()")
    try:
        is_frame = pandas and isinstance(table, pandas.DataFrame)
        arrow = _from_frame(table, pandas) if is_frame else pa.table(table)
        pq.write_table(arrow, file, row_group_size=1 << 17)
    except (pa.ArrowException, ValueError, OverflowError) as failure:
        cause = "; ".join(map(str, failure.args))
        raise UserError(f"the table cannot be an input: {cause}") from None


def _from_frame(frame: Any, pandas: Any) -> Any:
    # Arrow would keep a named index such as 1, 2, 3 as metadata, and not as a column.
    keeps_index = None
    if any(names := frame.index.names):
        levels = map(frame.index.get_level_values, names)
        keeps_index = not all(
            level.name in frame and level.equals(pandas.Index(frame[level.name]))
            for level in levels
        )
    table = pa.Table.from_pandas(frame, preserve_index=keeps_index)
    for field in table.schema:
        if getattr(field.type, "extension_name", "").startswith("pandas."):
            raise UserError(f"the column {field.name} has a type that only pandas knows: {ADVICE}")
    for (name, column), held in zip(frame.items(), table.columns, strict=False):
        if column.dtype == object and pandas.api.types.infer_dtype(column) not in SAFE_OBJECTS:
            _require_kept(name, column.where(column.notna(), None), values_of(held))
    return table


def _require_kept(name: object, values: Any, held: list[Any]) -> None:
    for value, became in zip(values, held, strict=True):
        if not _is_same(value, became):
            change = f"{value!r:.100} would become {became!r:.100}"
            raise UserError(f"in the column {name}, {change}: {ADVICE}")


def _is_same(value: Any, held: Any) -> bool:
    """Return whether a value came back from Arrow unchanged, but for tuples becoming lists."""
    value = plain(value)
    if isinstance(value, dict):
        is_alike = isinstance(held, dict) and value.keys() == held.keys()
        return is_alike and all(_is_same(each, held[name]) for name, each in value.items())
    if isinstance(value, list | tuple):
        return (
            isinstance(held, list) and len(value) == len(held) and all(map(_is_same, value, held))
        )
    is_same_kind = isinstance(value, bool) == isinstance(held, bool)
    return is_same_kind and bool(value == held or (value != value and held != held))
