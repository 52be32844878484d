"""Splits CSV into rows and cells. Arrow parses clean blocks, and Python's `csv` the others."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from hdfs_tools import text
from hdfs_tools.errors import BadInput
from hdfs_tools.text import Chunk
from pydoop_jobs.formats.lazy import LazyModule, arrays, pa, pc
from pydoop_jobs.readers.csv.layout import Layout
from pydoop_jobs.readers.csv.quoting import TURN_OFF, UNCLOSED

arrow_csv = LazyModule("pyarrow.csv")

REPEATED_HEADER = (
    "this row repeats the header: to leave such rows out give Csv(repeats_header=True), "
    "and to keep them False"
)


class Block(NamedTuple):
    """Some whole rows, as the file has them."""

    data: bytes
    line: int  # The number of its first line.
    undecodable: tuple[BadInput, ...]  # Its lines that are not text.
    is_well_quoted: bool
    is_unclosed: bool = False  # Whether it is instead the start of a row that has no end.


class Record(NamedTuple):
    """One row of a CSV file: its line number, its cells, and its text as written."""

    number: int  # Of its first line.
    cells: list[str]
    written: str


class Fault(NamedTuple):
    """A row that cannot be read."""

    line: int
    cause: str
    written: str
    is_fatal: bool = False  # Whether other rows depend on it, so that it may not be skipped.


class Parsed(NamedTuple):
    """A parsed block of CSV: the cells of its good rows, and the faults of the others."""

    cells: dict[str, "pa.Array"]  # The text of the good rows, by column.
    records: Callable[[], list[Record]]  # Gives the same rows, which is slow.
    faults: list[Fault]


class RowParser:
    """Cuts the text of one file into rows and cells."""

    def __init__(
        self,
        layout: Layout,
        columns: Sequence[str],
        repeats_header: bool | None,
        repair: Callable[[list[str], Layout], list[str]],
    ) -> None:
        """Parse only `columns`. `repair` checks a row's number of cells, or raises ValueError."""
        self.layout, self.dialect, self.columns = layout, layout.dialect, list(columns)
        self.places = [layout.names.index(name) for name in columns]
        self.repeats_header, self.repair = repeats_header, repair

    def blocks(self, chunks: Iterable[Chunk], lines_above: int) -> Iterator[Block]:
        """Regroup a file's chunks into blocks of whole rows, skipping `lines_above` lines."""
        rest, line = b"", lines_above + 1  # The start of a row that the next chunk goes on with.
        undecodable: tuple[BadInput, ...] = ()
        for chunk in chunks:
            data = chunk.data if chunk.data.endswith((b"\n", b"\r")) else chunk.data + b"\n"
            if (skipped := lines_above + 1 - chunk.line) > 0:
                data = b"".join(data.splitlines(keepends=True)[skipped:])
            undecodable += chunk.faults
            if not rest:
                line = max(line, chunk.line)
            rows = rest + data
            end = 0
            if not rest or b'"' in data:
                checked = self.dialect.well_quoted_length(rows)
                if end := self.dialect.end_of_rows(rows, checked):
                    is_well_quoted = self.dialect.is_well_quoted(rows[checked:end])
                    yield Block(rows[:end], line, undecodable, is_well_quoted)
            if rest := rows[end:]:
                line += text.count_lines(rows[:end])
            undecodable = tuple(bad for bad in undecodable if rest and bad.line >= line)
            if len(rest) > text.MAX_RECORD:
                break
        if rest:
            yield Block(rest, line, (), is_well_quoted=False, is_unclosed=True)

    def parse(self, block: Block) -> Parsed:
        """Return a block's good rows, and the faults of its others."""
        if block.is_unclosed:
            is_long = len(block.data) > text.MAX_RECORD
            cause = f"{text.TOO_LONG}. {TURN_OFF}" if is_long else UNCLOSED
            first = block.data[:1000].splitlines()[0].decode(errors="replace")
            return Parsed(self._cells([]), list, [Fault(block.line, cause, first, is_fatal=True)])
        if (table := self._parse_quickly(block)) is not None:
            cells = {name: arrays.in_one_piece(table[name]) for name in self.columns}
            return Parsed(cells, functools.cache(lambda: self._records(block)[0]), [])
        records, faults = self._records(block)
        return Parsed(self._cells(records), lambda: records, faults)

    def _cells(self, records: list[Record]) -> dict[str, "pa.Array"]:
        return {
            name: arrays.from_values([record.cells[place] for record in records], pa.string())
            for name, place in zip(self.columns, self.places, strict=True)
        }

    def _parse_quickly(self, block: Block) -> "pa.Table | None":
        """Parse a block with Arrow, or return None if it needs Python's slower and closer look."""
        if self.dialect.is_spaced or block.undecodable or not block.is_well_quoted:
            return None
        wanted = [str(place) for place in self.places]
        has_quotes = self.dialect.has_quoting and b'"' in block.data
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(block.data),
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=len(block.data),
                    column_names=list(map(str, range(len(self.layout.names)))),
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.dialect.separator,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()),
                    include_columns=wanted,
                    check_utf8=False,
                ),
            ).rename_columns(self.columns)
        except ValueError:
            return None
        return None if self._may_hold_no_row(table, block) else table

    def _may_hold_no_row(self, table: "pa.Table", block: Block) -> bool:
        """Return whether a line may be an empty row, or the header again, as in joined files."""
        header = self.layout.header
        suspects = table
        for name, place in zip(self.columns, self.places, strict=True):
            if header and place >= len(header):
                continue
            no_values = arrays.from_values(["", *header[place : place + 1]], pa.string())
            is_suspect = pc.is_in(pc.utf8_trim_whitespace(suspects[name]), no_values)
            if not pc.any(is_suspect).as_py():
                return False
            suspects = suspects.filter(is_suspect)
        starts = [rb'[\s"%b]+$' % re.escape(self.dialect.separator.encode())]
        if header:  # Any byte that is not printable ASCII may be part of a space.
            starts.append(rb"[^!#-~\n]*%b" % re.escape(header[0].partition('"')[0].encode()))
        # A search is far quicker for a pattern that starts with a plain byte than with ^.
        lines = b"\n" + text.with_line_feeds(block.data)
        return re.search(rb"\n(?m:%b)" % b"|".join(starts), lines) is not None

    def _records(self, block: Block) -> tuple[list[Record], list[Fault]]:
        lines = list(map(bytes.decode, block.data.splitlines(keepends=True)))
        undecodable = {bad.line: bad for bad in block.undecodable}
        reader, before = self.dialect.rows(lines), 0
        records, faults = [], []
        for cells in reader:
            numbers = range(block.line + before, block.line + reader.line_num)
            written = "".join(lines[before : reader.line_num]).rstrip("\r\n")
            before = reader.line_num
            if not block.is_well_quoted and (cause := self.dialect.fault(written)):
                # If it spans lines, nothing shows how many rows it has swallowed.
                faults.append(Fault(numbers[0], cause, written, is_fatal=len(numbers) > 1))
            elif undecodable and (bad := next(filter(None, map(undecodable.get, numbers)), None)):
                faults.append(
                    Fault(bad.line, bad.cause, bad.text if len(numbers) == 1 else written)
                )
            elif "".join(cells).strip(" \t"):
                try:
                    if not self._is_header(cells):
                        records.append(Record(numbers[0], self.repair(cells, self.layout), written))
                except ValueError as mistake:
                    faults.append(Fault(numbers[0], str(mistake), written))
        return records, faults

    def _is_header(self, cells: list[str]) -> bool:
        """Return whether a row is the header again. Raise ValueError if it might also be a row."""
        header = self.layout.header
        if not header or cells[0].strip() != header[0]:
            return False
        if [cell.strip() for cell in cells[: len(header)]] != header:
            return False
        if self.repeats_header is None:
            raise ValueError(REPEATED_HEADER)
        return self.repeats_header
