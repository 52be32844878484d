"""Lists of locations, kept as the index prints them: `2701:2, 2701:1004`, distinct and in order."""

import itertools
import re
from collections.abc import Iterable, Iterator

import pydoop_jobs_native as native

from hdfs_tools.gutenberg.ids import id_order, location_order
from pydoop_jobs.printing import StandsForText

__all__ = ["SEPARATOR", "PackedLocations", "location_order", "merge_locations"]

SEPARATOR = ", "
ONE_BOOK = re.compile(r"([^\s:,]+):\d+(?:, \1:\d+)*+")


class PackedLocations(StandsForText):
    """A long list on its way to the reducer, in a fifth of the bytes."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    def __str__(self) -> str:
        return native.unpack_locations(self.packed)


def merge_locations(lists: Iterable[str | PackedLocations]) -> str | PackedLocations:
    """Lists from different stretches of the books need only be joined."""
    given = list(lists)
    if len(given) == 1:
        return given[0]
    pieces = list(map(str, given))
    if not _follow_each_other(pieces):
        pieces.sort(key=lambda piece: location_order(_first(piece)))
        if not _follow_each_other(pieces):
            pieces = list(_merge_by_book(pieces))
    return SEPARATOR.join(pieces)


def _first(piece: str) -> str:
    comma = piece.find(",")
    return piece if comma < 0 else piece[:comma]


def _follow_each_other(pieces: list[str]) -> bool:
    for earlier, later in itertools.pairwise(pieces):
        if location_order(earlier[earlier.rfind(" ") + 1 :]) >= location_order(_first(later)):
            return False
    return True


def _merge_by_book(pieces: list[str]) -> Iterator[str]:
    books: dict[str, list[str]] = {}
    for piece in pieces:
        for run in ONE_BOOK.finditer(piece):
            books.setdefault(run[1], []).append(run[0])
    for book in sorted(books, key=id_order):
        runs = books[book]
        if len(runs) > 1:
            # Within a book, a shorter location has the smaller number.
            runs = sorted(sorted(set(SEPARATOR.join(runs).split(SEPARATOR))), key=len)
        yield SEPARATOR.join(runs)
