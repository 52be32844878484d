"""The default reader: every line of every file, with the key `NAME:line`."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from hdfs_tools import text
from hdfs_tools.containers import ARCHIVE
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import NeedsSurvey
from hdfs_tools.gutenberg import keying
from hdfs_tools.gutenberg.ids import assign_ids, id_from_name
from hdfs_tools.gutenberg.keying import Passage
from hdfs_tools.sources import MemoryFile, SourceFile
from pydoop_jobs.formats.lazy import arrays, np, pc
from pydoop_jobs.formats.line_pairs import LinePairs
from pydoop_jobs.readers.base import HEAD, InputScan, Piece, Reader, Source, pieces_between

KEY_BYTES = 16
KEYED_NAME = re.compile(r"_gn(\.(gz|bz2|xz|zst|lz4))?$")


class Span(NamedTuple):
    """The bytes of an input file that hold some of a book's lines, for `lookup` to quote."""

    book: str
    file: str
    source: str  # The file, or the member of it.
    seekable: bool  # Whether `start` and `end` are offsets in the file itself.
    keyed: bool
    first_line: int
    start: int
    end: int
    encoding: str = ""  # A result in format 1 has none.


class Hint(NamedTuple):
    """The book IDs and other facts that a task needs to make the `ID:line` keys of its input."""

    ids: dict[str, str]  # By source.
    copies: frozenset[tuple[str, str]] = frozenset()  # Books to pass over, by source and ID.
    is_keyed: bool | None = None  # Where the piece may lack the file's first lines.


class UnknownNumbers:
    """Stands in for the line numbers of a piece that starts in mid-file.

    Counting the lines before it takes a pass over the file, so that waits until a job needs it.
    """

    def __init__(self, file: str) -> None:
        self.file, self.were_wanted = file, False

    def ask(self) -> NoReturn:
        """Raise `NeedsSurvey`, so that tasks count the file's lines and the step runs again."""
        self.were_wanted = True
        raise NeedsSurvey(self.file)


class Batch(NamedTuple):
    """A run of lines from one book, with a marker if their line numbers are not yet known."""

    passage: Passage
    unknown: UnknownNumbers | None  # With this, the passage's line numbers are not the file's.


