"""Gathers a task's output, counters and metadata from its processes, and sends them to Hadoop."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from pydoop_jobs.formats import typed
from pydoop_jobs.formats.counters import BYTES_WRITTEN, STANDARD, Counters, as_rows, user_defined
from pydoop_jobs.formats.manifest import TaskMetadata, TaskNotes

if TYPE_CHECKING:
    from pydoop_jobs.tables.writer import Batch
    from pydoop_jobs.worker.table_part import TablePart


class Host(Protocol):
    """What a task sends its output to: Hadoop, or the simulator."""

    def shuffle(self, frames: bytes) -> None:
        """Send blocks of sorted pairs to the reducers. `groups.py` describes their format."""

    def append(self, file: str, data: bytes) -> None:
        """Append bytes to a named file in the step's output folder."""

    def count(self, counters: Mapping[tuple[str, str], int]) -> None:
        """Add the counters that the job defined to Hadoop's, once the task has finished."""


class Printed(NamedTuple):
    """Some lines of a result's text, with the data needed to restore their pairs' Python types."""

    text: bytes
    plain: typed.Prefix  # The start of `text`, whose lines say all that there is to say.
    typed_lines: bytes  # The pairs of the other lines.


class TaskOutput:
    """Passes data on to the host, and adds up the task's counters and metadata."""

    def __init__(self, host: Host, table: "TablePart | None") -> None:
        self.host, self.table = host, table
        self.counters: Counters = Counter()
        self.metadata = TaskMetadata()
        self.notes = TaskNotes(started=time.time())
        self.prefix: typed.Prefix | None = None  # Of the whole part.
        self.is_all_plain = True

    def shuffle(self, frames: bytes) -> None:
        self.host.shuffle(frames)

    def append(self, file: str, data: bytes) -> None:
        self.host.append(file, data)

    def append_rows(self, rows: "Batch") -> None:
        """Append rows to the task's output file, for a result that is a table such as Parquet."""
        assert self.table
        self.table.add(rows)

    def _append_counted(self, file: str, data: bytes) -> None:
        self.counters[BYTES_WRITTEN] += len(data)
        self.host.append(file, data)

    def append_printed(self, lines: Printed) -> None:
        """Append lines to the task's `part` file, and their typed form to its `_pairs` file.

        The typed form is written only from the first line whose text does not show its types.
        """
        plain, typed_lines = lines.plain, lines.typed_lines
        if self.prefix is None or (self.is_all_plain and not self.prefix.size):
            self.prefix = plain._replace(size=0)
        if self.is_all_plain and plain._replace(size=self.prefix.size) == self.prefix:
            self.prefix = plain._replace(size=self.prefix.size + plain.size)
        elif plain.size:  # These lines came from another mapper than the part's first.
            pairs = plain.pairs(lines.text[: plain.size])
            typed_lines = b"".join(typed.print_typed(*pair) for pair in pairs) + typed_lines
        self.host.append(f"part-{plain.suffix}", lines.text)
        if typed_lines:
            self.is_all_plain = False
            self.host.append(f"_pairs-{plain.suffix}", typed_lines)

    def add_totals(
        self,
        counters: Mapping[tuple[str, str], int],
        metadata: TaskMetadata,
        notes: TaskNotes,
    ) -> None:
        """Add the counters and metadata of one of the task's processes, and take over its notes."""
        self.counters.update(counters)
        self.metadata.extend([metadata])
        self.notes = notes

    def close(self, name: str, attempt: int) -> None:
        """Finish the task's output, and write its metadata and its counters.

        Our counters count the job's pairs, where Hadoop's would count blocks of them.
        """
        if self.table:
            self.metadata.tables += self.table.close(name, self._append_counted)
        standard = Counter({key: self.counters[key] for key in STANDARD if key in self.counters})
        notes = self.notes
        notes.name, notes.attempt, notes.ended = name, attempt, time.time()
        notes.counters = as_rows(standard)
        self.metadata.tasks.append(notes)
        if self.prefix:
            self.metadata.types.append(self.prefix)
        self.host.append(f"_metadata-{name}", self.metadata.encode())
        self.host.count(user_defined(self.counters))
