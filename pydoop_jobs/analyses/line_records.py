"""Files with a record on each line, below any titles and a header."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

from hdfs_tools import text
from hdfs_tools.errors import BadHeader, BadInput
from pydoop_jobs.formats.lazy import arrays, np, pa, pc
from pydoop_jobs.readers.base import Source
from pydoop_jobs.readers.tables import MAX_TITLE_LINES, TableReader, is_blank, may_be_title

HEAD = 64 << 10
CELL = r"[^;\t|,]*[^\s;|,][^;\t|,]*"


class LineFormat:
    """One file's way of writing a record a line.

    Lines that match `clean` are parsed together by Arrow. Any other goes to `parse_line`, which
    is slow, takes every spelling, and says what is wrong.
    """

    columns: dict[str, str]  # Names and Arrow types.
    clean: str | None  # An RE2 pattern for a line without its end.

    def __init__(self, header: str | None, first_record: str) -> None:
        pass

    @staticmethod
    def resembles_record(line: str) -> bool:
        """Such a line is never taken for a title, however damaged it is."""
        raise NotImplementedError

    @staticmethod
    def is_header(line: str) -> bool:
        raise NotImplementedError

    def agrees_with(self, header: str) -> bool:
        return True

    def parse_clean(self, lines: Any) -> Any:
        raise NotImplementedError

    def parse_line(self, line: str) -> tuple[Any, ...] | None:
        """None for a record of no interest. Raises ValueError with the cause."""
        raise NotImplementedError


class LineRecords(TableReader):
    def __init__(self, kind: type[LineFormat]) -> None:
        self.kind = kind

    def batches(self, source: Source) -> Iterator[Any]:
        chunks = source.chunks()
        if (first := next(chunks, None)) is None:
            return
        head = first.data[: first.data.rfind(b"\n", 0, HEAD) + 1]
        if source.piece.start:
            opening = text.chunks(source.name, io.BytesIO(source.piece.head), source.decoding)
            head = b"".join(chunk.data for chunk in opening)
        preamble, form = self._layout(source, head.decode().split("\n"))
        schema = pa.schema([(name, pa.type_for_alias(kind)) for name, kind in form.columns.items()])
        for chunk in itertools.chain([first], chunks):
            lines = arrays.strings(chunk.data, arrays.line_starts(chunk.data))
            others = np.arange(len(lines))
            if form.clean:
                clean = pc.match_substring_regex(lines, f"^(?:{form.clean})\n")
                others = arrays.to_numpy(pc.indices_nonzero(pc.invert(clean)))
                if len(others) < len(lines):
                    table = form.parse_clean(lines.filter(clean) if len(others) else lines)
                    yield table.cast(schema)
            unread = zip(
                others.tolist(), lines.take(arrays.to_arrow(others)).to_pylist(), strict=True
            )
            numbered = ((chunk.line + place, line[:-1]) for place, line in unread)
            if rows := list(self._parse_slowly(source, form, preamble, numbered)):
                yield pa.table(list(zip(*rows, strict=True)), schema=schema)

    def _layout(self, source: Source, head: list[str]) -> tuple[set[str], LineFormat]:
        """The titles and the header, which end at the header or else at the first record."""
        lines = list(itertools.islice(itertools.filterfalse(is_blank, head), MAX_TITLE_LINES + 1))
        opening = list(
            itertools.takewhile(lambda line: not self.kind.resembles_record(line), lines)
        )
        record = lines[len(opening)] if len(opening) < len(lines) else ""
        header = next(filter(self.kind.is_header, reversed(opening)), None)
        if header:
            titles = opening[: opening.index(header)]
        else:
            titles = list(filter(may_be_title, opening)) if record else []
        titles = [
            line for line in titles if len(re.findall(CELL, line)) < 4 or self.kind.is_header(line)
        ]
        try:
            form = self.kind(header, record)
        except ValueError as doubt:
            raise BadHeader(
                source.name, head.index(header or record) + 1, str(doubt), header or record
            ) from None
        for title in titles:
            source.pass_over_title(head.index(title) + 1, title)
        return {*titles, *filter(None, [header])}, form

    def _parse_slowly(
        self, source: Source, form: LineFormat, preamble: set[str], lines: Iterator[tuple[int, str]]
    ) -> Iterator[tuple[Any, ...]]:
        for number, line in lines:
            if line in preamble:
                source.count("title and header lines")
            elif not is_blank(line):
                try:
                    if row := form.parse_line(line):
                        yield row
                except ValueError as cause:
                    # A header in mid-file, where files were joined, must agree with the first.
                    is_header = not form.resembles_record(line) and form.is_header(line)
                    if is_header and form.agrees_with(line):
                        source.count("title and header lines")
                    else:
                        source.reject(BadInput(source.name, number, str(cause), line))
