"""CSV, and spreadsheets: a row is a dict by the header's names."""

import codecs
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hdfs_tools import text
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadHeader, BadInput
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats import hive
from pydoop_jobs.readers import dates
from pydoop_jobs.readers.base import HEAD, InputScan, Piece, Source, pieces_between
from pydoop_jobs.readers.cells import COMMA, POINT, CellType, cell_type
from pydoop_jobs.readers.csv_file import CsvFile
from pydoop_jobs.readers.csv_layout import Head, Layout
from pydoop_jobs.readers.csv_parsing import RowParser, ends_outside_quotes
from pydoop_jobs.readers.partitioned import require_list
from pydoop_jobs.readers.tables import Rows, TableReader
from pydoop_jobs.readers.typed_columns import TypedColumn

WINDOW = 128 << 10  # How far past a cut we look for the start of a row.
TRIED_LINES = 200


class Dialect(NamedTuple):
    """What the first lines of a file have settled, for the tasks that get a piece of it."""

    layout: Layout
    notations: dict[str, set[str]]  # Those that are still possible, by column.


@dataclass(frozen=True, eq=False, kw_only=True)
class Csv(TableReader):
    """Reads each row as a dict of text, by the header's names.

    `types` gives a column int, float, bool, date, datetime or a function of its text. `names` is
    for a file with no header, and `columns` reads only those. The other arguments settle what a
    file leaves in doubt, and a message names the one that is needed.
    """

    types: Mapping[str, Callable[..., Any] | CellType] = field(default_factory=dict)
    names: Sequence[str] | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    title_lines: int | None = None
    repeats_header: bool | None = None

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
        return _Cuts(files, self)

    def head(self, file: str, first_lines: bytes, partition: hive.Partition) -> Head:
        """A file's first rows. The bytes are whole lines in UTF-8 with LF."""
        named = dict.fromkeys([*(self.columns or ()), *self.types])
        wanted = [name for name in named if name not in partition]
        if unknown := set(wanted) - set(self.names or wanted):
            raise BadHeader(file, 0, f"Csv(names=...) has no {min(unknown)!r}")
        return Head(
            file,
            first_lines.decode(),
            separator=self.separator,
            title_lines=self.title_lines,
            wanted=wanted if self.names is None else (),
            names=self.names,
        )

    def layout(self, head: Head) -> Layout:
        """Where the header is, and what it calls the columns."""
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
        """A row with one cell for each column. Raises ValueError if it has not."""
        width = len(layout.names)
        if len(cells) < width or "".join(cells[width:]).strip():
            has = "the header has" if layout.header else "Csv(names=...) has"
            raise ValueError(f"{has} {width} fields, and this row has {len(cells)}")
        return cells

    def typed_columns(self, settings: Mapping[str, Any], layout: Layout) -> dict[str, TypedColumn]:
        """The columns that are read as a built-in type. A job's setting may name a date's order."""
        named = {
            "decimal": self.decimal,
            "date_order": (self.date_order or settings.get("date_order") or "").lower(),
        }
        typed = {}
        for name in self.columns or self.types:
            if name in layout.names and (kind := cell_type(self.types.get(name))):
                typed[name] = TypedColumn(kind, kind.notations)
                typed[name].narrow(kind.named(named.get(kind.argument) or ""))
        return typed

    def batches(self, source: Source) -> Iterator[Rows]:
        chunks = source.chunks()
        if dialect := source.piece.hint:
            layout = dialect.layout
        else:
            opening, first_lines = _opening(chunks)
            head = self.head(source.name, first_lines, source.piece.partition)
            if not head.rows and opening and opening[-1].end >= HEAD:
                raise BadHeader(source.name, 0, "its first 64 KiB hold no header and no row")
            if not head.rows:
                return
            layout = self.layout(head)
            chunks = itertools.chain(opening, chunks)
        for number, title in layout.titles:
            source.decoding.warn(f"Took line {number} of {source.name} for a title: {title!r:.100}")
        typed = self.typed_columns(source.context.settings, layout)
        for name in typed if dialect else ():
            typed[name].narrow(dialect.notations[name])
        from_folders = self.from_folders(source)
        wanted = dict.fromkeys(self.columns or layout.names)
        columns = [name for name in wanted if name in layout.names or name not in from_folders]
        functions: dict[str, Any] = {
            name: kind for name, kind in self.types.items() if name not in typed and kind is not str
        }
        repeats_header = self._repeats_header(layout, typed)
        parser = RowParser(
            source.name, layout, columns or list(layout.names[:1]), repeats_header, self.repair
        )
        for rows in CsvFile(source, parser, typed, functions).batches(chunks):
            yield rows.with_constants(from_folders, self.columns) if from_folders else rows

    def _repeats_header(self, layout: Layout, typed: Mapping[str, TypedColumn]) -> bool | None:
        """Whether a row that equals the header is the header again. None if either may be so."""
        if self.repeats_header is not None:
            return self.repeats_header
        for name, heading in zip(layout.names, layout.header, strict=False):
            if name in typed and not typed[name].can_read(heading):
                return True
        return False if len(layout.header) < 2 else None


