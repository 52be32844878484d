"""Derives a book's ID from its file's name, and sorts IDs and `ID:line` locations."""

import functools
import itertools
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

GUTENBERG_NAME = re.compile(r"(?:pg)?([0-9]+)(?:-[08])?", re.IGNORECASE)
TEXT_SUFFIXES = re.compile(r"\.(txt|txt_gn|utf-?8|zip)(\.(utf-?8|gz|bz2|xz|zst|zip))*$|\.gz$", re.I)

IdOrder = tuple[int, int, str]


def _as_id(name: str) -> str:
    return re.sub(r"[\s:,/]", "_", os.fsencode(name).decode(errors="replace"))


def id_from_name(path: str) -> str:
    """Return the book's ID in a file's name, such as 2701 in `pg2701.txt`."""
    stem = re.sub(r"(?<=.)(\.[^\s.]+)+$", "", posixpath.basename(path))
    number = GUTENBERG_NAME.fullmatch(stem)
    return number[1] if number else _as_id(stem)


def assign_ids(paths: Iterable[str], allows_copies: bool = True) -> dict[str, str]:
    """Return each file's book ID, by its path. IDs that would clash get parts of their paths.

    With `allows_copies`, a Gutenberg book's editions share an ID, as do a file and its keyed copy.
    """
    ids = {path: id_from_name(path) for path in paths}
    namesakes = defaultdict(list)
    for path, book in ids.items():
        if not (allows_copies and path.endswith("_gn")):
            namesakes[book].append(path)
    clashing = []
    for book, group in namesakes.items():
        if len(group) > 1 and not allows_copies:
            clashing += group
        elif len(group) > 1:
            twinned = [
                p for p in group if posixpath.join(os.path.dirname(p), f"{book}.txt_gn") in ids
            ]
            keeping = set(filter(_is_gutenberg, group)) or set(twinned if len(twinned) == 1 else ())
            clashing += [path for path in group if path not in keeping]
    taken = set(ids.values())
    for depth in range(1, max((path.count("/") for path in clashing), default=0) + 2):
        longer = {path: _as_id("/".join(_parts(path)[-depth:])) for path in clashing}
        uses = Counter(longer.values())
        free = {
            path: book for path, book in longer.items() if uses[book] == 1 and book not in taken
        }
        ids |= free
        taken.update(free.values())
        clashing = [path for path in clashing if path not in free]
    for path in clashing:  # Such as `a b` and `a_b`.
        book = ids[path]
        ids[path] = next(f"{book}_{n}" for n in itertools.count(1) if f"{book}_{n}" not in taken)
        taken.add(ids[path])
    return ids


def _is_gutenberg(path: str) -> bool:
    name = posixpath.basename(path)
    return bool(GUTENBERG_NAME.fullmatch(TEXT_SUFFIXES.sub("", name)) and "." in name)


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".", "..")]


@functools.lru_cache(1 << 14)
def id_order(book: str) -> IdOrder:
    """Return the sort key of a book's ID: numbers by value, and then other IDs by code point."""
    return (0, int(book), book) if book.isascii() and book.isdigit() else (1, 0, book)


def location_order(location: str) -> tuple[IdOrder, int]:
    """Return the sort key of an `ID:line`."""
    book, _, line = location.partition(":")
    return id_order(book), int(line)
