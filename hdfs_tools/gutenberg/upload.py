"""Puts an `ID:line` key on each line of some books, and stores each book as `ID.txt_gn`."""

import hashlib
import itertools
import re
import sys
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from hdfs_tools import containers, sources
from hdfs_tools.console import Progress, command, say, unsaid
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.gutenberg.body import body_only
from hdfs_tools.gutenberg.destinations import Destination
from hdfs_tools.gutenberg.ids import assign_ids, id_from_name
from hdfs_tools.gutenberg.keying import PICTURE, read_books
from hdfs_tools.gutenberg.library import lab_path
from hdfs_tools.gutenberg.spool import Spool
from hdfs_tools.hdfs import WRITERS, Hdfs, HdfsError
from hdfs_tools.sources import SourceFile

STANDARD_INPUT = "standard input"
Book = tuple[str, Callable[[], IO[bytes]]]


def find_books(specs: Iterable[str], hdfs: Hdfs | None, library: str | None) -> list[Book]:
    """Return the name of each file that the user means, and a function that opens it."""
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
    """Return a digest of a book's text, which is the same whichever tool keyed the book."""
    digest = hashlib.sha256()
    try:
        for passage in read_books(file.name, file.open(), Decoding(warn=unsaid)):
            digest.update(passage.data)
    except BadInput:
        return None
    return digest.digest()


def _sources_in(book: Book) -> list[str]:
    name, open_stream = book
    with suppress(BadInput):  # The upload reports this later.
        if containers.ARCHIVE.search(name):
            return [
                member for member, _ in containers.members(name, open_stream(), unsaid, PICTURE)
            ]
    return [name]


@contextmanager
def _or_left_out(outcomes: list[str]) -> Iterator[None]:
    try:
        yield
    except HdfsError:
        raise
    except UserError as mistake:
        say(f"Left out: {mistake}")
        outcomes.append("left out")


@dataclass
class Upload:
    """One run of the `upload` command: where the keyed books go, and the user's options."""

    destination: Destination
    book_id: str | None = None
    only_body: bool = False
    overwrite: bool = False
    encoding: str | None = None
    _origins: dict[str, str] = field(default_factory=dict)
    _locks: dict[str, threading.Lock] = field(default_factory=dict)

    def run(self, books: list[Book]) -> Counter[str]:
        """Upload the books, and return how many were `written`, `unchanged` and `left out`."""
        if self.book_id is None and any(name == STANDARD_INPUT for name, _ in books):
            raise UserError("a book on standard input needs --id")
        if self.book_id is not None and len(books) > 1:
            raise UserError(f"--id names one book, and {len(books)} were given")
        if self.book_id is not None and not re.fullmatch(r"[^\s:,/]+", self.book_id):
            raise UserError(f"--id {self.book_id!r} may hold no space, colon, comma or slash")
        self._ids = assign_ids(itertools.chain.from_iterable(map(_sources_in, books)))
        # Files with one ID are uploaded in turn, so that the same file wins every time.
        namesakes = defaultdict(list)
        for book in books:
            namesakes[self._book_of(book[0])].append(book)
        outcomes: Counter[str] = Counter()
        with (
            Spool() as spool,
            ThreadPoolExecutor(WRITERS) as pool,
            Progress("Keying") as progress,
        ):
            for batch in pool.map(partial(self._put_files, spool), namesakes.values()):
                outcomes.update(batch)
                progress.show(f"{outcomes.total():,} of {len(books):,} books")
            outcomes.update(pool.map(partial(self._put_spooled, spool), spool.books()))
        return outcomes

    def _book_of(self, source: str) -> str:
        return self.book_id or self._ids.get(source) or id_from_name(source)

    def _put_files(self, spool: Spool, books: list[Book]) -> list[str]:
        """Upload each book in some files, and return an outcome such as `written` for each.

        A file that already has keys is only spooled, since more of its books' lines may follow in
        other files.
        """
        outcomes: list[str] = []
        for name, open_stream in books:
            with _or_left_out(outcomes), spool.unless_it_fails(name):
                passages = read_books(name, open_stream(), Decoding(self.encoding), self._book_of)
                source = None
                for (source, keyed), run in itertools.groupby(
                    passages, lambda p: (p.source, p.keyed)
                ):
                    if keyed:
                        spool.add(name, run)
                    else:
                        outcomes.append(
                            self._put(source, self._book_of(source), (p.data for p in run))
                        )
                if source is None:
                    raise UserError(f"{name} is empty")
        return outcomes

    def _put_spooled(self, spool: Spool, book: str) -> str:
        outcomes: list[str] = []
        with _or_left_out(outcomes):
            outcomes.append(self._put(spool.origin(book), book, spool.pieces(book)))
        return outcomes[0]

    def _put(self, origin: str, book: str, keyed: Iterable[bytes]) -> str:
        if self.book_id not in (None, book):
            raise UserError(f"{origin} is keyed already, as {book}, not {self.book_id}")
        if "/" in book or sources.is_hidden(book):
            raise UserError(f"{origin}: the ID {book} cannot start a file's name")
        name = f"{book}.txt_gn"
        digest = hashlib.sha256()
        pieces = _hashed(body_only(keyed) if self.only_body else keyed, digest.update)
        with self._locks.setdefault(book, threading.Lock()):
            present, rival = self.destination.find(name), self._origins.get(book)
            if present is None or (self.overwrite and not rival):
                with self.destination.draft(name, pieces) as put_in_place:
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
