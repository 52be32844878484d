"""A folder of `part-*` files."""

import heapq
import json
import posixpath
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from hdfs_tools import sources
from hdfs_tools.console import command
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import Hdfs
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats import ordering
from pydoop_jobs.readers.books import Sighting

FORMAT = 1
MANIFEST = "_result.json"
SKIPPED = "_skipped.txt"


class Result:
    def __init__(self, hdfs: Hdfs, path: str) -> None:
        self.hdfs, self.path = hdfs, path
        self.name = hdfs.shown(path)

    @classmethod
    def named(cls, hdfs: Hdfs, spec: str) -> "Result":
        result = cls(hdfs, hdfs.absolute(spec))
        if not hdfs.status(result.path):
            raise UserError(f"{result.name}: no such result; `{command()} results` lists them")
        if not result.files("part-"):
            raise UserError(f"{result.name} is not a result: it has no part-* files")
        return result

    @cached_property
    def _files(self) -> list[SourceFile]:
        return [sources.hdfs_file(self.hdfs, status) for status in self.hdfs.children(self.path)]

    def files(self, prefix: str) -> list[SourceFile]:
        return [file for file in self._files if posixpath.basename(file.path).startswith(prefix)]

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """Empty for a result that another program wrote."""
        if not self.files(MANIFEST):
            return {}
        manifest = json.loads(self.hdfs.read(posixpath.join(self.path, MANIFEST)))
        if manifest["format"] > FORMAT:
            raise UserError(f"{self.name} has format {manifest['format']}: upgrade pydoop-jobs")
        return manifest

    def sightings(self) -> Iterator[Sighting]:
        for file in self.files("_books-"):
            yield from map(Sighting._make, json.load(file.open()))

    def ordered_parts(self) -> list[tuple[SourceFile, SourceFile]]:
        """Each (order, part), if every part has its order file."""
        orders = {file.path.rpartition("/_order-")[2]: file for file in self.files("_order-")}
        parts = {file.path.rpartition("/part-")[2]: file for file in self.files("part-")}
        return (
            [(orders[name], part) for name, part in parts.items()]
            if set(parts) <= set(orders)
            else []
        )

    def pieces(self) -> Iterator[bytes]:
        """All of it, merged in the order of the last step's keys."""
        parts = self.files("part-")
        if len(parts) == 1 or self.files("part-m-"):
            return (piece for part in parts for piece in part.pieces())
        if ordered := self.ordered_parts():
            return ordering.merge((order.open(), part.open()) for order, part in ordered)
        # Hadoop's own reducers write their keys in byte order.
        streams = (part.open() for part in parts)
        return heapq.merge(*streams, key=lambda line: line.rstrip(b"\n").partition(b"\t")[0])
