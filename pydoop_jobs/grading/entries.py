"""Describes what to run for a submission: its files, their style, and any guesses made."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydoop_jobs.grading.code import Code, is_code

CLASSES, MRJOB, STREAMING, CS110, FUNCTIONS = "classes", "mrjob", "streaming", "cs110", "wmr"
STYLE_NAMES = {
    CLASSES: "classes",
    MRJOB: "an mrjob program",
    STREAMING: "Streaming scripts",
    CS110: "CS 110's scripts",
    FUNCTIONS: "WebMapReduce functions",
}
SET_ASIDE = {"old", "bak", "backup", "copy", "orig", "original", "draft", "unused", "tmp", "temp"}
SET_ASIDE |= {"test", "tests", "starter", "template", "example", "examples", "sample", "demo"}
USUAL_WORDS = {"job", "map", "mapper", "combine", "combiner", "reduce", "reducer"}
VERSION_WORDS = {"v", "new", "final", "fixed"}
Step = dict[str, str]  # A file's name by its role.


@dataclass
class Entry:
    """The program to run for one student's submission: its files, their roles and their style."""

    folder: Path
    style: str
    steps: list[Step]  # Classes and mrjob programs have one step, with the role "job".
    is_run_as_main: bool = False  # Whether only running the file shows its job.
    interpreters: dict[str, str] = field(default_factory=dict)  # By file, for Python scripts.
    # Each guess that was made, with its alternative.
    doubts: list[str] = field(default_factory=list)
    tie: str = ""  # Set if two files are equally likely, so that none is chosen.
    notebook: str = ""  # The notebook that the files were made from.
    cells: dict[str, list[str]] = field(default_factory=dict)  # Each line's place in a notebook.

    @property
    def files(self) -> list[str]:
        """Return the names of the files that are run, in their order."""
        return list(dict.fromkeys(name for step in self.steps for name in step.values()))

    def described(self) -> str:
        """Return a phrase such as `mapper.py + reducer.py as Streaming scripts under Python 3`."""
        pythons = {f"Python {name[-1]}" for name in self.interpreters.values()}
        others = [name for name in self.files if name not in self.interpreters]
        used = [*sorted(pythons), *(["each script's own interpreter"] if others else [])]
        steps = ", then ".join(" + ".join(step.values()) for step in self.steps)
        files = self.notebook if self.cells else " in ".join(filter(None, [steps, self.notebook]))
        return f"{files} as {STYLE_NAMES.get(self.style, self.style)} under {' and '.join(used)}"

    def place(self, file: str, line: int) -> str:
        """Return a file and a line in words, or "" unless they are in the student's code."""
        if file in self.cells:
            return self.cells[file][line - 1] if 0 < line <= len(self.cells[file]) else ""
        named = (path for path in self.folder.rglob("*") if path.name == file and is_code(path))
        is_real = any(0 < line <= Code(path).text.count("\n") + 1 for path in named)
        return f"{file}, line {line}" if is_real else ""

    def data(self) -> list[str]:
        """Return the names of the submission's data files, which the program may open."""
        return sorted(path.name for path in self.folder.iterdir() if path.name not in self.files)

    def choose(self, files: Sequence[Path], role: str) -> Path:
        """Return the file likeliest to be the mapper, or some other `role`, judging by the names.

        If there is a rival, note the doubt, so that a low mark is checked by the teacher.
        """
        best, *others = sorted(files, key=lambda x: (_likelihood(x), len(x.stem)), reverse=True)
        if others:
            self.doubts.append(f"{others[0].name} could also be the {role}")
            is_later_draft = set(words_in(others[0].stem)) < set(words_in(best.stem))
            if _likelihood(best) == _likelihood(others[0]) and not is_later_draft:
                self.tie = f"{best.name} and {others[0].name} could both be the {role}"
        return best


def words_in(name: str) -> list[str]:
    """Return the words and numbers in a name, so that `myMapper_2` gives my, mapper and 2."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", name)]


def is_set_aside(name: str) -> bool:
    """Return whether a name marks an old copy, a test or an example."""
    return not SET_ASIDE.isdisjoint(words_in(name))


def _likelihood(file: Path) -> tuple[bool, bool, bool, int]:
    """Return a sort key for how likely a file's name is to be the student's final program.

    Version numbers count only after a usual name, since `s1.py` may name a student.
    """
    words = words_in(file.stem)
    numbers = [int(word[:9]) for word in words if word.isdigit()]
    named = {word for word in words if not word.isdigit()}
    is_usual = bool(named & USUAL_WORDS) and named <= USUAL_WORDS | VERSION_WORDS
    is_last = is_usual and bool(named & VERSION_WORDS - {"v"})
    return not is_set_aside(file.stem), is_usual, is_last, max(numbers, default=0) * is_usual
