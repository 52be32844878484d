"""Books, keyed or raw: the key is `ID:line` and the value is the line's text."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from hdfs_tools.encodings import Decoding
from hdfs_tools.gutenberg import keying
from hdfs_tools.gutenberg.ids import id_from_name
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats.lazy import arrays, np, pc
from pydoop_jobs.readers.base import Source, Survey
from pydoop_jobs.readers.copies import Copies, Hint, Sighting
from pydoop_jobs.readers.lines import TabPairs


class Books(TabPairs):
    passes_over = keying.PICTURE

    def survey(self, files: Sequence[SourceFile], decoding: Decoding) -> Survey:
        return Copies(files, decoding)

    def declared_encoding(self, head: bytes) -> str | None:
        return keying.declared_encoding(head)

    def can_split(self, head: bytes) -> bool:
        return keying.is_keyed(head)

    def splittable(self, data: bytes) -> bytes:
        return b"".join(p.data for p in keying.read_books("input", io.BytesIO(data), Decoding()))

    def batches(self, source: Source) -> Iterator[bytes]:
        hint: Hint = source.piece.hint
        own_id = hint.ids.get(source.name) or id_from_name(source.name)
        keyed = True if source.piece.start else None
        seen: dict[str, int] = {}
        for passage in keying.passages(source.name, source.chunks(), own_id, keyed=keyed):
            book, chunk, data = passage.book, passage.chunk, passage.data
            if (source.name, book) in hint.copies:
                continue
            if seen.get(book) != chunk.start:
                seen[book] = chunk.start
                first = int(data[data.index(b":") + 1 : data.index(b"\t")])
                where = (source.piece.name, source.name, source.is_plain, passage.keyed)
                span = (source.start + chunk.start, source.start + chunk.end)
                source.note(Sighting(book, *where, first, *span, chunk.encoding))
            yield data

    def keyed_lines(self, batches: list[bytes]) -> bytes:
        return b"".join(batches)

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
