"""Stores keyed books in a folder, which is in HDFS or on this machine's disk."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hdfs_tools import sources
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import Hdfs
from hdfs_tools.places import draft_file
from hdfs_tools.sources import SourceFile


class HdfsDestination:
    """A folder in HDFS that books are written to. It is made if it is missing."""

    def __init__(self, hdfs: Hdfs, folder: str) -> None:
        self.hdfs, self.folder = hdfs, hdfs.absolute(folder)
        self.name = hdfs.shown(self.folder)
        hdfs.make_folder(self.folder)

    def find(self, name: str) -> SourceFile | None:
        """Return the file of that name, if the folder has one."""
        status = self.hdfs.status(posixpath.join(self.folder, name))
        if status and status.isdir:
            raise UserError(f"{self.hdfs.shown(status.path)} is a folder")
        return sources.hdfs_file(self.hdfs, status) if status else None

    @contextmanager
    def draft(self, name: str, pieces: Iterable[bytes]) -> Iterator[Callable[[bool], object]]:
        """Write a hidden draft of a book, and give a function that renames the draft into place."""
        path = posixpath.join(self.folder, name)
        with self.hdfs.draft(path, pieces) as draft:
            yield lambda overwrite: self.hdfs.rename(draft, path, overwrite=overwrite)


class LocalDestination:
    """A folder on this machine that books are written to, like an `HdfsDestination`."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(sources.require_local("--to", folder))
        self.name = str(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def find(self, name: str) -> SourceFile | None:
        path = self.folder / name
        return sources.local_file(str(path)) if path.exists() else None

    @contextmanager
    def draft(self, name: str, pieces: Iterable[bytes]) -> Iterator[Callable[[bool], object]]:
        with draft_file(self.folder / name) as draft:
            with draft.open("xb") as file:
                file.writelines(pieces)
            yield lambda _overwrite: draft.replace(self.folder / name)


Destination = HdfsDestination | LocalDestination
