"""Reads a Parquet file's rows as the program that wrote them meant them."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from typing import Any

from pydoop_jobs.formats.lazy import LazyModule, pa, pc
from pydoop_jobs.tables.from_arrow import as_entries
from pydoop_jobs.tables.schemas import is_list

pq = LazyModule("pyarrow.parquet")

# From these on, the calendar of Hive 2 and Spark 2 agrees with Python's. Spark has the same limits.
FIRST_SAFE_DAY, FIRST_SAFE_MOMENT = date(1582, 10, 15), datetime(1900, 1, 1, tzinfo=UTC)
LEGACY_CALENDAR = (
    "an early date is in the Julian calendar of Hive and Spark 2, and would be read days off: "
    "have Spark write the table again with spark.sql.parquet.datetimeRebaseModeInWrite and "
    "int96RebaseModeInWrite set to CORRECTED"
)


class ParquetRows:
    """Reads a Parquet file's rows, allowing for the old timestamps of Hive and Spark."""

    def __init__(self, file: Any, metadata: Any = None) -> None:
        """Open the file. `metadata` is its parsed footer, if the caller has that already."""
        # In nanoseconds, Hive's usual 9999-12-31 would wrap round to 1816.
        self.file = pq.ParquetFile(
            file, metadata=metadata, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        notes = self.file.metadata.metadata or {}
        version = notes.get(b"org.apache.spark.version", b"3.1")
        is_hives = notes.get(b"writer.date.proleptic") == b"false"
        self.has_legacy_times = (
            is_hives or version < b"3" or b"org.apache.spark.legacyDateTime" in notes
        )
        self.has_legacy_int96 = (
            is_hives or version < b"3.1" or b"org.apache.spark.legacyINT96" in notes
        )
        are_int96 = [column.physical_type == "INT96" for column in self.file.schema]
        self.has_int96 = any(are_int96)
        self.types = {}
        if self.has_int96 and b"ARROW:schema" not in notes:  # Arrow's note says which have zones.
            leaves = iter(are_int96)
            self.types = {each.name: _in_utc(each.type, leaves) for each in self.file.schema_arrow}

    def batches(
        self, size: int, groups: Sequence[int] | None = None, columns: Sequence[str] | None = None
    ) -> Iterator["pa.Table"]:
        """Yield the rows, `size` at a time. INT96 times are instants, and so get the zone UTC."""
        for batch in self.file.iter_batches(size, groups, columns, use_threads=False):
            table = pa.Table.from_batches([batch])
            if self.types:
                table = table.cast(
                    pa.schema({name: self.types[name] for name in table.column_names})
                )
            yield table

    def misdated_rows(self, table: "pa.Table") -> dict[int, str]:
        """Return an error message, by row index, for each date in Hive's old Julian calendar."""
        causes: dict[int, str] = {}
        if self.has_legacy_times or (self.has_legacy_int96 and self.has_int96):
            for name, column in zip(table.column_names, table.columns, strict=True):
                for index in self._early(column.combine_chunks()):
                    causes.setdefault(index, f"in the column {name}, {LEGACY_CALENDAR}")
        return causes

    def _early(self, array: "pa.Array") -> list[int]:
        """Return the indices of the values that hold a date from before the calendars agree."""
        kind = array.type
        if pa.types.is_map(kind):
            return self._early(as_entries(array))
        if is_list(kind):
            inner = self._early(array.flatten())
            return pc.list_parent_indices(array).take(inner).to_pylist() if inner else []
        if pa.types.is_struct(kind):
            return [index for child in array.flatten() for index in self._early(child)]
        if pa.types.is_timestamp(kind) and kind.tz:
            return pc.indices_nonzero(pc.less(array, pa.scalar(FIRST_SAFE_MOMENT))).to_pylist()
        if pa.types.is_date(kind) and self.has_legacy_times:
            return pc.indices_nonzero(pc.less(array, pa.scalar(FIRST_SAFE_DAY))).to_pylist()
        return []


def _in_utc(kind: "pa.DataType", are_int96: Iterator[bool]) -> "pa.DataType":
    """Give the zone UTC to each INT96 leaf of a type. `are_int96` follows the file's leaves."""
    if pa.types.is_map(kind):
        return pa.map_(_in_utc(kind.key_type, are_int96), _in_utc(kind.item_type, are_int96))
    if pa.types.is_list(kind):
        return pa.list_(_in_utc(kind.value_type, are_int96))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_utc(field.type, are_int96)) for field in kind])
    return pa.timestamp("us", "UTC") if next(are_int96) else kind
