"""A book without Project Gutenberg's header and licence."""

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
HEADER_LIMIT = 64 << 10


def body_only(keyed: Iterable[bytes]) -> Iterator[bytes]:
    """Takes and gives pieces of whole keyed lines. A book without the markers is kept whole."""
    for piece in _after_header(iter(keyed)):
        if footer := FOOTER_START.search(piece):
            yield piece[: footer.start()]
            return
        yield piece


def _after_header(keyed: Iterator[bytes]) -> Iterator[bytes]:
    opening = b""
    while len(opening) < HEADER_LIMIT and (piece := next(keyed, None)) is not None:
        opening += piece
    # Some books repeat the small print after their end.
    footer = FOOTER_START.search(opening, 0, HEADER_LIMIT)
    markers = HEADER_END.finditer(opening, 0, footer.start() if footer else HEADER_LIMIT)
    yield opening[max((marker.end() for marker in markers), default=0) :]
    yield from keyed
