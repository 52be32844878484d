"""Results that are tables or are compressed, and one key of a result."""

import json
from collections import Counter, namedtuple
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow.dataset as ds
import pytest
from pydoop.mapreduce.api import Mapper, Reducer

from hdfs_tools.hdfs import Hdfs
from pydoop_jobs import Job, JobError, Result, Step, run
from pydoop_jobs.readers import Parquet

PLACES = ["Oslo", "a/b: 50%", None]
COMPRESS = "mapreduce.output.fileoutputformat.compress"


def sale(n):
    note = ['say "no",\nthen', "", None, "=é"][n % 4]
    return n, {"place": PLACES[n % 3], "price": n / 2, "day": date(2020, 1, n), "note": note}


SALES = list(map(sale, range(1, 13)))


class Sales(Mapper):
    def map(self, context):
        context.emit(*sale(int(context.value)))


class Evaluated(Mapper):
    def map(self, context):
        context.emit(*eval(context.value, {"datetime": datetime, "Decimal": Decimal}))


class PassOn(Mapper):
    def map(self, context):
        context.emit(context.key, context.value)


class Same(Reducer):
    def reduce(self, context):
        for value in context.values:
            context.emit(context.key, value)


class Nulls(Mapper):
    def map(self, context):
        context.emit("a", 1)
        context.emit(None, 2)


def lines(user, items):
    return user.write("in.txt", "".join(f"{item}\n" for item in items))


def fetched(user, result):
    user.shell(f"hadoop fs -get {result.path} table")
    return user.folder / "table"


@pytest.mark.parametrize("partition_by", [[], ["place"]])
@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl"])
def test_a_table_is_read_back_by_us_and_by_others(here, kind, partition_by):
    job = Job(Step(Sales, reducer=Same, reducers=2), columns=["n"])
    output = f"{here.own}.{kind}"
    result = run(job, lines(here, range(1, 13)), output=output, partition_by=partition_by)
    in_order = sorted if partition_by else list
    assert in_order(result.pairs) == SALES
    assert sorted(run(Step(PassOn), result).pairs) == SALES
    assert result.get(5) == [SALES[4][1]]
    assert here.invoke("show", output, "--key", 5).stdout == f"5\t{SALES[4][1]}\n"
    assert "Reduce output records = 12" in here.invoke("report", output).stdout

    folder, expected = fetched(here, result), [(n, row["place"], row["price"]) for n, row in SALES]
    arrow = ds.dataset(folder, format=kind.rstrip("l"), partitioning="hive").to_table(
        ["n", "place", "price"]
    )
    found = [(row["n"], row["place"] or None, row["price"]) for row in arrow.to_pylist()]
    assert sorted(found) == expected
    query = f"select n, place, price from '{folder}/**/*.{kind}' order by n"
    assert duckdb.sql(query).fetchall() == expected
    result.remove()
    assert not here.names(output)


def test_pandas_and_our_own_reader_take_the_folder(here):
    job = Job(Step(Sales), columns=["n"])
    result = run(job, lines(here, range(1, 13)), partition_by="day", engine="yarn")
    frame = pd.read_parquet(fetched(here, result)).sort_values("n")
    assert list(frame.day) == [str(row["day"]) for _, row in SALES]
    read = run(Step(PassOn, reader=Parquet(types={"day": date})), f"hdfs:{result.path}")
    assert [row for _, row in read.pairs] == [{"n": n} | row for n, row in SALES]
    here.shell("stop-yarn.sh")


def test_tasks_that_meet_different_types_write_one_schema(here, capsys):
    here.write("in/1", "1, {'a': 1, 'b': None, 'c': None}")
    here.write("in/2", "2, {'b': datetime(2020, 1, 2, 3), 'a': 0.5, 'd': [1]}")
    result = run(Step(Evaluated), "in", format="parquet", settings={"mapreduce.job.maps": 2})
    assert "running again" in capsys.readouterr().err
    parts = ds.dataset(fetched(here, result)).get_fragments()
    one, other = (part.physical_schema for part in parts)
    assert one == other and [str(kind) for kind in one.types[1:4]] == [
        "double",
        "timestamp[us]",
        "string",
    ]
    assert result.get(1) == [{"a": 1.0, "b": None, "c": None, "d": None}]


