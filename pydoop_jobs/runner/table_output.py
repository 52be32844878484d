"""Decides whether a result is a table and how it is compressed, and settles a table's schema."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from hdfs_tools import codecs
from hdfs_tools.errors import UserError
from pydoop_jobs.formats.printing import print_pair
from pydoop_jobs.programs import hadoop_settings as named
from pydoop_jobs.programs.program import Stage, Translation
from pydoop_jobs.runner.specification import JobSpecification

if TYPE_CHECKING:
    from pydoop_jobs.tables.writer import TableDesign

FORMATS = ("parquet", "csv", "jsonl")
NOT_WRITTEN = ("orc", "avro", "arrow", "feather", "xlsx", "xls", "ods", "delta")
PARQUET_CODECS = ("snappy", "gzip", "zstd", "lz4", "brotli", "uncompressed")


def table_design(
    specification: JobSpecification, translation: Translation, conf: Mapping[str, str]
) -> "TableDesign | None":
    """Return the format, columns and partitioning of the result, or None if it is plain text."""
    partition_by = list(dict.fromkeys(specification.partition_by))
    name = specification.format or _implied(specification, translation)
    if name not in ("text", *FORMATS):
        raise UserError(f"--format {name}: it takes text, {', '.join(FORMATS)}")
    if name == "text":
        if partition_by:
            raise UserError(f"--partition-by is for a table: give --format {', '.join(FORMATS)}")
        return None
    if translation.java.keys() & {"mapper", "outputformat"}:
        raise UserError(f"Java writes this job's records, so they cannot be {name}")
    if specification.stage in (Stage.MAP_ONLY, Stage.GROUPED):
        raise UserError("--map-only and --grouped write text: give --format text")
    if named.SEPARATOR in conf:
        raise UserError(f"the setting {named.SEPARATOR} is for text, and the result is {name}")
    from pydoop_jobs.tables import file_formats, hive, schemas
    from pydoop_jobs.tables.writer import TableDesign

    for column in partition_by:
        if not hive.FOLDER.fullmatch(hive.folder_of(column, None)):
            raise UserError(f"--partition-by {column!r}: readers would take its folders for hidden")
    file_format: file_formats.FileFormat
    if name == "parquet":
        file_format = file_formats.Parquet(_inside_parquet(conf))
    else:
        file_format = file_formats.Csv() if name == "csv" else file_formats.JsonLines()
    types = schemas.declared_types(translation.job.column_types)
    return TableDesign(file_format, translation.job.columns, types, partition_by)


def _implied(specification: JobSpecification, translation: Translation) -> str:
    suffix = PurePath(specification.output or "").suffix[1:].lower()
    if suffix in NOT_WRITTEN and "outputformat" not in translation.java:
        raise UserError(
            f"--output {specification.output}: .{suffix} cannot be written. End the name in "
            f".{', .'.join(FORMATS)}, or say what the folder is to hold with --format."
        )
    # A job that prints its own lines, as a script does, may be writing CSV or JSON itself.
    is_pairs = translation.job.printer is print_pair and not translation.is_foreign
    if suffix == "parquet" or (suffix in FORMATS and (is_pairs or specification.partition_by)):
        return suffix
    return "parquet" if specification.partition_by else "text"


def codec_of(conf: Mapping[str, str]) -> str | None:
    """Return the Java class of the output codec that Hadoop's settings ask for, or None."""
    if not named.flag(conf, named.COMPRESS):
        return None
    if (codec := conf.get(named.CODEC, codecs.DEFAULT).strip()) not in codecs.IN_PARQUET:
        known = ", ".join(name.rpartition(".")[2] for name in codecs.IN_PARQUET)
        raise UserError(f"{named.CODEC}={codec}: it takes {codecs.PACKAGE} and one of {known}")
    return codec


def _inside_parquet(conf: Mapping[str, str]) -> str:
    if chosen := conf.get(named.PARQUET_CODEC, "").strip().lower():
        if chosen not in PARQUET_CODECS:
            raise UserError(f"{named.PARQUET_CODEC}={chosen}: it takes {', '.join(PARQUET_CODECS)}")
        return chosen.replace("uncompressed", "none")
    if named.COMPRESS not in conf:
        return "snappy"
    if (codec := codec_of(conf)) is None:
        return "none"
    if nearest := codecs.IN_PARQUET[codec]:
        return nearest
    raise UserError(f"Parquet has no {codec}: choose another in {named.CODEC}")


def common_schema(table: "TableDesign", written: Sequence[Any]) -> tuple[str, bool]:
    """Return the schema of all tasks' rows, and whether every task's files already fit that.

    `written` has the schema that each task reported for its file.
    """
    from pydoop_jobs.tables import columns, schemas

    found = list(map(schemas.schema_from_text, dict.fromkeys(each for each, _ in written)))
    common = schemas.common_schema(found)
    if written:
        columns.refuse_misspelt(common.names, table.names)
    layout = table.layout(common)
    for name in table.partition_by if written else ():
        if name not in layout:
            raise UserError(f"--partition-by {name}: the columns are {', '.join(layout)}")

    def fits(own: Mapping[str, Any]) -> bool:
        headers = (table.format.header(table.in_files(each)) for each in (own, layout))
        kinds = ((own.get(name, "null"), layout[name]) for name in table.partition_by)
        return next(headers) == next(headers) and all(one in ("null", all_) for one, all_ in kinds)

    return schemas.schema_as_text(common), all(fits(table.layout(each)) for each in found)
