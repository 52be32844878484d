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

HUB, SWITCH, FIREWALL = PARTS = "hub", "switch", "firewall"  # what a submission is judged as

_LAUNCH = r"^(?:def\s+|from\s.*\simport\s.*\b)launch\b"
_PLACES_IN_POX = ("", "ext", "pox/misc", "pox/forwarding")  # where students put their modules


class Submission(NamedTuple):
    """Describes one student's work, and how to run it."""

    name: str  # as the user would write it
    path: str  # the file or folder that is this student's, or nothing for a bare --controller
    component: str  # the file that POX runs, or nothing if a --controller runs
    top: str  # the submission's root folder: nothing above it is this student's
    problem: str = ""  # why the submission cannot run

    @property
    def folder(self) -> Path:
        """Return the working directory of the student's controller."""
        if self.component or os.path.isfile(self.path):
            return Path(self.component or self.path).parent
        return Path(self.top)

    @property
    def levels(self) -> list[Path]:
        """Return the controller's working folder and its parents, up to the submission's root."""
        upwards = (self.folder, *self.folder.parents)
        return [folder for folder in upwards if folder.is_relative_to(self.top)]

    def bundled_pox(self) -> Path | None:
        """Return the copy of POX that came with the submission, of whatever version, or None."""
        beside = _bundled_in(Path(self.path)) if os.path.isdir(self.path) else None
        return next(filter(is_pox, self.levels), beside)

    def pox_to_run(self, checkout: Path) -> Path:
        """Return the student's copy of POX if it runs on Python 3, or else `checkout`.

        The student may have changed a forwarder in their copy.
        """
        bundled = self.bundled_pox()
        return bundled if bundled and runs_on_python_3(bundled) else checkout

    def module_folders(self) -> list[Path]:
        """Return the folders in which the student's modules may be, with the nearest first."""
        bundled = self.bundled_pox()
        return self.levels + [bundled / place for place in _PLACES_IN_POX if bundled]


def single_file(path: str) -> Submission:
    """Return the Submission for one Python file that the user named.

    Its root is the enclosing Git repository or copy of POX, or else the file's folder.
    """
    file = Path(os.path.realpath(path))
    below_home = [above for above in file.parents if not Path(caller().home).is_relative_to(above)]
    repositories = [above for above in below_home if (above / ".git").exists()]
    top = next(iter(repositories or filter(is_pox, file.parents)), file.parent)
    return Submission(path, str(file), str(file), str(top))


def for_command(command: str, path: str | None = None) -> Submission:
    """Return the Submission for a --controller command that runs on the files at `path`.

    With no path, the command runs on the current folder.
    """
    if path is None:
        return Submission(command, "", "", os.getcwd())
    real = os.path.realpath(_existing(path))
    if os.path.isdir(real):
        return Submission(path, real, "", real)
    return single_file(path)._replace(component="")


