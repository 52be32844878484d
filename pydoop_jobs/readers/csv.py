"""CSV, and spreadsheets: a row is a dict by the header's names."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from hdfs_tools import text
from hdfs_tools.console import unsaid
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers import csv_layout, dates
from pydoop_jobs.readers.base import Source, Survey
from pydoop_jobs.readers.cells import Kind
from pydoop_jobs.readers.csv_parsing import CsvFile, ends_outside_quotes
from pydoop_jobs.readers.tables import TableReader

HEAD = 64 << 10
WINDOW = 128 << 10
TRIED_LINES = 200
DAY_AND_MONTH = re.compile(rb"(?<![\d/.-])\d{1,2}[-/. ]\d{1,2}[-/. ]\d{2}")


@dataclass(frozen=True, eq=False, kw_only=True)
class Csv(TableReader):
    """Cells are text, unless `types` gives a column int, float, bool, date, datetime or a function.

    `names` is for a file with no header, and `columns` reads only those.
    """

    types: Mapping[str, Kind] = field(default_factory=dict)
    names: Sequence[str] | None = None
    columns: Sequence[str] | None = None
    separator: str | None = None
    date_order: str | None = None

    passes_over = re.compile(
        r"(^|/)(readme|license|data_dictionary)[^/]*$|\.(md|pdf|html?|json|docx?)$", re.IGNORECASE
    )

    def __post_init__(self) -> None:
        if isinstance(self.names, str) or isinstance(self.columns, str):
            raise TypeError('names and columns are lists, as in Csv(columns=["title"])')
        if unknown := set(self.wanted) - set(self.names or self.wanted):
            raise ValueError(f"Csv(names=...) has no {min(unknown)!r}")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise ValueError("a separator is one ASCII character")
        if self.date_order:
            dates.date_order(self.date_order)

    @property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys([*(self.columns or ()), *self.types]))

    def layout(self, name: str, head: bytes) -> csv_layout.Layout | None:
        return csv_layout.find(
            name, head.decode(errors="replace"), self.wanted, self.names, self.separator
        )

    def survey(self, files: Sequence[SourceFile], decoding: Decoding) -> Survey:
        return _Cuts(files, self)

    def can_split(self, head: bytes) -> bool:
        """The date that tells the day from the month may be anywhere in the file."""
        return (
            date not in self.types.values()
            or bool(self.date_order)
            or not DAY_AND_MONTH.search(head)
        )

    def batches(self, source: Source) -> Iterator[Any]:
        chunks = source.chunks()
        opening = []
        for chunk in chunks:
            opening.append(chunk)
            if chunk.end >= HEAD:
                break
        head = b"".join(chunk.data for chunk in opening)
        if source.piece.start:
            decoding = replace(source.decoding, remark=unsaid)
            head = b"".join(
                c.data for c in text.chunks(source.name, io.BytesIO(source.piece.head), decoding)
            )
        whole_lines = head[: head.find(b"\n", HEAD) + 1 or None]
        if layout := self.layout(source.name, whole_lines):
            yield from CsvFile(self, source, layout, opening, chunks).tables()


class _Cuts(Survey):
    """A line end may be inside quotes. A look nearby mostly tells, and the tasks make sure."""

    def __init__(self, files: Sequence[SourceFile], reader: Csv) -> None:
        super().__init__(files)
        self.reader = reader
        self.cuts: dict[str, tuple[str, set[int]]] = {}  # Each file's separator, and its cuts.
        self.whole: set[str] = set()

    def record_start(self, file: SourceFile, head: bytes, near: int) -> int:
        lines = text.with_line_feeds(head.removeprefix(b"\xef\xbb\xbf"))
        layout = self.reader.layout(file.name, lines)
        if file.name in self.whole or layout is None:
            return file.size
        near = max(near, sum(map(len, head.splitlines(True)[: layout.lines])), 1)
        window = b"".join(file.pieces(near - 1, near + WINDOW))
        starts = [end.end() for end in re.finditer(b"\n", window)]
        if len(starts) < 2:
            return file.size
        between = re.escape(layout.separator.encode())
        cell = rb'(?: *"(?:[^"]|"")*+"|[^"%b\n]*+)' % between
        rows = rb"(?:%b(?:%b%b){%d}\r?\n)*+" % (cell, between, cell, len(layout.names) - 1)
        ends = map(re.compile(rows).match, [window] * TRIED_LINES, starts)
        # From inside quotes, the rows stop making sense where the quotes end.
        furthest = max(filter(None, ends), key=re.Match.end) if b'"' in window else None
        cut = near - 1 + (furthest.start() if furthest else starts[0])
        self.cuts.setdefault(file.name, (layout.separator, set()))[1].add(cut)
        return cut

    def recovers_from(self, bad: BadInput) -> bool:
        if bad.file in self.whole or bad.file not in self.cuts:
            return False
        file = next(file for file in self.files if file.name == bad.file)
        separator, cuts = self.cuts[bad.file]
        for start, end in zip([0, *sorted(cuts)], sorted(cuts), strict=False):
            is_outside = True
            for chunk in text.raw_chunks(file.name, file.open(start, end)):
                is_outside = ends_outside_quotes(b'"' * (not is_outside) + chunk.data, separator)
            if not is_outside:
                self.whole.add(file.name)
                return True
        return False
