"""Writes a task's part of a result that is a table."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.manifest import WrittenTable
from pydoop_jobs.tables import schemas
from pydoop_jobs.tables.writer import Batch, TableDesign, TableWriter


class _Sink:
    """A file object that sends what is written to one of the task's output files."""

    closed = False

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self.send = send

    def write(self, data: bytes) -> None:
        """Send some bytes, or one of Arrow's buffers, to the file."""
        self.send(bytes(data))

    def close(self) -> None:
        """Do nothing, though Arrow expects the method."""


class TablePart:
    """Collects a task's output rows, and at the end writes one table file for each partition."""

    def __init__(self, design: TableDesign, settled_schema: str | None, scratch: Path) -> None:
        """Start with no rows. `settled_schema` is the whole table's, if an earlier run found it."""
        self.design, self.writer = design, TableWriter(design, scratch)
        if settled_schema:
            self.writer.schema = schemas.schema_from_text(settled_schema)

    def add(self, batch: Batch) -> None:
        """Add a batch of encoded rows to the task's part of the table."""
        self.writer.add(batch)

    def close(self, suffix: str, append: Callable[[str, bytes], None]) -> list[WrittenTable]:
        """Write the table's files through `append(name, data)`, and return their schema."""
        design, writer = self.design, self.writer
        if not writer.paths:
            return []
        layout = design.layout(writer.schema)
        if not (in_files := design.in_files(layout)):
            raise UserError("every column is one of --partition-by, so the files would be empty")
        for folder, blocks in writer.partitions(layout):
            name = f"{folder}part-{suffix}.{design.format.name}"
            sink: Any = _Sink(functools.partial(append, name))
            design.format.write(in_files, blocks, sink)
        return [(schemas.schema_as_text(writer.schema), writer.paths)]
