"""Writes a table's files as Parquet, CSV or JSON Lines, from blocks of rows encoded earlier."""

import json
import marshal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.lazy import LazyModule, pa
from pydoop_jobs.tables import schemas, text_cells
from pydoop_jobs.tables.columns import Run
from pydoop_jobs.tables.from_arrow import values_of
from pydoop_jobs.tables.to_arrow import array_of
from pydoop_jobs.tables.values import CannotHold

pq = LazyModule("pyarrow.parquet")

ROW_GROUP_BYTES = 16 << 20
Types = Mapping[str, "pa.DataType"]
# A table's columns in order, each with its type. That is None where the format keeps no types.
Layout = Mapping[str, Any]


class FileFormat:
    """The base of the file formats for tables. Each encodes blocks of rows, and joins them."""

    name: str
    keeps_types = True  # Whether each column must have one type, by which it is read back.
    has_one_layout = True  # Whether all rows must have the same columns.

    def encode(self, run: Run, types: Types, partitions: Iterable[Sequence[int]]) -> list[bytes]:
        """Encode a batch of rows as one block of bytes for each partition's list of row indices."""
        parts = (run if len(rows) == run.rows else run.take(rows) for rows in partitions)
        try:
            return list(map(self._encode_rows, parts))
        except (CannotHold, UnicodeEncodeError) as cause:
            raise UserError(f"{self.name} cannot hold the result: {cause}") from None

    def _encode_rows(self, run: Run) -> bytes:
        raise NotImplementedError

    def write(self, layout: Layout, blocks: Iterable[bytes], file: IO[bytes]) -> None:
        """Write a complete file from encoded blocks of rows. `layout` has its columns and types."""
        raise NotImplementedError

    def header(self, layout: Layout) -> object:
        """Return what each file records of the table's columns, so that two files can be compared.

        That is the names for CSV, the schema for Parquet, and None for JSON Lines.
        """
        return None

    def _utf8(self, text: str) -> bytes:
        return text.encode(errors="strict" if self.keeps_types else "backslashreplace")


@dataclass(frozen=True)
class JsonLines(FileFormat):
    """Writes an object for each row. If it keeps no types, rows may differ in any way."""

    keeps_types: bool = True
    name = "jsonl"

    @property
    def has_one_layout(self) -> bool:  # type: ignore[override]
        return self.keeps_types

    def _encode_rows(self, run: Run) -> bytes:
        names = (json.dumps(name, ensure_ascii=False).replace("%", "%%") for name in run.columns)
        line = "{" + ", ".join(f"{name}: %s" for name in names) + "}\n"
        rows = _rows(list(map(text_cells.json_cells, run.columns.values())), run.rows)
        return self._utf8("".join(map(line.__mod__, rows)))

    def write(self, layout: Layout, blocks: Iterable[bytes], file: IO[bytes]) -> None:
        for block in blocks:
            file.write(block)


@dataclass(frozen=True)
class Csv(FileFormat):
    """Writes a header and a line for each row, for programs or for spreadsheets."""

    for_spreadsheets: bool = False
    name = "csv"

    @property
    def keeps_types(self) -> bool:  # type: ignore[override]
        return not self.for_spreadsheets

    def _cells(self, column: Sequence[Any]) -> Sequence[str]:
        return text_cells.csv_cells(column, for_spreadsheets=self.for_spreadsheets)

    def _encode_rows(self, run: Run) -> bytes:
        cells = {name: self._cells(column) for name, column in run.columns.items()}
        for column in cells.values() if self.keeps_types else ():
            self._utf8("".join(column))
        return marshal.dumps((run.rows, cells))

    def write(self, layout: Layout, blocks: Iterable[bytes], file: IO[bytes]) -> None:
        end = "\r\n" if self.for_spreadsheets else "\n"
        file.write(self._utf8(",".join(self._cells(list(layout))) + end))
        for count, cells in map(marshal.loads, blocks):
            rows = _rows([cells.get(name) or [""] * count for name in layout], count)
            lines = list(map(",".join, rows))
            if len(layout) < 2 and "" in lines:
                self._refuse_a_lone_none(layout)
                lines = [line or '""' for line in lines]  # Readers pass over an empty line.
            file.write(self._utf8(end.join(lines) + end))

    def header(self, layout: Layout) -> object:
        return list(layout)

    def _refuse_a_lone_none(self, layout: Layout) -> None:
        for name, kind in layout.items():
            if self.keeps_types and text_cells.text_parser(kind)("") is not None:
                raise UserError(
                    f"csv cannot tell None from empty text in {name}, the only column of its "
                    "files: add a column, or write parquet or jsonl"
                )


