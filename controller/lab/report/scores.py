"""A row for each firewall that the lab judged."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..plan import Outcome
from .text import printable, yes_or_no

_COUNTS = ("checks", "leaked", "blocked", "rules_not_exercised")


class Row(NamedTuple):
    """One firewall's result."""

    name: str
    passed: bool
    outcome: Outcome

    def verdicts(self) -> list[str]:
        """Passed, meets the policy, and hardened, each as yes or no."""
        return list(map(yes_or_no, (self.passed, self.outcome.meets, self.outcome.hardened)))


def summary(rows: Sequence[Row]) -> Iterator[str]:
    """The lines of the table that ends a class's report."""
    yield f"== {sum(row.passed for row in rows)} of {len(rows)} passed ==\n"
    table = [["Firewall", "Passed", "Meets the policy", "Hardened"]]
    table += ([printable(row.name), *row.verdicts()] for row in rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(map(str.ljust, cells, widths)).rstrip()


def as_csv(rows: Sequence[Row]) -> bytes:
    """The content of the file that --save writes."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["firewall", "passed", "meets_policy", "hardened", *_COUNTS, "cause"])
    for row in rows:
        counts = (getattr(row.outcome, name) for name in _COUNTS)
        writer.writerow([_as_text(row.name), *row.verdicts(), *counts, _as_text(row.outcome.cause)])
    return text.getvalue().encode()


def _as_text(cell: str) -> str:
    """A spreadsheet would run what looks like a formula."""
    cell = printable(" ".join(cell.split()))
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
