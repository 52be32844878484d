"""Copies of a book count once, and two texts with one ID are refused.

Files whose names share an ID are compared before the job. Only the tasks see which IDs a keyed
file holds, so what they saw is checked after it.
"""

import hashlib
import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hdfs_tools.errors import UserError
from hdfs_tools.gutenberg.ids import id_from_name
from hdfs_tools.gutenberg.keying import read_books
from hdfs_tools.sources import SourceFile
from pydoop_jobs.readers.books import Sighting

WORTH_READING_FIRST = 64 << 20
LINE_NUMBER = re.compile(rb"^[^:]+:(\d+)", re.MULTILINE)


class Edition(NamedTuple):
    file: str
    source: str
    digest: "hashlib._Hash"
    lines: "array[int]"


class Copies:
    def __init__(self, files: Sequence[SourceFile]) -> None:
        self.files = {file.name: file for file in files}
        self.passed_over: dict[str, frozenset[tuple[str, str]]] = {}
        self.compared: set[tuple[str, str]] = set()

    def check_names(self) -> None:
        namesakes = defaultdict(set)
        for file in self.files.values():
            if file.size < WORTH_READING_FIRST:
                namesakes[id_from_name(file.name)].add(file.name)
        for names in namesakes.values():
            if len(names) > 1:
                self._compare(names, None)

    def check_contents(self) -> None:
        """For input so small that it can all be read first."""
        if len(self.files) > 1:
            self._compare(set(self.files), None)

    def check_sightings(self, sightings: Iterable[Sighting]) -> bool:
        """Whether the tasks counted a copy, so that the step must run again."""
        places = defaultdict(set)
        for seen in sightings:
            places[seen.book].add((seen.file, seen.source))
        doubtful = {
            book: {file for file, _ in found}
            for book, found in places.items()
            if len(found) > 1 and any((source, book) not in self.compared for _, source in found)
        }
        before = dict(self.passed_over)
        self._compare(set().union(*doubtful.values()), set(doubtful))
        return self.passed_over != before

    def _compare(self, names: set[str], books: set[str] | None) -> None:
        editions: dict[str, dict[str, Edition]] = defaultdict(dict)
        for name in sorted(names):
            for passage in read_books(name, self.files[name].open()):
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
