"""Finds the students' components in the files and folders that the user names."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...account import caller
from ...checkout import SetupError, is_pox, runs_on_python_3
from ...install import PACKAGE
from .python_files import source_of

_USUAL_NAME, _HUB = "firewall.py", "hub.py"
_PLACES_IN_POX = ("", "ext", "pox/misc", "pox/forwarding")  # where students put their modules


class Submission(NamedTuple):
    """One student's work."""

    name: str  # as the user would write it
    path: str  # the file or folder that is this student's, or nothing for a bare --controller
    component: str  # the file that POX runs, or nothing if a --controller runs
    top: str  # the folder above which nothing is this student's
    problem: str = ""  # why it cannot run

    @property
    def folder(self) -> Path:
        """The working directory of its controller."""
        if self.component or os.path.isfile(self.path):
            return Path(self.component or self.path).parent
        return Path(self.top)

    @property
    def levels(self) -> list[Path]:
        """That folder, and those above it as far as the top."""
        upwards = (self.folder, *self.folder.parents)
        return [folder for folder in upwards if folder.is_relative_to(self.top)]

    def bundled_pox(self) -> Path | None:
        """The copy of POX that came with it, of whatever version."""
        beside = _bundled_in(Path(self.path)) if os.path.isdir(self.path) else None
        return next(filter(is_pox, self.levels), beside)

    def pox_to_run(self, checkout: Path) -> Path:
        """Its own POX, in which it may have changed a forwarder, unless that is for Python 2."""
        bundled = self.bundled_pox()
        return bundled if bundled and runs_on_python_3(bundled) else checkout

    def module_folders(self) -> list[Path]:
        """Where its modules may be, the nearest first."""
        bundled = self.bundled_pox()
        return self.levels + [bundled / place for place in _PLACES_IN_POX if bundled]


def single_file(path: str) -> Submission:
    """A file that the user named. It may lie deep in a repository, or in a copy of POX."""
    file = Path(os.path.realpath(path))
    below_home = [above for above in file.parents if not Path(caller().home).is_relative_to(above)]
    repositories = [above for above in below_home if (above / ".git").exists()]
    top = next(iter(repositories or filter(is_pox, file.parents)), file.parent)
    return Submission(path, str(file), str(file), str(top))


def for_command(command: str, path: str | None = None) -> Submission:
    """What a --controller command runs in: a student's folder or file, or the current folder."""
    if path is None:
        return Submission(command, "", "", os.getcwd())
    real = os.path.realpath(_existing(path))
    if os.path.isdir(real):
        return Submission(path, real, "", real)
    return single_file(path)._replace(component="")


