"""Turns a file's bytes into chunks of whole lines, in UTF-8 and ending in LF."""

import codecs
import itertools
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from hdfs_tools import encodings
from hdfs_tools.codecs import UNMARKED
from hdfs_tools.containers import MAGIC
from hdfs_tools.encodings import UTF8, Decoding
from hdfs_tools.errors import BadInput, NeedsSurvey
from hdfs_tools.lookahead import Lookahead
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import as_file, peeked

CHUNK = 1 << 20
MAX_RECORD = 64 << 20
TOO_LONG = "a record is longer than the limit of 64 MiB"
PARQUET = b"PAR1\x15"
IS_PARQUET = (
    "this is a Parquet file, and the job reads text: give its step reader=Parquet(), "
    "from pydoop_jobs.readers"
)
LONE_CR = re.compile(rb"\r(?!\n)")
LEADING_BOM = re.compile(rb"(?<![^\r\n])(?:\xef\xbb\xbf)+")  # Each file that `cat` joined has one.
WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

_latest_count = b"", 0


class Chunk(NamedTuple):
    """A run of whole lines from a file, with its first line's number and its byte offsets."""

    data: bytes
    line: int  # The number of its first line, counted from where the stream began.
    start: int  # The bytes of the stream that it came from.
    end: int
    encoding: str = UTF8  # The encoding of the stored bytes.
    faults: tuple[BadInput, ...] = ()  # An error for each undecodable line that it keeps.


def is_plain(name: str, head: bytes) -> bool:
    """Return whether a file can be split at line ends: it is not compressed, UTF-16 or binary."""
    is_packed = MAGIC.match(head) or name.endswith(UNMARKED)
    return not is_packed and not head.startswith(tuple(WIDE_MARKS)) and b"\0" not in head


def raw_chunks(name: str, stream: IO[bytes], *, breaks_lines: bool = False) -> Iterator[Chunk]:
    """Yield a stream's bytes unchanged, in chunks of about 1 MiB that end with a line.

    With `breaks_lines`, a longer line is cut after a comma, which suits JSON.
    """
    line, start, pending = 1, 0, list[bytes]()
    while piece := stream.read(CHUNK):
        if not start and not pending and piece.startswith(PARQUET):
            raise BadInput(name, 0, IS_PARQUET)
        # A last CR may be half of a CRLF.
        cut = (piece.rfind(b"\n") + 1) or (piece.rfind(b"\r", 0, -1) + 1)
        if breaks_lines and not cut:
            cut = piece.rfind(b",") + 1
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


def remember_count(data: bytes, lines: int) -> None:
    """Keep the number of lines that a caller has just met in some bytes, for `count_lines`.

    `raw_chunks` counts a chunk after its reader is done with it, and is then spared a pass.
    """
    global _latest_count
    _latest_count = data, lines


def count_lines(data: bytes) -> int:
    """Return the number of lines in some bytes. Lines end at LF, CRLF or CR."""
    counted, lines = _latest_count
    if data is counted:
        return lines
    line_feeds = len(data) - len(data.replace(b"\n", b""))  # `count` takes a step for each byte.
    return line_feeds + (len(LONE_CR.findall(data)) if b"\r" in data else 0)


def lines_between(file: SourceFile, start: int, end: int) -> int:
    """Return the number of lines that end in a range of a file's bytes."""
    return sum(count_lines(chunk.data) for chunk in raw_chunks(file.name, file.open(start, end)))


def next_line_start(file: SourceFile, offset: int) -> int:
    """Return the offset of the first line that starts at or after `offset`, or the file's size."""
    if offset == 0:
        return 0
    offset -= 1
    for piece in file.pieces(offset):
        if (end := piece.find(b"\n")) >= 0:
            return offset + end + 1
        offset += len(piece)
    return offset


def chunks(name: str, stream: IO[bytes], decoding: Decoding) -> Iterator[Chunk]:
    """Return a file's text as chunks of whole lines, converted to UTF-8 with LF line ends."""
    return (tidy for _, tidy in stored_and_tidy(name, stream, decoding))


def stored_and_tidy(
    name: str, stream: IO[bytes], decoding: Decoding
) -> Iterator[tuple[Chunk, Chunk]]:
    """Yield each chunk of a file twice over: as it is stored, and in UTF-8 with LF line ends.

    A line that is not text is passed to `decoding.reject`, and left out.
    """
    for chunk in _with_encodings(name, stream, decoding):
        if tidy := _in_utf8(chunk):
            yield chunk, tidy
            continue
        for run in _runs_of_text(name, chunk, decoding):
            tidy = _in_utf8(run)
            assert tidy
            yield run, tidy


