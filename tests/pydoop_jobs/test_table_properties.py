"""Every value of a table arrives unchanged or is refused, as we and other programs read it."""

import json
import re
import sys
import tempfile
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydoop.mapreduce.api import Mapper

from pydoop_jobs import Job, JobError, Step, run, testing, trace
from pydoop_jobs.formats import keys
from pydoop_jobs.readers import Csv, JsonLines, Parquet
from pydoop_jobs.readers.tables import Rows
from pydoop_jobs.tables.writer import TableDesign
from tests import tables
from tests.support import forks_each_time, needs_spark
from tests.tables import FORMATS, comparable

ANY_TABLE = tables.tables(whole_columns=[pa.uuid()])
# DuckDB reads a duration as a number, and needs pytz for a zone.
PORTABLE = [
    kind for kind in tables.SCALARS if not pa.types.is_duration(kind) and "tz=" not in str(kind)
]
IN_TEXT = [pa.bool_(), pa.int64(), pa.float64(), pa.string(), pa.date32(), pa.timestamp("us")]


class Identity(Mapper):
    def map(self, context):
        context.emit(context.key, context.value)


def mapped(reader, given):
    return [row for _, row in trace(Step(Identity, reader=reader), given).pairs]


def as_table(schema, rows):
    stored = pa.schema({x.name: getattr(x.type, "storage_type", x.type) for x in schema})
    rows = [{name: getattr(x, "bytes", x) for name, x in row.items()} for row in rows]
    return pa.Table.from_pylist(rows, stored).cast(schema)


def in_order(pairs):
    return comparable(sorted((row for _, row in pairs), key=lambda row: row["n"]))


def why_refused(schema, rows, partition_by):
    """The only refusals that these tables may get."""
    if partition_by and pa.types.is_nested(schema.field("x").type):
        return "cannot name a partition"
    if partition_by and any(row["x"] in ("", b"") for row in rows):
        return "cannot name a partition"
    return None


@pytest.mark.quick
@given(ANY_TABLE)
@settings(max_examples=30)
def test_a_mapper_gets_each_value_of_a_parquet_file(table):
    assert comparable(mapped(None, as_table(*table))) == comparable(table[1])


@pytest.mark.unit
@given(ANY_TABLE, st.sampled_from(list(FORMATS)), st.booleans(), st.booleans(), st.integers(0, 5))
@settings(max_examples=250)
def test_each_format_gives_back_what_was_written(table, kind, is_partitioned, is_declared, cut):
    (schema, rows), partition_by = table, ["x"] * is_partitioned
    types = dict(zip(schema.names, schema.types, strict=True)) if is_declared else {}
    design = TableDesign(FORMATS[kind], list(types), types, partition_by)
    with tempfile.TemporaryDirectory() as name:
        pairs = [(None, row) for row in mapped_in_place(schema, rows)]
        try:
            stored = tables.write_part(Path(name), design, [pairs[:cut], pairs[cut:]])
        except JobError as refusal:
            assert re.search(why_refused(schema, rows, partition_by) or "(?!)", str(refusal))
        else:
            assert in_order(tables.read_back(Path(name), stored)) == comparable(rows)


def mapped_in_place(schema, rows):
    """The rows as a mapper gets them, with no task."""
    return list(Rows(as_table(schema, rows)).dicts(0, len(rows)))


@given(table=ANY_TABLE, kind=st.sampled_from(["text", *FORMATS]), is_partitioned=st.booleans())
@settings(max_examples=20, suppress_health_check=list(HealthCheck))
def test_an_identity_job_on_hadoop(here, table, kind, is_partitioned):
    (schema, rows), partition_by = table, ["x"] * (is_partitioned and kind != "text")
    if rows and why_refused(schema, rows, partition_by):
        partition_by = []
    result = run(Step(Identity), as_table(*table), format=kind, partition_by=partition_by)
    assert in_order(result.pairs) == in_order(run(Step(Identity), result).pairs) == comparable(rows)


def duckdbs_rows(query):
    relation = duckdb.sql(f"select * from {query} order by n")
    return [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]


def written(folder, kind, schema, rows):
    types = dict(zip(schema.names, schema.types, strict=True))
    pairs = [(None, row) for row in mapped_in_place(schema, rows)]
    tables.write_part(Path(folder), TableDesign(FORMATS[kind], list(types), types), [pairs])
    return f"{folder}/part-m-00000.{kind}"


def has_rows(table):
    return bool(table[1])


