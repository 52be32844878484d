"""From what a teacher names, such as a platform's export, to a folder for each student."""

import os
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hdfs_tools.console import size_in_words
from hdfs_tools.errors import UserError
from hdfs_tools.places import disk_use

MAX_ENTRY, MAX_CLASS, MAX_FILES, MAX_DEPTH = 64 << 20, 8 << 30, 20_000, 3
CANVAS = re.compile(r"(?P<name>.+?)_(?P<late>(?i:late)_)?(?P<id>\d+)_\d+_(?P<file>.+)")
MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)")
AGAIN = re.compile(r"(.+)-(\d+)(\.\w+)")  # Canvas numbers a file that is handed in again.
PART_OF_A_JOB = re.compile(r"(?i)(map(per)?|combiner?|reducer?)\d*\.(py|sh|awk|pl|rb)")
LITTER = re.compile(r"\..*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|venv|node_modules")
DAMAGE = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


class NeedsALook(Exception):
    """We cannot tell what a submission wants run, so it gets no mark."""


@dataclass
class Submission:
    """What one student handed in."""

    name: str
    id: str = ""  # The platform's.
    is_late: bool = False
    paths: dict[str, Path] = field(default_factory=dict)  # By the names that the student gave.

    def unpack(self, folder: Path) -> None:
        """Copies its files to a new folder, and opens its zips. A link could lead to answers."""
        folder.mkdir()
        try:
            files = [pair for name, path in self.paths.items() for pair in _files(Path(name), path)]
            _require_small([file.stat().st_size for _, file in files], MAX_ENTRY)
            for name, file in files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, folder / name)
            for _ in range(MAX_DEPTH):
                for archive in [path for path in folder.rglob("*") if _is_zip(path)]:
                    opened = archive.with_name(f"{archive.stem} (unzipped)")
                    _unzip(archive, opened, MAX_ENTRY + archive.stat().st_size - disk_use(folder))
                    archive.unlink()
        except DAMAGE as failure:
            cause = getattr(failure, "strerror", None) or failure
            raise NeedsALook(f"it cannot be read: {cause}") from None


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not LITTER.fullmatch(path.name))


def _files(name: Path, path: Path) -> Iterator[tuple[Path, Path]]:
    if stat.S_ISREG(mode := path.lstat().st_mode):
        is_script = name.suffix.lower() in (".py", ".sh", ".ipynb")
        yield (name.with_suffix(name.suffix.lower()) if is_script else name), path
    elif stat.S_ISDIR(mode):
        for inner in _entries(path):
            yield from _files(name / inner.name, inner)


def _require_small(sizes: Sequence[int], limit: int) -> None:
    if sum(sizes) > limit or (limit <= MAX_ENTRY and len(sizes) > MAX_FILES):
        most = size_in_words(max(limit, MAX_ENTRY))
        raise ValueError(f"it is larger than {most}, or has over {MAX_FILES:,} files")


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file() and not path.is_symlink()


def _unzip(archive: Path, folder: Path, limit: int) -> None:
    with zipfile.ZipFile(archive) as zipped, tempfile.TemporaryDirectory(dir=folder.parent) as raw:
        _require_small([entry.file_size for entry in zipped.infolist()], limit)
        for entry in zipped.infolist():
            entry.filename = entry.filename.replace("\\", "/")  # As PowerShell writes them.
            zipped.extract(entry, raw)
        folder.mkdir()
        for name, file in list(_files(Path(), Path(raw))):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.rename(folder / name)


def _exported(path: Path) -> re.Match[str] | None:
    return MOODLE.fullmatch(path.name) or CANVAS.fullmatch(path.name)


def _is_export(names: Iterable[Path]) -> bool:
    """A student's own file may have such a name, but most of them will not."""
    matches = [bool(_exported(name)) for name in names]
    return 2 * sum(matches) > len(matches)


def _class_in(path: Path, scratch: Path) -> list[Path] | None:
    """The files or folders of a platform's export. None if this is one student's."""
    if _is_zip(path):
        try:
            with zipfile.ZipFile(path) as zipped:
                parts = {part for name in zipped.namelist() for part in Path(name).parts}
            if not any(map(_exported, map(Path, parts))):
                return None
            _unzip(path, path := Path(tempfile.mkdtemp(dir=scratch), "class"), MAX_CLASS)
        except zipfile.BadZipFile:
            return None  # Its row will say so.
        except DAMAGE as failure:
            raise UserError(f"the export cannot be unpacked: {failure}") from None
    while path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK):
        if _is_export(entries := _entries(path)):
            return entries
        if len(entries) != 1:
            break
        path = entries[0]
    return None


def single(name: str) -> Submission:
    """The file or folder as one student's."""
    path = Path(os.path.abspath(name))
    return Submission(name, paths={path.name: path})


def find(names: Sequence[str], scratch: Path) -> list[Submission]:
    """Each name is one submission, a class as Canvas or Moodle exports it, or a file of that."""
    files = {Path(name).name: Path(os.path.abspath(name)) for name in names}
    if len(files) == len(names) > 1 and all(map(PART_OF_A_JOB.fullmatch, files)):
        return [Submission(" + ".join(names), paths=files)]
    found: dict[object, Submission] = {}
    are_exported = _is_export(map(Path, names))
    for name in names:
        path = Path(os.path.abspath(name))
        entries = [path] if are_exported and _exported(path) else _class_in(path, scratch)
        if entries is None:
            found[name] = single(name)
        for entry in entries or ():
            if match := _exported(entry):
                student = Submission(match["name"], match["id"])
                _add(found.setdefault((student.name, student.id), student), match, entry)
            else:
                found[entry] = Submission(entry.name, paths={entry.name: entry})
    for submission in found.values():
        if submission.id:
            submission.paths = _as_the_student_named(submission.paths)
    return list(found.values())


def _add(submission: Submission, match: re.Match[str], path: Path) -> None:
    submission.is_late |= bool(match.groupdict().get("late"))
    submission.paths[match["file"] or path.name] = path


def _as_the_student_named(paths: dict[str, Path]) -> dict[str, Path]:
    """`mapper-2.py` is the latest `mapper.py`. `map-1.py` beside `map-2.py` are two steps."""
    versions: dict[str, dict[int, str]] = {}
    for name in paths:
        again = AGAIN.fullmatch(name)
        own, number = (again[1] + again[3], int(again[2])) if again else (name, 0)
        versions.setdefault(own, {})[number] = name
    named = {}
    for own, numbered in versions.items():
        if len(numbered) == 1 or 0 in numbered:
            named[own] = paths[numbered[max(numbered)]]
        else:
            named |= {name: paths[name] for name in numbered.values()}
    return named
