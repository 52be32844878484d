"""Opens a job's result in HDFS, which is a folder of `part-*` files.

Its metadata is kept apart, so that `hadoop fs -cat RESULT/*` prints the lines alone. An empty file
in the result names the folder that has it, and goes along when the result is moved or copied.
"""

import functools
import heapq
import json
import posixpath
import re
import subprocess
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from hdfs_tools import sources
from hdfs_tools.console import command, say
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import PRIVATE_FOLDER, Hdfs
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import as_file
from pydoop_jobs.formats.manifest import Manifest, TaskMetadata
from pydoop_jobs.formats.parts import SIDE_FOLDER, Parts
from pydoop_jobs.tables import hive
from pydoop_jobs.tables.stored import StoredTable

FORMAT, PACKED_FORMAT = 2, 3  # The later one is for tables and compressed parts alone.
MARKER = re.compile(r"/_pydoop-jobs-(?P<format>\d+)-(?P<run>[\w-]+)$")
SIDE_DATA = f"{PRIVATE_FOLDER}/results"
MANIFEST = "_result.json"
SKIPPED = "_skipped.txt"
OUR_FILES = re.compile(rf"(part|_order|_books|_pydoop-jobs)-.*|_SUCCESS|{MANIFEST}|{SKIPPED}")
TABLES_PART = re.compile(r"part-[mr]-\d{5}\.[\w.]+")


class ResultFolder(Parts):
    """A job's result in HDFS, or one step's output, with access to its lines and metadata."""

    def __init__(self, hdfs: Hdfs, path: str, metadata: Iterable[bytes] = ()) -> None:
        self.hdfs, self.path = hdfs, path
        self.name = hdfs.shown(path)
        self.side_folder = path  # As in format 1.
        listed = hdfs.children(path)
        for status in listed:
            if marker := MARKER.search(status.path):
                if int(marker["format"]) > PACKED_FORMAT:
                    raise UserError(
                        f"{self.name} has format {marker['format']}: upgrade pydoop-jobs"
                    )
                self.side_folder = posixpath.join(hdfs.absolute(SIDE_DATA), marker["run"])
            elif posixpath.basename(status.path) == SIDE_FOLDER:
                self.side_folder = status.path
        if any(status.isdir and hive.is_partition(status.path) for status in listed):
            inner = hdfs.children(path, recursive=True)
            listed += [status for status in inner if self._is_partitions_part(status.path)]
        listed += hdfs.children(self.side_folder) if self.side_folder != path else []
        super().__init__(
            (sources.hdfs_file(hdfs, status) for status in listed if not status.isdir), metadata
        )
        if self.files("part-") and self.files("part-")[0].path.endswith(".parquet"):
            self.table = StoredTable("parquet", root=path)  # Perhaps another program's.
        if self.files(f"_pydoop-jobs-{PACKED_FORMAT}-") and self.manifest.table:
            self.table = StoredTable(**self.manifest.table)._replace(root=path)

    def _is_partitions_part(self, path: str) -> bool:
        *folders, name = path.removeprefix(f"{self.path}/").split("/")
        return bool(folders) and all(map(hive.is_partition, folders)) and name.startswith("part-")

    @classmethod
    def named(cls, hdfs: Hdfs, spec: str) -> "ResultFolder":
        result = cls(hdfs, hdfs.absolute(spec))
        if not hdfs.status(result.path):
            raise UserError(f"{result.name}: no such result; `{command()} results` lists them")
        sources.require_whole(hdfs, result.path, (file.path for file in result.files("")))
        if not result.files("part-") and not result.table:
            raise UserError(f"{result.name} is not a result: it has no part-* files")
        if (
            result.files("_pydoop-jobs-")
            and not result.manifest.run
            and len(result.files("part-")) > 1
        ):
            say(f"{result.name} was made elsewhere, so its lines are merged as text, not by key")
        return result

    @cached_property
    def manifest(self) -> Manifest:
        """Return the record of the result's run. It is empty for another program's result."""
        stored = (Manifest.decode(b"".join(file.pieces())) for file in self.files(MANIFEST))
        return next(stored, Manifest())

    def is_ours_alone(self) -> bool:
        """Return whether the folder holds a result and nothing else, and so is safe to delete."""
        names = [posixpath.basename(child.path) for child in self.hdfs.children(self.path)]
        is_marked = any(name == MANIFEST or MARKER.match(f"/{name}") for name in names)
        if not is_marked or not self.table or not self.table.partition_by:
            return is_marked and all(map(OUR_FILES.fullmatch, names))
        for status in self.hdfs.children(self.path, recursive=True):
            folder, name = posixpath.split(status.path)
            usual = OUR_FILES if folder == self.path else TABLES_PART
            if not (hive.is_partition(name) if status.isdir else usual.fullmatch(name)):
                return False
        return True

    def is_trusted(self, file: SourceFile) -> bool:
        """Return whether a file is in this user's private folder, and so is safe to unpickle."""
        return file.path.startswith(f"{self.hdfs.absolute(SIDE_DATA)}/")

    def classes(self) -> dict[str, str]:
        manifests = self.files(MANIFEST)
        is_trusted = manifests and all(map(self.is_trusted, manifests))
        return self.manifest.classes if is_trusted else {}

    @cached_property
    def metadata(self) -> TaskMetadata:
        return self.manifest.notes if self.files(MANIFEST) else super().metadata

    def pieces(self) -> Iterator[bytes]:
        parts = self.files("part-")
        if parts and self.manifest.written_by_java:
            return self._decoded_by_hadoop(parts)
        is_in_order = len(parts) == 1 or self.files("part-m-") or self.ordered_parts()
        if self.manifest.run or self.table or is_in_order:
            return super().pieces()
        # Hadoop's own reducers write their keys in byte order.
        streams = (as_file(self._text_of(part)) for part in parts)
        return heapq.merge(*streams, key=lambda line: line.rstrip(b"\n").partition(b"\t")[0])

    def _text_of(self, part: SourceFile) -> Iterator[bytes]:
        """Yield a part's text in pieces. Another program's last line gets any end that it lacks."""
        piece = b"\n"
        for piece in super()._text_of(part):
            yield piece
        if not self.manifest.run and not piece.endswith(b"\n"):
            yield b"\n"

    def _decoded_by_hadoop(self, parts: list[SourceFile]) -> Iterator[bytes]:
        """Yield the text of compressed parts or sequence files, by running `hadoop fs -text`."""
        from hdfs_tools.sandbox.layout import hadoop_command

        paths = [re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", part.path) for part in parts]
        # In standalone mode a bare path would be this machine's.
        paths = [path if "://" in path else self.hdfs.address + path for path in paths]
        command = [hadoop_command(self.hdfs.conf_dir), "fs", "-text", *paths]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as shell:
            assert shell.stdout
            yield from iter(functools.partial(shell.stdout.read, sources.PIECE), b"")
        if shell.returncode:
            raise UserError(f"Hadoop cannot print {self.name} as text")

    def input_metadata(self) -> Iterator[Any]:
        """Yield what the job's reader noted about its input, such as each book's byte ranges."""
        yield from self.metadata.reader
        for file in self.files("_books-"):  # Format 1.
            yield from json.load(file.open())
