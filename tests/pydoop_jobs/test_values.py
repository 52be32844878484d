"""What a job emitted is read back as it was, and a table keeps it or says why it cannot."""

import dataclasses
import io
import ipaddress
import json
import math
import sys
from collections import Counter, deque
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydoop.mapreduce.api import Mapper

from pydoop_jobs import JobError, Result, Step, run, testing
from pydoop_jobs.engines.simulated.approximate_equality import MagnitudeWatcher, first_difference
from pydoop_jobs.tables import writer
from tests.pydoop_jobs.test_readers import Rows
from tests.pydoop_jobs.test_run import Same, emitting
from tests.tables import as_arrow, saved

NOON = datetime(2020, 1, 2, 12, 30)
NANO = "2020-01-02T12:30:00.000000001"


def test_another_librarys_values_are_the_users_to_read(here):
    stamp = pa.scalar(NOON.replace(tzinfo=UTC), pa.timestamp("us", "UTC")).as_py()
    pairs = [(1, stamp), (2, ipaddress.ip_address("10.0.0.1")), (3, pd.Series({"a": 1, "b": 2}))]
    result = run(emitting(pairs), here.write("1.txt", "a"))
    for read in (result, run(Step(Same), result)):
        assert repr(list(read.pairs)) == repr(pairs)
    result.save("saved.jsonl")
    assert list(map(json.loads, (here.folder / "saved.jsonl").read_text().splitlines())) == [
        {"key": 1, "value": "2020-01-02 12:30:00+00:00"},
        {"key": 2, "value": "10.0.0.1"},
        {"key": 3, "a": 1, "b": 2},
    ]


def test_a_result_from_elsewhere_runs_no_code(here):
    result = run(emitting([(1, ipaddress.ip_address("10.0.0.1"))]), here.write("1.txt", "a"))
    [marker] = (name for name in here.names(result.path) if name.startswith("_pydoop-jobs-"))
    side = f".pydoop-jobs/results/{marker.removeprefix('_pydoop-jobs-2-')}"
    here.shell(f"hdfs dfs -mkdir {here.own}; hdfs dfs -cp '{side}/*' '{result.path}/p*' {here.own}")
    for use in (lambda other: list(other.pairs), lambda other: run(Step(Same), other)):
        with pytest.raises(JobError, match=r"ipaddress\.IPv4Address is neither plain data"):
            use(Result.open(here.own))


POINTS = """
    import collections
    from pydoop_jobs import Result, run
    from pydoop_jobs.worker.reducing import PassOn

    class Same(Mapper):
        def map(self, context):
            context.emit(context.key, context.value)
"""
MAKES = """
    Point = collections.namedtuple("Point", "x y")

    class Makes(Mapper):
        def map(self, context):
            context.emit("p", Point(1, 2))

    job = Job(Step(Makes))
"""


@pytest.mark.parametrize("made_by", ["a script", "submit"])
def test_a_jobs_own_class_goes_into_another_programs_job(user, made_by):
    user.write("1.txt", "a\n")
    again = "\n    print(*run(Step(Same, reducer=PassOn), {}).pairs)"
    if made_by == "submit":
        user.result("--job", user.job(POINTS + MAKES), "--input", "1.txt", "--output", user.own)
    else:
        first = user.job(POINTS + MAKES + again.format(f"run(job, '1.txt', output={user.own!r})"))
        assert user.invoke(first, command=[sys.executable]).stdout == "('p', Point(x=1, y=2))\n"
    other = user.job(POINTS + again.format(f"Result.open({user.own!r})"), "other.py")
    assert user.invoke(other, command=[sys.executable]).stdout == "('p', Point(x=1, y=2))\n"


@pytest.mark.unit
def test_a_dataframes_named_index_is_a_column():
    frame = pd.DataFrame({"x": ["a", "b", "c"]}, index=pd.RangeIndex(1, 4, name="id"))
    assert [row["id"] for _, row in testing.run(Step(Rows), frame).pairs] == [1, 2, 3]
    with pytest.raises(JobError, match=r"the table cannot be an input: .* column x"):
        testing.run(Step(Rows), pd.DataFrame({"x": [1, "a"]}))


@pytest.mark.unit
@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ([NOON.replace(tzinfo=UTC), NOON.replace(tzinfo=timezone(timedelta(hours=2)))], None),
        ([np.datetime64(NOON, "ns"), np.datetime64(NANO)], [NOON, pd.Timestamp(NANO)]),
        ([NOON, pd.Timestamp(NANO)], None),
        ([np.timedelta64(2000, "ns")], [timedelta(microseconds=2)]),
        ([1, 2.5, math.inf], None),
        ([1, 2**63], None),
        ([0, Decimal("1.5"), Decimal("100.25")], None),
        ([[], [("a", 1)]], [[], [{"_1": "a", "_2": 1}]]),
        ([Counter(), Counter("aab")], [[], [("a", 2), ("b", 1)]]),
    ],
)
def test_parquet_keeps_each_value(monkeypatch, batch, values, kept):
    monkeypatch.setattr(writer, "PAIRS_AT_ONCE", batch)
    file = io.BytesIO(saved(".parquet", enumerate(values), ["n", "x"]))
    assert pq.read_table(file)["x"].to_pylist() == (kept or values)


