"""Cuts a large CSV file between rows, and makes its pieces agree on each column's notation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from hdfs_tools import text
from hdfs_tools.errors import BadInput
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import InputScan, Piece, Source, pieces_between
from pydoop_jobs.readers.csv.layout import Layout
from pydoop_jobs.readers.csv.quoting import Dialect
from pydoop_jobs.readers.csv.typed_columns import TypedColumn
from pydoop_jobs.tables.hive import Partition

WINDOW = 128 << 10  # How far past a cut we look for the start of a row.
TRIED_LINES = 200
CONVINCING = WINDOW * 3 // 4  # After this many bytes of good rows, no other start is tried.
Evidence = Mapping[str, list[str]]  # The cells that bear on each column's notation, in order.


class PieceHint(NamedTuple):
    """What a task that reads a piece of a CSV file is told: the header, and sample cells."""

    layout: Layout
    evidence: Evidence | None  # None until tasks have looked through all the pieces.


class PieceNote(NamedTuple):
    """What a task learnt of the number and date formats in its piece of a CSV file, as JSON."""

    file: str
    start: int
    is_whole: bool  # False if a fault ended the piece early.
    evidence: Evidence
    possible: Mapping[str, list[str]]  # The notations that the piece leaves each column.

    @classmethod
    def of(cls, source: Source, typed: Mapping[str, TypedColumn], *, is_whole: bool) -> "PieceNote":
        """Return the note of the formats that these columns have seen in a piece of a CSV file."""
        evidence = {name: list(column.evidence.values()) for name, column in typed.items()}
        possible = {name: sorted(column.possible) for name, column in typed.items()}
        return cls(source.name, source.start, is_whole, evidence, possible)


class RowCuts(InputScan):
    """Plans where large CSV files are split among map tasks, so that no row is cut in two.

    A line end may be inside quotes, and a look nearby mostly tells. If a cut is wrong all the same,
    the piece before it ends inside quotes. That fails its task, and the file is then read whole.
    """

    reason_to_rerun = "The pieces of a file differ in how they write a column"

    def __init__(
        self,
        files: Sequence[SourceFile],
        layout_of: Callable[[str, bytes, Partition], Layout | None],
    ) -> None:
        super().__init__(files)
        self.layout_of = layout_of
        self.pieces: dict[str, list[Piece]] = {}
        self.evidence: dict[str, Evidence] = {}  # By file.

    def cut(self, whole: Piece, file: SourceFile, head: bytes, near: list[int]) -> list[Piece]:
        in_utf8 = head.decode(whole.encoding or "utf-8").encode()
        if (layout := self.layout_of(whole.name, in_utf8, whole.partition)) is None:
            return [whole]
        first_row = sum(map(len, head.splitlines(keepends=True)[: layout.lines]))
        cuts = (_row_start(file, layout, max(offset, first_row, 1)) for offset in near)
        hint = PieceHint(layout, self.evidence.get(file.name))
        pieces = self.pieces[file.name] = pieces_between(whole._replace(hint=hint), cuts)
        return pieces if len(pieces) > 1 else [whole]

    def learn(self, notes: Iterable[Any]) -> None:
        for file, pieces in _by_file(notes).items():
            evidence = self.evidence[file] = defaultdict(list)
            for piece in pieces:
                for name, cells in piece.evidence.items():
                    evidence[name] += cells
                if not piece.is_whole:
                    break

    def accepts(self, metadata: Iterable[Any]) -> bool:
        """Return whether all pieces of each file fit one number or date format for each column.

        Each piece may be consistent, and yet contradict another. Running again then names the cell.
        """
        notes = list(metadata)
        for first, *others in _by_file(notes).values():
            for name, possible in first.possible.items():
                if not set(possible).intersection(*(piece.possible[name] for piece in others)):
                    self.learn(notes)
                    return False
        return True

    def was_cut_wrongly(self, bad: BadInput) -> bool:
        file = next((file for file in self.files if file.name == bad.file), None)
        pieces = [piece for piece in self.pieces.pop(bad.file, [])[:-1] if piece.start <= bad.start]
        # Only the cuts at the two ends of the failed piece matter.
        return any(file and _ends_inside_quotes(file, piece) for piece in pieces[-2:])


def _by_file(notes: Iterable[Any]) -> dict[str, list[PieceNote]]:
    by_file = defaultdict(list)
    for note in sorted(map(PieceNote._make, notes), key=lambda note: note.start):
        by_file[note.file].append(note)
    return by_file


def _ends_inside_quotes(file: SourceFile, piece: Piece) -> bool:
    layout: Layout = piece.hint.layout
    dialect: Dialect = layout.dialect
    stream, is_inside = file.open(piece.start, piece.end), False
    for chunk in text.raw_chunks(file.name, stream) if dialect.has_quoting else ():
        data = chunk.data
        if not piece.start and chunk.line <= layout.lines:
            data = b"".join(data.splitlines(keepends=True)[layout.lines + 1 - chunk.line :])
        data = b'"' * is_inside + text.LEADING_BOM.sub(b"", data) if b'"' in data else b""
        if data:
            is_inside = not dialect.is_well_quoted(data) and dialect.end_of_rows(data) < len(data)
    return is_inside


def _row_start(file: SourceFile, layout: Layout, near: int) -> int:
    """Return the offset at which a CSV row most likely starts, at or soon after `near`.

    Return the file's size if no row starts nearby.
    """
    window = b"".join(file.pieces(near - 1, near + WINDOW))
    starts = [end.end() for end in re.finditer(b"\n", window)]
    if len(starts) < 2:
        return file.size
    if not layout.dialect.has_quoting or b'"' not in window:
        return near - 1 + starts[0]
    # From inside quotes, the rows stop making sense where the quotes end.
    reach = {}
    for start in starts[:TRIED_LINES]:
        reach[start] = layout.dialect.end_of_rows(window, start, len(layout.names))
        if reach[start] - start > CONVINCING:
            break
    return near - 1 + max(reach, key=reach.__getitem__)
