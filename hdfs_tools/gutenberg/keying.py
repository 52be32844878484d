"""Reads a book, raw or keyed, as keyed lines. A keyed line is `ID:line<TAB>text`."""

import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import IO, NamedTuple

from hdfs_tools import containers, text
from hdfs_tools.encodings import UTF8, WESTERN, Decoding, is_wide
from hdfs_tools.errors import BadInput
from hdfs_tools.gutenberg.ids import id_from_name
from hdfs_tools.text import Chunk

KEY = re.compile(rb"([^\s:,]+):(\d+)\t")
ONE_BOOKS_LINES = re.compile(
    rb"([^\s:,]+):[1-9]\d{0,17}\t[^\n]*+\n(?:\1:[1-9]\d{0,17}+\t[^\n]*+\n)*+"
)
# An archive of a book may also hold its pictures.
PICTURE = re.compile(r"\.(jpe?g|png|gif|tiff?|bmp|webp)$", re.IGNORECASE)
CHARACTER_SET = re.compile(rb"(?m)^(?:\S+\t)?Character set encoding: *(?:ISO (?=L))?([\w -]+)")
MAX_LINE_NUMBER = 10**18 - 1
TELLING_LINES = 10


class Passage(NamedTuple):
    """A run of consecutive lines from one book, with the file that they came from."""

    book: str
    stored: bytes  # The lines, with their keys only if the file had those.
    source: str  # The file, or the member of an archive.
    chunk: Chunk  # What it was read from.
    keyed: bool  # Whether the file had the keys already.

    @property
    def data(self) -> bytes:
        """Return the passage's lines, each starting with its `ID:line` key and a tab."""
        return self.stored if self.keyed else add_keys(self.book, self.chunk)

    @property
    def first_line(self) -> int:
        if not self.keyed:
            return self.chunk.line
        return int(self.stored[self.stored.index(b":") + 1 : self.stored.index(b"\t")])


def has_key(head: bytes) -> bool:
    """Return whether the first line starts with any `ID:line` and a tab."""
    return KEY.match(head.removeprefix(codecs.BOM_UTF8)) is not None


def starts_as_keying_writes(head: bytes) -> bool:
    """Return whether a file starts like our keyed books: `2701:1<TAB>`, `2701:2<TAB>` and so on."""
    lines = head.removeprefix(codecs.BOM_UTF8).split(b"\n", TELLING_LINES)
    book, number = b"", 0
    for line in lines[:-1] or lines:
        if book and not line.strip():
            continue
        if not (key := KEY.match(line)) or not key[1].isdigit():
            return False
        number = number + 1 if key[1] == book else 1
        book = key[1]
        if key[2] != b"%d" % number:
            return False
    return True


def declared_encoding(head: bytes) -> str | None:
    """Return the encoding in a book's "Character set encoding" line, or None if it is UTF-8.

    Latin-1 is read as cp1252, since such books often hold Windows' quotation marks.
    """
    found = CHARACTER_SET.search(head, 0, 16 << 10)
    try:
        name = codecs.lookup(
            re.sub(r"(?i)^cp[ -]", "cp", found[1].decode()) if found else UTF8
        ).name
    except LookupError:
        return None
    if name in ("ascii", UTF8, "utf-8-sig") or is_wide(name):
        return None
    return WESTERN if name == "iso8859-1" else name


def read_books(
    name: str, stream: IO[bytes], decoding: Decoding, book_of: Callable[[str], str] = id_from_name
) -> Iterator[Passage]:
    """Yield the books in a file as runs of lines. The file may be compressed, or an archive."""
    decoding = replace(decoding, declared=declared_encoding)
    for member, plain in containers.members(name, stream, decoding.warn, PICTURE):
        yield from passages(member, text.chunks(member, plain, decoding), book_of(member))


def passages(
    name: str, chunks: Iterable[Chunk], book: str, *, keyed: bool | None = None
) -> Iterator[Passage]:
    """Cut a file's chunks of lines into runs that each belong to one book.

    The first line shows whether the file already has `ID:line` keys, unless `keyed` says so.
    """
    for chunk in chunks:
        if keyed is None:
            keyed = has_key(chunk.data)
        if keyed:
            yield from _check_keys(name, chunk)
        else:
            yield Passage(book, chunk.data, name, chunk, keyed=False)


def add_keys(book: str, chunk: Chunk) -> bytes:
    """Put `ID:line` and a tab before each line."""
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
