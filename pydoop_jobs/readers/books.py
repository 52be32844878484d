"""Books, keyed or raw: the key is `ID:line` and the value is the line's text."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from hdfs_tools.gutenberg import keying
from pydoop_jobs.formats.lazy import arrays, np, pc
from pydoop_jobs.readers.base import Reader, Source


class Sighting(NamedTuple):
    """Where some lines of a book were found. A result keeps these in its `_books` files."""

    book: str
    file: str
    source: str  # The file, or the member of it.
    seekable: bool  # Whether `start` and `end` are offsets in the file itself.
    keyed: bool
    first_line: int
    start: int
    end: int


class Books(Reader):
    members = keying.TEXT_MEMBER

    def can_split(self, head: bytes) -> bool:
        return keying.is_keyed(head)

    def batches(self, source: Source) -> Iterator[bytes]:
        keyed = True if source.piece.start else None
        seen: dict[str, int] = {}
        for passage in keying.passages(source.name, source.chunks(), keyed=keyed):
            book, chunk = passage.book, passage.chunk
            if (source.name, book) in source.piece.copies:
                continue
            if seen.get(book) != chunk.start:
                seen[book] = chunk.start
                first = int(passage.data[passage.data.index(b":") + 1 : passage.data.index(b"\t")])
                span = (source.start + chunk.start, source.start + chunk.end)
                place = (
                    source.piece.name,
                    source.name,
                    source.is_plain,
                    passage.keyed,
                    first,
                    *span,
                )
                source.note([book, *place])
            yield passage.data

    def records(self, batch: bytes) -> Iterator[tuple[str, str]]:
        for line in batch[:-1].decode().split("\n"):
            key, _, text = line.partition("\t")
            yield key, text

    def join(self, batches: list[bytes]) -> tuple[Any, Any]:
        data = b"".join(batches)
        batches.clear()
        starts = arrays.line_starts(data)
        tabs = starts[:-1] + arrays.to_numpy(pc.find_substring(arrays.strings(data, starts), "\t"))
        # A line is four fields: its key, a tab, its text and a line end.
        cuts = np.stack([starts[:-1], tabs, tabs + 1, starts[1:] - 1], axis=1).ravel()
        fields = arrays.strings(data, cuts)
        keys = np.arange(0, len(cuts), 4, dtype=np.int32)
        return fields.take(arrays.to_arrow(keys)), fields.take(arrays.to_arrow(keys + 2))
