"""The lab from outside: a run in fresh namespaces for each controller that it judges."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..account import keep_file
from ..checkout import SetupError
from .network import namespaces
from .options import Options, hub_or_switch, make_plan
from .plan import HUB, SWITCH, Outcome, Plan
from .report import scores
from .report.text import printable
from .submissions.finder import Submission
from .submissions.python_files import compile_file


class LabStoppedError(Exception):
    """A run ended with no verdict, and has said why. The argument is its exit status."""


def run_lab(pox: Path | None, options: Options) -> bool:
    """Run what the options ask for, and say whether it all passed. A --controller needs no POX."""
    plan, submissions = make_plan(pox, options)
    blueprint = namespaces.load_blueprint(options.custom, options.topo)
    plan = plan._replace(blueprint=json.dumps(blueprint))
    if options.cli:
        return _run(plan._replace(gives_prompt=True, student=next(iter(submissions), None))).meets

    parts = [(HUB, options.hub)] if options.runs_hub else []
    if options.switch:
        parts.append((SWITCH, options.switch))
    passed = True
    for number, (part, file) in enumerate(parts, 1):
        student = hub_or_switch(file, options) if file else None
        hidden = [other.path for other in submissions if not (student and _holds(other, student))]
        part_plan = plan._replace(part=part, student=student, hidden=hidden)
        passed &= _run(part_plan, options.time_limit if student else None).meets
        if options.runs_firewall or number < len(parts):
            print(flush=True)
    if not options.runs_firewall:
        return passed

    outcomes = _judge_all(plan, submissions, options.time_limit)
    is_strict = options.strict or not submissions
    rows = [
        scores.Row(name, outcome.meets and (outcome.hardened or not is_strict), outcome)
        for name, outcome in outcomes.items()
    ]
    if len(rows) > 1:
        print(*scores.summary(rows), sep="\n")
    if options.save:
        keep_file(Path(options.save), scores.as_csv(rows))
        print(f"The scores are in {options.save}.", file=sys.stderr)
    if options.plot:
        _plot(rows[0], Path(options.plot))
    return passed and all(row.passed for row in rows)


def _holds(firewall: Submission, other: Submission) -> bool:
    return Path(other.path).is_relative_to(firewall.path)


def _judge_all(plan: Plan, submissions: Sequence[Submission], seconds: int) -> dict[str, Outcome]:
    if not submissions:
        return {"misc.firewall": _run(plan)}
    outcomes = {}
    for student in submissions:
        hidden = tuple(other.path for other in submissions if other is not student)
        outcomes[student.name] = _run(plan._replace(student=student, hidden=hidden), seconds)
        if len(submissions) > 1:
            print(flush=True)
    return outcomes


def _run(plan: Plan, seconds: int | None = None) -> Outcome:
    if plan.student and (problem := _why_it_cannot_run(plan.student)):
        return _failure(problem)
    # In a file, as a class's paths may not fit in an argument. The outcome then takes its place.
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
