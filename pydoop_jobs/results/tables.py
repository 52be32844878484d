"""What a manifest keeps of a result's columns."""

import io
from collections.abc import Mapping
from typing import Any

from pydoop_jobs.formats import arrow_columns
from pydoop_jobs.formats.lazy import pa
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.formats.stored_table import StoredTable, TableFormat
from pydoop_jobs.runner.preparing import Prepared


def finish(prepared: Prepared, last: ResultFolder, schema: str | None) -> dict[str, Any]:
    """Gives the manifest's entries. A table with no rows gets a part, for readers to open."""
    entries: dict[str, Any] = {}
    types = arrow_columns.arrow_types(prepared.job.column_types)
    if types:
        entries["column types"] = arrow_columns.schema_as_text(pa.schema(types))
    if table := prepared.for_tasks.table:
        paths = {name: path for _, own in last.metadata("tables") for name, path in own.items()}
        stored = StoredTable(table.name, table.partition_by, schema or "", paths)
        entries["table"] = stored._asdict()
        if not paths:
            names = prepared.job.columns or ["key", "value"]
            _write_empty_part(last, table, {name: types.get(name, pa.null()) for name in names})
    return entries


def _write_empty_part(last: ResultFolder, table: TableFormat, types: Mapping[str, Any]) -> None:
    from pydoop_jobs.worker.table_part import stored_schema, write_part

    whole = table._replace(partition_by=())
    write_part(whole, stored_schema(pa.schema(types), whole), [], part := io.BytesIO())
    last.hdfs.write(f"{last.path}/part-m-00000.{table.name}", [part.getvalue()])


def declared_types(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Arrow's types of the columns that the job gave one."""
    if "column types" not in manifest:
        return {}
    schema = arrow_columns.schema_from_text(manifest["column types"])
    return dict(zip(schema.names, schema.types, strict=True))
