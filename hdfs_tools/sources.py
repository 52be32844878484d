"""Finds the files that a user's paths and patterns name, on this machine or in HDFS."""

import glob
import itertools
import os
import posixpath
import re
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING

from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.streams import as_file

if TYPE_CHECKING:
    from hdfs_tools.hdfs import Hdfs, Status

PIECE = 1 << 20
BOOKKEEPING = re.compile(
    r"_SUCCESS|_(order|books|pydoop-jobs)-.*|_result\.json|__MACOSX|\.DS_Store|\._.*|\..*\.crc"
)
OTHER_SCHEME = re.compile(r"(?!hdfs:|file:/(?:[^/]|//))[a-z][a-z0-9+.-]+://")
# Whether a folder inside an input is read, by its name. None leaves that to `recursive`.
Enters = Callable[[str], bool | None]


class NotFound(UserError):
    """A name matches no file."""


@dataclass(frozen=True)
class SourceFile:
    """One input file, on this machine or in HDFS."""

    name: str  # As messages show it.
    path: str
    size: int
    stamp: str  # Changes when the file does.
    hdfs: "Hdfs | None" = field(default=None, compare=False)
    full_name: str = ""  # Of a local file: its name from the root, with no link followed.

    def pieces(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """Yield the file's bytes, or those between two offsets, a piece at a time."""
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
        """Return the file's bytes, or those between two offsets, as an open binary file."""
        return as_file(self.pieces(start, end))


@dataclass(frozen=True)
class MemoryFile(SourceFile):
    """An input file whose bytes are held in memory, such as the lines that a test gives."""

    data: bytes = b""

    def pieces(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        yield self.data[start:end]


def memory_file(name: str, data: bytes) -> MemoryFile:
    """Return an input file whose bytes are in memory, as a test's lines are."""
    return MemoryFile(name, f"/{name}", len(data), "", data=data)


def is_hidden(path: str) -> bool:
    """Return whether Hadoop skips a file for its name, which starts with `.` or `_`, for one."""
    return posixpath.basename(path).startswith((".", "_")) or path.endswith("._COPYING_")


def is_bookkeeping(path: str) -> bool:
    """Return whether a hidden file is a marker such as `_SUCCESS`, which needs no warning."""
    return BOOKKEEPING.fullmatch(posixpath.basename(path)) is not None


def is_remote(name: str) -> bool:
    """Return whether a name starts with a scheme such as `hdfs:` or `s3a:`."""
    return name.startswith("hdfs:") or OTHER_SCHEME.match(name) is not None


def require_whole(hdfs: "Hdfs", folder: str, paths: Iterable[str]) -> None:
    """Raise UserError for a job's output in an object store that has no `_SUCCESS` yet.

    Such a store copies the files one by one, so some parts may be missing.
    """
    names = {posixpath.basename(path) for path in paths}
    is_result = any(name.startswith(("part-", "_pydoop-jobs-")) for name in names)
    if is_result and "_SUCCESS" not in names and not hdfs.renames_at_once(folder):
        raise UserError(f"{hdfs.shown(folder)} has no _SUCCESS, so it may be only part of a result")


def require_local(flag: str, name: str) -> str:
    """Return a flag's value as a local path. Raise UserError if it is in HDFS or another store."""
    if is_remote(name):
        raise UserError(f"{flag} {name}: it takes a path on this machine")
    return os.path.expanduser(re.sub(r"^file:(//(?=/))?", "", name))


def local_file(name: str) -> SourceFile:
    """Return a `SourceFile` for a local path. Raise UserError unless it is an ordinary file."""
    try:
        status = os.stat(name)
    except OSError as failure:
        raise UserError(f"cannot read {name}: {failure.strerror}") from None
    if not stat.S_ISREG(status.st_mode):
        raise UserError(f"{name} is not a regular file")
    stamp = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    return SourceFile(
        name, os.path.realpath(name), status.st_size, stamp, None, os.path.abspath(name)
    )


def scratch_file(path: str, name: str) -> SourceFile:
    """Return a `SourceFile` for a temporary copy of some input, shown to the user as `name`."""
    return replace(local_file(path), name=name, full_name=posixpath.join("/", name))


def hdfs_file(hdfs: "Hdfs", status: "Status") -> SourceFile:
    """Return a `SourceFile` for a file in HDFS, from its status."""
    stamp = f"{status.length}-{status.modification_time}"
    return SourceFile(hdfs.shown(status.path), status.path, status.length, stamp, hdfs)


def _local_matches(spec: str) -> list[str]:
    if is_remote(spec):
        return []
    path = require_local("--input", spec)
    return [path] if os.path.lexists(path) else _visible(sorted(glob.glob(path)))


def _hdfs_matches(spec: str, hdfs: "Hdfs | None") -> "list[Status]":
    if hdfs is None or (spec.startswith("file:") and not is_remote(spec)):
        return []
    path = hdfs.absolute(spec)
    if status := hdfs.status(path):
        return [status]
    matches = {m.path: m for m in (hdfs.glob(path) if re.search(r"[*?\[{]", path) else [])}
    return [matches[path] for path in _visible(sorted(matches))]


def _visible(paths: list[str]) -> list[str]:
    for log in (path for path in paths if path.endswith(("/_delta_log", "/.hoodie"))):
        raise UserError(
            f"{os.path.dirname(log)} is a Delta or Hudi table, whose files still hold the rows "
            "that were deleted: have Spark write it as plain Parquet"
        )
    hidden = [path for path in paths if is_hidden(path) and not is_bookkeeping(path)]
    _name_left_out(hidden, "a name that starts with . or _ is hidden")
    return [path for path in paths if not is_hidden(path)]


def _name_left_out(paths: list[str], why: str) -> None:
    if paths:
        more = f" and {len(paths) - 5:,} more" if len(paths) > 5 else ""
        say(f"Left out {', '.join(paths[:5])}{more}: {why}")


def all_local(specs: Iterable[str]) -> bool:
    """Return whether all these input paths are on this machine, so that HDFS need not start."""
    return all(
        spec.startswith("file:") or is_stream(spec) or os.path.lexists(spec) or glob.glob(spec)
        for spec in map(os.path.expanduser, specs)
    )


def exists(spec: str, reach_hdfs: Callable[[], "Hdfs"]) -> bool:
    """Return whether a text is the exact path of a file or a folder, here or in HDFS."""
    if os.path.lexists(os.path.expanduser(spec)):
        return True
    try:
        return ":" not in spec and (hdfs := reach_hdfs()).status(hdfs.absolute(spec)) is not None
    except UserError:  # HDFS refuses some text as a path.
        return False


def _no_folder(name: str) -> bool | None:
    return None


def find(
    spec: str, hdfs: "Hdfs | None", *, recursive: bool = False, enters: Enters = _no_folder
) -> list[SourceFile]:
    """Return the files that a path or a pattern names.

    A folder gives its top-level files, less those that start with `.` or `_`.
    """
    if not spec:
        raise UserError("an input's name is empty")
    here, there = _local_matches(spec), _hdfs_matches(spec, hdfs)
    if here and there:
        raise UserError(f"{spec} is both here and in HDFS: say file:{spec} or hdfs:{spec}")
    if not here and not there:
        where = (
            "" if spec.startswith("file:") or is_remote(spec) or not hdfs else ", here or in HDFS"
        )
        raise NotFound(f"{spec}: no such file or folder{where}")
    files, folders = [], list[str]()

    unwanted = []

    def passes_over(folder: str) -> bool:
        is_wanted = enters(posixpath.basename(folder))
        if is_wanted is None and not recursive:
            folders.append(folder)
        elif is_wanted is False:
            unwanted.append(folder)
        return not (recursive if is_wanted is None else is_wanted)

    def add_local(path: str, depth: int) -> None:
        if not os.path.isdir(path):
            files.append(local_file(path))
        elif not depth or not passes_over(path):
            for inner in _visible([os.path.join(path, name) for name in sorted(os.listdir(path))]):
                add_local(inner, depth + 1)

    def add_stored(hdfs: "Hdfs", status: "Status", depth: int) -> None:
        if not status.isdir:
            files.append(hdfs_file(hdfs, status))
        elif not depth or not passes_over(hdfs.shown(status.path)):
            children = {child.path: child for child in hdfs.children(status.path)}
            require_whole(hdfs, status.path, children)
            for inner in _visible(list(children)):
                add_stored(hdfs, children[inner], depth + 1)

    for match in here:
        add_local(match, 0)
    for status in there:
        assert hdfs
        add_stored(hdfs, status, 0)
    if not files and not unwanted:
        is_table = any("=" in posixpath.basename(folder) for folder in folders)
        hint = ". Only Parquet(), Csv() and JsonLines() read partitions" if is_table else ""
        raise UserError(f"{spec} holds no files; folders inside it are not read{hint}")
    _name_left_out(folders, "a folder inside an input is read only if it is named too")
    return files


def find_all(
    specs: Iterable[str],
    hdfs: "Hdfs | None",
    scratch: Path,
    *,
    recursive: bool = False,
    enters: Enters = _no_folder,
) -> list[SourceFile]:
    """Return the files that some paths name, each once. A pipe is first copied to `scratch`."""
    found = (
        [_spooled(spec, scratch)]
        if is_stream(spec)
        else find(spec, hdfs, recursive=recursive, enters=enters)
        for spec in specs
    )
    distinct: dict[tuple[str, bool], SourceFile] = {}
    repeats = []
    for file in itertools.chain.from_iterable(found):
        if distinct.setdefault((file.path, file.hdfs is None), file) is not file:
            repeats.append(file.name)
    _name_left_out(repeats, "a file that is named twice counts once")
    return list(distinct.values())


def is_stream(spec: str) -> bool:
    """Return whether a path is standard input or a pipe, which can be read only once."""
    return spec in ("-", "/dev/stdin") or (os.path.exists(spec) and Path(spec).is_fifo())


def _spooled(spec: str, scratch: Path) -> SourceFile:
    is_standard = spec in ("-", "/dev/stdin")
    if is_standard and os.isatty(0):
        say("Type some lines, then Ctrl-D.")
    with (
        open(0 if is_standard else spec, "rb", closefd=not is_standard) as stream,
        tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy,
    ):
        copy.writelines(iter(lambda: stream.read1(PIECE), b""))
    return scratch_file(copy.name, "input" if is_standard else spec)
