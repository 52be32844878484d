"""Small helpers for the lab's reports."""

import re
from collections.abc import Sequence


def printable(text: str) -> str:
    """A student's text must not drive the teacher's terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def show_some(lines: Sequence[str], most: int = 12) -> None:
    """Print the first lines, indented, and how many more there are."""
    for line in lines[:most]:
        print(f"  {printable(line)}")
    if len(lines) > most:
        print(f"  and {len(lines) - most:,} more")


def yes_or_no(answer: bool) -> str:
    return "yes" if answer else "no"