def _opening(chunks: Iterator[text.Chunk]) -> tuple[list[text.Chunk], bytes]:
    """The first chunks of a file, and its first lines. One that was rejected is left empty."""
    opening, first_lines = [], b""
    for chunk in chunks:
        opening.append(chunk)
        first_lines += b"\n" * (chunk.line - 1 - first_lines.count(b"\n")) + chunk.data
        if len(first_lines) >= HEAD:
            break
    return opening, first_lines[: first_lines.find(b"\n", HEAD) + 1 or None]


class _Cuts(InputScan):
    """Cuts files between rows.

    A line end may be inside quotes. A look nearby mostly tells, and the tasks make sure.
    """

    def __init__(self, files: Sequence[SourceFile], reader: Csv) -> None:
        super().__init__(files)
        self.reader = reader
        self.pieces: dict[str, list[Piece]] = {}

    def cut(self, whole: Piece, file: SourceFile, head: bytes, near: list[int]) -> list[Piece]:
        if (dialect := self._dialect(whole, head)) is None:
            return [whole]
        layout = dialect.layout
        first_row = sum(map(len, head.splitlines(keepends=True)[: layout.lines]))
        cuts = (_row_start(file, layout, max(offset, first_row, 1)) for offset in near)
        pieces = pieces_between(whole._replace(hint=dialect), cuts)
        self.pieces[file.name] = pieces
        return pieces if len(pieces) > 1 else [whole]

    def _dialect(self, whole: Piece, head: bytes) -> Dialect | None:
        """None if only the rest of the file can settle it."""
        first_lines = text.with_line_feeds(head.replace(codecs.BOM_UTF8, b""))
        first = self.reader.head(whole.name, first_lines, whole.partition)
        if not first.rows:
            return None
        layout = self.reader.layout(first)
        rows = [row.cells for row in first.all_rows(layout) if len(row.cells) >= len(layout.names)]
        notations = {}
        for name, column in self.reader.typed_columns({}, layout).items():
            if len(column.possible) > 1:
                place = layout.names.index(name)
                column.observe(Counter(cells[place] for cells in rows))
            if column.doubtful and not column.kind.presumed(
                column.doubtful, layout.separator, set()
            ):
                return None
            notations[name] = column.possible
        return Dialect(layout, notations)

    def was_cut_wrongly(self, bad: BadInput) -> bool:
        file = next((file for file in self.files if file.name == bad.file), None)
        for piece in self.pieces.pop(bad.file, [])[:-1]:
            assert file
            separator, is_inside = piece.hint.layout.separator, False
            for chunk in text.raw_chunks(file.name, file.open(piece.start, piece.end)):
                is_inside = not ends_outside_quotes(chunk.data, separator, starts_inside=is_inside)
            if is_inside:
                return True
        return False


def _row_start(file: SourceFile, layout: Layout, near: int) -> int:
    """Where a row most likely starts, at an offset or soon after. The file's end if none does."""
    window = b"".join(file.pieces(near - 1, near + WINDOW))
    starts = [end.end() for end in re.finditer(b"\n", window)]
    if len(starts) < 2:
        return file.size
    if b'"' not in window:
        return near - 1 + starts[0]
    between = re.escape(layout.separator.encode())
    cell = rb'(?: *"(?:[^"]|"")*+"|[^"%b\n]*+)' % between
    rows = re.compile(rb"(?:%b(?:%b%b){%d}\r?\n)*+" % (cell, between, cell, len(layout.names) - 1))
    runs = (rows.match(window, start) for start in starts[:TRIED_LINES])
    # From inside quotes, the rows stop making sense where the quotes end.
    return near - 1 + max(filter(None, runs), key=re.Match.end).start()
