"""Writes a result's pairs as a table: CSV, JSON Lines, Parquet or Arrow."""

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.arrow_columns import array_of, arrow_table, common_schema
from pydoop_jobs.formats.cell_values import as_text
from pydoop_jobs.formats.columns_of_pairs import Column, Run, joined, runs_of
from pydoop_jobs.formats.lazy import LazyModule, pa
from pydoop_jobs.formats.table_text import json_lines, rows_of
from pydoop_jobs.formats.text_marks import FORMULA, marked

pq = LazyModule("pyarrow.parquet")

BATCH = 2048  # So many pairs stay in the processor's cache.
BATCHES_A_ROW_GROUP = 64


class _LaterRowsDiffer(Exception):
    """A table's first rows did not show all of its columns, or their types."""


class Table:
    """A result's pairs, to be written in a table's format.

    Any row may bring another column or type. Few do, so a table is first made as its first rows
    are. Only if that fails are all rows looked at, and the table made again.
    """

    def __init__(
        self,
        pairs: Callable[[], Iterable[tuple[Any, Any]]],
        columns: Sequence[str],
        types: Mapping[str, "pa.DataType"] | None = None,
    ) -> None:
        """`pairs` may be called several times. `columns` names the fields that no dict names."""
        self.pairs, self.columns, self.types = pairs, columns, types or {}

    def rows(self) -> Iterator[dict[str, Any]]:
        """Each pair as a dict. It reads no further than it is asked to."""
        for pair in self.pairs():
            for run in runs_of([pair], self.columns):
                yield {name: column[0] for name, column in run.columns.items()}

    def write_csv(self, file: IO[bytes]) -> None:
        _write_settled(file, self._write_csv, self._names)

    def write_json_lines(self, file: IO[bytes]) -> None:
        for run in itertools.chain.from_iterable(self._runs_by_batch()):
            file.write(json_lines(run))

    def write_parquet(self, file: IO[bytes]) -> None:
        try:
            _write_settled(file, self._write_parquet, self._schema)
        except pa.ArrowException as failure:
            raise UserError(f"Parquet cannot hold the result: {failure}") from None

    def to_arrow(self) -> "pa.Table":
        try:
            return pa.concat_tables(self._tables(None))
        except _LaterRowsDiffer:
            return pa.concat_tables(self._tables(self._schema()))

    def _runs_by_batch(self) -> Iterator[Iterator[Run]]:
        pairs = iter(self.pairs())
        while some := list(itertools.islice(pairs, BATCH)):
            yield runs_of(some, self.columns)

    def _batches(self) -> Iterator[Run]:
        """A row has None in the columns that it lacks. An empty result has one empty batch."""
        batches = map(joined, self._runs_by_batch())
        yield next(batches, Run(0, dict.fromkeys(self.columns or ["key", "value"], ())))
        yield from batches

    def _names(self) -> list[str]:
        return list(dict.fromkeys(name for batch in self._batches() for name in batch.columns))

    def _write_csv(self, file: IO[bytes], names: list[str] | None) -> None:
        for number, batch in enumerate(self._batches()):
            names = list(batch.columns) if names is None else names
            if not batch.columns.keys() <= set(names):
                raise _LaterRowsDiffer
            writer = csv.writer(text := io.StringIO(newline=""))
            if number == 0:
                writer.writerow(_as_cells(names))
            writer.writerows(rows_of([_as_cells(batch.column(name)) for name in names], batch.rows))
            file.write(text.getvalue().encode(errors="backslashreplace"))

    def _schema(self) -> "pa.Schema":
        return common_schema(arrow_table(batch, self.types).schema for batch in self._batches())

    def _tables(self, schema: "pa.Schema | None") -> Iterator["pa.Table"]:
        """Each batch in a schema, or with none in that of the first batch."""
        first = None
        for batch in self._batches():
            if schema is not None:
                columns = [array_of(batch.column(each.name), each) for each in schema]
                yield pa.Table.from_arrays(columns, schema=schema)
                continue
            table = arrow_table(batch, self.types)
            first = table.schema if first is None else first
            if table.schema != first:
                raise _LaterRowsDiffer
            yield table

    def _write_parquet(self, file: IO[bytes], schema: "pa.Schema | None") -> None:
        tables = self._tables(schema)
        first = next(tables)
        with pq.ParquetWriter(file, first.schema) as writer:
            tables = itertools.chain([first], tables)
            while some := list(itertools.islice(tables, BATCHES_A_ROW_GROUP)):
                writer.write_table(pa.concat_tables(some))


def _write_settled(
    file: IO[bytes], write: Callable[[IO[bytes], Any], None], layout_of_all: Callable[[], Any]
) -> None:
    """Calls `write` with no layout, and if that will not do, again with that of all the rows."""
    if file.seekable():
        start = file.tell()
        try:
            return write(file, None)
        except _LaterRowsDiffer:
            file.seek(start)
            file.truncate()
    return write(file, layout_of_all())


def _as_cells(column: Column) -> Iterable[Any]:
    kinds = set(map(type, column))
    if kinds <= {int, float, type(None)} or (
        kinds == {str} and not any(map(FORMULA.match, column))
    ):
        return column
    return map(_cell, column)


def _cell(item: Any) -> Any:
    return item if item is None or type(item) in (int, float) else marked(as_text(item))
