"""The rows of one CSV file. Arrow parses them, and Python any chunk that is not clean."""

import csv
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from hdfs_tools import text
from hdfs_tools.errors import BadInput
from hdfs_tools.text import Chunk
from pydoop_jobs.formats.lazy import LazyModule, pa, pc
from pydoop_jobs.formats.text_marks import unmarked
from pydoop_jobs.readers import cells
from pydoop_jobs.readers.base import Source
from pydoop_jobs.readers.csv_layout import Layout, folded

if TYPE_CHECKING:
    from pydoop_jobs.readers.csv import Csv

arrow_csv = LazyModule("pyarrow.csv")

MAX_UNDECIDED = 256 << 20
MARKS = "In {}, column {}, an apostrophe before =, +, - or @ was read as the mark of a text cell"
UNCLOSED = "a quotation mark opens a field and none closes it"


@functools.cache
def _outside_quotes(separator: str) -> re.Pattern[bytes]:
    """A quotation mark opens a field only at its start."""
    inside_a_field = rb"[^%b\n]" % re.escape(separator.encode())
    spaced = rb"(?<=%b )" % re.escape(separator.encode())
    opens = rb"(?:(?<!%b)|%b)" % (inside_a_field, spaced)
    return re.compile(rb'(?:[^"]++|%b"(?:[^"]++|"")*+"|(?!%b)")*+' % (opens, opens))


def ends_outside_quotes(data: bytes, separator: str) -> bool:
    return b'"' not in data or _outside_quotes(separator).fullmatch(data) is not None


