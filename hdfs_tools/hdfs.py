"""HDFS from Python. For the sandbox it starts no JVM, so it is quick.

A path is absolute. Only on a file system other than the default one does it start with a scheme.
"""

import itertools
import posixpath
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree

from hdfs_tools.errors import BROKEN_WRITE, UserError, hadoops_cause
from hdfs_tools.native_client import NativeClient
from hdfs_tools.sandbox.addresses import USUAL_HDFS
from hdfs_tools.streams import as_file

PRIVATE_FOLDER = ".pydoop-jobs"  # In the user's home, for caches and the record of runs.
WRITERS = 32  # Closing a file waits 0.4 s for the NameNode, so many are written at once.
SMALL = 2 << 20
SMALL_WRITERS = 192
ELSEWHERE = re.compile(r"[a-z][a-z0-9+.-]+://[^/]*|file:")


class HdfsError(UserError):
    """An error for an operation that HDFS refused, or did not answer."""


class Status(NamedTuple):
    """The metadata of a file or a folder in HDFS."""

    path: str
    isdir: bool
    length: int
    modification_time: int  # In milliseconds.
    blocksize: int
    replication: int
    owner: str


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn the client's exceptions into an `HdfsError` that says what was being done."""
    try:
        yield
    except (RuntimeError, OSError) as failure:
        # An error of the NameNode's comes quoted, and its second line may give the reason.
        remote = re.search(r'RPCError\("[^"]*", "(.*)"\)', str(failure))
        message = remote[1].replace("\\n", "\n") if remote else str(failure)
        cause = hadoops_cause(message) or type(failure).__name__
        if cause.startswith("DataTransferError") and action.startswith("write"):
            cause = BROKEN_WRITE
        raise HdfsError(f"cannot {action}: {cause}") from failure


def _plainly(address: str) -> str:
    return address.lower().replace("//localhost", "//127.0.0.1").removesuffix(":8020")


def _named(path: str) -> str:
    return path if ELSEWHERE.match(path) else f"hdfs:{path}"


def is_valid(path: str) -> bool:
    """Return whether HDFS accepts a path. Hadoop allows no colon in a name."""
    return ":" not in path[found.end() if (found := ELSEWHERE.match(path)) else 0 :]


