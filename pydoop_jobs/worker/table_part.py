"""Writes a task's part of a table. Its rows wait on disk until all their types are known."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hdfs_tools.errors import UserError
from pydoop_jobs.formats import arrow_columns, hive, table_text
from pydoop_jobs.formats.arrays import to_arrow, to_numpy
from pydoop_jobs.formats.columns_of_pairs import Run, joined, runs_of
from pydoop_jobs.formats.stored_table import ROWS_AT_ONCE, TableFormat, as_run
from pydoop_jobs.job import Job

HELD_BYTES = 16 << 20  # Of rows that are sorted into partitions at once, or of a row group.
MAX_PARTITIONS = 10_000
LONGEST_NAME = 255


def packed_rows(pairs: list[tuple[Any, Any]], job: Job) -> tuple[bytes, dict[str, Any]]:
    """Some pairs as Arrow's bytes, and where each column stands in a pair.

    This is done in the job's own process, which has its classes.
    """
    run = joined(runs_of(pairs, job.columns))
    if not run.columns:
        raise UserError(f"a table needs a column, and the pair {pairs[0]!r:.100} has none")
    table = arrow_columns.arrow_table(run, arrow_columns.arrow_types(job.column_types))
    return _packed(table).to_pybytes(), dict(run.paths)


def _packed(table: pa.Table) -> pa.Buffer:
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


class _Sink:
    """A file of the step's output, for Arrow."""

    closed = False

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self.send = send

    def write(self, data: bytes) -> None:
        self.send(bytes(data))

    def close(self) -> None:
        """Hadoop closes it, when it is sent the next."""


