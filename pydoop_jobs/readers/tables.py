"""Turns Arrow tables into a mapper's rows, for the readers of CSV and Parquet."""

import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.lazy import arrays, native, np, pa
from pydoop_jobs.readers.partitioned import PartitionedReader
from pydoop_jobs.tables.from_arrow import unreadable_rows, values_of
from pydoop_jobs.tables.values import CannotHold

ROWS_AT_ONCE = 4096


class Rows(NamedTuple):
    """A batch of a table's rows."""

    table: "pa.Table"
    # The values of the columns that a user's function made. Arrow would change them.
    objects: Mapping[str, list[Any]] = {}
    # Is given the index of each row that Python's types cannot hold, and the cause.
    reject: Callable[[int, str], None] | None = None

    def take(self, indices: list[int]) -> "Rows":
        """Return a new batch with only the rows at these indices."""
        objects = {name: [column[at] for at in indices] for name, column in self.objects.items()}
        return Rows(self.table.take(pa.array(indices, pa.int64())), objects)

    def with_constants(self, values: Mapping[str, Any], order: Sequence[str] | None) -> "Rows":
        """Return the rows with more columns, each of one value.

        `order` chooses and orders the columns.
        """
        table, objects = self.table, dict(self.objects)
        for name in (name for name in values if name not in self.table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
            objects[name] = [values[name]] * len(table)
        table = table.select(list(dict.fromkeys(order))) if order else table
        return self._replace(table=table, objects=objects)

    def dicts(self, start: int, end: int) -> Iterator[dict[str, Any]]:
        """Return the rows from `start` to `end` as dicts, less any that Python cannot represent."""
        try:
            return self._dicts(start, end)
        except CannotHold:
            causes = unreadable_rows(self.table[start:end])
        for index in sorted(causes) if self.reject else ():
            self.reject(start + index, causes[index])  # type: ignore[misc]
        good = [at for at in range(start, min(end, len(self.table))) if at - start not in causes]
        return self.take(good)._dicts(0, len(good))

    def _dicts(self, start: int, end: int) -> Iterator[dict[str, Any]]:
        some, names = self.table.slice(start, end - start), self.table.column_names
        columns = {
            sys.intern(name): self.objects[name][start:end]
            if name in self.objects
            else _cells(column)
            for name, column in zip(names, some.columns, strict=True)
        }
        (next_row,) = native.row_maker(columns, len(some))
        return iter(next_row, None)

    def as_table(self) -> "pa.Table":
        """Return the batch as one Arrow table, with any columns of Python objects converted."""
        table = self.table
        for name, values in self.objects.items():
            table = table.set_column(table.column_names.index(name), name, pa.array(values))
        return table


def _cells(column: "pa.ChunkedArray") -> list[Any] | tuple[bytes, bytes]:
    """Return a column for `native/rows.h`: a list of values, or for text its offsets and bytes."""
    if column.type != pa.string() or column.null_count or column.num_chunks != 1:
        return values_of(column)
    texts = column.chunk(0)
    offsets = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    return (offsets - offsets[0]).tobytes(), arrays.joined(texts).to_pybytes()


class TableReader(PartitionedReader):
    """The base of readers that give a mapper a dict for each row, or a `BlockMapper` a table."""

    imports = "pydoop_jobs.columns"

    def records(self, batch: Rows) -> Iterator[tuple[None, dict[str, Any]]]:
        starts = range(0, len(batch.table), ROWS_AT_ONCE)
        runs = (batch.dicts(start, start + ROWS_AT_ONCE) for start in starts)
        return zip(itertools.repeat(None), itertools.chain.from_iterable(runs))

    def glimpse(self, batch: Rows, whole: bool = False) -> Any:
        rows = batch._replace(reject=None).dicts(0, len(batch.table) if whole else 3)
        return [(row,) for row in rows]

    def length(self, batch: Rows, records: object) -> int:
        return len(batch.table)

    def size(self, batch: Rows) -> int:
        return batch.table.nbytes

    def join(self, batches: list[Rows]) -> tuple[None, "pa.Table"]:
        try:
            tables = [batch.as_table() for batch in batches]
            return None, pa.concat_tables(tables, promote_options="permissive")
        except (pa.ArrowException, OverflowError) as failure:
            raise UserError(f"the rows do not fit in a BlockMapper's table: {failure}") from None
