"""Reads CSV files and spreadsheets, giving each row as a dict keyed by the header's names."""

import codecs
import copy
import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from hdfs_tools import containers, text
from hdfs_tools.console import unsaid
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadHeader, BadInput
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import HEAD, InputScan, Source
from pydoop_jobs.readers.csv import dates
from pydoop_jobs.readers.csv.cells import COMMA, POINT, CellType, cell_type
from pydoop_jobs.readers.csv.cutting import PieceNote, RowCuts
from pydoop_jobs.readers.csv.layout import TASKS_FILE, Head, Layout, folded
from pydoop_jobs.readers.csv.parsing import Block, RowParser
from pydoop_jobs.readers.csv.typed_columns import TypedColumn
from pydoop_jobs.readers.csv.typed_rows import TypedRows
from pydoop_jobs.readers.partitioned import require_list
from pydoop_jobs.readers.tables import Rows, TableReader
from pydoop_jobs.tables import hive

COMPARED_PARTS = 50  # At most this many part files have their first rows compared.


@dataclass(frozen=True, eq=False, kw_only=True)
class Csv(TableReader):
    """Reads each row of CSV, or of a spreadsheet, as a dict by the header's names.

    The arguments from `separator` on settle what a file leaves in doubt. A message names the one
    that is needed.

    Args:
        columns: The names of the columns to read. The default is all of them.
        where: A value, or a list of values, for columns that are folders such as `year=2020`.
        types: By column, one of int, float, Decimal, bool, date and datetime, or a function of
            the cell's text. Other columns are text.
        names: The columns' names, for a file with no header.
        separator: The character between cells.
        decimal: The decimal mark, "." or ",".
        date_order: "dmy", "mdy" or "ymd".
        title_lines: The number of lines above the header.
        repeats_header: Whether a row that equals the header is to be left out.
        quoting: Whether quotation marks enclose cells. With False they are plain letters.
        formula_marks: Whether to take off the apostrophe that `--save` puts before a formula.
        sheet: The name of the one sheet of a workbook to read.

    Example:
        >>> from pydoop_jobs import Step, testing
        >>> from pydoop_jobs.programs.stages import PassOn
        >>> testing.run(Step(PassOn, reader=Csv(types={"n": int})), ["shop,n", "north,4"]).pairs
        [(None, {'shop': 'north', 'n': 4})]
    """

    types: Mapping[str, Callable[..., Any] | CellType] = field(default_factory=dict)
    names: Sequence[str] | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    title_lines: int | None = None
    repeats_header: bool | None = None
    quoting: bool | None = None
    formula_marks: bool | None = None
    sheet: str | None = None

    passes_over = re.compile(
        r"(^|/)(readme|licen[cs]e|data_dictionary)(\.txt)?$|\.(md|pdf|html?|json|docx?)$",
        re.IGNORECASE,
    )

    def __post_init__(self) -> None:
        require_list("Csv", "names", self.names)
        super().__post_init__()
        if len(set(self.names or ())) < len(self.names or ()):
            raise ValueError("Csv(names=...) has a name twice")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise ValueError("a separator is one ASCII character")
        if self.decimal not in (None, POINT, COMMA):
            raise ValueError('Csv(decimal=...) takes "." or ","')
        if self.date_order:
            dates.date_order(self.date_order)
        for name, kind in self.types.items():
            if not callable(kind) and not isinstance(kind, CellType):
                raise TypeError(f"the type of {name!r} is {kind!r}: give int, float or the like")

    def _kept_as_text(self, folders: Iterable[str]) -> Iterable[str]:
        return {name for folder in folders for name in hive.columns_in(folder)}

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        if self.names is None and self.title_lines is None and not (self.columns or self.types):
            self._require_headers([file for file in files if TASKS_FILE.search(file.name)])
        return RowCuts(files, self.layout_of)

    def _require_headers(self, parts: Sequence[SourceFile]) -> None:
        """Raise an error if a table's part files start with different rows, so have no header."""
        first_rows: dict[tuple[str, ...], tuple[str, str]] = {}
        for part in parts[:: len(parts) // COMPARED_PARTS + 1] if len(parts) > 1 else ():
            name, plain = next(containers.members(part.name, part.open(), unsaid))
            start = plain.read(HEAD).decode(errors="replace").encode()
            if rows := self._head(name, start, {}).rows:
                first_rows.setdefault(tuple(sorted(folded(rows[0].cells))), (name, rows[0].line))
            if len(first_rows) > 1:
                (other, _), (_, line) = first_rows.values()
                cause = (
                    f"{other} starts with another row, so the parts seem to have no header: name "
                    "the columns with Csv(names=[...]), or if each has one give Csv(title_lines=0)"
                )
                raise BadHeader(name, rows[0].first, cause, line)

    def layout_of(self, file: str, start: bytes, partition: hive.Partition) -> Layout | None:
        """Return a CSV file's dialect and header from its first bytes, or None if it has no row."""
        head = self._head(file, start, partition)
        return self.layout(head) if head.rows else None

    def _head(self, file: str, start: bytes, partition: hive.Partition) -> Head:
        """Return a file's first rows, which are those in its first 64 KiB or its first line."""
        start = start.removeprefix(codecs.BOM_UTF8)
        end = None
        if len(start) > HEAD:
            end = max(start.rfind(b"\n", 0, HEAD), start.rfind(b"\r", 0, HEAD)) + 1
            end = end or start.find(b"\n") + 1 or None
        named = dict.fromkeys([*(self.columns or ()), *self.types])
        wanted = [name for name in named if name not in partition]
        if unknown := set(wanted) - set(self.names or wanted):
            raise BadHeader(file, 0, f"Csv(names=...) has no {min(unknown)!r}")
        return Head(
            file,
            text.with_line_feeds(start[:end]).decode(),
            separator=self.separator,
            quoting=self.quoting,
            formula_marks=self.formula_marks,
            title_lines=self.title_lines,
            wanted=wanted if self.names is None else (),
            names=self.names,
        )

    def layout(self, head: Head) -> Layout:
        """Find the header among a file's first rows, and return its place and column names."""
        if self.names is not None:
            return head.without_header(self.names, self._cannot_hold)
        layout = head.with_header(place := head.header_place())
        for name, count in Counter(layout.names).items():
            if count > 1 and name in (self.columns or layout.names):
                cause = f"two columns are called {name}: rename one, or leave both out of columns="
                raise head.refusal(head.rows[place], cause)
        return layout

    def _cannot_hold(self, name: str, cell: str) -> bool:
        kind = cell_type(self.types.get(name))
        if kind is None or kind.may_be_damaged(cell):
            return False
        return not TypedColumn(kind, kind.notations).can_read(cell)

    def repair(self, cells: list[str], layout: Layout) -> list[str]:
        """Return a row's cells if their number fits the header. Raise ValueError if it does not."""
        width = len(layout.names)
        if len(cells) < width or "".join(cells[width:]).strip():
            has = "the header has" if layout.header else "Csv(names=...) has"
            raise ValueError(f"{has} {width} fields, and this row has {len(cells)}")
        return cells

    def typed_columns(self, settings: Mapping[str, Any], layout: Layout) -> dict[str, TypedColumn]:
        """Return a converter for each column that `types` gives a built-in type such as float.

        The job's setting `date_order` may say whether the day or the month comes first.
        """
        named = {
            "decimal": self.decimal,
            "date_order": (self.date_order or settings.get("date_order") or "").lower(),
        }
        typed = {}
        for name in self.columns or self.types:
            if name in layout.names and (kind := cell_type(self.types.get(name))):
                typed[name] = TypedColumn(kind, kind.named(named.get(kind.argument) or ""))
        return typed

    def batches(self, source: Source) -> Iterator[Rows]:
        reader = self._for_sheet(source.workbook) if source.workbook else self
        if not reader._takes_sheet(source) or not (opened := reader._opened(source)):
            return
        rows, blocks = opened
        for number, title in rows.parser.layout.titles:
            source.decoding.warn(f"Took line {number} of {source.name} for a title: {title!r:.100}")
        if source.piece.hint and source.piece.hint.evidence is not None:
            rows.settle(source.piece.hint.evidence)
        from_folders = self.from_folders(source)
        for batch in rows.batches(blocks):
            yield batch.with_constants(from_folders, self.columns) if from_folders else batch
        if source.piece.is_partial and not rows.is_settled:
            source.note(PieceNote.of(source, rows.typed, is_whole=True))

    def survey(self, source: Source) -> None:
        if opened := self._opened(source):
            rows, blocks = opened
            source.note(PieceNote.of(source, rows.typed, is_whole=rows.survey(blocks)))

    def _opened(self, source: Source) -> tuple[TypedRows, Iterator[Block]] | None:
        """Start to read a CSV file. Return its row converter and blocks, or None if it is empty."""
        chunks = source.verbatim_chunks()
        if source.piece.hint:
            layout = source.piece.hint.layout
        else:
            opening = _opening(chunks)
            start = b"".join(chunk.data for chunk in opening)
            if (layout := self._layout_in(source, start, opening)) is None:
                return None
            chunks = itertools.chain(opening, chunks)
        typed = self.typed_columns(source.context.settings, layout)
        wanted = dict.fromkeys(self.columns or layout.names)
        columns = [name for name in wanted if name in layout.names] or layout.names[:1]
        functions: dict[str, Any] = {
            name: kind
            for name, kind in self.types.items()
            if kind is Decimal or (name not in typed and kind is not str)
        }
        parser = RowParser(layout, columns, self._repeats_header(layout, typed), self.repair)
        blocks = parser.blocks(chunks, 0 if source.piece.start else layout.lines)
        return TypedRows(source, parser, typed, functions, self.formula_marks), blocks

    def _layout_in(self, source: Source, start: bytes, opening: list[text.Chunk]) -> Layout | None:
        """Return a whole file's layout. A line that is not text is refused down to the header."""
        faults = [fault for chunk in opening for fault in chunk.faults]
        try:
            layout = self.layout_of(source.name, start, source.piece.partition)
        except BadHeader as refusal:  # As for a file that is not text at all.
            raise next((bad for bad in faults if bad.line <= refusal.line), refusal) from None
        if layout is None and len(start) >= HEAD:
            raise BadHeader(source.name, 0, "its first 64 KiB hold no header and no row")
        if layout and faults and faults[0].line <= layout.lines:
            raise faults[0]
        return layout

    def _for_sheet(self, workbook: containers.Workbook) -> "Csv":
        """Return a copy of this reader with the dialect of a CSV made from a spreadsheet."""
        known = {"separator": ",", "quoting": True} | (
            {"decimal": POINT} if workbook.has_fractions else {}
        )
        reader = copy.copy(self)
        vars(reader).update(known)
        return reader

    def _takes_sheet(self, source: Source) -> bool:
        """Return whether to read this input. False for a sheet other than the one `sheet` names."""
        if not source.workbook:
            return True
        sheets, (workbook, title) = source.workbook.heads, posixpath.split(source.name)
        titles = ", ".join(map(repr, sheets))
        if self.sheet is not None:
            if self.sheet not in sheets:
                raise BadInput(workbook, 0, f"it has no sheet {self.sheet!r}, only {titles}")
            return title == self.sheet
        headers = [
            self._header_of(head, source) for head in sheets.values() if head.strip(b',"\r\n')
        ]
        if len(headers) > 1 and (not all(headers) or len(set(headers)) > 1):
            cause = f"its sheets, {titles}, have different headers: pick one with Csv(sheet=...)"
            raise BadInput(workbook, 0, cause)
        return True

    def _header_of(self, start: bytes, source: Source) -> frozenset[str]:
        """Return the headings of one of a workbook's sheets. They are none if it has no header."""
        try:
            layout = self.layout_of(source.name, start, source.piece.partition)
        except BadHeader:
            return frozenset()
        return frozenset(folded(layout.header) if layout else ())

    def _repeats_header(self, layout: Layout, typed: Mapping[str, TypedColumn]) -> bool | None:
        """Return whether a row that equals the header is the header again.

        None if either may be so.
        """
        if self.repeats_header is not None:
            return self.repeats_header
        for name, heading in zip(layout.names, layout.header, strict=False):
            if name in typed and not typed[name].can_read(heading):
                return True
        return False if len(layout.header) < 2 else None


def _opening(chunks: Iterator[text.Chunk]) -> list[text.Chunk]:
    """Return the chunks that hold a file's first 64 KiB, in which its header is looked for."""
    opening = []
    for chunk in chunks:
        opening.append(chunk)
        if chunk.end > HEAD:
            break
    return opening
