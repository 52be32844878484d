"""Formats the scores of a class of students, with a row for each submission."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..plan import Outcome
from ..submissions.finder import FIREWALL
from .text import printable, yes_or_no

_COUNTS = ("checks", "leaked", "blocked", "rules_not_exercised")


class Row(NamedTuple):
    """Holds the result of one submission."""

    name: str
    passed: bool
    outcome: Outcome

    def verdicts(self, part: str) -> list[str]:
        """Return the row's "yes" or "no" cells for the table of scores.

        The first says whether the submission passed. If `part` is "firewall", two more say whether
        it meets the policy and whether it is hardened.
        """
        further = (self.outcome.meets, self.outcome.hardened) if part == FIREWALL else ()
        return list(map(yes_or_no, (self.passed, *further)))


def summary(rows: Sequence[Row], part: str = FIREWALL) -> Iterator[str]:
    """Yield the lines of a text table that shows which students' submissions passed."""
    yield f"== {sum(row.passed for row in rows)} of {len(rows)} passed ==\n"
    further = ("Meets the policy", "Hardened") if part == FIREWALL else ()
    table = [[part.capitalize(), "Passed", *further]]
    table += ([printable(row.name), *row.verdicts(part)] for row in rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(map(str.ljust, cells, widths)).rstrip()


def as_csv(rows: Sequence[Row], part: str = FIREWALL) -> bytes:
    """Return the content of the CSV file that --save writes."""
    text = io.StringIO()
    writer = csv.writer(text)
    further, counted = (("meets_policy", "hardened"), _COUNTS) if part == FIREWALL else ((), ())
    writer.writerow([part, "passed", *further, *counted, "cause"])
    for row in rows:
        counts = (getattr(row.outcome, name) for name in counted)
        name, cause = _as_text(row.name), _as_text(row.outcome.cause)
        writer.writerow([name, *row.verdicts(part), *counts, cause])
    return text.getvalue().encode()


def _as_text(cell: str) -> str:
    """Return a cell's text on one line, marked so that no spreadsheet runs it as a formula."""
    cell = printable(" ".join(cell.split()))
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
