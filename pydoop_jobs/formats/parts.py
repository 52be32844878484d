"""What one step wrote: its parts, and the files beside them that tasks leave for the client."""

import json
import posixpath
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats import ordering

SIDE_FOLDER = "_side"  # Where a task puts the files whose names start with `_`.


class Parts:
    def __init__(self, files: Iterable[SourceFile]) -> None:
        self.all_files = sorted(files, key=lambda file: posixpath.basename(file.path))

    def files(self, prefix: str) -> list[SourceFile]:
        return [f for f in self.all_files if posixpath.basename(f.path).startswith(prefix)]

    @cached_property
    def _told(self) -> list[dict[str, Any]]:
        return [json.load(file.open()) for file in self.files("_notes-")]

    def told(self, subject: str) -> list[Any]:
        """What all the tasks noted of one subject."""
        return [note for task in self._told for note in task.get(subject, ())]

    def ordered_parts(self) -> list[tuple[SourceFile, SourceFile]]:
        """Each (order, part), if every part has its order file."""
        orders = {file.path.rpartition("/_order-")[2]: file for file in self.files("_order-")}
        parts = {file.path.rpartition("/part-")[2]: file for file in self.files("part-")}
        if not set(parts) <= set(orders):
            return []
        return [(orders[name], part) for name, part in parts.items()]

    def pieces(self) -> Iterator[bytes]:
        """All of it, merged in the order of the step's keys."""
        parts = self.files("part-")
        if len(parts) > 1 and (ordered := self.ordered_parts()):
            return ordering.merge((order.open(), part.open()) for order, part in ordered)
        return (piece for part in parts for piece in part.pieces())
