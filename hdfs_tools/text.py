"""From a file's bytes to chunks of whole lines in UTF-8 with LF."""

import codecs
import itertools
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from hdfs_tools import encodings
from hdfs_tools.codecs import UNMARKED
from hdfs_tools.containers import MAGIC
from hdfs_tools.encodings import UTF8, Decoding
from hdfs_tools.errors import BadInput, NeedsWholeFile
from hdfs_tools.lookahead import Lookahead
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import as_file

CHUNK = 1 << 20
MAX_RECORD = 64 << 20
TOO_LONG = "a record is longer than the limit of 64 MiB"
PARQUET = b"PAR1\x15"
IS_PARQUET = (
    "this is a Parquet file, and the job reads text: give its step reader=Parquet(), "
    "from pydoop_jobs.readers"
)
WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Chunk(NamedTuple):
    """Some whole lines, with where they came from."""

    data: bytes
    line: int  # The number of its first line, counted from where the stream began.
    start: int  # The bytes of the stream that it came from.
    end: int
    encoding: str = UTF8  # Of those bytes.


def is_plain(name: str, head: bytes) -> bool:
    """Whether a file that starts so can be read from the start of any line."""
    is_packed = MAGIC.match(head) or name.endswith(UNMARKED)
    return not is_packed and not head.startswith(tuple(WIDE_MARKS)) and b"\0" not in head


def raw_chunks(name: str, stream: IO[bytes]) -> Iterator[Chunk]:
    """The bytes as they are, cut at line ends."""
    line, start, pending = 1, 0, list[bytes]()
    while piece := stream.read(CHUNK):
        if not start and not pending and piece.startswith(PARQUET):
            raise BadInput(name, 0, IS_PARQUET)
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


def lines_between(file: SourceFile, start: int, end: int) -> int:
    """How many lines end in a range of a file's bytes."""
    return sum(count_lines(chunk.data) for chunk in raw_chunks(file.name, file.open(start, end)))


def next_line_start(file: SourceFile, offset: int) -> int:
    """The first offset from this one on that follows an LF, or else the file's end."""
    if offset == 0:
        return 0
    offset -= 1
    for piece in file.pieces(offset):
        if (end := piece.find(b"\n")) >= 0:
            return offset + end + 1
        offset += len(piece)
    return offset


def chunks(name: str, stream: IO[bytes], decoding: Decoding) -> Iterator[Chunk]:
    """The text of a file, in UTF-8 with LF."""
    return (tidy for _, tidy in stored_and_tidy(name, stream, decoding))


def stored_and_tidy(
    name: str, stream: IO[bytes], decoding: Decoding
) -> Iterator[tuple[Chunk, Chunk]]:
    """Each chunk as it is stored, and in UTF-8 with LF. A line that is not text is rejected."""
    stored = Lookahead(raw_chunks(name, narrowed(name, stream, decoding)))
    encoding, head = decoding.settled, b""
    for chunk in stored:
        head = head or chunk.data
        if encoding is None and not chunk.data.isascii():
            encoding = _settle(name, chunk, stored, head, decoding)
        tidy = _in_utf8(chunk, encoding or UTF8)
        if tidy:
            yield chunk, tidy
            continue
        for run in _runs_of_text(name, chunk, encoding or UTF8, decoding):
            tidy = _in_utf8(run, encoding or UTF8)
            assert tidy
            yield run, tidy


def _settle(
    name: str, first: Chunk, stored: Lookahead[Chunk], head: bytes, decoding: Decoding
) -> str | None:
    """The file's encoding, given a chunk that is not ASCII. None if that proves nothing yet."""
    if not decoding.named and b"\0" not in first.data and encodings.can_decode(first.data):
        return UTF8
    if decoding.is_partial:
        if not encodings.can_decode(first.data):
            raise NeedsWholeFile(name)
        return None
    rest = itertools.chain([first], stored.ahead())
    blocks = (with_line_feeds(chunk.data) for chunk in rest if not chunk.data.isascii())
    return encodings.choose(name, blocks, head, decoding)


def _in_utf8(chunk: Chunk, encoding: str) -> Chunk | None:
    """None if some line is not text."""
    data = with_line_feeds(chunk.data)
    if b"\0" in data:
        return None
    if data.isascii():
        return chunk._replace(data=data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return None
    if encoding != UTF8:
        data = text.encode()
    elif codecs.BOM_UTF8[0] in data:  # Files that `cat` joined have a BOM in the middle.
        data = data.replace(codecs.BOM_UTF8, b"")
    return chunk._replace(data=data, encoding=encoding)


def _runs_of_text(name: str, chunk: Chunk, encoding: str, decoding: Decoding) -> Iterator[Chunk]:
    """The stretches of a chunk between its lines that are not text."""

    def fault(line: bytes) -> str | None:
        if b"\0" in line:
            return "this is not text: it holds a zero byte"
        if not encodings.can_decode(line, encoding):
            shown = "UTF-8" if encoding == UTF8 else encoding
            return (
                f"this is not {shown}: mend the line, or name the file's encoding with --encoding"
            )
        return None

    number, start = chunk.line, chunk.start
    for cause, same in itertools.groupby(chunk.data.splitlines(keepends=True), fault):
        lines = list(same)
        data = b"".join(lines)
        if cause is None:
            yield Chunk(data, number, start, start + len(data))
        else:
            for place, line in enumerate(lines, number):
                shown = line.rstrip(b"\r\n").decode(errors="backslashreplace")
                decoding.reject(BadInput(name, place, cause, shown.replace("\0", "\\x00")))
        number += len(lines)
        start += len(data)


def with_line_feeds(data: bytes) -> bytes:
    """The same lines, each ending in LF alone."""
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
        decoding.warn(f"Read {name} as {wide}")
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