@pytest.mark.quick
@given(tables.tables(PORTABLE).filter(has_rows))
@forks_each_time
def test_duckdb_and_pandas_read_our_parquet_and_we_read_theirs(table):
    schema, rows = table
    with tempfile.TemporaryDirectory() as folder:
        ours = written(folder, "parquet", schema, rows)
        assert comparable(duckdbs_rows(f"'{ours}'")) == comparable(rows)
        duckdb.sql(f"copy (from '{ours}') to '{folder}/duckdb.parquet'")
        pd.read_parquet(ours, dtype_backend="pyarrow").to_parquet(f"{folder}/pandas.parquet")
        for theirs in ("duckdb", "pandas"):
            assert comparable(mapped(Parquet(), f"{folder}/{theirs}.parquet")) == comparable(rows)


FLAT = (
    tables.tables(IN_TEXT)
    .filter(has_rows)
    .filter(lambda table: not any(map(pa.types.is_nested, table[0].types)))
)
PYTHONS = dict(zip(IN_TEXT, [bool, int, float, str, date, datetime], strict=True))


def as_csv_has_them(rows):
    """CSV from other programs does not tell None from empty text, or from NaN."""
    return [{name: None if x == "" or x != x else x for name, x in row.items()} for row in rows]


@pytest.mark.quick
@given(FLAT)
@forks_each_time
def test_duckdb_and_pandas_read_our_text_formats_and_we_read_theirs(table):
    schema, rows = table
    source = as_table(schema, rows)
    relation = duckdb.from_arrow(source)
    declared = dict(zip(relation.columns, map(str, relation.types), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        as_csv, as_json = (written(folder, kind, schema, rows) for kind in ("csv", "jsonl"))
        options = f"columns={declared}, header=1, auto_detect=0, allow_quoted_nulls=0"
        assert comparable(duckdbs_rows(f"read_csv('{as_csv}', {options})")) == comparable(rows)
        from_json = duckdbs_rows(f"read_json('{as_json}', columns={declared})")
        assert comparable(from_json) == comparable(rows)
        texts = [field.name for field in schema if field.type == pa.string()]
        frame = pd.read_csv(as_csv, dtype=str, keep_default_na=False)
        assert frame[texts].values.tolist() == [[row[x] or "" for x in texts] for row in rows]

        relation.write_csv(f"{folder}/duckdb.csv")
        pd.DataFrame(rows, dtype=object).to_csv(
            f"{folder}/pandas.csv", index=False, lineterminator="\r\n"
        )
        types = {field.name: PYTHONS[field.type] for field in schema}
        reader = Csv(types=types, separator=",", decimal=".", formula_marks=False)
        for theirs in ("duckdb", "pandas"):
            found = as_csv_has_them(mapped(reader, f"{folder}/{theirs}.csv"))
            assert comparable(found) == comparable(as_csv_has_them(rows))
        duckdb.sql(
            f"copy (select {', '.join(['n', *texts])} from source) to '{folder}/duckdb.json'"
        )
        expected = [{name: row[name] for name in ["n", *texts]} for row in rows]
        assert mapped(JsonLines(), f"{folder}/duckdb.json") == expected


SPARKS = """
from pyspark.sql import SparkSession
from pyspark.sql.functions import lit

spark = SparkSession.builder.config("spark.sql.session.timeZone", "America/New_York").getOrCreate()
noon = "timestamp'2024-01-15 12:00'"
rows = spark.range(1).selectExpr(
    "1 n", f"{noon} at", f"map('a', array({noon})) m", "decimal(1.5) d", "'x/y' shop"
).withColumn("text", lit('say "no"'))
rows.write.partitionBy("shop").parquet("sparks")
rows.select("n", "text").write.csv("sparks-csv", escape='"')
spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
days = spark.sql("select explode(array(date'2000-01-01', date'1500-01-01')) day")
days.coalesce(1).write.parquet("old")
ours = spark.read.parquet("ours").selectExpr("n", "unix_seconds(at)", "m", "string(d)", "shop")
print([tuple(row) for row in ours.sort("n").collect()])
as_csv = spark.read.csv("ours-csv", header=True, escape='"', multiLine=True)
print([row.text for row in as_csv.collect()])
"""


@needs_spark
def test_spark_reads_ours_and_we_read_sparks(user):
    noon = datetime(2024, 1, 15, 17, tzinfo=UTC)
    ours = [
        {"n": 1, "at": noon, "m": {1: "a"}, "d": Decimal("1.50"), "shop": "x/y"},
        {"n": 2, "at": None, "m": None, "d": Decimal("1000.5"), "shop": None},
    ]
    for name, design, rows in (
        ("ours", TableDesign(FORMATS["parquet"], partition_by=["shop"]), ours),
        ("ours-csv", TableDesign(FORMATS["csv"]), [{"n": 1, "text": 'a "b",\nc'}]),
    ):
        (user.folder / name).mkdir()
        tables.write_part(user.folder / name, design, [[(None, row) for row in rows]])
    user.env["SPARK_LOCAL_IP"] = "127.0.0.1"
    printed = user.invoke("-c", SPARKS, command=[sys.executable]).stdout.splitlines()
    assert list(map(eval, printed)) == [
        [
            (1, int(noon.timestamp()), {1: "a"}, "1.5" + "0" * 17, "x/y"),
            (2, None, None, "1000.5" + "0" * 17, None),
        ],
        ['a "b",\nc'],
    ]
    assert mapped(Parquet(), user.folder / "sparks") == [
        {"n": 1, "at": noon, "m": {"a": [noon]}, "d": 2, "text": 'say "no"', "shop": "x/y"}
    ]
    texts = mapped(Csv(names=["n", "text"]), user.folder / "sparks-csv")
    assert texts == [{"n": "1", "text": 'say "no"'}]
    with pytest.raises(JobError, match=r"in row 2, in the column day, .*Julian"):
        mapped(Parquet(), user.folder / "old")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pa.array([0, 3_000_000, 1], pa.date32()), "years 1 to 9999"),
        (pa.array([[0], [2**62], []], pa.list_(pa.timestamp("us"))), "years 1 to 9999"),
        (pa.array([[], [(1, 1), (1, 2)], None], pa.map_(pa.int8(), pa.int8())), "one key twice"),
        (pa.array([0, 1, 1000], pa.time64("ns")), "nanoseconds"),
    ],
)
def test_a_value_that_python_cannot_hold_is_a_bad_record(column, cause):
    table = pa.table({"n": [1, 2, 3], "x": column})
    with pytest.raises(JobError, match=f"in row 2, in the column x, .*{cause}"):
        mapped(None, table)
    assert [row["n"] for _, row in trace(Step(Identity), table, skip_bad=True).pairs] == [1, 3]


