"""Chooses what a submission may see of the machine, besides the system's programs and POX."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...checkout import is_pox
from .finder import Submission, holds_component
from .python_files import source_of

SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64", "/sbin")


def visible_files(
    student: Submission, words: Sequence[str], named: Collection[Path], hidden: Collection[Path]
) -> list[Path]:
    """Return the files and folders to copy into a student's sandbox.

    `words` are the words of the controller's command line, `named` the files that they name, and
    `hidden` the other students' work. A submitted folder is copied whole. A single file may lie in
    a home folder or a class's repository, so it brings only the files beside it, and those that its
    code or the command line mentions.
    """
    if os.path.isdir(student.path):
        return [Path(student.path), *named]
    scripts = [path for path in named if path.suffix == ".py"]
    scripts += [Path(student.path)] if student.path else []
    folders = list(dict.fromkeys([student.folder, *(script.parent for script in scripts)]))
    given = _words(" ".join(words))
    mentioned = given.union(*(_words(source_of(script)) for script in scripts))
    helpers = [path for folder in folders for path in _beside(folder) if path.suffix == ".py"]
    mentioned.update(*(_words(source_of(path)) for path in helpers if path.stem in mentioned))

    others = {folder for path in hidden for folder in path.parents}
    chosen = [*scripts, *named, *filter(is_pox, student.levels)]
    for folder in dict.fromkeys([*folders, *student.levels]):
        for path in _beside(folder):
            if path in others or path in student.levels:
                continue
            if folder in folders:
                is_needed = path.name in mentioned or not path.is_dir()
            else:
                is_needed = path.stem in given or (
                    path.stem in mentioned and not holds_component(path)
                )
            if is_needed:
                chosen.append(path)
    return chosen


def files_named(words: Sequence[str]) -> dict[str, str]:
    """Map each command-line word or --flag=value that names a file to the file's real path."""
    values = (word.rpartition("=")[2] for word in words)
    return {value: os.path.realpath(value) for value in values if os.path.isfile(value)}


def installations(command: str) -> tuple[list[str], list[str]]:
    """Find where a shell command's programs are installed, if outside the system's folders.

    Returns the folders to add to PATH, and the paths that the sandbox must let the programs read.
    Ryu, for example, is usually in a virtual environment.
    """
    words = shlex.split(command)
    if "ryu-manager" in words and not shutil.which("ryu-manager"):
        words.append("osken-manager")  # The lab's ryu-manager needs the Python that has os-ken.
    programs = [Path(path).absolute() for path in map(shutil.which, words) if path]
    folders = [program.parent for program in programs if program.parent.name in ("bin", "shims")]
    folders = [folder for folder in dict.fromkeys(folders) if not is_in_system_folder(folder)]
    needed = [
        path
        for folder in folders
        for path in _installation(folder)
        if not is_in_system_folder(path)
    ]
    return list(map(str, folders)), [str(path) for path in dict.fromkeys(needed) if path.exists()]


def is_in_system_folder(path: Path) -> bool:
    """Return whether a path lies in a folder such as /usr, which every submission sees anyway."""
    return any(map(path.is_relative_to, SYSTEM_FOLDERS))


def _installation(programs: Path) -> Iterator[Path]:
    prefix = programs.parent
    if programs.name == "shims":  # pyenv keeps its programs in such a folder.
        yield prefix
        return
    yield from (prefix / name for name in ("bin", "lib", "lib64", "pyvenv.cfg"))
    # A virtual environment's Python is a link to the one that made it, perhaps by way of others.
    if home := re.search(r"^home = (.*)", source_of(prefix / "pyvenv.cfg"), re.MULTILINE):
        for base in (Path(home[1]), (programs / "python").resolve().parent):
            yield from (base, base.parent / "lib")


def _beside(folder: Path) -> list[Path]:
    with suppress(PermissionError):
        return [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    return []


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w-]+", text))