def _rows(columns: Sequence[Iterable[str]], count: int) -> Iterable[tuple[str, ...]]:
    """Turn columns into rows. A table may have rows but no columns."""
    return zip(*columns, strict=True) if columns else [()] * count


@dataclass(frozen=True)
class Parquet(FileFormat):
    """Writes Parquet. Its blocks are in Arrow's stream format."""

    compression: str = "snappy"
    name = "parquet"

    def encode(self, run: Run, types: Types, partitions: Iterable[Sequence[int]]) -> list[bytes]:
        table = pa.table({name: column_array(run, name, types[name]) for name in run.columns})
        parts = (table if len(rows) == run.rows else table.take(rows) for rows in partitions)
        return list(map(_as_stream, parts))

    def header(self, layout: Layout) -> "pa.Schema":
        return pa.schema({name: schemas.without_nulls(kind) for name, kind in layout.items()})

    def write(self, layout: Layout, blocks: Iterable[bytes], file: IO[bytes]) -> None:
        schema = self.header(layout)
        try:
            buffered = pa.BufferedOutputStream(pa.PythonFile(file, "w"), 1 << 20)
            with pq.ParquetWriter(buffered, schema, compression=self.compression) as writer:
                for group in row_groups(schema, blocks):
                    writer.write_table(group)
            buffered.detach()
        except pa.ArrowException as failure:
            raise UserError(f"Parquet cannot hold the result: {failure}") from None


def _as_stream(table: "pa.Table") -> bytes:
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def row_groups(schema: "pa.Schema", blocks: Iterable[bytes]) -> Iterator["pa.Table"]:
    """Yield blocks of rows in Arrow's stream format as tables of about 16 MiB, cast to `schema`."""
    held, held_bytes = [], 0
    for block in blocks:
        rows = pa.ipc.open_stream(block).read_all()
        held.append(pa.table([_widened(rows, field) for field in schema], schema=schema))
        held_bytes += len(block)
        if held_bytes >= ROW_GROUP_BYTES:
            yield pa.concat_tables(held)
            held, held_bytes = [], 0
    if held:
        yield pa.concat_tables(held)


def _widened(rows: "pa.Table", field: "pa.Field") -> Any:
    """Return one column of an Arrow table cast to the field's type, or nulls if it is missing."""
    if field.name not in rows.column_names:
        return pa.nulls(len(rows), field.type)
    if rows[field.name].type == field.type:
        return rows[field.name]
    run = Run(len(rows), {field.name: values_of(rows[field.name])})
    return column_array(run, field.name, field.type)


def column_array(run: Run, name: str, kind: "pa.DataType") -> "pa.Array":
    """Convert one column of a batch to an Arrow array. Raise UserError for a row that misfits."""
    column = run.column(name)
    try:
        return array_of(column, kind)
    except CannotHold as cause:
        whole_cause = cause
    for index, value in enumerate(column):
        try:
            array_of([value], kind)
        except CannotHold as cause:
            raise UserError(
                f"the column {name} is {kind}, which cannot hold {value!r:.100} ({cause}), in the "
                f"row {run.row(index)!r:.300}. Job(columns={{...}}) can give it another type."
            ) from None
    raise schemas.refusal(name, whole_cause)
