"""Reads back a result whose parts are Parquet, CSV or JSON Lines, perhaps in Hive's folders."""

import itertools
import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

from hdfs_tools import codecs
from hdfs_tools.errors import BadInput
from pydoop_jobs.formats.lazy import LazyModule, pa
from pydoop_jobs.tables import hive, text_cells
from pydoop_jobs.tables.columns import Path, Run, pairs_of
from pydoop_jobs.tables.from_arrow import unreadable_rows, values_of
from pydoop_jobs.tables.parquet_files import ParquetRows
from pydoop_jobs.tables.schemas import schema_from_text
from pydoop_jobs.tables.values import CannotHold

csv = LazyModule("pyarrow.csv")

ROWS_AT_ONCE = 4096
CSV_BLOCK = 4 << 20


class StoredTable(NamedTuple):
    """The format, schema and partitioning of a result stored as a table, for reading it back."""

    format: str
    partition_by: Sequence[str] = ()
    schema: str = ""  # With the partitions' columns. Empty for another program's table.
    paths: Mapping[str, Path] = {}  # Without them, a pair is None and the row as a dict.
    root: str = ""  # The table's folder, which may have moved since it was written.

    def types(self) -> dict[str, "pa.DataType"]:
        """Return each column's Arrow type in order, or {} for a table from another program."""
        schema = schema_from_text(self.schema) if self.schema else pa.schema([])
        return dict(zip(schema.names, schema.types, strict=True))

    def pairs_in(self, path: str, file: IO[bytes]) -> Iterator[list[tuple[Any, Any]]]:
        """Read one file of the table, and yield its rows as lists of `(key, value)` pairs."""
        types = self.types()
        folder = posixpath.dirname(path).removeprefix(self.root)
        constants = dict(hive.partitions_of([folder], self.partition_by)[folder])
        try:
            for name in constants.keys() & types.keys():
                constants[name] = text_cells.text_parser(types[name])(constants[name])
            for run in self._runs(path, codecs.decompressed(path, file), types):
                repeated = {name: [value] * run.rows for name, value in constants.items()}
                columns = {**run.columns, **repeated}
                paths = dict(self.paths) or {name: ("value", name) for name in types or columns}
                yield pairs_of(Run(run.rows, columns, paths))
        except (ValueError, ArithmeticError, OSError, EOFError) as failure:
            raise BadInput(path, 0, f"this part of a table is damaged ({failure})") from None

    def _runs(self, path: str, file: IO[bytes], types: Mapping[str, Any]) -> Iterator[Run]:
        if self.format == "parquet":
            yield from _parquet_runs(path, file)
            return
        is_csv = self.format == "csv"
        parser_for = text_cells.text_parser if is_csv else text_cells.json_parser
        parsers = {name: parser_for(kind) for name, kind in types.items()}
        for run in _csv_runs(file, list(types)) if is_csv else _json_runs(file, list(types)):
            columns = {name: list(map(parsers[name], each)) for name, each in run.columns.items()}
            yield Run(run.rows, dict(columns))


def _as_run(rows: "pa.Table") -> Run:
    return Run(len(rows), dict(zip(rows.column_names, map(values_of, rows.columns), strict=True)))


def _parquet_runs(path: str, file: IO[bytes]) -> Iterator[Run]:
    parquet, first_row = ParquetRows(file), 1
    for rows in parquet.batches(ROWS_AT_ONCE):
        causes = parquet.misdated_rows(rows)
        try:
            run = _as_run(rows)
        except CannotHold:
            causes |= unreadable_rows(rows)
        if causes:
            raise BadInput(path, 0, f"in row {first_row + min(causes)}, {causes[min(causes)]}")
        yield run
        first_row += len(rows)


def _csv_runs(file: IO[bytes], names: Sequence[str]) -> Iterator[Run]:
    as_text = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    # Arrow's own reading ahead would call the stream from threads that may outlive Python.
    header = _whole_rows(file, 0)
    while rows := _whole_rows(file, CSV_BLOCK):
        block = csv.ReadOptions(use_threads=False, block_size=len(header + rows) + 1)
        quoted = csv.ParseOptions(newlines_in_values=True)
        yield _as_run(csv.read_csv(pa.py_buffer(header + rows), block, quoted, as_text))


def _whole_rows(file: IO[bytes], size: int) -> bytes:
    """Read at least `size` bytes of our own CSV, in which quotes come in pairs within a row."""
    pieces = [file.read(size) + file.readline()]
    quotes = pieces[0].count(b'"')
    while quotes % 2 and (line := file.readline()):
        pieces.append(line)
        quotes += line.count(b'"')
    return b"".join(pieces)


def _json_runs(file: IO[bytes], names: Sequence[str]) -> Iterator[Run]:
    while rows := list(map(json.loads, itertools.islice(file, ROWS_AT_ONCE))):
        yield Run(len(rows), {name: [row.get(name) for row in rows] for name in names})
