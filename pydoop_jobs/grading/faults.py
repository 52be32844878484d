"""Says why a case failed: in full for the teacher, and without leaking a hidden case's data."""

import builtins
from enum import Enum
from typing import NamedTuple

import msgspec

from pydoop_jobs.grading.entries import Entry

MAX_DETAILS = 1500


class Kind(Enum):
    """A kind of failure, with the words in which a student is told of it on a hidden case."""

    RAISED = "your code raised an exception"
    SCRIPT = "your script failed"
    EXIT = "your code ended its process before the task had finished"
    MEMORY = "it ran out of memory"
    COMBINER = "the combiner changes the answer, and Hadoop may run it any number of times"
    SPLITS = "the answer depends on the number of splits or reducers"
    ORDER = "the answer depends on the order of a key's values"
    BLOCKS = "`map_block` gives another answer than `map`"
    RECORD = "your reader refused a record"
    SILENT = "the mapper emitted nothing"
    REFUSED = "your job could not be run as it is written: try it on the public cases"
    UNCLEAR = "it does not say which job to run"
    PACKAGE = "it needs a package or a program that is not installed"
    FILE = "it opens a file that is not there"


# After these, the program has not run as its author meant.
NEED_A_LOOK = (Kind.REFUSED, Kind.UNCLEAR, Kind.PACKAGE, Kind.FILE)


class Failure(msgspec.Struct):
    """Why a student's job failed, as its process reports it. The student could have forged it."""

    kind: Kind
    details: str
    exception: str = ""  # The name of its class.
    file: str = ""
    line: int = 0


class Answer(msgspec.Struct):
    """What a student's process reports for one test case: its output, or its failure."""

    texts: list[str] = []  # The ways in which its output may be read. There are none if it failed.
    failure: Failure | None = None


EXCEPTIONS = {
    name
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, Exception)
}


class Fault(NamedTuple):
    """Why a submission lost a test case, as a safe summary and as full details."""

    summary: str  # It holds nothing of the input, the answer, or what the submission made.
    details: str
    needs_a_look: bool = False

    def told(self, *, in_full: bool) -> str:
        """Return the fault as one line: its details with `in_full`, or else its safe summary."""
        return one_line(self.details[:MAX_DETAILS] if in_full else self.summary)


def one_line(text: str) -> str:
    """Return a student's text with newlines and terminal control codes replaced by spaces."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def reported(failure: Failure, entry: Entry) -> Fault:
    """Turn a failure that a student's process reported into a `Fault` with a safe summary.

    The summary has only our words, a checked line number and a built-in exception's name.
    """
    place = entry.place(failure.file, failure.line)
    summary, start = failure.kind.value, f"{place}: " if place else ""
    if failure.exception in EXCEPTIONS:
        summary += f" ({failure.exception})"
    details = start + failure.details.removeprefix(start)
    return Fault(start + summary, details, failure.kind in NEED_A_LOOK)
