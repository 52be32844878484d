"""Opens the zip and tar files that students and platforms make, within limits."""

import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from hdfs_tools.console import size_in_words

MAX_ENTRY, MAX_FILES = 64 << 20, 20_000
SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
LITTER = re.compile(r"\..*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini|venv|node_modules")
DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)


class Member(NamedTuple):
    """A regular file in an archive."""

    name: Path
    size: int
    open: Callable[[], IO[bytes] | None]


def is_archive(path: Path) -> bool:
    """Return whether a path is a file with the name of a zip or tar archive."""
    return path.name.lower().endswith(SUFFIXES) and path.is_file() and not path.is_symlink()


def require_small(size: int, files: int, limit: int) -> None:
    """Raise ValueError for too many bytes, or for too many files in one student's work."""
    if size > limit or (limit <= MAX_ENTRY and files > MAX_FILES):
        most = size_in_words(max(limit, MAX_ENTRY))
        raise ValueError(f"it is larger than {most}, or has over {MAX_FILES:,} files")


def names_in(archive: Path) -> list[Path]:
    """Return the paths of an archive's files."""
    return [member.name for member in _members(archive)]


def extract(archive: Path, folder: Path, limit: int) -> None:
    """Write an archive's regular files into a folder, up to `limit` bytes in all."""
    size = 0
    for count, member in enumerate(_members(archive), 1):
        size += member.size
        require_small(size, count, limit)
        if not any(map(LITTER.fullmatch, member.name.parts)) and (content := member.open()):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            with content, (folder / member.name).open("wb") as copy:
                shutil.copyfileobj(content, copy)


def _members(archive: Path) -> Iterator[Member]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.filename.endswith(("/", "\\")):
                    yield Member(
                        _inner(entry.filename), entry.file_size, partial(zipped.open, entry)
                    )
        return
    with tarfile.open(archive) as tar:
        for each in filter(tarfile.TarInfo.isfile, tar):
            yield Member(_inner(each.name), each.size, partial(tar.extractfile, each))


def _inner(name: str) -> Path:
    """Return a member's path, kept inside its folder. PowerShell writes paths with backslashes."""
    return Path(*(part for part in re.split(r"[/\\]", name) if part != ".."))
