"""Writes a table of pairs, for a task's part, for `--save` and for `to_arrow`.

Any row may bring another column or type, so rows wait on disk until the last has been seen.
"""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.lazy import pa
from pydoop_jobs.tables import columns, hive, schemas
from pydoop_jobs.tables.columns import Run
from pydoop_jobs.tables.file_formats import FileFormat, Layout, Parquet, column_array, row_groups
from pydoop_jobs.tables.from_arrow import values_of
from pydoop_jobs.tables.values import CannotHold

MAX_PARTITIONS = 10_000
PAIRS_AT_ONCE = 2048  # So many stay in the processor's cache.
Pair = tuple[Any, Any]


class Batch(NamedTuple):
    """Some rows of a table, encoded as bytes, with their schema and their partitions.

    It holds none of the job's objects, so any process can unpickle it.
    """

    paths: Mapping[str, columns.Path]
    schema: "pa.Schema | None"  # None if the format keeps no types.
    partitions: "pa.Table | None"  # A row for each block. None if the table has no partitions.
    blocks: list[bytes]


@dataclass(frozen=True)
class TableDesign:
    """What is known of an output table in advance: its format, columns and partitioning."""

    format: FileFormat
    names: Sequence[str] = ()  # As `Job(columns=...)` gives them.
    types: Mapping[str, "pa.DataType"] = field(default_factory=dict)
    partition_by: Sequence[str] = ()

    def encode(self, pairs: Sequence[Pair]) -> Iterator[Batch]:
        """Convert pairs to batches of encoded rows. Raise UserError if a value would change."""
        runs: Iterable[Run] = columns.runs_of(pairs, self.names)
        for run in [columns.joined(runs)] if self.format.has_one_layout else runs:
            if not run.columns and self.format.keeps_types:
                raise UserError(f"a table needs a column, and the pair {pairs[0]!r:.100} has none")
            yield self._batch(run)

    def layout(self, found: "pa.Schema") -> dict[str, "pa.DataType"]:
        """Return the table's final columns and types, from its rows and from the declaration."""
        types = dict(zip(found.names, found.types, strict=True)) | {**self.types}
        return {name: types.get(name, pa.null()) for name in self.column_names(found.names)}

    def column_names(self, found: Iterable[str]) -> list[str]:
        """Return the table's column names in order, from those found in rows and those declared."""
        return columns.ordered_names(found, self.names) or ["key", "value"]

    def in_files(self, layout: Layout) -> Layout:
        """Return the columns that go inside the files, without those that folder names hold."""
        return {name: kind for name, kind in layout.items() if name not in self.partition_by}

    def _batch(self, run: Run) -> Batch:
        all_rows = [range(run.rows)]
        if not self.format.keeps_types:
            return Batch(run.paths, None, None, self.format.encode(run, {}, all_rows))
        types = {name: self._type_of(run, name) for name in run.columns}
        stored = {name: each for name, each in run.columns.items() if name not in self.partition_by}
        if not isinstance(self.format, Parquet):  # Text is written as the declared type has it.
            for name in stored.keys() & self.types.keys():
                stored[name] = _as_declared(run, name, types[name])
        partitions, rows = self._partitions(run, types) if self.partition_by else (None, all_rows)
        blocks = self.format.encode(run._replace(columns=stored), types, rows)
        return Batch(run.paths, pa.schema(types), partitions, blocks)

    def _type_of(self, run: Run, name: str) -> "pa.DataType":
        try:
            return self.types[name] if name in self.types else schemas.type_of(run.columns[name])
        except CannotHold as cause:
            raise schemas.refusal(name, cause) from None

    def _partitions(self, run: Run, types: Layout) -> tuple["pa.Table", list[Any]]:
        """Return the distinct values of the partitions' columns, and the rows that have each."""
        arrays = {}
        for name in self.partition_by:
            kind = types.get(name, pa.null())
            if pa.types.is_nested(kind):
                raise UserError(f"the column {name} is {kind}, which cannot name a partition")
            arrays[name] = column_array(run, name, kind)
        rows: dict[Any, list[int]] = defaultdict(list)
        codes = (_codes(array) for array in arrays.values())
        for index, code in enumerate(zip(*codes, strict=True)):
            rows[code].append(index)
        return pa.table(arrays).take([each[0] for each in rows.values()]), list(rows.values())