class CsvFile:
    def __init__(
        self,
        reader: "Csv",
        source: Source,
        layout: Layout,
        opening: list[Chunk],
        rest: Iterable[Chunk],
    ) -> None:
        self.source, self.layout = source, layout
        self.chunks = itertools.chain(opening, rest)
        self.names = list(reader.columns or dict.fromkeys(layout.names))
        self.places = [layout.names.index(name) for name in self.names]
        self.kinds = [reader.types.get(name, str) for name in self.names]
        self.dated = [
            name for name, kind in zip(self.names, self.kinds, strict=True) if kind is date
        ]
        self.days = cells.Days(reader.date_order or source.context.settings.get(cells.DATE_ORDER))
        self.ambiguous: BadInput | None = None

    def tables(self) -> Iterator[Any]:
        for title in self.layout.titles:
            self.source.pass_over_title(*title)
        waiting = []  # For a date that settles the order of day and month.
        for chunk in self._whole_rows():
            table, numbers = self._parse_quickly(chunk), None
            if table is None:
                table, numbers = self._parse_slowly(chunk)
            table = self._without_marks(table) if b"'" in chunk.data else table
            waiting.append(
                (table, numbers or functools.cache(functools.partial(self._numbers, chunk)))
            )
            if self.days.order or not self.ambiguous:
                for table, numbers in waiting:
                    self.source.line_of = lambda index, numbers=numbers: numbers()[index]  # type: ignore[misc]
                    yield self._with_days(table)
                waiting.clear()
            elif len(waiting) * text.CHUNK > MAX_UNDECIDED:
                break
        if waiting and self.ambiguous:
            raise self.ambiguous

    def _whole_rows(self) -> Iterator[Chunk]:
        """Chunks that end where a row does, without the lines above the first row."""
        above = 0 if self.source.piece.start else self.layout.lines
        pending: list[Chunk] = []
        for chunk in self.chunks:
            if (skipped := above + 1 - chunk.line) > 0:
                rest = chunk.data.split(b"\n", skipped)[skipped:]
                chunk = chunk._replace(data=b"".join(rest), line=above + 1)
            was_inside = bool(pending)
            pending.append(chunk)
            if ends_outside_quotes(b'"' * was_inside + chunk.data, self.layout.separator):
                if data := b"".join(each.data for each in pending):
                    yield pending[0]._replace(data=data)
                pending = []
            elif sum(len(each.data) for each in pending) > text.MAX_RECORD + text.CHUNK:
                raise self._unclosed(pending, text.TOO_LONG)
        if pending:
            raise self._unclosed(pending, UNCLOSED)

    def _unclosed(self, pending: list[Chunk], cause: str) -> BadInput:
        """It is never skipped, since where the next row starts is unknown."""
        data = b"".join(chunk.data for chunk in pending)
        closed = _outside_quotes(self.layout.separator).match(data)
        start = data.rfind(b"\n", 0, closed.end() if closed else 0) + 1
        line = data[start : data.index(b"\n", start)][:1000].decode(errors="replace")
        return BadInput(
            self.source.name, pending[0].line + data.count(b"\n", 0, start), cause, line
        )

    def _parse_quickly(self, chunk: Chunk) -> Any:
        """None if the chunk holds anything that needs a closer look, or a line number."""
        kinds = [str if kind is date else kind for kind in self.kinds]
        if self.layout.is_spaced or not all(kind in (str, int, float) for kind in kinds):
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
                    column_types=dict(zip(wanted, map(cells.arrow_type, kinds), strict=True)),
                    include_columns=wanted,
                    null_values=["", "nan", "NaN"],
                    check_utf8=False,
                ),
            ).rename_columns(self.names)
            days = (day for name in self.dated for day in pc.unique(table[name]).to_pylist())
            undecided = [day for day in days if self.days.is_ambiguous(day)]
        except ValueError:
            return None
        if undecided and not self.days.order and not self.ambiguous:
            return None
        return None if self._may_hold_no_row(table, chunk) else table

    def _may_hold_no_row(self, table: Any, chunk: Chunk) -> bool:
        """Whether a line may be an empty row, or the header again, where files were joined."""
        first, heading = table.column(0), self.layout.header[self.places[0]]
        if self.kinds[0] not in (str, date):
            suspects = first.null_count
        else:
            suspects = pc.any(
                pc.match_substring_regex(first, rf"(?i)^\s*({re.escape(heading)})?\s*$")
            ).as_py()
        if not suspects:
            return False
        blank = rb'[\s"%b]+$' % re.escape(self.layout.separator.encode())
        header = rb'[ "]*%b' % re.escape(self.layout.header[0].encode() or b"\0")
        # A search is far quicker for a pattern that starts with a plain byte than with ^.
        return re.search(rb"\n(?im:%b|%b)" % (blank, header), b"\n" + chunk.data) is not None

    def _rows(self, chunk: Chunk) -> Iterator[tuple[int, list[str], Sequence[str]]]:
        """Each row with the number of its first line, and its lines."""
        lines = [f"{line}\n" for line in chunk.data.decode().split("\n")[:-1]]
        reader = csv.reader(
            lines, delimiter=self.layout.separator, skipinitialspace=self.layout.is_spaced
        )
        before, width = 0, len(self.layout.names)
        for row in reader:
            if "".join(row).strip() and folded(row[:width]) != self.layout.header:
                yield chunk.line + before, row, lines[before : reader.line_num]
            before = reader.line_num

    def _numbers(self, chunk: Chunk) -> list[int]:
        return [number for number, _, _ in self._rows(chunk)]

    def _parse_slowly(self, chunk: Chunk) -> tuple[Any, Any]:
        rows, numbers = [], []
        for number, row, lines in self._rows(chunk):
            try:
                rows.append(self._converted(number, row))
                numbers.append(number)
            except ValueError as cause:
                shown = "".join(lines)[:-1].replace("\n", "\\n")
                self.source.reject(BadInput(self.source.name, number, str(cause), shown))
        columns = [
            pa.array([row[at] for row in rows], cells.arrow_type(str if kind is date else kind))
            for at, kind in enumerate(self.kinds)
        ]
        return pa.table(columns, self.names), lambda: numbers

    def _converted(self, number: int, row: list[str]) -> list[Any]:
        width = len(self.layout.names)
        if len(row) < width or "".join(row[width:]).strip():
            raise ValueError(f"the header has {width} fields, and this row has {len(row)}")
        converted = []
        for name, place, kind in zip(self.names, self.places, self.kinds, strict=True):
            try:
                converted.append(cells.convert(row[place], str if kind is date else kind))
                if kind is date and self.days.is_ambiguous(row[place]) and not self.ambiguous:
                    cause = (
                        f"cannot tell the day from the month in {row[place]!r}: say dmy or mdy, "
                        f'as in Csv({cells.DATE_ORDER}="dmy") or --set {cells.DATE_ORDER}=dmy'
                    )
                    self.ambiguous = BadInput(self.source.name, number, cause)
            except (ValueError, ArithmeticError) as cause:
                raise ValueError(f"in the column {name}, {cause}") from None
        return converted

    def _without_marks(self, table: Any) -> Any:
        for at, name in enumerate(self.names):
            if self.kinds[at] is str and pc.any(pc.starts_with(table[at], "'")).as_py():
                stored = table[at].to_pylist()
                if (plain := list(map(unmarked, stored))) != stored:
                    self.source.decoding.remark(MARKS.format(self.source.name, name))
                    table = table.set_column(at, name, pa.array(plain, pa.string()))
        return table

    def _with_days(self, table: Any) -> Any:
        for name in self.dated:
            table = table.set_column(self.names.index(name), name, self.days.column(table[name]))
        return table
