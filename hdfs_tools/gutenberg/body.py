"""Removes Project Gutenberg's header and licence from a book."""

import re
from collections.abc import Iterable, Iterator

KEY = rb"^[^\t\n]*\t[ \t]*"
HEADER_END = re.compile(
    KEY
    # A long title pushes the closing stars onto the next line.
    + rb"(?:\*\*\* ?START OF TH(?:IS|E) PROJECT GUTENBERG(?:[^*\n]*\n[^*\n]*\*\*\*)?"
    + rb"|\*END\*? ?THE SMALL PRINT!).*\n",
    re.IGNORECASE | re.MULTILINE,
)
FOOTER_START = re.compile(
    KEY + rb"(?:\*\*\* ?)?(?:The )?End of (?:the |this )?Project Gutenberg",
    re.IGNORECASE | re.MULTILINE,
)
SMALL_PRINT = re.compile(
    KEY + rb"(?:\*+ ?START\*+ ?THE SMALL PRINT!|\*+ ?The Legal Small Print)",
    re.IGNORECASE | re.MULTILINE,
)
TEXT = re.compile(KEY + rb"\S", re.MULTILINE)
HEADER_LIMIT = 64 << 10


def body_only(keyed: Iterable[bytes]) -> Iterator[bytes]:
    """Yield a book's keyed lines without Gutenberg's header and licence.

    A book without the markers is kept whole.
    """
    for piece in _after_header(iter(keyed)):
        ends = [end.start() for each in (FOOTER_START, SMALL_PRINT) if (end := each.search(piece))]
        if ends:
            yield piece[: min(ends)]
            return
        yield piece


def _after_header(keyed: Iterator[bytes]) -> Iterator[bytes]:
    opening = b""
    while len(opening) < 2 * HEADER_LIMIT and (piece := next(keyed, None)) is not None:
        opening += piece
    footer = FOOTER_START.search(opening)
    end = footer.start() if footer else len(opening)
    markers = HEADER_END.finditer(opening, 0, min(end, HEADER_LIMIT))
    # Small print that no book follows is a footer.
    starts = (marker.end() for marker in markers if _has_book(opening, marker, end))
    yield opening[max(starts, default=0) :]
    yield from keyed


def _has_book(opening: bytes, marker: re.Match[bytes], end: int) -> bool:
    if b"SMALL PRINT" not in marker[0].upper():
        return True
    started = HEADER_END.search(opening, 0, marker.start())
    before = len(TEXT.findall(opening, started.end(), marker.start())) if started else 0
    return len(TEXT.findall(opening, marker.end(), end)) > before