def _codes(array: "pa.Array") -> list[int | None]:
    """Return a number for each value of an array, which equal values share."""
    if pa.types.is_null(array.type):
        return [None] * len(array)
    return getattr(array, "storage", array).dictionary_encode().indices.to_pylist()


def _as_declared(run: Run, name: str, kind: "pa.DataType") -> Sequence[Any]:
    array = column_array(run, name, kind)
    # A decimal column would give each value as many zeros as its scale has room for.
    return run.columns[name] if pa.types.is_decimal(kind) else values_of(array)


class TableWriter:
    """Buffers a table's rows on disk, and writes them once all columns and types are known."""

    def __init__(self, design: TableDesign, scratch: Path | None = None) -> None:
        """Start an empty table. Its rows wait in the folder `scratch`, or in the system's."""
        self.design = design
        self.paths: dict[str, columns.Path] = {}
        self.schema = pa.schema([]) if design.format.keeps_types else None
        self._spool = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        # The offset and the size of each block, by the values of its partition.
        self._spans: dict[tuple[Any, ...], list[tuple[int, int]]] = defaultdict(list)

    def add(self, batch: Batch) -> None:
        """Add a batch of encoded rows to the table."""
        if self.design.format.has_one_layout:
            self.paths = columns.common_paths([self.paths, batch.paths])
        if self.schema is not None and batch.schema != self.schema:
            self.schema = schemas.common_schema([self.schema, batch.schema])
        partitions: Iterable[tuple[Any, ...]] = [()]
        if batch.partitions is not None:
            partitions = zip(*map(values_of, batch.partitions.columns), strict=True)
        for values, block in zip(partitions, batch.blocks, strict=True):
            self._spans[values].append((self._spool.tell(), len(block)))
            self._spool.write(block)
        if len(self._spans) > MAX_PARTITIONS:
            raise UserError(
                f"a task may write {MAX_PARTITIONS:,} partitions, and "
                f"{', '.join(self.design.partition_by)} has more values"
            )

    def add_pairs(self, pairs: Iterable[Pair]) -> "TableWriter":
        """Add a row to the table for each `(key, value)` pair, and return this writer."""
        remaining = iter(pairs)
        while some := list(itertools.islice(remaining, PAIRS_AT_ONCE)):
            for batch in self.design.encode(some):
                self.add(batch)
        return self

    def _whole_layout(self) -> Layout:
        """Return the table's final columns and types, once all its rows have been added."""
        if self.paths:
            columns.refuse_misspelt(self.paths, self.design.names)
        if self.schema is None:
            return dict.fromkeys(self.design.column_names(self.paths))
        return self.design.layout(self.schema)

    def write(self, file: IO[bytes]) -> None:
        """Write all the rows to one file. The table must have no partitions."""
        with self._spool:
            self.design.format.write(self._whole_layout(), self._blocks(self._spans[()]), file)

    def to_arrow(self) -> "pa.Table":
        """Return all the rows as an Arrow table. The format must be Parquet, with no partitions."""
        schema = Parquet().header(self._whole_layout())
        with self._spool:
            groups = row_groups(schema, self._blocks(self._spans[()]))
            return pa.concat_tables([schema.empty_table(), *groups])

    def partitions(self, layout: Layout) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Yield each partition's folder, such as `year=2020/`, with its blocks of encoded rows.

        A folder is named in its column's final type, so that `1` and `1.0` share one.
        """
        texts = []
        for place, name in enumerate(self.design.partition_by):
            run = Run(len(self._spans), {name: [values[place] for values in self._spans]})
            final = values_of(column_array(run, name, layout.get(name, pa.null())))
            texts.append([f"{hive.folder_of(name, value)}/" for value in final])
        by_folder: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for spans, *folders in zip(self._spans.values(), *texts, strict=True):
            by_folder["".join(folders)] += spans
        with self._spool:
            for folder in sorted(by_folder):
                yield folder, self._blocks(sorted(by_folder[folder]))

    def _blocks(self, spans: Iterable[tuple[int, int]]) -> Iterator[bytes]:
        for start, size in spans:
            self._spool.seek(start)
            yield self._spool.read(size)
