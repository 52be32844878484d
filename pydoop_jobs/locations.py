"""Lists of locations, kept as the index prints them: `2701:2, 2701:1004`, distinct and in order."""

import itertools
import re
from collections.abc import Iterable, Iterator

from hdfs_tools.gutenberg.ids import id_order, location_order

__all__ = ["SEPARATOR", "location_order", "merge_locations"]

SEPARATOR = ", "
ONE_BOOK = re.compile(r"([^\s:,]+):\d+(?:, \1:\d+)*+")


def merge_locations(lists: Iterable[str]) -> str:
    """Lists from different stretches of the books need only be joined."""
    pieces = list(lists)
    if len(pieces) == 1:
        return pieces[0]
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
