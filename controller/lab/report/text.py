"""Formats and prints small pieces of the lab's reports."""

import re
from collections.abc import Sequence


def printable(text: str) -> str:
    """Replace the control characters in a student's text, which could drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def show_some(lines: Sequence[str], most: int = 12) -> None:
    """Print up to `most` lines, indented, and then the number of lines left out."""
    for line in lines[:most]:
        print(f"  {printable(line)}")
    if len(lines) > most:
        print(f"  and {len(lines) - most:,} more")


def yes_or_no(answer: bool) -> str:
    """Return "yes" for True and "no" for False."""
    return "yes" if answer else "no"