class Finder:
    """Tells the students of a class apart, and their components from their other files."""

    def __init__(self, checkout: Path, forwarder: Collection[str] = ()) -> None:
        """POX's own modules, and those that the forwarder's words name, are no one's firewall."""
        self._checkout = checkout
        self._forwarders = {word.rpartition(".")[2] for word in forwarder}

    def find(self, given: Iterable[str]) -> list[Submission]:
        """The submissions in the files and folders, each once."""
        found: dict[str, Submission] = {}
        for text in given:
            path = Path(_existing(text))
            submissions = list(self._in_folder(path)) if path.is_dir() else [single_file(text)]
            if not submissions:
                raise SetupError(f"--firewall {text}: there is no Python file in this folder.")
            for submission in submissions:
                found.setdefault(submission.path, submission)
        return list(found.values())

    def _in_folder(self, folder: Path) -> Iterator[Submission]:
        """One student's work, or a class's, with a file or a folder for each student."""
        entries = _entries(folder)
        files = self._programs(entries)
        imported = _imported(files)
        folders = [entry for entry in entries if entry.is_dir() and entry.name not in imported]
        # A file that lacks its launch() may be a student's, who must get a row that says so.
        below = self._programs([*files, *self._python_files(*folders)])
        components = [file for file in below if _launches(file) or "pox" in _imported([file])]
        if not (folder / ".git").exists():
            components += [file for file in files if file not in components]
        components = [file for file in components if file.name.lower() != _HUB]
        if len(components) == 1 or _bundled_in(folder):
            yield self._of_student(folder)
        elif any(self._python_files(folder)):
            top = os.path.realpath(folder)
            yield from (single_file(str(file))._replace(top=top) for file in files)
            yield from map(self._of_student, folders)

    def _of_student(self, folder: Path) -> Submission:
        files = list(self._python_files(folder))
        programs = self._programs(files)
        choices = list(filter(_launches, programs)) or programs or files
        choices = [file for file in choices if file.name.lower() != _HUB] or choices
        choices = [file for file in choices if file.name.lower() == _USUAL_NAME] or choices
        choices = [folder / _USUAL_NAME] if folder / _USUAL_NAME in choices else choices
        top = os.path.realpath(folder)
        if len(choices) == 1:
            return Submission(str(folder), top, os.path.realpath(choices[0]), top)
        names = ", ".join(str(file.relative_to(folder)) for file in choices[:5])
        problem = f"has several components ({names}); call one {_USUAL_NAME}, or name the file"
        problem = problem if choices else "has no Python file of its own"
        return Submission(str(folder), top, "", top, f"{folder} {problem}.")

    def _python_files(self, *folders: Path) -> Iterator[Path]:
        for folder in folders:
            if is_pox(folder):
                yield from self._added_to(folder)
            elif not (folder / "pyvenv.cfg").exists():
                yield from self._below(folder)

    def _below(self, folder: Path) -> Iterator[Path]:
        for entry in _entries(folder):
            if entry.is_dir():
                yield from self._python_files(entry)
            elif _is_python(entry):
                yield entry

    def _added_to(self, pox: Path) -> Iterator[Path]:
        """The files in a copy of POX that POX does not come with."""
        for file in self._below(pox):
            name = file.relative_to(pox)
            # Older versions had modules that are gone now, but none outside these places.
            is_poxs = name.parts[0] in ("pox", "tests", "tools") and not any(
                file.is_relative_to(pox / place) for place in _PLACES_IN_POX[2:]
            )
            is_ours = name.parts[:2] == ("ext", PACKAGE) or PACKAGE in source_of(file)
            if not (is_poxs or is_ours or (self._checkout / name).exists()):
                yield file
            elif pox.resolve() == self._checkout and name.name == _USUAL_NAME and not is_ours:
                yield file  # The checkout that tells what is POX's is this very one.

    def _programs(self, entries: Iterable[Path]) -> list[Path]:
        """The Python files that are not another's module, a forwarder or a Mininet topology."""
        files = list(filter(_is_python, entries))
        helpers = _imported(files)
        return [
            file
            for file in files
            if file.stem not in self._forwarders
            if _launches(file) or not (file.stem in helpers or "mininet" in _imported([file]))
        ]


def holds_component(path: Path) -> bool:
    """Whether a file is a POX component, or a folder has one, which may be another student's."""
    return any(map(_launches, path.rglob("*.py") if path.is_dir() else [path]))


def _existing(path: str) -> str:
    if not path or not os.path.exists(path):
        raise SetupError(f"{path or repr(path)}: there is no such file or folder.")
    return path


def _bundled_in(folder: Path) -> Path | None:
    """A subfolder that is POX under another name is a student's, in a class."""
    named_pox = [entry for entry in _entries(folder) if entry.name.lower().startswith("pox")]
    return next(filter(is_pox, [folder, *named_pox]), None)


def _entries(folder: Path) -> list[Path]:
    """A link could lead to another student's work."""
    return [
        entry
        for entry in sorted(folder.iterdir())
        if not (entry.name.startswith((".", "__")) or entry.is_symlink())
    ]


def _is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py" and path.is_file()


def _imported(files: list[Path]) -> set[str]:
    """Every word in the files' import statements."""
    statement = re.compile(r"^\s*(?:from|import)\s+([\w .,]+)", re.MULTILINE)
    lines = (line for file in files for line in statement.findall(source_of(file)))
    return {word for line in lines for word in re.findall(r"\w+", line)}


def _launches(file: Path) -> bool:
    return _is_python(file) and bool(re.search(r"^def\s+launch\b", source_of(file), re.MULTILINE))
