"""Each text's ID. Copies of a book count once, and two texts with one ID are refused.

Files whose names share an ID are compared before the job. Only the tasks see which IDs a keyed
file holds, and which files an archive holds, so what they saw is checked after it.
"""

import hashlib
import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hdfs_tools.console import unsaid
from hdfs_tools.containers import ARCHIVE
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import UserError
from hdfs_tools.gutenberg.ids import assign_ids, id_from_name, id_order
from hdfs_tools.gutenberg.keying import read_books
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.base import Survey

WORTH_READING_FIRST = 64 << 20
LINE_NUMBER = re.compile(rb"^[^:]+:(\d+)", re.MULTILINE)


class Sighting(NamedTuple):
    """Where some lines of a book were found. A result keeps these, for `lookup`."""

    book: str
    file: str
    source: str  # The file, or the member of it.
    seekable: bool  # Whether `start` and `end` are offsets in the file itself.
    keyed: bool
    first_line: int
    start: int
    end: int
    encoding: str = ""  # A result in format 1 has none.


class Hint(NamedTuple):
    ids: dict[str, str]  # By source.
    copies: frozenset[tuple[str, str]]  # Books to pass over, by source and ID.


class Edition(NamedTuple):
    file: str
    source: str
    digest: "hashlib._Hash"
    lines: "array[int]"


class Copies(Survey):
    def __init__(self, files: Sequence[SourceFile], decoding: Decoding) -> None:
        self.by_name = {file.name: file for file in files}
        self.decoding = replace(decoding, remark=unsaid)
        self.sources = {name: set() if ARCHIVE.search(name) else {name} for name in self.by_name}
        self._assign_ids()
        super().__init__(sorted(files, key=lambda file: id_order(self._id(file.name))))
        namesakes = defaultdict(set)
        for file in files:
            if file.size < WORTH_READING_FIRST and file.name in self.ids:
                namesakes[self.ids[file.name]].add(file.name)
        for names in namesakes.values():
            if len(names) > 1:
                self._compare(names, None)

    def _assign_ids(self) -> None:
        self.ids = assign_ids(sorted(set().union(*self.sources.values())))
        self.passed_over: dict[str, frozenset[tuple[str, str]]] = {}
        self.compared: set[tuple[str, str]] = set()

    def _id(self, source: str) -> str:
        return self.ids.get(source) or id_from_name(source)

    def hint(self, file: SourceFile) -> Hint:
        ids = {source: self.ids[source] for source in self.sources[file.name]}
        return Hint(ids, self.passed_over.get(file.name, frozenset()))

    def accepts(self, notes: Iterable[Any]) -> bool:
        sightings = list(map(Sighting._make, notes))
        before = dict(self.passed_over)
        if members := [seen for seen in sightings if seen.source not in self.ids]:
            for seen in members:
                self.sources[seen.file].add(seen.source)
            known = self.passed_over, self.compared
            self._assign_ids()
            if any(not seen.keyed and seen.book != self.ids[seen.source] for seen in sightings):
                return False
            self.passed_over, self.compared = known
        places = defaultdict(set)
        for seen in sightings:
            places[seen.book].add((seen.file, seen.source))
        doubtful = {
            book: {file for file, _ in found}
            for book, found in places.items()
            if len(found) > 1 and any((source, book) not in self.compared for _, source in found)
        }
        self._compare(set().union(*doubtful.values()), set(doubtful))
        return self.passed_over == before

    def remarks(self) -> list[str]:
        copies = sorted(set().union(*self.passed_over.values()))
        return [f"Counted once: {source} repeats the book {book}" for source, book in copies]

    def _compare(self, names: set[str], books: set[str] | None) -> None:
        editions: dict[str, dict[str, Edition]] = defaultdict(dict)
        for name in sorted(names):
            for passage in read_books(name, self.by_name[name].open(), self.decoding, self._id):
                if books is None or passage.book in books:
                    blank = Edition(name, passage.source, hashlib.sha256(), array("q"))
                    edition = editions[passage.book].setdefault(passage.source, blank)
                    edition.digest.update(passage.data)
                    edition.lines.extend(map(int, LINE_NUMBER.findall(passage.data)))
        for book, found in editions.items():
            distinct: dict[bytes, Edition] = {}
            for edition in found.values():
                if distinct.setdefault(edition.digest.digest(), edition) is not edition:
                    known = self.passed_over.get(edition.file, frozenset())
                    self.passed_over[edition.file] = known | {(edition.source, book)}
            # A book may be spread over several files, as long as no line is in two.
            for one, other in itertools.combinations(distinct.values(), 2):
                if not set(one.lines).isdisjoint(other.lines):
                    raise UserError(
                        f"{one.source} and {other.source} are different texts with one ID, {book}: "
                        "rename one, or leave it out"
                    )
            if len(found) > 1:
                self.compared.update((source, book) for source in found)