@pytest.mark.unit
@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize(
    "values",
    [
        [date(2020, 1, 1), NOON],
        [NOON, NOON.replace(tzinfo=UTC)],
        [True, 2],
        ["a", b"b"],
        [2**70, 1],
        [-1, 2**63],
        [2**53 + 1, 0.5],
        [Decimal(1) / 3],
        [Decimal("0.1"), 0.1],
        [[date(2020, 1, 1), NOON]],
        [np.datetime64("2020-01-01"), np.int64(3)],
        [ipaddress.ip_address("10.0.0.1")],
        ["\udc80"],
    ],
)
def test_parquet_refuses_what_it_would_change(monkeypatch, batch, values):
    monkeypatch.setattr(writer, "PAIRS_AT_ONCE", batch)
    with pytest.raises(JobError, match="the column x"):
        saved(".parquet", enumerate(values), ["n", "x"])


@pytest.mark.unit
def test_text_formats_keep_times_and_infinity():
    pairs = list(enumerate([np.datetime64(NANO), np.datetime64("2020-01-02", "ns"), -math.inf]))
    assert saved(".csv", pairs).decode().splitlines()[1:] == [
        "0,2020-01-02 12:30:00.000000001",
        "1,2020-01-02 00:00:00",
        "2,-inf",
    ]
    assert json.loads(saved(".jsonl", pairs).splitlines()[2])["value"] == -math.inf


@pytest.mark.unit
def test_a_saved_file_spells_cells_as_a_tables_part_does():
    assert saved(".csv", [(True, ["a"])]) == b'key,value\r\ntrue,"[""a""]"\r\n'


@pytest.mark.unit
def test_what_parquet_cannot_hold_is_a_message():
    with pytest.raises(JobError, match="Parquet cannot hold"):
        saved(".parquet", [(1, [{}])])


def test_nanoseconds_need_no_pandas(user):
    times = pa.array([1_577_968_200 * 10**9 + more for more in (0, 1)], pa.timestamp("ns", "UTC"))
    pq.write_table(pa.table({"at": times}), user.folder / "t.parquet")
    user.write("pandas.py", "raise ImportError")
    job = user.job("""
        from pydoop_jobs.readers import Parquet

        class Times(Mapper):
            def map(self, context):
                context.emit(context.value["at"], context.value["at"].hour)

        job = Job(Step(Times, reader=Parquet(), sort_values=True))
    """)
    assert user.result("--job", job, "--input", "t.parquet").splitlines() == [
        "2020-01-02 12:30:00+00:00\t12",
        "2020-01-02 12:30:00.000000001+00:00\t12",
    ]


@pytest.mark.unit
@pytest.mark.parametrize(
    "column",
    [
        pd.period_range("2020-01", periods=2, freq="M"),
        [date(2020, 1, 1), datetime(2020, 1, 1, 5)],
        [{"a": 1}, {"b": 2}],
    ],
)
def test_a_dataframe_that_arrow_would_change_is_refused(column):
    with pytest.raises(JobError, match="the column when"):
        testing.run(Step(PassOnRow), pd.DataFrame({"when": column}))


class PassOnRow(Mapper):
    def map(self, context):
        context.emit("row", context.value)


@pytest.mark.unit
def test_a_dataframes_vectors_and_gaps_arrive():
    frame = pd.DataFrame({"point": [np.array([1.0, 2.0]), None], "tags": [("a",), ["b"]]})
    assert [row for _, row in testing.run(Step(PassOnRow), frame).pairs] == [
        {"point": [1.0, 2.0], "tags": ["a"]},
        {"point": None, "tags": ["b"]},
    ]


@pytest.mark.unit
def test_a_missing_value_is_null():
    pairs = [("a", {"n": 3, "v": np.datetime64("2020-01-01")}), ("b", {"n": pd.NA, "v": pd.NaT})]
    expected = {"key": ["a", "b"], "n": [3, None], "v": [date(2020, 1, 1), None]}
    assert as_arrow(pairs).to_pydict() == expected


@pytest.mark.unit
def test_a_column_that_only_a_late_row_has_is_in_every_format(monkeypatch):
    monkeypatch.setattr(writer, "PAIRS_AT_ONCE", 2)
    pairs = [("a", 1), ("b", 2), ("=c", {"late": 0.5, "value": 2.5})]
    assert saved(".csv", pairs) == b"key,value,late\r\na,1,\r\nb,2,\r\n'=c,2.5,0.5\r\n"
    assert json.loads(saved(".jsonl", pairs).splitlines()[1]) == {"key": "b", "value": 2}
    expected = {"key": ["a", "b", "=c"], "value": [1, 2, 2.5], "late": [None, None, 0.5]}
    in_parquet = pq.read_table(io.BytesIO(saved(".parquet", pairs)))
    assert in_parquet.to_pydict() == as_arrow(pairs).to_pydict() == expected


@dataclasses.dataclass(slots=True)
class Holder:
    content: object


class Bare:
    __slots__ = ("content",)

    def __init__(self, content):
        self.content = content


def circle(content):
    items = [content]
    items.append(Holder(items))
    return items


@pytest.mark.unit
@pytest.mark.parametrize(
    "make",
    [
        lambda number: Holder(np.arange(3) * number),
        lambda number: deque([np.arange(3) * number]),
        lambda number: Holder([number, math.nan, Decimal("NaN"), complex("nan")]),
        lambda number: np.ones(2, np.longdouble) * number,
        Bare,
        circle,
    ],
)
def test_a_test_compares_any_value_by_its_contents(make):
    one, copy, other = ([("key", make(number))] for number in (1.0, 1.0, 2.0))
    MagnitudeWatcher(None).emitted("mapper", None, *one[0])
    assert first_difference(one, copy, 0) is None
    assert "became" in first_difference(one, other, 0)
