"""The apostrophe after which a spreadsheet takes a cell for text, and not for a formula."""

import re

FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")  # With any marks, so that each can be taken off.
NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def marked(text: str) -> str:
    """Return a cell with an apostrophe before it, if a spreadsheet would take it for a formula."""
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def unmarked(cell: str) -> str:
    """Return a cell without the apostrophe that `marked` gave it."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
