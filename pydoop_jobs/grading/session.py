"""Carries out one use of `grade`: writing the expected answers, or marking submissions."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hdfs_tools.console import counted, say
from hdfs_tools.errors import UserError
from pydoop_jobs.grading import confinement, scores, submissions
from pydoop_jobs.grading.cases import (
    RULES_FILE,
    Assignment,
    Case,
    as_toml,
    require_distinct_answer_files,
)
from pydoop_jobs.grading.scores import Score
from pydoop_jobs.grading.trials import Trials
from pydoop_jobs.results.saving import Destination
from pydoop_jobs.styles.classes import built_in


class Session:
    """One use of `grade`: it checks the teacher's paths, picks a sandbox, and marks submissions."""

    def __init__(
        self,
        assignment: Assignment,
        solution: str | None,
        private: Sequence[str],
        *,
        confines: bool,
    ) -> None:
        """Check the paths. `private` names more paths that no student's program may open."""
        self.assignment = assignment
        self.solution = (built_in().get(solution) or Path(solution).resolve()) if solution else None
        for name in filter(None, [self.solution, *assignment.rules.files]):
            if not os.path.exists(name):
                raise UserError(f"{name}: no such file or folder")
        for folder in assignment.folders:
            if self.solution and self.solution.is_relative_to(folder.resolve()):
                raise UserError(f"{folder} holds the solution, which submissions would then see")
        named = filter(None, [self.solution, *assignment.folders, *private])
        self.secrets = [Path(name).resolve() for name in named]
        # A built-in job is no secret to anyone who has this product.
        hidden = [path for path in self.secrets if path not in built_in().values()]
        chosen = confinement.best(hidden) if confines else confinement.Confinement()
        self.trials = Trials(assignment.rules, chosen)

    def write_expected(self, overwrite: bool) -> None:
        """Run the solution, and store its output beside each case as an `.expected` file."""
        if not self.solution:
            raise UserError("--write-expected needs --solution")
        cases, rules, folders = self.assignment
        require_distinct_answer_files(cases)
        files = [Destination("--write-expected", str(x.answer_file), overwrite) for x in cases]
        for file, answer in zip(
            files, scores.solved(self.trials, self.solution, cases), strict=True
        ):
            file.write([answer.encode()])
        say(f"Wrote {counted(len(files), '.expected file')}")
        for folder in folders if rules.changed() else ():
            if not (path := folder / RULES_FILE).exists():
                there = replace(rules, files=[os.path.relpath(x, folder) for x in rules.files])
                Destination("--write-expected", str(path), False).write([as_toml(there, {})])
                say(f"Wrote {path}, so that a student's own check has the same rules")

    def answers(self) -> dict[Case, str]:
        cases = self.assignment.cases
        return dict(zip(cases, scores.answers_for(self.trials, self.solution, cases), strict=True))

    def grade(self, names: Sequence[str], *, is_one: bool) -> list[Score]:
        """Mark the submissions that some paths hold. With `is_one`, the path is one student's."""
        answers = self.answers()
        with tempfile.TemporaryDirectory() as scratch:
            found = (
                [submissions.single(names[0])] if is_one else submissions.find(names, Path(scratch))
            )
            return scores.grade(self.trials, answers, found, self.secrets)
