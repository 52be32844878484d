"""Finds the students' components in the files and folders that --firewall names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..checkout import SetupError
from .python_files import source_of

_USUAL_NAME, _HUB = "firewall.py", "hub.py"


class Submission(NamedTuple):
    name: str  # as the user would write it
    path: str  # the file or folder that is this student's
    component: str  # the file to run
    problem: str = ""  # why there is none


def find_submissions(given: Iterable[str]) -> list[Submission]:
    found: dict[str, Submission] = {}
    for text in given:
        if not text or not os.path.exists(text):
            raise SetupError(f"--firewall {text or repr(text)}: there is no such file or folder.")
        path = Path(text)
        submissions = list(_in_folder(path)) if path.is_dir() else [single_file(text)]
        if not submissions:
            raise SetupError(f"--firewall {text}: there is no Python file in this folder.")
        for submission in submissions:
            found.setdefault(submission.path, submission)
    return list(found.values())


def single_file(path: str) -> Submission:
    return Submission(path, os.path.realpath(path), os.path.realpath(path))


def _in_folder(folder: Path) -> Iterator[Submission]:
    """One student's work, or a class's, with a file or a folder for each student."""
    entries = _entries(folder)
    files = _programs(entries)
    imported = _imported(files)
    folders = [entry for entry in entries if entry.is_dir() and entry.name not in imported]
    firewalls = [file for file in files if file.name.lower() != _HUB]
    if len(firewalls) == 1 and not any(map(_launches, _python_files(*folders))):
        yield _of_student(folder)
    elif any(_python_files(folder)):
        yield from (single_file(str(file)) for file in files)
        yield from map(_of_student, folders)


def _of_student(folder: Path) -> Submission:
    files = list(_python_files(folder))
    programs = _programs(files)
    choices = list(filter(_launches, programs)) or programs or files
    choices = [file for file in choices if file.name.lower() != _HUB] or choices
    choices = [file for file in choices if file.name.lower() == _USUAL_NAME] or choices
    choices = [folder / _USUAL_NAME] if folder / _USUAL_NAME in choices else choices
    if len(choices) == 1:
        return Submission(str(folder), os.path.realpath(folder), os.path.realpath(choices[0]))
    names = ", ".join(str(file.relative_to(folder)) for file in choices[:5])
    problem = f"has several components ({names}); call one {_USUAL_NAME}, or name the file"
    problem = problem if choices else "has no Python file"
    return Submission(str(folder), os.path.realpath(folder), "", f"{folder} {problem}.")


def _entries(folder: Path) -> list[Path]:
    """A link could lead to another student's work."""
    return [
        entry
        for entry in sorted(folder.iterdir())
        if not (entry.name.startswith((".", "__")) or entry.is_symlink())
    ]


def _python_files(*folders: Path) -> Iterator[Path]:
    for entry in (entry for folder in folders for entry in _entries(folder)):
        if entry.is_dir():
            yield from _python_files(entry)
        elif _is_python(entry):
            yield entry


def _programs(entries: list[Path]) -> list[Path]:
    """The Python files that are neither another's module nor a Mininet topology."""
    files = list(filter(_is_python, entries))
    helpers = _imported(files)
    return [
        file
        for file in files
        if _launches(file) or not (file.stem in helpers or "mininet" in _imported([file]))
    ]


def _is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py" and path.is_file()


def _imported(files: list[Path]) -> set[str]:
    statement = re.compile(r"^\s*(?:from|import)\s+(\w+)", re.MULTILINE)
    return {name for file in files for name in statement.findall(source_of(file))}


def _launches(file: Path) -> bool:
    return bool(re.search(r"^def\s+launch\b", source_of(file), re.MULTILINE))