class Hdfs:
    """A client for the sandbox's HDFS. The subclass for clusters replaces the private methods."""

    is_private = True  # Whether no other user has files in this file system.

    def __init__(self, conf_dir: Path) -> None:
        self.conf_dir = conf_dir
        site = ElementTree.parse(conf_dir / "core-site.xml")
        self.address = site.findtext("property[name='fs.defaultFS']/value", "")
        # With no standby to fail over to, the client would retry a dead NameNode for minutes.
        config = {"dfs.client.failover.max.attempts": "1"}
        with explained(f"use the HDFS that {conf_dir} describes"):
            # Another account might listen on that port of IPv6's `localhost`.
            self.client = NativeClient(_plainly(self.address), config, conf_dir)

    @cached_property
    def home(self) -> str:
        """Return the user's home folder in HDFS, from which relative paths start."""
        with explained("reach HDFS"):
            if not self.status(PRIVATE_FOLDER):
                self._make_folder(PRIVATE_FOLDER, 0o700)
            return f"/user/{self._status(PRIVATE_FOLDER).owner}"

    def absolute(self, path: str) -> str:
        """Return the absolute form of an HDFS path. A relative path starts at the user's home."""
        if other := ELSEWHERE.match(path):
            path = path[other.end() :] or "/"
            is_usual = self.is_private and USUAL_HDFS.fullmatch(other[0])
            if not is_usual and _plainly(other[0]) not in ("hdfs://", _plainly(self.address)):
                return self._elsewhere(other[0], path)
        path = path.removeprefix("hdfs:")
        return "/" + posixpath.normpath(posixpath.join(self.home, path)).lstrip("/")

    def shown(self, path: str) -> str:
        """Return a path as messages show it: with `hdfs:`, and relative to the home folder."""
        return _named(path.removeprefix(f"{self.home}/"))

    def renames_at_once(self, path: str) -> bool:
        """Return whether renaming a folder is atomic.

        An object store copies the files one by one.
        """
        return (path if ELSEWHERE.match(path) else self.address).startswith("hdfs:")

    def status(self, path: str) -> Status | None:
        """Return the status of the file or folder at a path, or None if there is none."""
        with explained(f"look at {_named(path)}"), suppress(FileNotFoundError):
            return self._status(path) if is_valid(path) else None
        return None

    def children(self, folder: str, *, recursive: bool = False) -> list[Status]:
        """Return the statuses of a folder's entries, sorted by path. A missing folder has none."""
        with explained(f"list {_named(folder)}"), suppress(FileNotFoundError):
            return sorted(self._list(folder, recursive), key=lambda status: status.path)
        return []

    def glob(self, pattern: str) -> list[Status]:
        """Return the statuses of the paths that match a pattern, as Hadoop's shell reads one."""
        with explained(f"look for {_named(pattern)}"):
            try:
                return self._glob(pattern)
            except TimeoutError:
                raise
            except (RuntimeError, OSError):  # A local name need not be a valid pattern.
                return []

    def size(self, path: str) -> int:
        """Return the size in bytes of a file, or of all the files in a folder."""
        with explained(f"measure {_named(path)}"):
            return self._size(path)

    def pieces(self, path: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """Yield a file's bytes, or those between two offsets, as they arrive."""
        with explained(f"read {_named(path)}"):
            yield from self._read(path, start, end)

    def open(self, path: str) -> BinaryIO:
        return as_file(self.pieces(path))

    def read(self, path: str, start: int = 0, end: int | None = None) -> bytes:
        return b"".join(self.pieces(path, start, end))

    @contextmanager
    def draft(self, path: str, pieces: Iterable[bytes]) -> Iterator[str]:
        """Write a hidden temporary file beside `path`, and give its path for the caller to rename.

        If the caller does not rename the file, it is removed. An open file reserves a whole block
        of disk and of quota, so a small file gets small blocks.
        """
        draft = posixpath.join(posixpath.dirname(path), f".{secrets.token_hex(6)}.partial")
        rest, first, size = iter(pieces), [], 0
        while size <= SMALL and (piece := next(rest, None)) is not None:
            first.append(piece)
            size += len(piece)
        try:
            block = SMALL if size <= SMALL else None
            self._write(draft, itertools.chain(first, rest), block, f"write {_named(path)}")
            yield draft
        finally:
            with suppress(HdfsError):
                self.delete(draft)

    def write(self, path: str, pieces: Iterable[bytes], *, overwrite: bool = False) -> None:
        """Write a file, which appears whole or not at all."""
        with self.draft(path, pieces) as draft:
            self.rename(draft, path, overwrite=overwrite)

    def write_once(self, path: str, pieces: Iterable[bytes]) -> None:
        """Write a file unless another command does so first.

        The file's name must follow from its content, so that either writer's copy will do.
        """
        with self.draft(path, pieces) as draft:
            try:
                self.rename(draft, path)
            except HdfsError:
                if not self.status(path):
                    raise

    def rename(self, old: str, new: str, *, overwrite: bool = False) -> None:
        with explained(f"create {_named(new)}"):
            self._rename(old, new, overwrite)

    def make_folder(self, path: str, permission: int | None = None) -> None:
        with explained(f"create {_named(path)}"):
            self._make_folder(path, permission)

    def delete(self, path: str, *, to_trash: bool = False) -> None:
        """Delete a file or a folder.

        With `to_trash` it goes to the trash, if the file system has one.
        """
        with explained(f"remove {_named(path)}"):
            self._delete(path, to_trash)

    def _elsewhere(self, prefix: str, path: str) -> str:
        raise UserError(
            f"{prefix}{path} names another file system than the one in use, {self.address}: "
            f"for a path in this one, leave out {prefix}"
        )

    def _status(self, path: str) -> Status:
        return self.client.call("get_file_info", path)

    def _list(self, folder: str, recursive: bool) -> list[Status]:
        return list(self.client.list(folder, recursive))

    def _glob(self, pattern: str) -> list[Status]:
        return self.client.call("glob_status", pattern)

    def _size(self, path: str) -> int:
        return self.client.call("get_content_summary", path).length

    def _read(self, path: str, start: int, end: int | None) -> Iterator[bytes]:
        return self.client.read(path, start, end)

    def _write(self, path: str, pieces: Iterable[bytes], block: int | None, action: str) -> None:
        with explained(action):
            file = self.client.create(path, block)
        for piece in pieces:
            with explained(action):
                self.client.wait_for(file.write, piece)
        with explained(action):
            self.client.wait_for(file.close)

    def _rename(self, old: str, new: str, overwrite: bool) -> None:
        self.client.call("rename", old, new, overwrite)

    def _make_folder(self, path: str, permission: int | None) -> None:
        self.client.call("mkdirs", path, permission or 0o755, True)

    def _delete(self, path: str, to_trash: bool) -> None:
        self.client.call("delete", path, True)
