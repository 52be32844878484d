"""Why a case failed: in full for the teacher, and for a hidden case in words of ours alone."""

import builtins
from collections.abc import Mapping
from typing import NamedTuple

from pydoop_jobs.grading.entries import Entry

MAX_DETAILS = 1500
# A submission's process reports one of these. It may be lying, so nothing else of its is passed on.
KINDS = {
    "raised": "your code raised an exception",
    "script": "your script failed",
    "exit": "your code ended its process before the task had finished",
    "memory": "it ran out of memory",
    "combiner": "the combiner changes the answer, and Hadoop may run it any number of times",
    "splits": "the answer depends on the number of splits or reducers",
    "order": "the answer depends on the order of a key's values",
    "record": "your reader refused a record",
    "silent": "the mapper emitted nothing",
    "refused": "your job could not be run as it is written: try it on the public cases",
    "unclear": "it does not say which job to run",
    "package": "it needs a package or a program that is not installed",
}
NEED_A_LOOK = ("unclear", "package")
EXCEPTIONS = {
    name
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, Exception)
}


class Fault(NamedTuple):
    """One case's failure."""

    summary: str  # It holds nothing of the input, the answer, or what the submission made.
    details: str
    needs_a_look: bool = False

    def told(self, *, in_full: bool) -> str:
        """As one line."""
        return one_line(self.details[:MAX_DETAILS] if in_full else self.summary)


def one_line(text: str) -> str:
    """A student's text, with nothing in it that would command a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def reported(report: Mapping[str, str], entry: Entry) -> Fault:
    """The fault that a submission's own process describes."""
    kind, line = report.get("kind", ""), report.get("line", "")
    place = entry.place(report.get("file", ""), int(line[:9])) if line.isdecimal() else ""
    summary = KINDS.get(kind, KINDS["refused"])
    if report.get("exception") in EXCEPTIONS:
        summary += f" ({report['exception']})"
    details, start = report.get("details", summary), f"{place}: " if place else ""
    is_placed = details.startswith(start)
    return Fault(start + summary, details if is_placed else start + details, kind in NEED_A_LOOK)
