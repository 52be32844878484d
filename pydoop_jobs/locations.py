"""Merges lists of locations, which are text such as `2701:2, 2701:1004`, distinct and in order."""

import itertools
import re
from collections.abc import Iterable, Iterator

import pydoop_jobs_native as native
from hdfs_tools.gutenberg.ids import id_order, location_order
from pydoop_jobs.formats.printing import StandsForText

__all__ = ["SEPARATOR", "PackedLocations", "location_order", "merge_locations", "tidy_entry"]

SEPARATOR = ", "
ONE_BOOK = re.compile(r"([^\s:,]+):\d+(?:, \1:\d+)*+", re.ASCII)
LOCATION = re.compile(r"([^\s:,]+):0*(\d{1,18})", re.ASCII)


class PackedLocations(StandsForText):
    """A long list of `ID:line` locations, compressed to a fifth of its size for the shuffle."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    def __str__(self) -> str:
        return native.unpack_locations(self.packed)


def merge_locations(lists: Iterable[str | PackedLocations]) -> str | PackedLocations:
    """Merge several sorted lists of `ID:line` locations into one sorted list with no repeats."""
    given = list(lists)
    if len(given) == 1:
        return given[0]
    pieces = list(map(str, given))
    if not native.plainly_in_order(pieces):
        pieces.sort(key=lambda piece: location_order(_first(piece)))
        if not _follow_each_other(pieces):
            pieces = list(_merge_by_book(pieces))
    return SEPARATOR.join(pieces)


def tidy_entry(word: object, typed: object) -> tuple[str, str]:
    """Check a hand-edited word and its locations, and return them in the index's form."""
    if not isinstance(word, str):
        raise ValueError("a word that looks like a number or a list needs quotes")
    locations = set()
    for place in re.findall(r"[^\s,]+", str(typed), re.ASCII) or [""]:
        if not (found := LOCATION.fullmatch(place)):
            raise ValueError(f"{place!r:.60} is not an ID:line")
        locations.add(f"{found[1]}:{found[2]}")
    return word, SEPARATOR.join(sorted(locations, key=location_order))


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
