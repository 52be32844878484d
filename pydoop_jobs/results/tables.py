"""Records a result's columns in its manifest, and converts a result's pairs to a table's rows."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.lazy import pa
from pydoop_jobs.formats.manifest import Manifest
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.runner.preparing import Prepared
from pydoop_jobs.tables import columns, file_formats, hive, schemas
from pydoop_jobs.tables.stored import StoredTable
from pydoop_jobs.tables.writer import TableDesign, TableWriter

SAVED_FORMATS = {
    ".csv": file_formats.Csv(for_spreadsheets=True),
    ".jsonl": file_formats.JsonLines(keeps_types=False),
    ".ndjson": file_formats.JsonLines(keeps_types=False),
    ".parquet": file_formats.Parquet(),
}


def finish(prepared: Prepared, last: ResultFolder, schema: str | None, manifest: Manifest) -> None:
    """Record a result's column types in its manifest, and write an empty part if it has no rows."""
    if types := schemas.declared_types(prepared.job.column_types):
        manifest.column_types = schemas.schema_as_text(pa.schema(types))
    if table := prepared.for_tasks.table:
        assert schema
        layout = table.layout(schemas.schema_from_text(schema))
        paths = columns.common_paths(each for _, each in last.metadata.tables)
        stored = StoredTable(
            table.format.name, table.partition_by, schemas.schema_as_text(pa.schema(layout)), paths
        )
        manifest.table = stored._asdict()
        if not paths and _needs_empty_part(table, layout, prepared.specification.output or ""):
            table.format.write(layout, [], part := io.BytesIO())
            last.hdfs.write(f"{last.path}/part-m-00000.{table.format.name}", [part.getvalue()])


def _needs_empty_part(table: TableDesign, layout: file_formats.Layout, output: str) -> bool:
    """Return whether a table with no rows needs one empty file, so that other tools can open it.

    Among partitions, a part at another depth or of other types would spoil the whole table.
    """
    is_typed = layout.keys() == table.types.keys()
    return not table.partition_by and (is_typed or not hive.is_partition(output.rstrip("/")))


@dataclass(frozen=True)
class ResultTable:
    """A view of a result as a table with a row for each pair, for saving, Arrow and pandas."""

    folder: ResultFolder

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield each of the result's pairs as a dict by column name, reading them on demand."""
        names = self._design(file_formats.JsonLines(keeps_types=False)).names
        for pair in self._pairs():
            for run in columns.runs_of([pair], names):
                yield run.row(0)

    def write(self, suffix: str, file: IO[bytes], scratch: Path | None) -> None:
        """Write the table to a file, in the format that a name with this suffix has."""
        TableWriter(self._design(SAVED_FORMATS[suffix]), scratch).add_pairs(self._pairs()).write(
            file
        )

    def to_arrow(self) -> "pa.Table":
        """Return the table as Arrow's, in memory."""
        return TableWriter(self._design(file_formats.Parquet())).add_pairs(self._pairs()).to_arrow()

    def to_pandas(self) -> Any:
        """Return the table as a DataFrame, which also holds the values that Arrow cannot."""
        import pandas

        try:
            return self.to_arrow().to_pandas(maps_as_pydicts="strict", integer_object_nulls=True)
        except UserError:
            names = self._design(file_formats.Parquet()).names
            run = columns.joined(columns.runs_of(list(self._pairs()), names))
            columns.refuse_misspelt(run.columns, names)
            in_order = columns.ordered_names(run.columns, names)
            return pandas.DataFrame({name: run.column(name) for name in in_order}, dtype=object)

    def _pairs(self) -> Iterable[tuple[Any, Any]]:
        """Return the pairs, or for a stored table its rows, whose columns have names already."""
        return self.folder.pairs(as_rows=True)

    def _design(self, file_format: file_formats.FileFormat) -> TableDesign:
        manifest, stored = self.folder.manifest, self.folder.table
        if stored:
            types = stored.types()
            return TableDesign(file_format, list(types), types)
        types = {}
        if file_format.keeps_types and manifest.column_types:
            schema = schemas.schema_from_text(manifest.column_types)
            types = dict(zip(schema.names, schema.types, strict=True))
        return TableDesign(file_format, manifest.columns, types)
