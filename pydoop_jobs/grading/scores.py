"""A class's marks."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hdfs_tools.console import Progress
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox.settings import cores
from pydoop_jobs.grading.cases import Case, Rules, require_own_answer_files
from pydoop_jobs.grading.entries import Entry, entry_in
from pydoop_jobs.grading.faults import MAX_DETAILS, Fault, one_line
from pydoop_jobs.grading.marking import difference
from pydoop_jobs.grading.submissions import NeedsALook, Submission
from pydoop_jobs.grading.trials import Outcome, Trials

NO_MARK = "needs a look"


class Score(NamedTuple):
    """One submission's marks."""

    submission: Submission
    faults: dict[Case, Fault | None]  # None is a pass.
    unclear: str = ""  # Why it was not run.

    @property
    def has_mark(self) -> bool:
        return not self.unclear and not any(x and x.needs_a_look for x in self.faults.values())

    @property
    def passed(self) -> list[Case]:
        return [case for case, fault in self.faults.items() if not fault]

    @property
    def points(self) -> float:
        return round(sum(case.points for case in self.passed), 6)

    def told(self, *, to_teacher: bool) -> str:
        """Why cases failed. A student is told of the first."""
        failed = [
            f"{case.path.name}: {fault.told(in_full=to_teacher or case.is_public)}"
            for case, fault in self.faults.items()
            if fault and (self.has_mark or fault.needs_a_look)
        ]
        unclear = one_line(self.unclear[:MAX_DETAILS])
        causes = unclear or " | ".join(failed if to_teacher else failed[:1])
        return causes if self.has_mark else f"{NO_MARK}: {causes}"


@contextmanager
def _entry_of(submission: Submission, required: Sequence[str]) -> Iterator[Entry]:
    with tempfile.TemporaryDirectory() as scratch:
        submission.unpack(folder := Path(scratch, "unpacked"))
        try:
            entry = entry_in(folder, required)
        except (OSError, RecursionError, MemoryError) as failure:
            raise NeedsALook(f"its files cannot be read ({type(failure).__name__})") from None
        yield entry


def solved(trials: Trials, solution: Path, cases: Sequence[Case]) -> list[str]:
    """The solution's output for each case."""
    try:
        with _entry_of(Submission("solution", paths={solution.name: solution}), ()) as entry:
            outcomes = trials.run(entry, cases, [])
    except NeedsALook as cause:
        raise UserError(f"--solution {solution}: {cause}") from None
    for case, outcome in zip(cases, outcomes, strict=True):
        if outcome.fault and not outcome.texts:
            raise UserError(f"the solution fails on {case.path}: {outcome.fault.details}")
    return [outcome.texts[0] for outcome in outcomes]


def answers_for(trials: Trials, solution: Path | None, cases: list[Case]) -> list[str]:
    """The solution's, or else those that are stored. Students must be held to the same."""
    stored = [case.stored_answer() for case in cases]
    if any(answer is not None for answer in stored):
        require_own_answer_files(cases)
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
        difference(answer, text, ordered=rules.ordered, tolerance=rules.tolerance)
        for text in outcome.texts
    ]
    return None if None in differences else outcome.fault or differences[0]


def grade(
    trials: Trials,
    answers: dict[Case, str],
    submissions: Sequence[Submission],
    secrets: Sequence[Path],
) -> list[Score]:
    """Runs each submission, and compares its outputs with the answers."""

    def score(submission: Submission) -> Score:
        try:
            with _entry_of(submission, trials.rules.require) as entry:
                outcomes = trials.run(entry, list(answers), secrets)
        except NeedsALook as cause:
            return Score(submission, {}, str(cause))
        marked = zip(answers.items(), outcomes, strict=False)  # There are fewer after Ctrl-C.
        faults = {case: _fault(answer, outcome, trials.rules) for (case, answer), outcome in marked}
        return Score(submission, faults)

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
