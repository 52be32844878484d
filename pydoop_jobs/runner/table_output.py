"""Whether a result is a table and is compressed, and the one schema of a table's parts."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from hdfs_tools import codecs
from hdfs_tools.errors import UserError
from pydoop_jobs.formats import arrow_columns, hive
from pydoop_jobs.formats.printing import print_pair
from pydoop_jobs.formats.stored_table import FORMATS, TableFormat
from pydoop_jobs.programs import hadoop_settings as named
from pydoop_jobs.programs.program import Stage, Translation
from pydoop_jobs.runner.specification import JobSpecification

PARQUET_CODECS = ("snappy", "gzip", "zstd", "lz4", "brotli", "uncompressed")


def table_format(
    specification: JobSpecification, translation: Translation, conf: Mapping[str, str]
) -> TableFormat | None:
    """None for text."""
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
    for column in partition_by:
        if not hive.FOLDER.fullmatch(hive.folder_of(column, None)):
            raise UserError(f"--partition-by {column!r}: readers would take its folders for hidden")
    return TableFormat(name, partition_by, _inside_parquet(conf) if name == "parquet" else "")


def _implied(specification: JobSpecification, translation: Translation) -> str:
    suffix = PurePath(specification.output or "").suffix[1:].lower()
    # A job that prints its own lines, as a script does, may be writing CSV or JSON itself.
    is_pairs = translation.job.printer is print_pair and not translation.takes_any_setting
    if suffix == "parquet" or (suffix in FORMATS and (is_pairs or specification.partition_by)):
        return suffix
    return "parquet" if specification.partition_by else "text"


def codec_of(conf: Mapping[str, str]) -> str | None:
    """The class of the codec that Hadoop's settings ask for."""
    if not named.flag(conf, named.COMPRESS):
        return None
    if (codec := conf.get(named.CODEC, codecs.DEFAULT).strip()) not in codecs.IN_PARQUET:
        known = ", ".join(name.rpartition(".")[2] for name in codecs.IN_PARQUET)
        raise UserError(f"{named.CODEC}={codec}: it takes {codecs.PACKAGE} and one of {known}")
    return codec


def _inside_parquet(conf: Mapping[str, str]) -> str:
    if own := conf.get(named.PARQUET_CODEC, "").strip().lower():
        if own not in PARQUET_CODECS:
            raise UserError(f"{named.PARQUET_CODEC}={own}: it takes {', '.join(PARQUET_CODECS)}")
        return own.replace("uncompressed", "none")
    if named.COMPRESS not in conf:
        return "snappy"
    if (codec := codec_of(conf)) is None:
        return "none"
    if nearest := codecs.IN_PARQUET[codec]:
        return nearest
    raise UserError(f"Parquet has no {codec}: choose another in {named.CODEC}")


def common_schema(table: TableFormat, written: Sequence[Any]) -> tuple[str, bool]:
    """The schema for all tasks' rows, from their metadata, and whether each wrote that one."""
    from pydoop_jobs.worker.table_part import stored_schema

    schemas = list(map(arrow_columns.schema_from_text, dict.fromkeys(each for each, _ in written)))
    common = arrow_columns.common_schema(schemas)
    for name in table.partition_by if written else ():
        if name not in common.names:
            raise UserError(f"--partition-by {name}: the columns are {', '.join(common.names)}")
    stored = stored_schema(common, table)
    agree = all(stored_schema(each, table) == stored for each in schemas)
    return arrow_columns.schema_as_text(common), agree
