"""Reads Parquet, split by row group. A task is sent only the columns that it reads."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import Ranges
from pydoop_jobs.formats.lazy import LazyModule, pa
from pydoop_jobs.readers.base import InputScan, Piece, Source
from pydoop_jobs.readers.tables import Rows, TableReader
from pydoop_jobs.tables.parquet_files import ParquetRows

pq = LazyModule("pyarrow.parquet")
MAGIC = b"PAR1"
BATCH_ROWS = 1 << 15


@dataclass(frozen=True, eq=False, kw_only=True)
class Parquet(TableReader):
    """Reads each row of Parquet as a dict.

    Args:
        columns: The names of the columns to read. The default is all of them.
        where: A value, or a list of values, for columns that are folders such as `year=2020`.
        types: The types of the columns that are folders.

    Example:
        >>> Parquet(columns=["shop", "amount"], where={"year": 2020}).columns
        ['shop', 'amount']
    """

    unpacks = False
    imports = "pyarrow.parquet"

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return _RowGroups(files, self.columns)

    def batches(self, source: Source) -> Iterator[Rows]:
        if not source.piece.ranges:  # The file has no rows.
            return
        self.require_folders_for_types(source)
        group: _RowGroup = source.piece.hint
        constants = dict.fromkeys(self.columns or ()) | self.from_folders(source)
        try:
            for rows in _read(source, group):
                yield rows.with_constants(constants, self.columns)
        except (pa.ArrowException, OSError) as failure:
            cause = f"row group {group.number} is damaged ({failure})"
            raise BadInput(source.name, 0, cause) from None


class _RowGroup(NamedTuple):
    """What a task needs to read one row group."""

    footer: bytes
    file_size: int
    number: int
    first_row: int
    columns: Sequence[str] | None


@functools.lru_cache(1)
def _parsed(footer: bytes) -> Any:
    """Parse a footer once for all of a file's row groups, each of which it describes."""
    return pq.read_metadata(pa.BufferReader(footer))


def _read(source: Source, group: _RowGroup) -> Iterator[Rows]:
    def reject(first_row: int, index: int, cause: str) -> None:
        source.reject(0, f"in row {first_row + index}, {cause}", "")

    sent = {start: source.stream.read(end - start) for start, end in source.piece.ranges}
    ranges = Ranges(group.file_size, lambda start, end: sent[start].ljust(end - start, b"\0"))
    file, first_row = ParquetRows(ranges, _parsed(group.footer)), group.first_row
    for table in file.batches(BATCH_ROWS, [group.number], group.columns):
        misdated = file.misdated_rows(table)
        # Each run of good rows is a batch, so that rows keep their numbers.
        for before, after in itertools.pairwise([-1, *sorted(misdated), len(table)]):
            source.line_of = (start := first_row + before + 1).__add__
            yield Rows(table[before + 1 : after], reject=functools.partial(reject, start))
            if after in misdated:
                reject(first_row, after, misdated[after])
        first_row += len(table)


class _RowGroups(InputScan):
    def __init__(self, files: Sequence[SourceFile], columns: Sequence[str] | None) -> None:
        super().__init__(files)
        self.columns = columns
        self.found: set[str] = set()  # The columns of the files that have been searched for one.
        self.unsearched = (file for file in reversed(files) if file.size)

    def _any_file_has(self, column: str) -> bool:
        """Return whether any of the input's Parquet files has a column, searching from the last."""
        while column not in self.found and (file := next(self.unsearched, None)):
            self.found.update(self._footer(file)[1].schema.to_arrow_schema().names)
        return column in self.found

    def format_pieces(self, whole: Piece, file: SourceFile) -> list[Piece]:
        if not file.size:
            return [whole]
        footer, metadata = self._footer(file)
        names = metadata.schema.to_arrow_schema().names
        for missing in set(self.columns or ()) - {*names, *whole.partition}:
            if not self._any_file_has(missing):
                cause = f"no file has the column {missing}. This has {', '.join(names)}"
                raise BadInput(file.name, 0, cause)
        # With no column at all, the number of rows would be lost.
        columns = [name for name in self.columns or names if name in names] or names[:1]
        for name in columns:
            if names.count(name) > 1:
                raise BadInput(file.name, 0, f"two columns are called {name}")
        starts = tuple(f"{name}." for name in columns)
        pieces, first_row = [], 1
        for number, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups))):
            if not group.num_rows:
                continue
            chunks = map(group.column, range(group.num_columns))
            ranges = tuple(
                _range(chunk) for chunk in chunks if f"{chunk.path_in_schema}.".startswith(starts)
            )
            hint = _RowGroup(footer, file.size, number, first_row, self.columns and columns)
            pieces.append(
                whole._replace(start=ranges[0][0], end=ranges[-1][1], ranges=ranges, hint=hint)
            )
            first_row += group.num_rows
        return pieces or [whole._replace(end=0)]

    def _footer(self, file: SourceFile) -> tuple[bytes, Any]:
        end = b"".join(file.pieces(max(0, file.size - 8)))
        try:
            if not end.endswith(MAGIC):
                raise ValueError("it lacks Parquet's footer")
            start = max(0, file.size - 8 - int.from_bytes(end[:4], "little"))
            footer = MAGIC + b"".join(file.pieces(start))
            return footer, pq.read_metadata(pa.BufferReader(footer))
        except (ValueError, OSError) as failure:
            raise BadInput(file.name, 0, f"this is not a whole Parquet file ({failure})") from None


def _range(chunk: Any) -> tuple[int, int]:
    start = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]))
    return start, start + chunk.total_compressed_size