class Finder:
    """Finds each student's submission in the given folders, and the POX component in each."""

    def __init__(
        self, checkout: Path, forwarder: Collection[str] = (), part: str = FIREWALL
    ) -> None:
        """Prepare to find submissions of the kind `part`: "firewall", "hub" or "switch".

        Modules that come with the POX in `checkout`, or that the words of `forwarder` name, are not
        taken for a student's component.
        """
        self._part = part
        self._usual_name = f"{part}.py"
        self._names_of_other_parts = {f"{other}.py" for other in PARTS if other != part}
        self._checkout = checkout
        self._forwarders = {word.rpartition(".")[2] for word in forwarder}

    def find(self, given: Iterable[str]) -> list[Submission]:
        """Return the submissions in the given files and folders, each once."""
        found: dict[str, Submission] = {}
        for text in given:
            path = Path(_existing(text))
            submissions = list(self._in_folder(path)) if path.is_dir() else [single_file(text)]
            if not submissions:
                raise SetupError(f"--{self._part} {text}: there is no Python file in this folder.")
            for submission in submissions:
                found.setdefault(submission.path, submission)
        return list(found.values())

    def _in_folder(self, folder: Path) -> Iterator[Submission]:
        """Yield the submissions in a folder that holds one student's work or a whole class's."""
        entries = _entries(folder)
        files = self._programs(entries)
        imported = _imported(files)
        folders = [entry for entry in entries if entry.is_dir() and entry.name not in imported]
        # A file that lacks its launch() may be a student's, who must get a row that says so.
        below = self._programs([*files, *self._python_files(*folders)])
        components = [file for file in below if _launches(file) or "pox" in _imported([file])]
        if not (folder / ".git").exists():
            components += [file for file in files if file not in components]
        components = [
            file for file in components if file.name.lower() not in self._names_of_other_parts
        ]
        if len(components) == 1 or _bundled_in(folder):
            yield self._of_student(folder)
        elif any(self._python_files(folder)):
            top = os.path.realpath(folder)
            yield from (single_file(str(file))._replace(top=top) for file in files)
            yield from map(self._of_student, folders)

    def _of_student(self, folder: Path) -> Submission:
        """Return the Submission for one student's folder, choosing the file that POX should run.

        If no single file stands out, the submission's `problem` says so.
        """
        files = list(self._python_files(folder))
        programs = self._programs(files)
        choices = list(filter(_launches, programs)) or programs or files
        choices = [
            file for file in choices if file.name.lower() not in self._names_of_other_parts
        ] or choices
        choices = [file for file in choices if file.name.lower() == self._usual_name] or choices
        choices = [folder / self._usual_name] if folder / self._usual_name in choices else choices
        top = os.path.realpath(folder)
        if len(choices) == 1:
            return Submission(str(folder), top, os.path.realpath(choices[0]), top)
        names = ", ".join(str(file.relative_to(folder)) for file in choices[:5])
        problem = f"has several components ({names}); call one {self._usual_name}, or name the file"
        problem = problem if choices else "has no Python file that the student wrote"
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
        """Yield the Python files that a student has added to a copy of POX."""
        for file in self._below(pox):
            name = file.relative_to(pox)
            # Older versions of POX had modules that are gone now, so go by the folder too.
            is_part_of_pox = name.parts[0] in ("pox", "tests", "tools") and not any(
                file.is_relative_to(pox / place) for place in _PLACES_IN_POX[2:]
            )
            is_installed = name.parts[:2] == ("ext", PACKAGE) or PACKAGE in source_of(file)
            if not (is_part_of_pox or is_installed or (self._checkout / name).exists()):
                yield file
            elif (
                pox.resolve() == self._checkout
                and name.name == self._usual_name
                and not is_installed
            ):
                yield file  # This copy is the lab's checkout, so comparing them shows nothing.

    def _programs(self, entries: Iterable[Path]) -> list[Path]:
        """Return the Python files that are not helper modules, forwarders or Mininet topologies."""
        files = list(filter(_is_python, entries))
        helpers = _imported(files)
        return [
            file
            for file in files
            if file.stem not in self._forwarders
            if _launches(file) or not (file.stem in helpers or "mininet" in _imported([file]))
        ]


def holds_component(path: Path) -> bool:
    """Return whether a file is a POX component, or a folder has one somewhere below it."""
    return any(map(_launches, path.rglob("*.py") if path.is_dir() else [path]))


def _existing(path: str) -> str:
    if not path or not os.path.exists(path):
        raise SetupError(f"{path or repr(path)}: there is no such file or folder.")
    return path


def _bundled_in(folder: Path) -> Path | None:
    """Return the copy of POX that a folder is, or has in a subfolder whose name starts with pox.

    A subfolder that is POX under another name is taken for one student's folder in a class.
    """
    named_pox = [entry for entry in _entries(folder) if entry.name.lower().startswith("pox")]
    return next(filter(is_pox, [folder, *named_pox]), None)


def _entries(folder: Path) -> list[Path]:
    """List a folder, without hidden entries or symbolic links, which could lead to others' work."""
    return [
        entry
        for entry in sorted(folder.iterdir())
        if not (entry.name.startswith((".", "__")) or entry.is_symlink())
    ]


def _is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py" and path.is_file()


def _imported(files: list[Path]) -> set[str]:
    """Return every word in the files' import statements."""
    statement = re.compile(r"^\s*(?:from|import)\s+([\w .,]+)", re.MULTILINE)
    lines = (line for file in files for line in statement.findall(source_of(file)))
    return {word for line in lines for word in re.findall(r"\w+", line)}


def _launches(file: Path) -> bool:
    """Return whether a file defines or imports launch(), as a POX component does."""
    return _is_python(file) and bool(re.search(_LAUNCH, source_of(file), re.MULTILINE))
