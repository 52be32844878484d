"""Any book, raw or keyed, as lines of `ID:line<TAB>text`."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from hdfs_tools import containers, text
from hdfs_tools.errors import BadInput
from hdfs_tools.gutenberg.ids import id_from_name
from hdfs_tools.text import Chunk

KEY = re.compile(rb"([^\s:,]+):(\d+)\t")
ONE_BOOKS_LINES = re.compile(
    rb"([^\s:,]+):[1-9]\d{0,17}\t[^\n]*+\n(?:\1:[1-9]\d{0,17}+\t[^\n]*+\n)*+"
)
# An archive of a book may also hold its pictures and its web page.
TEXT_MEMBER = re.compile(r"(^|/)[^./]+$|\.(txt|text|txt_gn|utf-?8|gz|zip)$", re.IGNORECASE)
MAX_LINE_NUMBER = 10**18 - 1


class Passage(NamedTuple):
    """Neighbouring lines of one book."""

    book: str
    data: bytes
    source: str  # The file, or the member of an archive.
    chunk: Chunk  # What it was read from.
    keyed: bool  # Whether the file had the keys already.


def is_keyed(head: bytes) -> bool:
    return KEY.match(head.removeprefix(b"\xef\xbb\xbf")) is not None


def read_books(name: str, stream: IO[bytes], book: str | None = None) -> Iterator[Passage]:
    """All of a file, which may be compressed or an archive."""
    for member, plain in containers.members(name, stream, TEXT_MEMBER):
        yield from passages(member, text.chunks(member, plain), book)


def passages(
    name: str, chunks: Iterable[Chunk], book: str | None = None, *, keyed: bool | None = None
) -> Iterator[Passage]:
    """The first line says whether the file is keyed, unless the caller knows."""
    for chunk in chunks:
        if keyed is None:
            keyed = is_keyed(chunk.data)
        if keyed:
            yield from _check_keys(name, chunk)
        else:
            book = book or id_from_name(name)
            yield Passage(book, add_keys(book, chunk), name, chunk, keyed=False)


def add_keys(book: str, chunk: Chunk) -> bytes:
    lines = chunk.data.split(b"\n")[:-1]
    form = book.encode().replace(b"%", b"%%") + b":%d\t%b\n"
    return form * len(lines) % tuple(itertools.chain.from_iterable(enumerate(lines, chunk.line)))


def _check_keys(name: str, chunk: Chunk) -> Iterator[Passage]:
    data, position = chunk.data, 0
    while position < len(data):
        if run := ONE_BOOKS_LINES.match(data, position):
            yield Passage(run[1].decode(), run[0], name, chunk, keyed=True)
            position = run.end()
            continue
        line = data[position : data.index(b"\n", position) + 1]
        key = KEY.match(line)
        if key and len(number := key[2].lstrip(b"0") or b"0") <= len(str(MAX_LINE_NUMBER)):
            tidy = b"%b:%b\t%b" % (key[1], number, line[key.end() :])
            yield Passage(key[1].decode(), tidy, name, chunk, keyed=True)
        elif line.decode().strip():
            cause = "the file's first line has an ID:line key and a tab, but this one does not"
            cause = "the line number has more than 18 digits" if key else cause
            place = chunk.line + data.count(b"\n", 0, position)
            raise BadInput(name, place, cause, line[:-1].decode())
        position += len(line)
