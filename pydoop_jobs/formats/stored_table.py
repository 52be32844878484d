"""A result whose parts are Parquet, CSV or JSON Lines, perhaps in Hive's folders."""

import itertools
import json
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

from hdfs_tools import codecs
from hdfs_tools.errors import BadInput
from pydoop_jobs.formats import hive
from pydoop_jobs.formats.arrow_columns import schema_from_text
from pydoop_jobs.formats.columns_of_pairs import Path, Run, pairs_of
from pydoop_jobs.formats.lazy import LazyModule, pa
from pydoop_jobs.formats.nanoseconds import to_python_times

pq, csv = LazyModule("pyarrow.parquet"), LazyModule("pyarrow.csv")

FORMATS = ("parquet", "csv", "jsonl")
ROWS_AT_ONCE = 4096
CSV_BLOCK = 4 << 20


class TableFormat(NamedTuple):
    """How the last step's tasks write their parts."""

    name: str
    partition_by: Sequence[str] = ()
    compression: str = "snappy"  # Inside a Parquet file. Hadoop compresses the others whole.


class StoredTable(NamedTuple):
    """What it takes to read a table's pairs back. A manifest keeps it as JSON."""

    format: str
    partition_by: Sequence[str] = ()
    schema: str = ""  # With the partitions' columns. Empty for another program's table.
    paths: Mapping[str, Path] = {}  # Without them, a pair is None and the row as a dict.
    root: str = ""  # Its folder, which may have moved since.

    def pairs_in(self, path: str, file: IO[bytes]) -> Iterator[list[tuple[Any, Any]]]:
        """Those of one part, some at a time."""
        folder = posixpath.dirname(path).removeprefix(self.root)
        schema = schema_from_text(self.schema) if self.schema else None
        partition = hive.partitions_of([folder], self.partition_by)[folder]
        try:
            constants = {name: _typed([text], schema, name) for name, text in partition.items()}
            for run in self._runs(codecs.decompressed(path, file), schema):
                repeated = {name: value * run.rows for name, value in constants.items()}
                columns = {**run.columns, **repeated}
                paths = dict(self.paths) or {name: ("value", name) for name in columns}
                yield pairs_of(Run(run.rows, columns, paths))
        except (ValueError, OSError, EOFError) as failure:
            raise BadInput(path, 0, f"this part of a table is damaged ({failure})") from None

    def _runs(self, file: IO[bytes], schema: Any) -> Iterator[Run]:
        if self.format == "parquet":
            part = pq.ParquetFile(file, pre_buffer=False, coerce_int96_timestamp_unit="us")
            yield from map(as_run, part.iter_batches(ROWS_AT_ONCE, use_threads=False))
            return
        for run in _csv_runs(file, schema.names) if self.format == "csv" else _json_runs(file):
            columns = {name: _typed(each, schema, name) for name, each in run.columns.items()}
            yield Run(run.rows, dict(columns))


def as_run(rows: "pa.Table | pa.RecordBatch") -> Run:
    """Arrow's rows as columns of Python's objects."""

    def values(column: Any) -> list[Any]:
        is_fine = pa.types.is_timestamp(column.type) and column.type.unit == "ns"
        return to_python_times(column) if is_fine else column.to_pylist()

    return Run(len(rows), dict(zip(rows.column_names, map(values, rows.columns), strict=True)))


def _csv_runs(file: IO[bytes], names: Iterable[str]) -> Iterator[Run]:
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
        yield as_run(csv.read_csv(pa.py_buffer(header + rows), block, quoted, as_text))


def _whole_rows(file: IO[bytes], size: int) -> bytes:
    """At least that many bytes of our own CSV, in which quotes come in pairs within a row."""
    pieces = [file.read(size) + file.readline()]
    quotes = pieces[0].count(b'"')
    while quotes % 2 and (line := file.readline()):
        pieces.append(line)
        quotes += line.count(b'"')
    return b"".join(pieces)


def _json_runs(file: IO[bytes]) -> Iterator[Run]:
    while rows := list(map(json.loads, itertools.islice(file, ROWS_AT_ONCE))):
        yield Run(len(rows), {name: [row[name] for row in rows] for name in rows[0]})


def _typed(column: Sequence[Any], schema: Any, name: str) -> list[Any]:
    """Undoes the making of text, where a format had no type for a column."""
    kind = schema.field(name).type if schema and name in schema.names else pa.string()
    if kind == pa.string() or not any(isinstance(each, str) for each in column):
        return list(column)
    texts = [each or None for each in column]
    if pa.types.is_nested(kind):
        return [each and json.loads(each) for each in texts]
    if pa.types.is_time(kind) or pa.types.is_duration(kind):  # Arrow parses neither.
        return texts
    return list(as_run(pa.table({name: pa.array(texts, pa.string()).cast(kind)})).columns[name])