class NumberedLines(Reader):
    """Gives each line the key `NAME:line`. A book that was keyed keeps its keys."""

    passes_over = keying.PICTURE

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return FileIds(files, self)

    def declared_encoding(self, head: bytes) -> str | None:
        return keying.declared_encoding(head)

    def is_keyed(self, name: str, head: bytes) -> bool:
        """Return whether a file's name and start show that its lines have `ID:line` keys."""
        if KEYED_NAME.search(name):
            return keying.has_key(head)
        return keying.starts_as_keying_writes(head[:HEAD])

    def batches(self, source: Source) -> Iterator[Batch]:
        hint: Hint = source.piece.hint
        chunks = source.chunks()
        if (first := next(chunks, None)) is None:
            return
        is_keyed = hint.is_keyed
        if is_keyed is None:
            is_keyed = self.is_keyed(source.name, first.data)
        given_id = hint.ids.get(source.name) or id_from_name(source.name)
        lines_before = source.piece.lines_before if source.piece.start else 0
        source.lacks_line_numbers = lines_before is None and not is_keyed
        unknown = UnknownNumbers(source.name) if source.lacks_line_numbers else None
        for chunk in itertools.chain([first], chunks):
            source.line_of = chunk.line.__add__
            if is_keyed:
                source.line_of = lambda index: 0
            numbered = chunk if is_keyed else chunk._replace(line=chunk.line + (lines_before or 0))
            noted = set()
            for passage in keying.passages(source.name, [numbered], given_id, keyed=is_keyed):
                if (source.name, passage.book) in hint.copies:
                    continue
                if passage.book not in noted and not unknown:
                    noted.add(passage.book)
                    source.note(_span(source, passage))
                yield Batch(passage, unknown)
                if unknown and unknown.were_wanted:  # The mapper has caught the exception.
                    unknown.ask()

    def records(self, batch: Batch) -> LinePairs:
        passage, unknown = batch
        if passage.keyed:
            return LinePairs(passage.stored)
        name = unknown.ask if unknown else f"{passage.book}:".encode()
        return LinePairs(passage.stored, name, passage.first_line)

    def glimpse(self, batch: Batch, whole: bool = False) -> Iterable[tuple[str, ...]]:
        if batch.unknown and whole:
            batch.unknown.ask()
        pairs = self.records(batch._replace(unknown=None))
        return ((line,) for _, line in pairs) if batch.unknown else pairs

    def size(self, batch: Batch) -> int:
        """Return a batch's size in bytes, with room for the `ID:line` keys that it will get."""
        lines = batch.passage.stored
        return len(lines) + (0 if batch.passage.keyed else KEY_BYTES * text.count_lines(lines))

    def keyed_lines(self, batches: list[Batch]) -> bytes:
        return b"".join(x.unknown.ask() if x.unknown else x.passage.data for x in batches)

    def join(self, batches: list[Batch]) -> tuple[Any, Any]:
        data = self.keyed_lines(batches)
        batches.clear()
        starts = arrays.line_starts(data)
        tabs = starts[:-1] + arrays.to_numpy(pc.find_substring(arrays.strings(data, starts), "\t"))
        # A line is four fields: its key, a tab, its text and a line end.
        cuts = np.stack([starts[:-1], tabs, tabs + 1, starts[1:] - 1], axis=1).ravel()
        fields = arrays.strings(data, cuts)
        keys = np.arange(0, len(cuts), 4, dtype=np.int32)
        return fields.take(arrays.to_arrow(keys)), fields.take(arrays.to_arrow(keys + 2))


def _span(source: Source, passage: Passage) -> Span:
    chunk = passage.chunk
    return Span(
        book=passage.book,
        file=source.piece.name,
        source=source.name,
        seekable=source.is_plain,
        keyed=passage.keyed,
        first_line=passage.first_line,
        start=source.start + chunk.start,
        end=source.start + chunk.end,
        encoding=chunk.encoding,
    )


class FileIds(InputScan):
    """Assigns each input file the unique ID that its lines' keys start with.

    Only the tasks see which files an archive holds. If their IDs clash, the step runs again.
    """

    reason_to_rerun = "Some input files are copies, or have the same name"
    allows_copies = False  # Whether the editions of a Gutenberg book share its ID.

    def __init__(self, files: Sequence[SourceFile], reader: NumberedLines) -> None:
        super().__init__(files)
        self.reader = reader
        self.sources = {f.name: set() if ARCHIVE.search(f.name) else {f.name} for f in files}
        self._assign_ids()

    def _assign_ids(self) -> None:
        self.ids = assign_ids(sorted(set().union(*self.sources.values())), self.allows_copies)

    def hint(self, file: SourceFile) -> Hint:
        return Hint({source: self.ids[source] for source in self.sources[file.name]})

    def counts_on_whole_file(self, file: SourceFile, head: bytes) -> bool:
        return not isinstance(file, MemoryFile) and not self.reader.is_keyed(file.name, head)

    def cut(self, whole: Piece, file: SourceFile, head: bytes, near: list[int]) -> list[Piece]:
        is_keyed = self.reader.is_keyed(file.name, text.with_line_feeds(head))
        whole = whole._replace(hint=whole.hint._replace(is_keyed=is_keyed))
        return pieces_between(whole, near)

    def accepts(self, metadata: Iterable[Any]) -> bool:
        spans = list(map(Span._make, metadata))
        members = [span for span in spans if span.source not in self.ids]
        if not members:
            return True
        for span in members:
            self.sources[span.file].add(span.source)
        self._assign_ids()
        return all(span.keyed or span.book == self.ids[span.source] for span in spans)
