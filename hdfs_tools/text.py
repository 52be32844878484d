"""From a file's bytes to chunks of whole lines in UTF-8 with LF."""

import codecs
import itertools
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from hdfs_tools import encodings
from hdfs_tools.containers import MAGIC
from hdfs_tools.encodings import UTF8, Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.streams import as_file

CHUNK = 1 << 20
MAX_RECORD = 64 << 20
TOO_LONG = "a record is longer than the limit of 64 MiB"
WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Chunk(NamedTuple):
    data: bytes
    line: int  # The number of its first line, counted from where the stream began.
    start: int  # The bytes of the stream that it came from.
    end: int
    encoding: str = UTF8  # Of those bytes.


def is_plain(head: bytes) -> bool:
    """Whether a file that starts so can be read from the start of any line."""
    return not MAGIC.match(head) and not head.startswith(tuple(WIDE_MARKS)) and b"\0" not in head


def raw_chunks(name: str, stream: IO[bytes]) -> Iterator[Chunk]:
    """The bytes as they are, cut at line ends."""
    line, start, pending = 1, 0, list[bytes]()
    while piece := stream.read(CHUNK):
        # A last CR may be half of a CRLF.
        cut = (piece.rfind(b"\n") + 1) or (piece.rfind(b"\r", 0, -1) + 1)
        if len(piece) < CHUNK:
            cut = len(piece)
        if cut:
            data = b"".join([*pending, memoryview(piece)[:cut]])
            if len(data) > MAX_RECORD and not re.search(rb"[\r\n]", data[: MAX_RECORD + 1]):
                raise BadInput(name, line, TOO_LONG)
            yield Chunk(data, line, start, start + len(data))
            line, start, pending = line + count_lines(data), start + len(data), []
        pending.append(piece[cut:])
        if sum(map(len, pending)) > MAX_RECORD + 1:
            raise BadInput(name, line, TOO_LONG)
    if data := b"".join(pending):
        yield Chunk(data, line, start, start + len(data))


def count_lines(data: bytes) -> int:
    """Lines end at LF, CRLF or CR."""
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def chunks(name: str, stream: IO[bytes], decoding: Decoding) -> Iterator[Chunk]:
    return (tidy for _, tidy in stored_and_tidy(name, stream, decoding))


def stored_and_tidy(
    name: str, stream: IO[bytes], decoding: Decoding
) -> Iterator[tuple[Chunk, Chunk]]:
    """Each chunk as it is stored, and in UTF-8 with LF."""
    stored = raw_chunks(name, narrowed(name, stream, decoding))
    encoding, head = decoding.settled, b""
    while chunk := next(stored, None):
        head, data = head or chunk.data, with_line_feeds(chunk.data)
        if (binary := data.find(b"\0")) >= 0:
            line = chunk.line + data.count(b"\n", 0, binary)
            raise BadInput(name, line, "this is not text: it holds a zero byte")
        if data.isascii():
            yield chunk, chunk._replace(data=data)
            continue
        if encoding is None:
            ahead = list(itertools.islice(stored, 1))
            sample = b"".join(each.data for each in [chunk, *ahead])
            encoding = encodings.choose(name, chunk.line, sample, head, decoding)
            stored = itertools.chain(ahead, stored)
        data = encodings.to_utf8(name, chunk.line, data, encoding, bool(decoding.named))
        yield chunk, chunk._replace(data=data, encoding=encoding)


def settle(name: str, stream: IO[bytes], decoding: Decoding) -> str:
    """The encoding that a reader of the whole file would choose."""
    pairs = stored_and_tidy(name, stream, decoding)
    return next((tidy.encoding for stored, tidy in pairs if not stored.data.isascii()), UTF8)


def with_line_feeds(data: bytes) -> bytes:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def narrowed(name: str, stream: IO[bytes], decoding: Decoding) -> IO[bytes]:
    """UTF-16 cannot be cut at a byte that looks like a line end, so it is converted first."""
    head = stream.read(512)
    pieces: Iterator[bytes] = itertools.chain([head], iter(lambda: stream.read(CHUNK), b""))
    wide = next((WIDE_MARKS[mark] for mark in WIDE_MARKS if head.startswith(mark)), None)
    if not wide and encodings.is_wide(decoding.named) and b"\0" in head:
        wide = decoding.named
    if wide:
        decoding.remark(f"Read {name} as {wide}")
        pieces = _converted(name, pieces, wide)
    return as_file(pieces)


def _converted(name: str, pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    line = 1
    try:
        for text in codecs.iterdecode(pieces, encoding):
            line += text.count("\n")
            yield text.encode()
    except UnicodeError as failure:
        if isinstance(failure, UnicodeDecodeError):
            line += failure.object[: failure.start].count(b"\n")
        cause = f"this is cut short, or is not {encoding}: --encoding names another"
        raise BadInput(name, line, cause) from None
