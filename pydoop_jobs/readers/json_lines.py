"""Reads JSON Lines, with a value on each line, and files that hold one JSON array."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import peeked
from hdfs_tools.text import TOO_LONG, Chunk, remember_count
from pydoop_jobs.formats.lazy import LazyModule, pa
from pydoop_jobs.readers import json_documents
from pydoop_jobs.readers.base import HEAD, InputScan, Piece, Source
from pydoop_jobs.readers.partitioned import PartitionedReader

msgspec = LazyModule("msgspec")
LINES_AT_ONCE = 500  # Their rows then stay in the processor's cache.


def _chunks(source: Source) -> Iterator[Chunk]:
    try:
        yield from source.chunks()
    except BadInput as bad:
        bad.cause = json_documents.TOO_LARGE if bad.cause == TOO_LONG else bad.cause
        raise


class _DocumentsWhole(InputScan):
    def __init__(self, files: Sequence[SourceFile], reader: "JsonLines") -> None:
        super().__init__(files)
        self.reader = reader

    def cut(self, whole: Piece, file: SourceFile, head: bytes, near: list[int]) -> list[Piece]:
        return [whole] if self.reader.is_document(head) else super().cut(whole, file, head, near)


@dataclass(frozen=True, eq=False, kw_only=True)
class JsonLines(PartitionedReader):
    """Reads each object of JSON Lines, or of a JSON array, as it is.

    Arrow's reader is not used, since it would give every row the keys and types of all the others.

    Args:
        columns: The keys to read. A row that lacks one of them has None for it.
        where: A value, or a list of values, for columns that are folders such as `year=2020`.
        types: The types of the columns that are folders.
        array: The key under which a file's one object has the array of rows.

    Example:
        >>> from pydoop_jobs import Step, testing
        >>> from pydoop_jobs.programs.stages import PassOn
        >>> testing.run(Step(PassOn, reader=JsonLines()), ['{"n": 4}']).pairs
        [(None, {'n': 4})]
    """

    array: str | None = None  # The key under which the file's object has the array of rows.

    imports = "msgspec.json"

    def is_document(self, start: bytes) -> bool:
        """Return whether a file with this start is one JSON document rather than JSON Lines."""
        return self.array is not None or json_documents.is_document(start)

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return _DocumentsWhole(files, self)

    def batches(self, source: Source) -> Iterator[list[Any]]:
        self.require_folders_for_types(source)
        from_folders = self.from_folders(source)
        start, source.stream = peeked(source.stream, HEAD)
        is_document = not source.piece.is_partial and self.is_document(start)
        for rows in (
            json_documents.batches(source, self.array) if is_document else self._of_lines(source)
        ):
            for name, value in from_folders.items():
                for row in rows:
                    row.setdefault(name, value)
            if self.columns is not None:
                rows = [{name: row.get(name) for name in self.columns} for row in rows]
            yield rows

    def _of_lines(self, source: Source) -> Iterator[list[Any]]:
        for chunk in _chunks(source):
            lines = chunk.data.split(b"\n")[:-1]
            remember_count(chunk.data, len(lines))
            for start in range(0, len(lines), LINES_AT_ONCE):
                yield self._rows(source, lines[start : start + LINES_AT_ONCE], chunk.line + start)

    def _rows(self, source: Source, lines: list[bytes], first: int) -> list[dict[str, Any]]:
        """Parse a chunk's lines of JSON. msgspec is quick and strict.

        Python's parser takes NaN too, and says what is wrong.
        """
        source.line_of = first.__add__
        with contextlib.suppress(ValueError, RecursionError):
            return list(map(msgspec.json.Decoder(dict).decode, lines))
        rows, numbers = [], []
        for number, line in enumerate(map(bytes.decode, lines), first):
            try:
                if line and not line.isspace():
                    rows.append(self._row(line))
                    numbers.append(number)
            except ValueError as cause:
                source.reject(number, str(cause), line)
        source.line_of = numbers.__getitem__
        return rows

    def _row(self, line: str) -> dict[str, Any]:
        try:
            row = json.loads(line)
        except json.JSONDecodeError as mistake:
            raise ValueError(
                f"in column {mistake.colno}, this is not JSON ({mistake.msg})"
            ) from None
        except RecursionError:
            raise ValueError("this is nested too deeply") from None
        if not isinstance(row, dict):
            raise ValueError("each line must hold one JSON object, in braces")
        return row

    def records(self, batch: list[Any]) -> Iterator[tuple[None, Any]]:
        return zip(repeat(None), batch)

    def glimpse(self, batch: list[Any], whole: bool = False) -> Any:
        return zip(batch, strict=True)

    def size(self, batch: list[Any]) -> int:
        return len(batch) * len(repr(batch[:1])) * 4  # Objects are several times their text.

    def join(self, batches: list[Any]) -> tuple[None, Any]:
        rows = [row for batch in batches for row in batch]
        try:
            return None, pa.Table.from_struct_array(pa.array(rows)) if rows else pa.table({})
        except (pa.ArrowException, OverflowError) as failure:
            raise UserError(f"the rows do not fit in a BlockMapper's table: {failure}") from None
