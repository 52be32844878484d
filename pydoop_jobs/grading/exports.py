"""Formats marks for a terminal, for a gradebook's CSV, and for Gradescope."""

import json
from collections.abc import Sequence
from typing import IO, Any

from pydoop_jobs.grading.cases import Case
from pydoop_jobs.grading.faults import Fault, one_line
from pydoop_jobs.grading.scores import NO_MARK, Score
from pydoop_jobs.tables.file_formats import Csv
from pydoop_jobs.tables.writer import TableDesign, TableWriter


def _total(cases: Sequence[Case]) -> float:
    return round(sum(case.points for case in cases), 6)


def as_line(score: Score, cases: Sequence[Case]) -> str:
    """Return one student's mark, name and faults as a line for the teacher's terminal."""
    mark = f"{score.points:g}/{_total(cases):g}" if score.has_mark else "-"
    name = one_line(score.submission.name)
    late = " (late)" if score.submission.is_late else ""
    ran = f"  [{score.ran}]" if score.ran else ""
    return f"{mark}  {name}{late}{ran}  {score.told(to_teacher=True)}".rstrip()


def write_csv(scores: Sequence[Score], cases: Sequence[Case], file: IO[bytes]) -> None:
    """Write a class's marks as CSV. Every column but `details` may be shown to its student."""

    def row(score: Score) -> dict[str, Any]:
        return {
            "passed": len(score.passed) if score.has_mark else None,
            "cases": len(cases),
            "feedback": score.told(to_teacher=False),
            "points": score.points if score.has_mark else None,
            "out_of": _total(cases),
            "id": score.submission.id,
            "late": "late" if score.submission.is_late else "",
            "details": score.told(to_teacher=True),
            "ran": score.ran,
        }

    rows = [(score.submission.name, row(score)) for score in scores]
    design = TableDesign(Csv(for_spreadsheets=True), ["submission"])
    TableWriter(design).add_pairs(rows).write(file)


def for_gradescope(score: Score) -> bytes:
    """Return one submission's marks as Gradescope's `results.json`, which the student sees."""
    results: dict[str, Any] = {"output_format": "text", "stdout_visibility": "hidden"}
    ran = f"Ran {score.ran}.\n" if score.ran else ""
    if score.has_mark:
        tests = [_test(case, fault) for case, fault in score.faults.items()]
        results |= {"score": score.points, "output": ran, "tests": tests}
    else:  # That service must have a score, so this is one out of nothing.
        told = f"{ran}{score.told(to_teacher=False)}\nThis is not a mark. Hand in again, or ask."
        test = {"name": NO_MARK, "score": 0, "max_score": 0, "status": "failed", "output": told}
        results |= {"output": told, "tests": [test | {"output_format": "text"}]}
    return json.dumps(results, indent=2).encode()


def _test(case: Case, fault: Fault | None) -> dict[str, Any]:
    return {
        "name": case.path.name,
        "score": 0 if fault else case.points,
        "max_score": case.points,
        "status": "failed" if fault else "passed",
        "output": fault.told(in_full=case.is_public) if fault else "",
        "output_format": "text",
    }
