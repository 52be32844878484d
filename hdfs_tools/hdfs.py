"""HDFS from Python. It starts no JVM, so it is quick and a process that uses it may fork."""

import posixpath
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO
from xml.etree import ElementTree

from hdfs_native import Client, FileStatus, WriteOptions

from hdfs_tools.errors import FULL_DISK, UserError
from hdfs_tools.streams import as_file

OWN_FOLDER = ".pydoop-jobs"  # In the user's home, for caches and the record of runs.
WRITERS = 32  # Closing a file waits 0.4 s for the NameNode, so many are written at once.
SMALL = 2 << 20
SMALL_WRITERS = 192


class HdfsError(UserError):
    pass


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, OSError) as failure:
        # An error of the NameNode's comes with its class and its stack.
        remote = re.search(r'RPCError\("[^"]*", "(.*?)(\\n|"\)$)', str(failure))
        cause = remote[1] if remote else str(failure).split("\n")[0] or type(failure).__name__
        if FULL_DISK.search(str(failure)):
            cause = "the disk is full"
        elif cause.startswith("DataTransferError") and action.startswith("write"):
            cause = "the DataNode has stopped, or its disk is full"
        raise HdfsError(f"cannot {action}: {cause}") from failure


def _plainly(address: str) -> str:
    return address.lower().replace("//localhost", "//127.0.0.1").removesuffix(":8020")


class Hdfs:
    def __init__(self, conf_dir: Path) -> None:
        self.conf_dir = conf_dir
        # With no standby to fail over to, the client would retry a dead NameNode for minutes.
        config = (
            {} if self._setting("dfs.nameservices") else {"dfs.client.failover.max.attempts": "1"}
        )
        with _explained(f"use the HDFS that {conf_dir} describes"):
            self.client = Client(config=config, config_dir=str(conf_dir))

    def _setting(self, name: str, file: str = "hdfs-site.xml") -> str | None:
        if not (site := self.conf_dir / file).exists():
            return None
        try:
            return ElementTree.parse(site).findtext(f"property[name='{name}']/value")
        except ElementTree.ParseError as mistake:
            raise UserError(f"{site}: {mistake}") from None

    @cached_property
    def address(self) -> str:
        return (self._setting("fs.defaultFS", "core-site.xml") or "").strip().rstrip("/")

    @cached_property
    def home(self) -> str:
        """The NameNode knows the user's short name, whether it comes from a login or Kerberos."""
        with _explained("reach HDFS"):
            if not self.status(OWN_FOLDER):
                self.client.mkdirs(OWN_FOLDER, 0o700, create_parent=True)
            user = self.client.get_file_info(OWN_FOLDER).owner
        return posixpath.join((self._setting("dfs.user.home.dir.prefix") or "/user").strip(), user)

    def absolute(self, path: str) -> str:
        """`path` may be relative to the user's home, or start with `hdfs:` or `hdfs://host`."""
        if other := re.match(r"[a-z][a-z0-9+.-]+://[^/]*|file:", path):
            if other[0] != "hdfs://" and _plainly(other[0]) != _plainly(self.address):
                raise UserError(
                    f"{path} names another file system than the one in use, {self.address}: "
                    f"for a path in this one, leave out {other[0]}"
                )
            path = path[other.end() :] or "/"
        path = path.removeprefix("hdfs:")
        return "/" + posixpath.normpath(posixpath.join(self.home, path)).lstrip("/")

    def shown(self, path: str) -> str:
        return "hdfs:" + path.removeprefix(f"{self.home}/")

    def status(self, path: str) -> FileStatus | None:
        if ":" in path:  # HDFS allows none in a name.
            return None
        with _explained(f"look at hdfs:{path}"):
            try:
                return self.client.get_file_info(path)
            except FileNotFoundError:
                return None

    def children(self, folder: str, *, recursive: bool = False) -> list[FileStatus]:
        with _explained(f"list hdfs:{folder}"):
            try:
                return sorted(self.client.list_status(folder, recursive), key=lambda s: s.path)
            except FileNotFoundError:
                return []

    def glob(self, pattern: str) -> list[FileStatus]:
        with suppress(RuntimeError, OSError):  # A local name need not be a valid pattern.
            return self.client.glob_status(pattern)
        return []

    def size(self, path: str) -> int:
        with _explained(f"measure hdfs:{path}"):
            return self.client.get_content_summary(path).length

    def pieces(self, path: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        with _explained(f"read hdfs:{path}"):
            file = self.client.read(path)
            end = file.size if end is None else min(end, file.size)
            if start < end:
                yield from file.read_range_stream(start, end - start)

    def open(self, path: str) -> BinaryIO:
        return as_file(self.pieces(path))

    def read(self, path: str, start: int = 0, end: int | None = None) -> bytes:
        return b"".join(self.pieces(path, start, end))

    @contextmanager
    def draft(self, path: str, pieces: Iterable[bytes], *, small: bool = False) -> Iterator[str]:
        """A hidden file beside `path`, which is removed unless the caller renames it.

        An open file reserves a whole block on disk, so a `small` one gets small blocks.
        """
        draft = posixpath.join(posixpath.dirname(path), f".{secrets.token_hex(6)}.partial")
        action = f"write hdfs:{path}"
        try:
            with _explained(action):
                file = self.client.create(draft, WriteOptions(block_size=SMALL if small else None))
            for piece in pieces:
                with _explained(action):
                    file.write(piece)
            with _explained(action):
                file.close()
            yield draft
        finally:
            with suppress(HdfsError):
                self.delete(draft)

    def write(self, path: str, pieces: Iterable[bytes], *, overwrite: bool = False) -> None:
        """The file appears whole or not at all."""
        with self.draft(path, pieces) as draft:
            self.rename(draft, path, overwrite=overwrite)

    def write_once(self, path: str, pieces: Iterable[bytes], *, small: bool = False) -> None:
        """For a file named by its content, which another command may be writing too."""
        with self.draft(path, pieces, small=small) as draft:
            try:
                self.rename(draft, path)
            except HdfsError:
                if not self.status(path):
                    raise

    def rename(self, old: str, new: str, *, overwrite: bool = False) -> None:
        with _explained(f"create hdfs:{new}"):
            self.client.rename(old, new, overwrite)

    def make_folder(self, path: str, permission: int = 0o755) -> None:
        with _explained(f"create hdfs:{path}"):
            self.client.mkdirs(path, permission, create_parent=True)

    def delete(self, path: str) -> None:
        with _explained(f"remove hdfs:{path}"):
            self.client.delete(path, recursive=True)
