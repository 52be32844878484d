"""Gathers each book's lines in temporary files, since keyed files may scatter a book anywhere."""

import hashlib
import heapq
import itertools
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from operator import itemgetter
from pathlib import Path
from typing import IO

from hdfs_tools.errors import UserError
from hdfs_tools.gutenberg.keying import Passage
from hdfs_tools.text import CHUNK


class Spool:
    """Holds the lines of keyed files on disk, grouped by book, until all files have been read."""

    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="keyed-")
        self.shares: dict[str, dict[str, Path]] = defaultdict(dict)  # By book, then by source.
        self.books_of: dict[str, set[str]] = defaultdict(set)  # By file.
        self.damaged: dict[str, str] = {}
        self.lock = threading.Lock()
        self.numbers = itertools.count()

    def __enter__(self) -> "Spool":
        return self

    def __exit__(self, *_: object) -> None:
        self.folder.cleanup()

    @contextmanager
    def unless_it_fails(self, file: str) -> Iterator[None]:
        """Mark a file's books as damaged if reading the file raises an error within the `with`."""
        try:
            yield
        except UserError:
            self.damaged |= dict.fromkeys(self.books_of[file], file)
            raise

    def add(self, file: str, passages: Iterable[Passage]) -> None:
        """Append the lines read from one file to the temporary files of their books."""
        for passage in passages:
            with self.lock:
                self.books_of[file].add(passage.book)
                fresh = Path(self.folder.name, str(next(self.numbers)))
                path = self.shares[passage.book].setdefault(passage.source, fresh)
            with path.open("ab") as share:
                share.write(passage.data)

    def books(self) -> list[str]:
        """Return the IDs of the books that were read whole."""
        return sorted(self.shares.keys() - self.damaged.keys())

    def origin(self, book: str) -> str:
        """Return one of the files that held the book, for messages."""
        return min(self.shares[book])

    def pieces(self, book: str) -> Iterator[bytes]:
        """Yield a book's lines from all the files that held it.

        Equal copies count once, and other parts are merged if no line is in two.
        """
        with ExitStack() as stack:
            distinct: dict[bytes, tuple[str, IO[bytes]]] = {}
            for source, path in sorted(self.shares[book].items()):
                share = stack.enter_context(path.open("rb"))
                distinct.setdefault(hashlib.file_digest(share, "sha256").digest(), (source, share))
                share.seek(0)
            if len(distinct) == 1:
                yield from iter(lambda: b"".join(share.readlines(CHUNK)), b"")
                return
            lines = _merged(book, distinct.values())
            yield from iter(lambda: b"".join(itertools.islice(lines, 10_000)), b"")


def _merged(book: str, shares: Iterable[tuple[str, IO[bytes]]]) -> Iterator[bytes]:
    def numbered(source: str, share: IO[bytes]) -> list[tuple[int, str, bytes]]:
        lines = (
            (int(line[line.index(b":") + 1 : line.index(b"\t")]), source, line) for line in share
        )
        return sorted(lines, key=itemgetter(0))

    latest, holder = -1, ""
    for number, source, line in heapq.merge(
        *itertools.starmap(numbered, shares), key=itemgetter(0)
    ):
        if number == latest and source != holder:
            raise UserError(f"{source} and {holder} are different texts with one ID, {book}")
        latest, holder = number, source
        yield line
