"""Parquet, split by row group. A task is sent only the columns that it reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import Ranges
from pydoop_jobs.formats.lazy import LazyModule, pa
from pydoop_jobs.readers.base import InputScan, Piece, Source
from pydoop_jobs.readers.tables import Rows, TableReader

pq = LazyModule("pyarrow.parquet")
MAGIC = b"PAR1"
BATCH_ROWS = 1 << 15


@dataclass(frozen=True, eq=False, kw_only=True)
class Parquet(TableReader):
    """A row is a dict of its columns, or of `columns` alone."""

    unpacks = False
    imports = "pyarrow.parquet"

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return _RowGroups(files, self.columns)

    def batches(self, source: Source) -> Iterator[Rows]:
        if not source.piece.ranges:  # The file has no rows.
            return
        self.require_folders_for_types(source)
        footer, size, group, first_row, columns = source.piece.hint
        from_folders = self.from_folders(source)
        sent = {start: source.stream.read(end - start) for start, end in source.piece.ranges}
        ranges = Ranges(size, lambda start, end: sent[start].ljust(end - start, b"\0"))
        try:
            metadata = pq.read_metadata(pa.BufferReader(footer))
            # In nanoseconds, Hive's usual 9999-12-31 would wrap round to 1816.
            file = pq.ParquetFile(
                ranges, metadata=metadata, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
            for batch in file.iter_batches(BATCH_ROWS, [group], columns, use_threads=False):
                source.line_of = first_row.__add__
                yield Rows(pa.Table.from_batches([batch])).with_constants(
                    from_folders, self.columns
                )
                first_row += len(batch)
        except (pa.ArrowException, OSError) as failure:
            raise BadInput(source.name, 0, f"row group {group} is damaged ({failure})") from None


class _RowGroups(InputScan):
    def __init__(self, files: Sequence[SourceFile], columns: Sequence[str] | None) -> None:
        super().__init__(files)
        self.columns = columns

    def own_pieces(self, whole: Piece, file: SourceFile) -> list[Piece]:
        if not file.size:
            return [whole]
        footer, metadata = self._footer(file)
        names = metadata.schema.to_arrow_schema().names
        for missing in set(self.columns or ()) - {*names, *whole.partition}:
            raise BadInput(file.name, 0, f"it has no column {missing}, only {', '.join(names)}")
        # With no column at all, the number of rows would be lost.
        columns = [name for name in self.columns or names if name in names] or names[:1]
        for name in columns:
            if names.count(name) > 1:
                raise BadInput(file.name, 0, f"two columns are called {name}")
        starts = tuple(f"{name}." for name in columns)
        pieces, first_row = [], 1
        for number, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups))):
            chunks = map(group.column, range(group.num_columns))
            ranges = tuple(
                _range(chunk) for chunk in chunks if f"{chunk.path_in_schema}.".startswith(starts)
            )
            if group.num_rows:
                hint = footer, file.size, number, first_row, columns if self.columns else None
                pieces.append(
                    whole._replace(start=ranges[0][0], end=ranges[-1][1], ranges=ranges, hint=hint)
                )
            first_row += group.num_rows
        return pieces or [whole._replace(end=0)]

    def _footer(self, file: SourceFile) -> tuple[bytes, Any]:
        end = b"".join(file.pieces(max(0, file.size - 8)))
        try:
            if not end.endswith(MAGIC):
                raise ValueError("it does not end as one does")
            start = max(0, file.size - 8 - int.from_bytes(end[:4], "little"))
            footer = MAGIC + b"".join(file.pieces(start))
            return footer, pq.read_metadata(pa.BufferReader(footer))
        except (ValueError, OSError) as failure:
            raise BadInput(file.name, 0, f"this is not a whole Parquet file ({failure})") from None


def _range(chunk: Any) -> tuple[int, int]:
    start = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]))
    return start, start + chunk.total_compressed_size