@pytest.mark.quick
def test_a_column_that_only_newer_files_have_is_none_in_the_older(tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "1")
    pq.write_table(pa.table({"a": [2], "b": [3]}), tmp_path / "2")
    assert mapped(Parquet(columns=["b"]), tmp_path) == [{"b": None}, {"b": 3}]
    with pytest.raises(JobError, match="no file has the column c"):
        mapped(Parquet(columns=["c"]), tmp_path)


@pytest.mark.quick
def test_a_readers_arguments_are_applied_to_a_table_or_a_result_or_refused():
    table = pa.table({"a": [1], "b": [2]})
    assert mapped(Parquet(columns=["b"]), table) == [{"b": 2}]
    earlier = testing.run(Step(Identity), ["a"])
    for given_, reader in [
        (table, Parquet(where={"a": 2})),
        (table, Csv(types={"a": str})),
        (earlier, Csv(columns=["a"])),
    ]:
        with pytest.raises(JobError, match=r"=\.\.\.\) is for files"):
            testing.run(Step({"in": Identity}, reader=reader), {"in": given_})


@pytest.mark.unit
def test_a_schema_names_and_types_the_columns():
    job = Job(Step(Identity), columns=pa.schema({"a": pa.int8(), "b": pa.string()}))
    assert (job.columns, job.column_types["a"]) == (["a", "b"], pa.int8())
    assert json.loads(tables.saved(".jsonl", [(Decimal("1.50"), 1)]))["key"] == "1.50"


NUMBERS = st.one_of(
    st.decimals(-(10**30), 10**30, places=25),
    st.integers(-(2**70), 2**70),
    st.floats(-1e30, 1e30),
    st.floats(-(2.0**99), 2.0**99, width=32).map(Decimal),
    st.sampled_from([0.1, Decimal("0.1"), Decimal("0.10"), 1, Decimal("1.0"), Decimal("-0")]),
)


@pytest.mark.unit
@given(st.lists(NUMBERS, min_size=2, max_size=6))
def test_decimal_keys_sort_among_the_other_numbers(numbers):
    numbers += [Decimal(numbers[0]), Decimal(numbers[1]).next_plus()] if numbers[1] else []
    for one in numbers:
        for other in numbers:
            codes, exact = (keys.encode(one), keys.encode(other)), (Fraction(one), Fraction(other))
            assert (codes[0] < codes[1]) == (exact[0] < exact[1])
