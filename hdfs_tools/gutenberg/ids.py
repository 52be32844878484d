"""A book's ID, and the order of IDs and locations."""

import functools
import os
import posixpath
import re

GUTENBERG_NAME = re.compile(r"(?:pg)?([0-9]+)(?:-[08])?", re.IGNORECASE)

IdOrder = tuple[int, int, str]


def id_from_name(path: str) -> str:
    name = os.fsencode(posixpath.basename(path)).decode(errors="replace")
    stem = re.sub(r"(?<=.)(\.[^\s.]+)+$", "", name)
    number = GUTENBERG_NAME.fullmatch(stem)
    return number[1] if number else re.sub(r"[\s:,]", "_", stem)


@functools.lru_cache(1 << 14)
def id_order(book: str) -> IdOrder:
    """Numbers as numbers, then the other IDs by code point."""
    return (0, int(book), book) if book.isascii() and book.isdigit() else (1, 0, book)


def location_order(location: str) -> tuple[IdOrder, int]:
    """The sort key of an `ID:line`."""
    book, _, line = location.partition(":")
    return id_order(book), int(line)
