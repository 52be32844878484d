"""Adds and removes the apostrophe that keeps a spreadsheet from running a cell as a formula."""

import re

FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")  # With any marks, so that each can be taken off.
NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def marked(text: str) -> str:
    """Return a cell with an apostrophe before it, if a spreadsheet would take it for a formula."""
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def unmarked(cell: str) -> str:
    """Return a cell without the apostrophe that keeps a spreadsheet from taking it as a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