@pytest.mark.parametrize(
    ("kind", "value"),
    [(int, 1.5), (int, "1"), (str, 1), (str, b"a"), (date, 5), (float, 2**60 + 1), (float, True)],
)
def test_a_value_that_does_not_fit_fails_with_its_row(here, kind, value):
    job = Job(Step(Evaluated), columns={"name": str, "amount": kind})
    text = lines(here, ["'good', None", ("bad", value)])
    with pytest.raises(JobError, match=r"the column amount is .* in the row \{'name': 'bad'"):
        run(job, text, output=f"{here.own}/t.parquet")
    assert not here.names(here.own)


def test_no_rows_and_a_misspelt_column(here):
    job = Job(Step(Evaluated), columns={"name": str, "amount": int})
    result = run(job, lines(here, []), format="parquet")
    assert list(result.pairs) == []
    assert ds.dataset(fetched(here, result)).schema.types == ["string", "int64"]
    with pytest.raises(JobError, match="--partition-by nme: the columns are name, amount"):
        run(job, lines(here, [("a", 1)]), partition_by="nme")


def test_a_table_with_a_strangers_file_is_never_replaced(here):
    submit = ["submit", "--job", "wordcount", "--input", lines(here, "ab"), "--output", here.own]
    submit += ["--partition-by", "token", "--overwrite"]
    here.invoke(*submit)
    here.invoke(*submit)
    here.put(f"{here.own}/token=a/notes.txt", b"mine")
    assert "never replaced" in here.refusal(*submit)
    assert "not removed" in here.refusal("remove", here.own)


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [
        ("Default", "deflate"),
        ("Gzip", "gz"),
        ("BZip2", "bz2"),
        ("Snappy", "snappy"),
        ("Lz4", "lz4"),
    ],
)
def test_compressed_text(here, codec, suffix):
    pairs = [(n, "long" * 100_000 if n == 3 else str(n)) for n in range(9)] + [(9, [1])]
    settings = {COMPRESS: True, f"{COMPRESS}.codec": f"org.apache.hadoop.io.compress.{codec}Codec"}
    job = Job(Step(Evaluated), Step(PassOn, reducer=Same, reducers=2))
    result = run(job, lines(here, pairs), settings=settings)
    assert here.names(result.path)[-1] == f"part-r-00001.{suffix}"
    assert list(result.pairs) == sorted(run(Step(PassOn), result).pairs) == pairs
    assert result.get(4) == ["4"]
    text = [f"{key}\t{value}" for key, value in pairs]
    assert here.invoke("show", result.path).stdout.splitlines() == text
    assert sorted(here.shell(f"hadoop fs -text '{result.path}/p*'").stdout.splitlines()) == text
    assert sorted(line for _, line in run(Step(PassOn), result.path).pairs) == text


def test_compressed_tables(here):
    settings = {COMPRESS: True, f"{COMPRESS}.codec": "org.apache.hadoop.io.compress.GzipCodec"}
    text = lines(here, [("a", 1)])
    result = run(Step(Evaluated), text, format="csv", settings=settings)
    assert here.names(result.path)[-1] == "part-m-00000.csv.gz" and list(result.pairs) == [("a", 1)]
    result = run(Step(Evaluated), text, format="parquet", settings=settings)
    (part,) = ds.dataset(fetched(here, result)).get_fragments()
    assert part.metadata.row_group(0).column(0).compression == "GZIP"


class Spread(Mapper):
    def map(self, context):
        for n in range(200_000):
            context.emit(f"k{n % 1000}" if n % 2 else 7, n if n < 150_000 else (n, "late"))


def test_one_key_is_found_by_seeking(here, monkeypatch):
    result = run(Step(Spread, reducer=Same, reducers=2), lines(here, "a"))
    expected = {key: [value for own, value in result.pairs if own == key] for key in (7, "k501")}
    assert result.get(7.0) == expected[7] and len(expected[7]) == 100_000
    read, pieces = [], Hdfs.pieces
    monkeypatch.setattr(
        Hdfs, "pieces", lambda *given: (read.append(len(x)) or x for x in pieces(*given))
    )
    assert result.get("k501") == expected["k501"] and result.get("k500") == []
    assert sum(read) < here.hdfs.size(result.path) / 2
    assert here.invoke("show", result.path, "--key", 7).stdout.count("\n") == 100_000
    assert "has no key 'k'" in here.refusal("show", result.path, "--key", "k")


