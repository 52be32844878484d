"""The rows of one CSV file as text. Arrow parses them, and Python any chunk that is not clean."""

import csv
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from hdfs_tools import text
from hdfs_tools.errors import BadInput
from hdfs_tools.text import Chunk
from pydoop_jobs.formats.lazy import LazyModule, pa, pc
from pydoop_jobs.readers.csv_layout import Layout

arrow_csv = LazyModule("pyarrow.csv")

UNCLOSED = "a quotation mark opens a field and none closes it"
REPEATED_HEADER = (
    "this row repeats the header: to leave such rows out give Csv(repeats_header=True), "
    "and to keep them False"
)
BACKSLASH = (
    'a quotation mark inside a field is written \\", and CSV writes it "". '
    "Spark does so when it is given escape='\"'"
)
Reject = Callable[[int, str, str], None]  # Takes a bad record's line, cause and text.


@functools.cache
def _outside_quotes(separator: str) -> re.Pattern[bytes]:
    """Matches text up to an unclosed quotation mark. One counts only at the start of a field."""
    inside_a_field = rb"[^%b\n]" % re.escape(separator.encode())
    spaced = rb"(?<=%b )" % re.escape(separator.encode())
    opens = rb"(?:(?<!%b)|%b)" % (inside_a_field, spaced)
    return re.compile(rb'(?:[^"]++|%b"(?:[^"]++|"")*+"|(?!%b)")*+' % (opens, opens))


def ends_outside_quotes(data: bytes, separator: str, *, starts_inside: bool) -> bool:
    """Whether some lines end with a whole row, and not inside a quoted cell."""
    if starts_inside:
        data = b'"' + data
    return b'"' not in data or _outside_quotes(separator).fullmatch(data) is not None


class Record(NamedTuple):
    """One row, where it stands and how it is written."""

    number: int  # Of its first line.
    cells: list[str]
    written: str


class RowParser:
    """Cuts the chunks of one file into rows and cells."""

    def __init__(
        self,
        file: str,
        layout: Layout,
        columns: Sequence[str],
        repeats_header: bool | None,
        repair: Callable[[list[str], Layout], list[str]],
    ) -> None:
        """`repair` gives a row the header's number of cells, or raises ValueError."""
        self.file, self.layout, self.columns = file, layout, list(columns)
        self.places = [layout.names.index(name) for name in columns]
        self.repeats_header, self.repair = repeats_header, repair

    def whole_rows(self, chunks: Iterable[Chunk], lines_above: int) -> Iterator[Chunk]:
        """Chunks that end where a row does, without the lines above the first row."""
        pending: list[Chunk] = []
        for chunk in chunks:
            if (skipped := lines_above + 1 - chunk.line) > 0:
                rest = chunk.data.split(b"\n", skipped)[skipped:]
                chunk = chunk._replace(data=b"".join(rest), line=lines_above + 1)
            is_inside = bool(pending)
            pending.append(chunk)
            if ends_outside_quotes(chunk.data, self.layout.separator, starts_inside=is_inside):
                if data := b"".join(each.data for each in pending):
                    yield pending[0]._replace(data=data)
                pending = []
            elif sum(len(each.data) for each in pending) > text.MAX_RECORD + text.CHUNK:
                raise self._unclosed(pending, text.TOO_LONG)
        if pending:
            raise self._unclosed(pending, UNCLOSED)

    def _unclosed(self, pending: list[Chunk], cause: str) -> BadInput:
        """Such a record is never skipped, since where the next one starts is unknown."""
        data = b"".join(chunk.data for chunk in pending)
        closed = _outside_quotes(self.layout.separator).match(data)
        start = data.rfind(b"\n", 0, closed.end() if closed else 0) + 1
        line = data[start : data.index(b"\n", start)][:1000].decode(errors="replace")
        return BadInput(self.file, pending[0].line + data.count(b"\n", 0, start), cause, line)

    def parse(self, chunk: Chunk, reject: Reject) -> tuple["pa.Table", Callable[[], list[Record]]]:
        """An Arrow table of the cells' text, and a function that gives its rows as records."""
        if (table := self._parse_quickly(chunk)) is not None:
            return table, functools.cache(lambda: list(self._records(chunk, reject)))
        records = list(self._records(chunk, reject))
        columns = [
            pa.array([record.cells[place] for record in records], pa.string())
            for place in self.places
        ]
        return pa.table(columns, self.columns), lambda: records

    def _parse_quickly(self, chunk: Chunk) -> "pa.Table | None":
        """None if the chunk holds anything that needs a closer look."""
        if self.layout.is_spaced or self._escapes_a_quote(chunk.data):
            return None
        wanted = [str(place) for place in self.places]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(chunk.data),
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=len(chunk.data),
                    column_names=list(map(str, range(len(self.layout.names)))),
                ),
                arrow_csv.ParseOptions(delimiter=self.layout.separator, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()),
                    include_columns=wanted,
                    check_utf8=False,
                ),
            ).rename_columns(self.columns)
        except ValueError:
            return None
        return None if self._may_hold_no_row(table, chunk) else table

    def _escapes_a_quote(self, data: bytes) -> bool:
        """Whether a quoted field seems to end at `\\"`, and yet goes on."""
        if b'\\"' not in data:
            return False
        between = re.escape(self.layout.separator.encode())
        rest = rb'(?:[^"]|"")*+(?<=\\)"[^%b\n]' % between
        field = rb'"(?:%b(?P<escaped>)|(?:[^"]|"")*+")' % rest
        fields = re.finditer(rb"(?<![^%b\n])%b" % (between, field), data)
        return any(found["escaped"] is not None for found in fields)

    def _may_hold_no_row(self, table: "pa.Table", chunk: Chunk) -> bool:
        """Whether a line may be an empty row, or the header again, where files were joined."""
        header = self.layout.header
        heading = re.escape(header[self.places[0]]) if header else ""
        suspects = pc.match_substring_regex(table.column(0), rf"^\s*({heading})?\s*$")
        if not pc.any(suspects).as_py():
            return False
        starts = [rb'[\s"%b]+$' % re.escape(self.layout.separator.encode())]
        if header:
            starts.append(rb'[ "]*%b' % re.escape(header[0].encode()))
        # A search is far quicker for a pattern that starts with a plain byte than with ^.
        return re.search(rb"\n(?m:%b)" % b"|".join(starts), b"\n" + chunk.data) is not None

    def _records(self, chunk: Chunk, reject: Reject) -> Iterator[Record]:
        layout = self.layout
        lines = [f"{line}\n" for line in chunk.data.decode().split("\n")[:-1]]
        csv.field_size_limit(2 * text.MAX_RECORD)
        reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=layout.is_spaced)
        before = 0
        for cells in reader:
            number, written = chunk.line + before, "".join(lines[before : reader.line_num])[:-1]
            before = reader.line_num
            try:
                if self._escapes_a_quote(written.encode()):
                    raise ValueError(BACKSLASH)
                if "".join(cells).strip(" \t") and not self._is_header(cells):
                    yield Record(number, self.repair(cells, layout), written)
            except ValueError as cause:
                reject(number, str(cause), written)

    def _is_header(self, cells: list[str]) -> bool:
        """Whether a row is the header again. Raises ValueError if it might also be a row."""
        header = self.layout.header
        if not header or cells[0].strip() != header[0]:
            return False
        if [cell.strip() for cell in cells[: len(header)]] != header:
            return False
        if self.repeats_header is None:
            raise ValueError(REPEATED_HEADER)
        return self.repeats_header
