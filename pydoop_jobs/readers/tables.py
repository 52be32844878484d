"""Readers whose batches are Arrow tables."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.lazy import native, pa
from pydoop_jobs.formats.nanoseconds import to_python_times
from pydoop_jobs.readers.partitioned import PartitionedReader

ROWS_AT_ONCE = 2048
EPOCH = date(1970, 1, 1).toordinal()


class Rows(NamedTuple):
    """A batch of a table's rows."""

    table: "pa.Table"
    # The values of the columns that a user's function made. Arrow would change them.
    objects: Mapping[str, list[Any]] = {}

    def take(self, indices: list[int]) -> "Rows":
        """The rows at these places."""
        objects = {name: [column[at] for at in indices] for name, column in self.objects.items()}
        return Rows(self.table.take(pa.array(indices, pa.int64())), objects)

    def with_constants(self, values: Mapping[str, Any], order: Sequence[str] | None) -> "Rows":
        """With more columns, each of one value, unless it has them. `order` chooses among all."""
        table, objects = self.table, dict(self.objects)
        for name in (name for name in values if name not in self.table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
            objects[name] = [values[name]] * len(table)
        return Rows(table.select(list(dict.fromkeys(order))) if order else table, objects)

    def dicts(self, start: int, end: int) -> list[dict[str, Any]]:
        """Some of the rows, as a plain mapper gets them."""
        some, names = self.table.slice(start, end - start), self.table.column_names
        columns = {
            name: self.objects[name][start:end] if name in self.objects else _values(name, column)
            for name, column in zip(names, some.columns, strict=True)
        }
        return native.rows_of(columns, len(some))

    def as_table(self) -> "pa.Table":
        """The rows as Arrow alone, with the columns of Python objects converted."""
        table = self.table
        for name, values in self.objects.items():
            table = table.set_column(table.column_names.index(name), name, pa.array(values))
        return table


@functools.cache
def _has_pandas() -> bool:
    try:
        import pandas  # noqa: F401
    except ImportError:
        return False
    return True


def _values(name: str, column: "pa.ChunkedArray") -> list[Any]:
    """A column as Python's objects. Arrow makes times in nanoseconds only as those of pandas."""
    if column.type == pa.date32() and not column.null_count:  # Arrow's own way is far slower.
        days = column.cast(pa.int32()).to_pylist()
        return list(map(date.fromordinal, map(EPOCH.__add__, days)))
    if "[ns" not in str(column.type) or _has_pandas():
        return column.to_pylist()
    try:
        return to_python_times(column)
    except pa.ArrowInvalid:
        raise UserError(
            f"the column {name} has nanoseconds in a {column.type}, which Python's own types "
            "cannot hold: leave it out with columns=, or read it with a BlockMapper"
        ) from None


class TableReader(PartitionedReader):
    """A plain mapper gets each row as a dict, and a `BlockMapper` an Arrow table."""

    imports = "pydoop_jobs.columns"

    def records(self, batch: Rows) -> Iterator[tuple[None, dict[str, Any]]]:
        starts = range(0, len(batch.table), ROWS_AT_ONCE)
        runs = (batch.dicts(start, start + ROWS_AT_ONCE) for start in starts)
        return zip(itertools.repeat(None), itertools.chain.from_iterable(runs))

    def glimpse(self, batch: Rows, whole: bool = False) -> Any:
        try:
            return [(row,) for row in batch.dicts(0, len(batch.table) if whole else 3)]
        except UserError:  # A `BlockMapper` needs no Python objects.
            return ()

    def size(self, batch: Rows) -> int:
        return batch.table.nbytes

    def join(self, batches: list[Rows]) -> tuple[None, "pa.Table"]:
        try:
            tables = [batch.as_table() for batch in batches]
            return None, pa.concat_tables(tables, promote_options="permissive")
        except (pa.ArrowException, OverflowError) as failure:
            raise UserError(f"the rows do not fit in a BlockMapper's table: {failure}") from None