class TablePart:
    """Takes a task's rows, and then writes a file in each of their partitions, one at a time."""

    def __init__(self, table: TableFormat, settled_schema: str | None, scratch: Path) -> None:
        """`settled_schema` is that of all the tasks, if an earlier run of them has found it."""
        self.table = table
        self.schema = pa.schema([])
        if settled_schema:
            self.schema = arrow_columns.schema_from_text(settled_schema)
        self.paths: dict[str, Any] = {}
        self.has_empty_text = False
        self.held: list[pa.Table] = []
        self.held_bytes = 0
        self.spool = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        self.spans: dict[str, list[tuple[int, int]]] = defaultdict(list)  # By folder.

    def add(self, packed: bytes, paths: dict[str, Any]) -> None:
        """Takes what `packed_rows` gave."""
        rows = pa.ipc.open_stream(packed).read_all()
        self.paths |= paths
        if self.held and (self.held_bytes > HELD_BYTES or rows.schema != self.held[0].schema):
            self._spill()
        self.held.append(rows)
        self.held_bytes += len(packed)

    def _spill(self) -> None:
        rows = pa.concat_tables(self.held).combine_chunks()
        self.held, self.held_bytes = [], 0
        self.schema = arrow_columns.common_schema([self.schema, rows.schema])
        for folder, some in self._by_folder(rows):
            packed = _packed(some)
            self.spans[folder].append((self.spool.tell(), packed.size))
            self.spool.write(packed)
            if len(self.spans) > MAX_PARTITIONS:
                raise UserError(
                    f"a task may write {MAX_PARTITIONS:,} partitions, and "
                    f"{', '.join(self.table.partition_by)} has more values"
                )

    def _by_folder(self, rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        names = [name for name in self.table.partition_by if name in rows.column_names]
        if not names:
            yield self._folder({}), rows
            return
        for name in names:
            if pa.types.is_nested(kind := rows[name].type):
                raise UserError(f"the column {name} is {kind}, which cannot name a partition")
        codes = [
            to_numpy(rows[name].chunk(0).dictionary_encode("encode").indices) for name in names
        ]
        order = np.lexsort(codes)  # It is stable, so each partition's rows stay in order.
        changes = np.any([np.diff(each[order]) for each in codes], axis=0)
        starts = [0, *(np.flatnonzero(changes) + 1).tolist()]
        rows = rows.take(to_arrow(order))
        for start, end in itertools.pairwise([*starts, len(rows)]):
            first = as_run(rows.slice(start, 1).select(names)).columns
            values = {name: column[0] for name, column in first.items()}
            yield self._folder(values), rows.slice(start, end - start).drop_columns(names)

    def _folder(self, values: dict[str, Any]) -> str:
        self.has_empty_text |= "" in values.values()
        folders = [hive.folder_of(name, values.get(name)) for name in self.table.partition_by]
        for folder in folders:
            if len(folder.encode()) > LONGEST_NAME:
                raise UserError(f"{folder:.80}… is too long to name a partition's folder")
        return "".join(f"{folder}/" for folder in folders)

    def close(self, suffix: str, append: Callable[[str, bytes], None]) -> dict[str, list[Any]]:
        """Writes the files, and gives the task's metadata."""
        if self.held:
            self._spill()
        if not self.spans:
            return {}
        schema = stored_schema(self.schema, self.table)
        if not schema.names:
            raise UserError("every column is one of --partition-by, so the files would be empty")
        with self.spool:
            for folder in sorted(self.spans):
                name = f"{folder}part-{suffix}.{self.table.name}"
                sink = _Sink(lambda data, name=name: append(name, data))  # type: ignore[misc]
                write_part(self.table, schema, self._tables(folder, schema), sink)
        warning = "Empty text names Hive's null partition, so it is read back as None"
        return {
            "tables": [[arrow_columns.schema_as_text(self.schema), self.paths]],
            "warnings": [warning] if self.has_empty_text else [],
        }

    def _tables(self, folder: str, schema: pa.Schema) -> Iterator[pa.Table]:
        """One folder's rows in the final schema, a row group at a time."""
        held, held_bytes = [], 0
        for start, size in self.spans[folder]:
            self.spool.seek(start)
            rows = pa.ipc.open_stream(self.spool.read(size)).read_all()
            held.append(pa.table([_column(rows, field) for field in schema], schema=schema))
            held_bytes += size
            if held_bytes >= HELD_BYTES or start == self.spans[folder][-1][0]:
                yield pa.concat_tables(held)
                held, held_bytes = [], 0


def stored_schema(schema: pa.Schema, table: TableFormat) -> pa.Schema:
    """That of the files. A column of nothing but None is text, since Spark reads no null type."""
    kept = (field for field in schema if field.name not in table.partition_by)
    return pa.schema(
        field.with_type(pa.string()) if pa.types.is_null(field.type) else field for field in kept
    )


def _column(rows: pa.Table, field: pa.Field) -> Any:
    if field.name not in rows.column_names or pa.types.is_null(rows[field.name].type):
        return pa.nulls(len(rows), field.type)
    if rows[field.name].type == field.type:
        return rows[field.name]
    return arrow_columns.array_of(as_run(rows.select([field.name])).column(field.name), field)


def write_part(table: TableFormat, schema: pa.Schema, rows: Iterable[pa.Table], file: Any) -> None:
    """Writes one file of a table."""
    if table.name == "parquet":
        try:
            buffered = pa.BufferedOutputStream(pa.PythonFile(file, "w"), 1 << 20)
            with pq.ParquetWriter(buffered, schema, compression=table.compression) as writer:
                for group in rows:
                    writer.write_table(group)
            buffered.detach()
        except pa.ArrowException as failure:
            raise UserError(f"Parquet cannot hold the result: {failure}") from None
        return
    as_lines = table_text.csv_lines if table.name == "csv" else table_text.json_lines
    if table.name == "csv":
        file.write(as_lines(Run(1, {name: [name] for name in schema.names})))
    for batch in (batch for group in rows for batch in group.to_batches(ROWS_AT_ONCE)):
        file.write(as_lines(as_run(batch)))
