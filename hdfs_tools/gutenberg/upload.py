"""Key books and put each on a shelf as `ID.txt_gn`."""

import hashlib
import itertools
import re
import sys
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import IO

from hdfs_tools import sources
from hdfs_tools.console import Progress, command, say
from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.gutenberg.body import body_only
from hdfs_tools.gutenberg.ids import id_from_name
from hdfs_tools.gutenberg.keying import read_books
from hdfs_tools.gutenberg.library import lab_path
from hdfs_tools.gutenberg.shelves import Shelf
from hdfs_tools.hdfs import WRITERS, Hdfs, HdfsError
from hdfs_tools.sources import SourceFile

STANDARD_INPUT = "standard input"
Book = tuple[str, Callable[[], IO[bytes]]]


def find_books(specs: Iterable[str], hdfs: Hdfs | None, library: str | None) -> list[Book]:
    books: list[Book] = []
    for spec in specs:
        if spec == "-":
            books.append((STANDARD_INPUT, lambda: sys.stdin.buffer))
        else:
            books += [(file.name, file.open) for file in _find(spec, hdfs, library)]
    return books


def _find(spec: str, hdfs: Hdfs | None, library: str | None) -> list[SourceFile]:
    try:
        return sources.find(spec, hdfs)
    except sources.NotFound:
        if (path := lab_path(spec, library)) is None:
            raise
    try:
        return sources.find(f"hdfs:{path}", hdfs)
    except sources.NotFound:
        raise UserError(
            f"{spec}: there is no hdfs:{path}. Get it with `{command()} download --books {spec}`, "
            "adding `--from FILE` if you have the book already."
        ) from None


def _hashed(pieces: Iterable[bytes], update: Callable[[bytes], None]) -> Iterator[bytes]:
    for piece in pieces:
        update(piece)
        yield piece


def _digest_of(file: SourceFile) -> bytes | None:
    """Of the text, so a book that awk keyed is the same as ours."""
    digest = hashlib.sha256()
    try:
        for passage in read_books(file.name, file.open()):
            digest.update(passage.data)
    except BadInput:
        return None
    return digest.digest()


@dataclass
class Upload:
    shelf: Shelf
    book_id: str | None = None
    only_body: bool = False
    overwrite: bool = False
    _origins: dict[str, str] = field(default_factory=dict)
    _locks: dict[str, threading.Lock] = field(default_factory=dict)

    def run(self, books: list[Book]) -> Counter[str]:
        """How many books were `written`, `unchanged` and `left out`."""
        if self.book_id is None and any(name == STANDARD_INPUT for name, _ in books):
            raise UserError("a book on standard input needs --id")
        if self.book_id is not None and len(books) > 1:
            raise UserError(f"--id names one book, and {len(books)} were given")
        if self.book_id is not None and not re.fullmatch(r"[^\s:,/]+", self.book_id):
            raise UserError(f"--id {self.book_id!r} may hold no space, colon, comma or slash")
        # Namesakes go one after the other, so that the same one wins every time.
        namesakes = defaultdict(list)
        for book in books:
            namesakes[id_from_name(book[0])].append(book)
        outcomes: Counter[str] = Counter()
        with ThreadPoolExecutor(WRITERS) as pool, Progress("Keying") as progress:
            for batch in pool.map(self._put_files, namesakes.values()):
                outcomes.update(batch)
                progress.show(f"{outcomes.total():,} of {len(books):,} books")
        return outcomes

    def _put_files(self, books: list[Book]) -> list[str]:
        outcomes: list[str] = []
        for name, open_stream in books:
            try:
                passages = read_books(name, open_stream(), self.book_id)
                before = len(outcomes)
                for book, run in itertools.groupby(passages, lambda passage: passage.book):
                    outcomes.append(self._put(name, book, (passage.data for passage in run)))
                if len(outcomes) == before:
                    raise UserError(f"{name} is empty")
            except HdfsError:
                raise
            except UserError as mistake:
                say(f"Left out: {mistake}")
                outcomes.append("left out")
        return outcomes

    def _put(self, origin: str, book: str, keyed: Iterable[bytes]) -> str:
        if self.book_id not in (None, book):
            raise UserError(f"{origin} is keyed already, as {book}, not {self.book_id}")
        if "/" in book or sources.is_hidden(book):
            raise UserError(f"{origin}: the ID {book} cannot start a file's name")
        name = f"{book}.txt_gn"
        digest = hashlib.sha256()
        pieces = _hashed(body_only(keyed) if self.only_body else keyed, digest.update)
        with self._locks.setdefault(book, threading.Lock()):
            present, rival = self.shelf.find(name), self._origins.get(book)
            if present is None or (self.overwrite and not rival):
                with self.shelf.draft(name, pieces) as put_in_place:
                    self._origins[book] = origin
                    if present and _digest_of(present) == digest.digest():
                        return "unchanged"
                    put_in_place(present is not None)
                    return "written"
            deque(pieces, maxlen=0)
            if _digest_of(present) == digest.digest():
                self._origins.setdefault(book, origin)
                return "unchanged"
        if rival:
            raise UserError(f"{origin} and {rival} are different texts with one ID, {book}")
        raise UserError(f"{origin} differs from {present.name}; --overwrite replaces that")
