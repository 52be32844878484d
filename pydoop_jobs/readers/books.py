"""Reads books, keyed or raw. The key is `ID:line`, and copies of a book count once."""

import hashlib
import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hdfs_tools.console import unsaid
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import UserError
from hdfs_tools.gutenberg import keying
from hdfs_tools.gutenberg.ids import id_from_name, id_order
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import InputScan
from pydoop_jobs.readers.numbered import FileIds, Hint, NumberedLines, Span

WORTH_READING_FIRST = 64 << 20
LINE_NUMBER = re.compile(rb"^[^:]+:(\d+)", re.MULTILINE)


class Books(NumberedLines):
    """Reads books in the order of their IDs, with the key `ID:line` and the line's text.

    The ID comes from a file's name, such as 2701 from `pg2701.txt`. A file whose first line starts
    with `ID:line` and a tab keeps its keys. Copies of one book are read once. It has no arguments.

    Example:
        >>> from pydoop_jobs import Step, testing
        >>> from pydoop_jobs.programs.stages import PassOn
        >>> testing.run(Step(PassOn, reader=Books()), ["2701:9\\tCall me Ishmael."]).pairs
        [('2701:9', 'Call me Ishmael.')]
    """

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return Copies(files, self, decoding)

    def is_keyed(self, name: str, head: bytes) -> bool:
        return keying.has_key(head)


class Edition(NamedTuple):
    """One file's copy of a book: a hash of its text, and the numbers of its lines."""

    file: str
    source: str
    digest: "hashlib._Hash"
    lines: "array[int]"


class Copies(FileIds):
    """Finds the copies of a book, and refuses two texts with one ID.

    Files whose names share an ID are compared before the job. Only the tasks see which IDs a keyed
    file holds, and which files an archive holds, so what they saw is checked after it.
    """

    allows_copies = True

    def __init__(self, files: Sequence[SourceFile], reader: Books, decoding: Decoding) -> None:
        super().__init__(files, reader)
        self.files.sort(key=lambda file: id_order(self._id(file.name)))
        self.by_name = {file.name: file for file in files}
        # The tasks report a bad line, or keep it aside.
        self.decoding = replace(decoding, warn=unsaid, reject=lambda bad: None)
        self.copies: dict[str, frozenset[tuple[str, str]]] = {}  # By file.
        self.compared: set[tuple[str, str]] = set()
        namesakes = defaultdict(set)
        for file in files:
            if file.size < WORTH_READING_FIRST and file.name in self.ids:
                namesakes[self.ids[file.name]].add(file.name)
        for names in namesakes.values():
            if len(names) > 1:
                self._compare(names, None)

    def _id(self, source: str) -> str:
        return self.ids.get(source) or id_from_name(source)

    def hint(self, file: SourceFile) -> Hint:
        return super().hint(file)._replace(copies=self.copies.get(file.name, frozenset()))

    def accepts(self, metadata: Iterable[Any]) -> bool:
        spans = list(map(Span._make, metadata))
        if not super().accepts(spans):
            self.copies, self.compared = {}, set()
            return False
        places = defaultdict(set)
        for span in spans:
            places[span.book].add((span.file, span.source))
        doubtful = {
            book: {file for file, _ in found}
            for book, found in places.items()
            if len(found) > 1 and any((source, book) not in self.compared for _, source in found)
        }
        before = dict(self.copies)
        self._compare(set().union(*doubtful.values()), set(doubtful))
        return self.copies == before

    def warnings(self) -> list[str]:
        copies = sorted(set().union(*self.copies.values()))
        return [f"Counted once: {source} repeats the book {book}" for source, book in copies]

    def _compare(self, names: set[str], books: set[str] | None) -> None:
        """Read some files, and note each book that is an exact copy of another, so it is skipped.

        With `books`, only those IDs are compared. Raise UserError for two different texts with one
        ID.
        """
        for book, editions in self._editions(names, books).items():
            distinct: dict[bytes, Edition] = {}
            for edition in editions.values():
                if distinct.setdefault(edition.digest.digest(), edition) is not edition:
                    known = self.copies.get(edition.file, frozenset())
                    self.copies[edition.file] = known | {(edition.source, book)}
            # A book may be spread over several files, as long as no line is in two.
            for one, other in itertools.combinations(distinct.values(), 2):
                if not set(one.lines).isdisjoint(other.lines):
                    raise UserError(
                        f"{one.source} and {other.source} are different texts with one ID, {book}: "
                        "rename one, or leave it out"
                    )
            if len(editions) > 1:
                self.compared.update((source, book) for source in editions)

    def _editions(self, names: set[str], books: set[str] | None) -> dict[str, dict[str, Edition]]:
        """Read the named files, and return each copy of each book, by ID and then by file."""
        editions: dict[str, dict[str, Edition]] = defaultdict(dict)
        for name in sorted(names):
            stream = self.by_name[name].open()
            for passage in keying.read_books(name, stream, self.decoding, self._id):
                if books is None or passage.book in books:
                    blank = Edition(name, passage.source, hashlib.sha256(), array("q"))
                    edition = editions[passage.book].setdefault(passage.source, blank)
                    edition.digest.update(data := passage.data)
                    edition.lines.extend(map(int, LINE_NUMBER.findall(data)))
        return editions
