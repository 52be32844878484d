"""Finds each student's files in what a teacher names, such as an export from Canvas or Moodle."""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hdfs_tools.errors import UserError
from hdfs_tools.places import disk_use
from pydoop_jobs.grading import archives
from pydoop_jobs.grading.archives import DAMAGE, LITTER, MAX_ENTRY

MAX_CLASS, MAX_DEPTH = 8 << 30, 3
SCRIPT_SUFFIXES = (".py", ".sh", ".awk", ".pl", ".rb")
PROGRAM_SUFFIXES = (*SCRIPT_SUFFIXES, ".ipynb", ".java", *archives.SUFFIXES)
# As Canvas's content_zipper.rb and Moodle's downloader.php name what they export.
CANVAS_FILE = r"_(?:\d+_(?P<file>.+)|(?:text|link)\.html)"
EXPORTED = [
    re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<moodle>.*)"),
    re.compile(r"(?P<late>LATE_)?(?P<name>anon_(?P<id>[A-Za-z0-9]{5}))" + CANVAS_FILE),
    re.compile(r"(?P<name>.+?)_(?P<late>(?i:late)_)?(?P<id>\d+)" + CANVAS_FILE),
]
AGAIN = re.compile(r"(.+)-\d+((?:\.tar)?\.\w+)")  # Canvas numbers a file that is handed in again.
PART_OF_A_JOB = re.compile(r"(?i)(map(per)?|combiner?|reducer?)\d*\.(py|sh|awk|pl|rb)")


class NeedsALook(Exception):
    """Raised for a submission that cannot be run as meant, so the teacher must look at it."""


@dataclass
class Submission:
    """What one student handed in."""

    name: str
    id: str = ""  # The student's ID in Canvas or Moodle.
    is_late: bool = False
    paths: dict[str, Path] = field(default_factory=dict)  # By the names that the student gave.

    def unpack(self, folder: Path) -> None:
        """Copy the student's files, except links, to a new folder, and extract any archives."""
        folder.mkdir()
        try:
            files = [pair for name, path in self.paths.items() for pair in _files(Path(name), path)]
            archives.require_small(sum(x.stat().st_size for _, x in files), len(files), MAX_ENTRY)
            for name, file in files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, folder / name)
            for _ in range(MAX_DEPTH):
                for archive in [path for path in folder.rglob("*") if archives.is_archive(path)]:
                    _open_in_place(archive, MAX_ENTRY + archive.stat().st_size - disk_use(folder))
        except DAMAGE as failure:
            cause = getattr(failure, "strerror", None) or failure
            raise NeedsALook(f"it cannot be read: {cause}") from None


def _open_in_place(archive: Path, limit: int) -> None:
    """Extract an archive beside itself and delete it, into a subfolder if names would clash."""
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        archives.extract(archive, Path(scratch), limit)
        files = list(_files(Path(), Path(scratch)))
        clashes = any((archive.parent / name.parts[0]).exists() for name, _ in files)
        folder = archive.with_name(f"{archive.name} (opened)") if clashes else archive.parent
        for name, file in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.rename(folder / name)
    archive.unlink()


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not LITTER.fullmatch(path.name))


def _files(name: Path, path: Path) -> Iterator[tuple[Path, Path]]:
    if stat.S_ISREG(mode := path.lstat().st_mode):
        is_script = name.suffix.lower() in (".py", ".sh", ".ipynb")
        yield (name.with_suffix(name.suffix.lower()) if is_script else name), path
    elif stat.S_ISDIR(mode):
        for inner in _entries(path):
            yield from _files(name / inner.name, inner)


class Exported(NamedTuple):
    """The student, lateness and original file name that Canvas or Moodle put in a file's name."""

    student: tuple[str, str]  # The name and the ID.
    is_late: bool
    file: str  # The name that the student gave it.
    is_from_canvas: bool


def _exported(path: Path) -> Exported | None:
    if not (match := next(filter(None, (each.fullmatch(path.name) for each in EXPORTED)), None)):
        return None
    parts = match.groupdict("")
    file = parts.get("file") or parts.get("moodle") or path.name
    return Exported((parts["name"], parts["id"]), bool(parts.get("late")), file, "file" in parts)


def _is_export(paths: Iterable[Path]) -> bool:
    """Return whether the files' names show a whole class's export from Canvas or Moodle."""
    found = {path: _exported(path) for path in paths}
    students = {each.student for each in found.values() if each}
    has_work = any(
        not each.is_from_canvas or path.name.lower().endswith((*PROGRAM_SUFFIXES, ".html"))
        for path, each in found.items()
        if each
    )
    return has_work and (len(students) > 1 or None not in found.values())


def _class_in(path: Path, scratch: Path) -> list[Path] | None:
    """Return the files or folders of a platform's export, or None for one student's work."""
    if archives.is_archive(path):
        try:
            parts = {part for name in archives.names_in(path) for part in name.parts}
        except DAMAGE:
            return None  # The damage is reported with that submission's mark.
        if not any(_exported(Path(part)) for part in parts):
            return None
        try:
            archives.extract(path, path := Path(tempfile.mkdtemp(dir=scratch)), MAX_CLASS)
        except DAMAGE as failure:
            raise UserError(f"the export cannot be unpacked: {failure}") from None
    while path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK):
        if _is_export(entries := _entries(path)):
            return entries
        if len(folders := [entry for entry in entries if entry.is_dir()]) != 1:
            break
        path = folders[0]
    return None


def single(name: str) -> Submission:
    """Return a file or a folder as one student's submission."""
    path = Path(os.path.abspath(name))
    return Submission(name, paths={path.name: path})


def find(names: Sequence[str], scratch: Path) -> list[Submission]:
    """Return a submission for each student in some paths, which may be a platform's export."""
    files = {Path(name).name: Path(os.path.abspath(name)) for name in names}
    if len(files) == len(names) > 1 and all(map(PART_OF_A_JOB.fullmatch, files)):
        return [Submission(" + ".join(names), paths=files)]
    found: dict[object, Submission] = {}
    from_canvas = set()
    are_exported = _is_export(map(Path, names))
    for name in names:
        path = Path(os.path.abspath(name))
        entries = [path] if are_exported and _exported(path) else _class_in(path, scratch)
        if entries is None:
            found[name] = single(name)
        for entry in entries or ():
            if not (exported := _exported(entry)):
                found[entry] = Submission(entry.name, paths={entry.name: entry})
                continue
            student = found.setdefault(exported.student, Submission(*exported.student))
            student.is_late |= exported.is_late
            student.paths[exported.file] = entry
            if exported.is_from_canvas:
                from_canvas.add(exported.student)
    for key in from_canvas:
        found[key].paths = _as_the_student_named(found[key].paths)
    return list(found.values())


def _as_the_student_named(paths: dict[str, Path]) -> dict[str, Path]:
    """Undo Canvas's numbering, by which a second `mapper.py` becomes `mapper-1.py`.

    The student may have chosen such a name, so a data file keeps that name too.
    """
    firsts = {name: AGAIN.sub(r"\1\2", name) for name in paths}
    named = dict(paths)
    for name, first in firsts.items():
        if first != name and list(firsts.values()).count(first) == 1:
            named[first] = paths[name]
            if name.lower().endswith(PROGRAM_SUFFIXES):
                del named[name]
    return named
