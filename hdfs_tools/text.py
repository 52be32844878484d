"""From a file's bytes to chunks of whole lines in UTF-8 with LF."""

import codecs
import itertools
import math
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from hdfs_tools.containers import MAGIC
from hdfs_tools.errors import BadInput
from hdfs_tools.streams import as_file

CHUNK = 1 << 20
MAX_RECORD = 64 << 20
TOO_LONG = "a record is longer than the limit of 64 MiB"
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# The accents, quotes and dashes of UTF-8, which no Windows-1252 text spells by chance.
UTF8_PUNCTUATION = re.compile(rb"\xe2\x80[\x80-\xbf]|[\xc2\xc3][\x80-\xbf]|\xef\xbb\xbf")


class Chunk(NamedTuple):
    data: bytes
    line: int  # The number of its first line, counted from where the stream began.
    start: int  # The bytes of the stream that it came from.
    end: int


def is_plain(head: bytes) -> bool:
    """Whether a file that starts so can be read from the start of any line."""
    return not MAGIC.match(head) and not head.startswith(UTF16_MARKS)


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


def chunks(name: str, stream: IO[bytes]) -> Iterator[Chunk]:
    return (tidy(name, chunk) for chunk in raw_chunks(name, without_utf16(name, stream)))


def tidy(name: str, chunk: Chunk) -> Chunk:
    data = chunk.data
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data.endswith(b"\n"):
        data += b"\n"
    if (binary := data.find(b"\0")) >= 0:
        line = chunk.line + data.count(b"\n", 0, binary)
        raise BadInput(name, line, "this is not text: it holds a zero byte")
    return chunk._replace(data=data if data.isascii() else _to_utf8(name, chunk.line, data))


def without_utf16(name: str, stream: IO[bytes]) -> IO[bytes]:
    """UTF-16 cannot be cut at a byte that looks like a line end, so it is converted first."""
    mark = stream.read(2)
    pieces = itertools.chain([mark], iter(lambda: stream.read(CHUNK), b""))
    return as_file(_from_utf16(name, pieces) if mark in UTF16_MARKS else pieces)


def _from_utf16(name: str, pieces: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from codecs.iterencode(codecs.iterdecode(pieces, "utf-16"), "utf-8")
    except UnicodeError as failure:
        raise BadInput(name, 0, f"the file's UTF-16 is damaged ({failure})") from None


def _to_utf8(name: str, line: int, data: bytes) -> bytes:
    from charset_normalizer import from_bytes

    readings = from_bytes(
        data, cp_isolation=["utf_8", "cp1252"], threshold=math.inf, preemptive_behaviour=False
    )
    if any(reading.encoding == "utf_8" for reading in readings):
        return data.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[0] in data else data
    # Files that `cat` joined change their encoding from one line to the next.
    middle = (data.rfind(b"\n", 0, len(data) // 2) + 1) or (data.find(b"\n", 0, -1) + 1)
    if middle and (not readings or UTF8_PUNCTUATION.search(data)):
        later = line + data.count(b"\n", 0, middle)
        return _to_utf8(name, line, data[:middle]) + _to_utf8(name, later, data[middle:])
    if not readings:
        raise BadInput(name, line, "this is not text in UTF-8, UTF-16 or Windows-1252")
    return str(readings.best()).encode()
