"""Any text, as Hadoop's own reader gives it."""

from collections.abc import Iterator

from hdfs_tools import text
from pydoop_jobs.readers.base import Reader, Source


class Lines(Reader):
    """The key is the line's offset in its file, and the value is its text."""

    def __init__(self, *, decode: bool = True) -> None:
        self.decode = decode

    def batches(self, source: Source) -> Iterator[list[tuple[int, str | bytes]]]:
        for chunk in text.raw_chunks(source.name, text.without_utf16(source.name, source.stream)):
            raw = chunk.data.splitlines(keepends=True)
            lines = (text.tidy(source.name, chunk).data if self.decode else chunk.data).splitlines()
            offset, batch = source.start + chunk.start, []
            for stored, line in zip(raw, lines, strict=True):
                batch.append((offset, line.decode() if self.decode else line))
                offset += len(stored)
            yield batch

    def size(self, batch: list[tuple[int, str | bytes]]) -> int:
        return batch[-1][0] - batch[0][0] + len(batch[-1][1])


class Bytes(Reader):
    """Whole lines as they are stored, many at a time."""

    def batches(self, source: Source) -> Iterator[bytes]:
        for chunk in text.raw_chunks(source.name, source.stream):
            yield chunk.data if chunk.data.endswith((b"\n", b"\r")) else chunk.data + b"\n"

    def records(self, batch: bytes) -> list[tuple[None, bytes]]:
        return [(None, batch)]