def test_a_key_that_the_reducer_changed_is_found_too(here):
    here.invoke("submit", "--job", "frequency", "--input", lines(here, "abb"), "--output", here.own)
    assert Result.open(here.own).get("b") == [2]
    assert here.invoke("show", here.own, "--key", "a").stdout == "a\t1\n"


def test_a_result_cannot_become_a_partition_of_another(user):
    job = ["submit", "--job", "wordcount", "--format", "parquet", "--output"]
    user.invoke(*job, user.own, "--partition-by", "count")
    assert "inside the result" in user.refusal(*job, f"{user.own}/day=1/hour=2")


def test_pandas_reads_a_null_partition_as_the_manual_says(here):
    result = run(Job(Step(Nulls), columns=["shop", "n"]), lines(here, [1]), partition_by=["shop"])
    hive = ds.partitioning(flavor="hive")
    assert pd.read_parquet(fetched(here, result), partitioning=hive)["shop"].isna().sum() == 1


Leg = namedtuple("Leg", "dest origin")


class Legs(Mapper):
    def map(self, context):
        context.emit(Leg(dest="D", origin="O"), Counter("aab"))


@pytest.mark.parametrize("kind", ["parquet", "csv", "text"])
def test_named_fields_are_matched_by_name_and_a_counter_is_one_column(here, kind):
    job = Job(Step(Legs), columns=["origin", "dest", "seen"])
    result = run(job, lines(here, "a"), format=kind)
    assert list(result.pairs) == [(("D", "O"), {"a": 2, "b": 1})]
    assert result.to_pandas().values.tolist() == [["O", "D", {"a": 2, "b": 1}]]
    result.save("legs.jsonl")
    expected = '{"origin": "O", "dest": "D", "seen": {"a": 2, "b": 1}}'
    assert json.loads((here.folder / "legs.jsonl").read_text()) == json.loads(expected)


@pytest.mark.parametrize(
    ("pairs", "arguments", "message"),
    [
        ([(None, {"orgin": "O"})], {}, "names origin, which no row has, and not orgin"),
        ([(1, dict.fromkeys(map(str, range(2001)), 1))], {}, "2,000 columns"),
        ([("", 1)], {"partition_by": "origin"}, "cannot name a partition"),
        ([("a", 1), ("b", "one")], {"format": "csv"}, "int64 and others are string"),
        ([("a", 1)], {"output": "x.orc", "format": None}, r"\.orc cannot be written"),
    ],
)
def test_what_a_table_would_change_is_refused(here, pairs, arguments, message):
    job = Job(Step(Evaluated), columns=["origin"])
    with pytest.raises(JobError, match=message):
        run(job, lines(here, pairs), **{"format": "parquet", "output": here.own} | arguments)
    assert not here.names(here.own)


def test_days_are_read_together_also_with_an_empty_one(here):
    days = {1: [("a", Decimal("1.50"))], 2: [], 3: [("b", Decimal("1000.50"))]}
    for day, pairs in days.items():
        job = Job(Step(Evaluated), columns=["shop", "sum"])
        run(job, lines(here, pairs), output=f"{here.own}/day={day}", partition_by="shop")
    assert list(Result.open(f"{here.own}/day=2").pairs) == []
    here.shell(f"hadoop fs -get {here.own} days")
    expected = [Decimal("1.5"), Decimal("1000.5")]
    assert list(pd.read_parquet("days")["sum"]) == expected
    query = "select sum from read_parquet('days/**/*.parquet', hive_partitioning=1) order by day"
    assert [each for (each,) in duckdb.sql(query).fetchall()] == expected


def test_equal_numbers_from_two_tasks_share_a_partition(here):
    here.write("in/1", "1, 'a'")
    here.write("in/2", "1.0, 'b'")
    result = run(Step(Evaluated), "in", partition_by="key", settings={"mapreduce.job.maps": 2})
    assert [name for name in here.names(result.path) if "=" in name] == ["key=1.0"]
    assert list(result.pairs) == [(1, "a"), (1, "b")]
