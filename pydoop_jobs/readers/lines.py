"""Reads text line by line as Hadoop does: by offset, as raw bytes, or cut at a tab."""

import codecs
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from hdfs_tools import text
from hdfs_tools.encodings import Decoding
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats.line_pairs import LinePairs
from pydoop_jobs.readers.base import InputScan, Reader, Source

OffsetLines = LinePairs | list[tuple[int, str | bytes]]


class AsHadoopCuts(InputScan):
    """A plan that cuts no file under 128 MiB, as programs written for Hadoop expect."""

    def counts_on_whole_file(self, file: SourceFile, head: bytes) -> bool:
        return True


class Lines(Reader):
    """Reads text as Hadoop does: a line's key is its offset, and its value is its text.

    Args:
        decode: Whether to make text of each line. With False, a line is its stored bytes.

    Example:
        >>> from pydoop_jobs import Step, testing
        >>> from pydoop_jobs.programs.stages import PassOn
        >>> testing.run(Step(PassOn, reader=Lines()), ["to be", "or not"]).pairs
        [(0, 'to be'), (6, 'or not')]
    """

    def __init__(self, *, decode: bool = True) -> None:
        self.decodes = decode

    def batches(self, source: Source) -> Iterator[OffsetLines]:
        for stored, tidy in self._chunks(source):
            source.line_of, start = stored.line.__add__, source.start + stored.start
            if self.decodes and tidy.data == stored.data:
                yield LinePairs(tidy.data, int, start)
                continue
            raw = stored.data.splitlines(keepends=True)
            lines = tidy.data.decode().split("\n")[:-1] if self.decodes else tidy.data.splitlines()
            offsets = itertools.accumulate(map(len, raw[:-1]), initial=start)
            yield list(zip(offsets, lines, strict=True))

    def _chunks(self, source: Source) -> Iterator[tuple[text.Chunk, text.Chunk]]:
        if self.decodes:
            return text.stored_and_tidy(source.name, source.stream, source.decoding)
        narrow = text.narrowed(source.name, source.stream, source.decoding)
        return ((chunk, chunk) for chunk in text.raw_chunks(source.name, narrow))

    def glimpse(self, batch: Any, whole: bool = False) -> Any:
        return batch

    def size(self, batch: OffsetLines) -> int:
        if isinstance(batch, LinePairs):
            return len(batch.lines)
        return batch[-1][0] - batch[0][0] + len(batch[-1][1])


class Bytes(Reader):
    """Gives a mapper many whole lines at once, as one `bytes` value that is not decoded."""

    decodes = False

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return AsHadoopCuts(files)

    def batches(self, source: Source) -> Iterator[bytes]:
        for chunk in text.raw_chunks(source.name, source.stream):
            yield chunk.data if chunk.data.endswith((b"\n", b"\r")) else chunk.data + b"\n"

    def records(self, batch: bytes) -> list[tuple[None, bytes]]:
        return [(None, batch)]

    def glimpse(self, batch: bytes, whole: bool = False) -> Any:
        return zip(
            batch[: None if whole else 1000].decode(errors="replace").splitlines(), strict=True
        )

    def count(self, batch: bytes, records: int) -> int:
        return batch.count(b"\n")


class ScriptInput(Bytes):
    """Reads lines for a Streaming script as Hadoop does: unchanged but for CR and a BOM."""

    def batches(self, source: Source) -> Iterator[bytes]:
        if source.decoding.named:
            yield from (chunk.data for chunk in source.chunks())
            return
        narrow = text.narrowed(source.name, source.stream, source.decoding)
        for chunk in text.raw_chunks(source.name, narrow):
            is_first = source.start + chunk.start == 0
            data = chunk.data.removeprefix(codecs.BOM_UTF8) if is_first else chunk.data
            yield text.with_line_feeds(data)


class TabPairs(Reader):
    """Reads each line as a key and a value, cut at its first tab. A line with no tab is all key."""

    def batches(self, source: Source) -> Iterator[bytes]:
        for chunk in source.chunks():
            source.line_of = chunk.line.__add__
            yield chunk.data

    def glimpse(self, batch: bytes, whole: bool = False) -> Any:
        return self.records(batch[: None if whole else 1000].decode(errors="ignore").encode())

    def records(self, batch: bytes) -> LinePairs:
        return LinePairs(batch)
