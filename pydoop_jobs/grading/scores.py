"""Runs each submission of a class on the cases, and gives it a mark."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hdfs_tools.console import Progress
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox.settings import cores
from pydoop_jobs.grading.cases import Case, Rules, require_distinct_answer_files
from pydoop_jobs.grading.entries import Entry
from pydoop_jobs.grading.faults import MAX_DETAILS, Fault, one_line
from pydoop_jobs.grading.marking import difference
from pydoop_jobs.grading.readings import entry_in, under_python_2
from pydoop_jobs.grading.submissions import NeedsALook, Submission
from pydoop_jobs.grading.trials import Outcome, Trials

NO_MARK = "needs a look"
SHOWN_DOUBTS = 3


class Score(NamedTuple):
    """One submission's result: its fault on each case, what was run, and any doubts."""

    submission: Submission
    faults: dict[Case, Fault | None]  # None is a pass.
    unclear: str = ""  # Why it was not run.
    ran: str = ""  # The files, the style and the interpreter.
    doubts: Sequence[str] = ()  # The guesses made in choosing what to run.

    @property
    def has_mark(self) -> bool:
        """Return whether the mark can be trusted. If not, the teacher must look at the submission.

        A full mark is always trusted, and a lower one only if the program surely ran as its author
        meant.
        """
        if self.doubts and any(self.faults.values()):
            return False
        return not self.unclear and not any(x and x.needs_a_look for x in self.faults.values())

    @property
    def passed(self) -> list[Case]:
        return [case for case, fault in self.faults.items() if not fault]

    @property
    def points(self) -> float:
        return round(sum(case.points for case in self.passed), 6)

    def told(self, *, to_teacher: bool) -> str:
        """Return the text that says why cases failed: all of them for a teacher, else the first."""
        faults = [(case, fault) for case, fault in self.faults.items() if fault]
        faults.sort(key=lambda pair: not pair[1].needs_a_look)
        failed = [
            f"{case.path.name}: {fault.told(in_full=to_teacher or case.is_public)}"
            for case, fault in faults
        ]
        doubts = "; ".join(list(dict.fromkeys(self.doubts))[:SHOWN_DOUBTS]) if failed else ""
        unclear = one_line((self.unclear or doubts)[:MAX_DETAILS])
        causes = " | ".join(filter(None, [unclear, *(failed if to_teacher else failed[:1])]))
        return causes if self.has_mark else f"{NO_MARK}: {causes}"


@contextmanager
def _entry_of(submission: Submission, rules: Rules) -> Iterator[Entry]:
    with tempfile.TemporaryDirectory() as scratch:
        submission.unpack(folder := Path(scratch, "unpacked"))
        try:
            entry = entry_in(folder, rules)
        except (OSError, RecursionError, MemoryError) as failure:
            raise NeedsALook(f"its files cannot be read ({type(failure).__name__})") from None
        yield entry


def solved(trials: Trials, solution: Path, cases: Sequence[Case]) -> list[str]:
    """Run the teacher's solution on each test case, and return its outputs."""
    try:
        submission = Submission("solution", paths={solution.name: solution})
        with _entry_of(submission, replace(trials.rules, require=[])) as entry:
            outcomes = trials.run(entry, cases, [], time.monotonic() + trials.rules.budget)
    except NeedsALook as cause:
        raise UserError(f"--solution {solution}: {cause}") from None
    for case, outcome in zip(cases, outcomes, strict=True):
        if outcome.fault and not outcome.texts:
            raise UserError(f"the solution fails on {case.path}: {outcome.fault.details}")
    return [outcome.texts[0] for outcome in outcomes]


def answers_for(trials: Trials, solution: Path | None, cases: list[Case]) -> list[str]:
    """Return each case's right output, from the solution or from its `.expected` file.

    If both exist, they must agree.
    """
    stored = [case.stored_answer() for case in cases]
    if any(answer is not None for answer in stored):
        require_distinct_answer_files(cases)
    made = solved(trials, solution, cases) if solution else stored
    for case, answer, right in zip(cases, stored, made, strict=True):
        if right is None:
            raise UserError(f"{case.answer_file} is missing: give --solution, or --write-expected")
        if answer is not None and _fault(right, Outcome([answer]), trials.rules):
            raise UserError(
                f"{case.answer_file} is not what the solution gives: "
                "--write-expected --overwrite writes it again"
            )
    return [answer or "" for answer in made]


def _fault(answer: str, outcome: Outcome, rules: Rules) -> Fault | None:
    differences = [
        difference(
            answer, text, ordered=rules.ordered, tolerance=rules.tolerance, exact=rules.exact
        )
        for text in outcome.texts
    ]
    if None in differences:
        return None
    doubtful = (fault for fault in differences if fault and fault.needs_a_look)
    return outcome.fault or next(doubtful, differences[0])


def grade(
    trials: Trials,
    answers: dict[Case, str],
    submissions: Sequence[Submission],
    secrets: Sequence[Path],
) -> list[Score]:
    """Run each submission on the cases, compare its outputs with the answers, and score it."""

    def score(submission: Submission) -> Score:
        deadline = time.monotonic() + trials.rules.budget

        def attempt(entry: Entry) -> tuple[Score, int]:
            """Run and mark one reading of a submission. Also return how many cases crashed."""
            outcomes = trials.run(entry, list(answers), secrets, deadline)
            marked = zip(answers.items(), outcomes, strict=False)  # There are fewer after Ctrl-C.
            faults = {case: _fault(answer, each, trials.rules) for (case, answer), each in marked}
            scored = Score(submission, faults, "", one_line(entry.described()), entry.doubts)
            return scored, sum(not each.texts for each in outcomes)

        try:
            with _entry_of(submission, trials.rules) as entry:
                usual, crashes = attempt(entry)
                if not any(usual.faults.values()) or not (older := under_python_2(entry)):
                    return usual
                other, other_crashes = attempt(older)
        except NeedsALook as cause:
            return Score(submission, {}, str(cause))
        # Much of Python 2 also parses as Python 3, and shows what it is only when it runs.
        if len(other.passed) <= len(usual.passed):
            return usual
        if crashes and not other_crashes:
            return other
        return usual._replace(doubts=[*usual.doubts, "it passes more cases under Python 2"])

    scores: list[Score] = []
    with Progress("Grading") as progress, ThreadPoolExecutor(cores()) as pool:
        try:
            for each in pool.map(score, submissions):
                scores.append(each)
                progress.show(
                    f"{len(scores)} of {len(submissions)}", len(scores) / len(submissions)
                )
        finally:
            trials.cancelled.set()
            pool.shutdown(cancel_futures=True)
    return scores
