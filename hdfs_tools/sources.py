"""From the files, folders and globs that a user names, here or in HDFS, to files."""

import glob
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import BufferedReader
from typing import TYPE_CHECKING

from hdfs_tools.errors import UserError
from hdfs_tools.streams import as_file

if TYPE_CHECKING:
    from hdfs_native import FileStatus

    from hdfs_tools.hdfs import Hdfs

PIECE = 1 << 20


class NotFound(UserError):
    pass


@dataclass(frozen=True)
class SourceFile:
    name: str  # As messages show it.
    path: str
    size: int
    stamp: str  # Changes when the file does.
    hdfs: "Hdfs | None" = field(default=None, compare=False)

    def pieces(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        if self.hdfs:
            yield from self.hdfs.pieces(self.path, start, end)
            return
        try:
            with open(self.path, "rb") as file:
                file.seek(start)
                while piece := file.read(PIECE if end is None else min(PIECE, end - file.tell())):
                    yield piece
        except OSError as failure:
            raise UserError(f"cannot read {self.name}: {failure.strerror}") from None

    def open(self, start: int = 0, end: int | None = None) -> BufferedReader:
        return as_file(self.pieces(start, end))


def is_hidden(path: str) -> bool:
    """The suffix marks a file that `hadoop fs -put` has not finished."""
    return posixpath.basename(path).startswith((".", "_")) or path.endswith("._COPYING_")


def local_file(name: str) -> SourceFile:
    try:
        status = os.stat(name)
    except OSError as failure:
        raise UserError(f"cannot read {name}: {failure.strerror}") from None
    if not stat.S_ISREG(status.st_mode):
        raise UserError(f"{name} is not an ordinary file")
    stamp = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    return SourceFile(name, os.path.realpath(name), status.st_size, stamp)


def hdfs_file(hdfs: "Hdfs", status: "FileStatus") -> SourceFile:
    stamp = f"{status.length}-{status.modification_time}"
    return SourceFile(hdfs.shown(status.path), status.path, status.length, stamp, hdfs)


def _local_matches(spec: str) -> list[str]:
    if spec.startswith("hdfs:"):
        return []
    path = os.path.expanduser(re.sub(r"^file:(//(?=/))?", "", spec))
    if os.path.lexists(path):
        return [path]
    return sorted(match for match in glob.glob(path) if not is_hidden(match))


def _hdfs_matches(spec: str, hdfs: "Hdfs | None") -> "list[FileStatus]":
    if hdfs is None or spec.startswith("file:"):
        return []
    path = hdfs.absolute(spec)
    if status := hdfs.status(path):
        return [status]
    matches = hdfs.glob(path) if re.search(r"[*?\[{]", path) else []
    return sorted((match for match in matches if not is_hidden(match.path)), key=lambda m: m.path)


def all_local(specs: Iterable[str]) -> bool:
    """Whether a command can do without starting HDFS."""
    return all(spec.startswith("file:") or _local_matches(spec) for spec in specs)


def find(spec: str, hdfs: "Hdfs | None") -> list[SourceFile]:
    """A folder means its top-level files, less names that start with `.` or `_`."""
    if not spec:
        raise UserError("an input's name is empty")
    here, there = _local_matches(spec), _hdfs_matches(spec, hdfs)
    if here and there:
        raise UserError(f"{spec} is both here and in HDFS: say file:{spec} or hdfs:{spec}")
    if not here and not there:
        where = "" if spec.startswith(("file:", "hdfs:")) or not hdfs else ", here or in HDFS"
        raise NotFound(f"{spec}: no such file or folder{where}")
    files = []
    for match in here:
        if os.path.isdir(match):
            inside = [os.path.join(match, name) for name in sorted(os.listdir(match))]
            files += [local_file(p) for p in inside if not is_hidden(p) and not os.path.isdir(p)]
        else:
            files.append(local_file(match))
    for status in there:
        assert hdfs
        children = hdfs.children(status.path) if status.isdir else []
        visible = [child for child in children if not child.isdir and not is_hidden(child.path)]
        files += [hdfs_file(hdfs, file) for file in (visible if status.isdir else [status])]
    if not files:
        raise UserError(f"{spec} holds no files; folders inside it are not read")
    return files


def find_all(specs: Iterable[str], hdfs: "Hdfs | None") -> list[SourceFile]:
    """A file that is named twice counts once."""
    found = (file for spec in specs for file in find(spec, hdfs))
    return list({(file.path, file.hdfs is None): file for file in found}.values())
