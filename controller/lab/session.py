"""Drives the lab from outside: it starts a run in fresh namespaces for each controller to judge."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..account import keep_file
from ..checkout import SetupError
from .network import namespaces
from .options import Options, make_plan
from .plan import Outcome, Plan
from .report import scores
from .report.text import printable
from .submissions.finder import FIREWALL, Submission
from .submissions.python_files import compile_file


class LabStoppedError(Exception):
    """Signals that a lab run failed and has printed why. The argument is its exit status."""


def run_lab(pox: Path | None, options: Options) -> bool:
    """Run the experiments that the options ask for, and return whether everything passed.

    `pox` is POX's checkout, or None for a --controller.
    """
    plan, submissions = make_plan(pox, options)
    blueprint = namespaces.load_blueprint(options.custom, options.topo)
    plan = plan._replace(blueprint=json.dumps(blueprint))
    if options.cli:
        student = next(iter(submissions[FIREWALL]), None)
        return _run(plan._replace(gives_prompt=True, student=student)).meets

    everyone = [student for students in submissions.values() for student in students]
    passed = True
    for part in options.parts:
        if part != options.parts[0]:
            print(flush=True)
        rows = list(_judge_all(plan._replace(part=part), submissions[part], everyone, options))
        if len(rows) > 1:
            print(*scores.summary(rows, part), sep="\n", flush=True)
        passed &= all(row.passed for row in rows)

    # --save and --plot describe the last kind of component tested: the firewall, if there is one.
    if options.save:
        keep_file(Path(options.save), scores.as_csv(rows, part))
        print(f"The scores are in {options.save}.", file=sys.stderr)
    if options.plot:
        _plot(rows[0], Path(options.plot))
    return passed


def _judge_all(
    plan: Plan, students: Sequence[Submission], everyone: Sequence[Submission], options: Options
) -> Iterator[scores.Row]:
    """Test each of `students` in a separate run, and yield a row of scores for each.

    With no students, test the built-in component. `everyone` lists all the submissions of this
    command, so that each student's sandbox can hide the work of the others.
    """

    def row(name: str, outcome: Outcome, is_strict: bool) -> scores.Row:
        must_be_hardened = is_strict and plan.part == FIREWALL
        return scores.Row(
            name, outcome.meets and (outcome.hardened or not must_be_hardened), outcome
        )

    if not students:
        yield row(f"misc.{plan.part}", _run(plan), is_strict=True)
    for student in students:
        hidden = [
            other.path
            for other in everyone
            if _belongs_to_another_student(other, student, students)
        ]
        outcome = _run(plan._replace(student=student, hidden=hidden), options.time_limit)
        yield row(student.name, outcome, options.strict)
        if len(students) > 1:
            print(flush=True)


def _belongs_to_another_student(
    other: Submission, student: Submission, classmates: Sequence[Submission]
) -> bool:
    """Return whether `other` is someone else's work, to be hidden from `student`'s sandbox.

    `classmates` are the submissions of the same kind as `student`, such as all the firewalls.
    """
    if other in classmates:
        return other != student
    # A student's hub or switch may lie in the folder that holds their firewall, or the reverse.
    mine, theirs = Path(student.path), Path(other.path)
    return not (mine.is_relative_to(theirs) or theirs.is_relative_to(mine))


def _run(plan: Plan, seconds: int | None = None) -> Outcome:
    """Carry out a plan in fresh namespaces, within a time limit, and return its outcome."""
    if plan.student and (problem := _why_it_cannot_run(plan.student)):
        return _failure(problem)
    # The plan goes by file, as a class's paths may not fit in an argument. The outcome replaces it.
    with tempfile.TemporaryFile("w+") as file:
        json.dump(plan, file)
        file.seek(0)
        try:
            status = namespaces.run(
                ["-m", "controller.lab", str(file.fileno())], seconds, file.fileno()
            )
        except subprocess.TimeoutExpired:
            name = plan.student and plan.student.name
            return _failure(f"{name} was stopped at the --time-limit of {seconds} s.")
        if status:
            raise LabStoppedError(status)
        file.seek(0)
        return Outcome.from_json(file.read())


def _why_it_cannot_run(student: Submission) -> str:
    try:
        if student.component:
            compile_file(student.component)
    except SetupError as error:
        return str(error)
    return student.problem


def _failure(cause: str) -> Outcome:
    print(printable(cause), file=sys.stderr, flush=True)
    return Outcome(meets=False, cause=cause)


def _plot(row: scores.Row, path: Path) -> None:
    if row.outcome.picture is None:
        print(f"{path} was not drawn, as no traffic was tried.", file=sys.stderr)
        return
    from .report.plot import draw

    keep_file(path, draw(row.outcome.picture, row.name, path.suffix[1:].lower()))
    print(f"The picture is in {path}.", file=sys.stderr)