def verbatim_chunks(
    name: str, stream: IO[bytes], decoding: Decoding, *, breaks_lines: bool = False
) -> Iterator[Chunk]:
    """Yield a file's text in UTF-8 with its line ends unchanged, for records that span lines.

    A line that is not text stays in its place, and is among the chunk's `faults`.
    """
    for chunk in _with_encodings(name, stream, decoding, breaks_lines=breaks_lines):
        data, is_ascii = chunk.data, chunk.data.isascii()
        if b"\0" in data or not (is_ascii or encodings.can_decode(data, chunk.encoding)):
            chunk = chunk._replace(faults=tuple(_faults(name, chunk)))
        if not is_ascii and (chunk.faults or chunk.encoding != UTF8):
            data = data.decode(chunk.encoding, "backslashreplace").encode()
        if not is_ascii and codecs.BOM_UTF8 in data:
            data = LEADING_BOM.sub(b"", data)
        yield chunk._replace(data=data)


def _with_encodings(
    name: str, stream: IO[bytes], decoding: Decoding, *, breaks_lines: bool = False
) -> Iterator[Chunk]:
    """Yield each chunk as it is stored, with the file's encoding as far as that is known."""
    narrow = narrowed(name, stream, decoding)
    stored = Lookahead(raw_chunks(name, narrow, breaks_lines=breaks_lines))
    encoding, head = decoding.settled, b""
    for chunk in stored:
        head = head or chunk.data
        if encoding is None and not chunk.data.isascii():
            encoding = _settle(name, chunk, stored, head, decoding)
        yield chunk._replace(encoding=encoding or UTF8)


def _settle(
    name: str, first: Chunk, stored: Lookahead[Chunk], head: bytes, decoding: Decoding
) -> str | None:
    """Work out a file's encoding at its first chunk that is not ASCII. None means not yet known."""
    if not decoding.named and b"\0" not in first.data and encodings.can_decode(first.data):
        return UTF8
    if decoding.is_partial:
        if not encodings.can_decode(first.data):
            raise NeedsSurvey(name)
        return None
    rest = itertools.chain([first], stored.ahead())
    evidence = encodings.Evidence()
    for chunk in rest:
        evidence.observe(chunk.data)
    return encodings.choose(name, evidence, head, decoding)


def _in_utf8(chunk: Chunk) -> Chunk | None:
    """Return a stored chunk in UTF-8 with LF, or None if some line of it is not text."""
    data, encoding = with_line_feeds(chunk.data), chunk.encoding
    if b"\0" in data:
        return None
    if data.isascii():
        return chunk._replace(data=data, encoding=UTF8)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return None
    if encoding != UTF8:
        data = text.encode()
    elif codecs.BOM_UTF8[0] in data:  # Files that `cat` joined have a BOM in the middle.
        data = data.replace(codecs.BOM_UTF8, b"")
    return chunk._replace(data=data, encoding=encoding)


def _faults(name: str, chunk: Chunk) -> Iterator[BadInput]:
    """Yield the error for each line of a stored chunk that is not text."""
    lines = dict(enumerate(chunk.data.splitlines(), chunk.line))
    undecodable = {
        number: line
        for number, line in lines.items()
        if b"\0" not in line and not encodings.can_decode(line, chunk.encoding)
    }
    guess = encodings.best_guess(undecodable.values())
    for number, line in lines.items():
        if b"\0" in line or number in undecodable:
            cause = "this is not text: it holds a zero byte"
            if number in undecodable:
                cause = encodings.why_undecodable(line, chunk.encoding, guess)
            shown = line.decode(errors="backslashreplace").replace("\0", "\\x00")
            yield BadInput(name, number, cause, shown)


def _runs_of_text(name: str, chunk: Chunk, decoding: Decoding) -> Iterator[Chunk]:
    """Yield the good stretches of a chunk, and reject each undecodable line between them."""
    faults = {fault.line: fault for fault in _faults(name, chunk)}
    lines, start = enumerate(chunk.data.splitlines(keepends=True), chunk.line), chunk.start
    for is_bad, alike in itertools.groupby(lines, lambda numbered: numbered[0] in faults):
        run = dict(alike)
        data = b"".join(run.values())
        if is_bad:
            for number in run:
                decoding.reject(faults[number])
        else:
            yield Chunk(data, min(run), start, start + len(data), chunk.encoding)
        start += len(data)


def with_line_feeds(data: bytes) -> bytes:
    """Return some lines with each one ending in LF alone."""
    if b"\r" in data:
        data = LONE_CR.sub(b"\n", data).replace(b"\r", b"")
    return data if data.endswith(b"\n") else data + b"\n"


def narrowed(name: str, stream: IO[bytes], decoding: Decoding) -> IO[bytes]:
    """Return a stream as it is, or as UTF-8 if it is UTF-16 or UTF-32.

    UTF-16 cannot be cut at a byte that looks like a line end, so it is converted first.
    """
    head, stream = peeked(stream, 512)
    wide = next((WIDE_MARKS[mark] for mark in WIDE_MARKS if head.startswith(mark)), None)
    if not wide and encodings.is_wide(decoding.named) and b"\0" in head:
        wide = decoding.named
    if wide:
        decoding.warn(f"Read {name} as {wide}")
        return as_file(_converted(name, iter(lambda: stream.read(CHUNK), b""), wide))
    return stream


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
