"""CSV, JSON lines and Parquet."""

import calendar
import csv
import io
import json
import re
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydoop.mapreduce.api import Mapper

from hdfs_tools.errors import BadInput
from pydoop_jobs import Step, run, testing
from pydoop_jobs.readers import Csv, JsonLines, Parquet
from pydoop_jobs.readers.csv import cutting, dates
from tests import tables
from tests.support import forks_each_time
from tests.task_constants import with_constants

TYPES = {"id": int, "rating": float}
ROWS = [{"id": 1, "title": "Up, Up", "rating": 3.5}, {"id": 20, "title": "é", "rating": None}]


class Rows(Mapper):
    def map(self, context):
        context.emit("row", context.value)


def rows(reader, given):
    return [row for _, row in testing.run(Step(Rows, reader=reader), given).pairs]


@pytest.mark.quick
@pytest.mark.parametrize(
    "saved",
    [
        'id,title,rating\n1,"Up, Up",3.5\n20,é,\n',
        '\ufeffID,title,Rating \r\n1,"Up, Up",3.5\r\n\r\n20,é,NA',
        "sep=;\nFilms;;\n;;\nid;title;rating\n1;Up, Up;3,5\n;;\n20;é;\n",
        "Films, 2020\nid\ttitle\trating\t\n1.0\tUp, Up\t3.5\t\n20\té\t\t\n",
        'id, title, rating\n1, "Up, Up", 3.5\n20, é, \n',
    ],
)
def test_a_file_as_people_save_it(saved):
    assert rows(Csv(types=TYPES), saved) == ROWS
    assert [row["title"] for row in rows(Csv(), saved)] == ["Up, Up", "é"]


ZONED = ["2020-01-02 03:04+01:00", "2020-01-02 03:04-05:00", "2020-01-02 03:04"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        (float, ["1.234,50", "2.500"], [1234.5, 2500.0]),
        (float, ["2.500", "7", "0,5"], [2500.0, 7.0, 0.5]),
        (float, ["2.500", "0.125", "1,234.5"], [2.5, 0.125, 1234.5]),
        (int, ["1", "2", ""], [1, 2, None]),
        (int, ["1.234", "1.234.567", "n/a", "12,0"], [1234, 1234567, None, 12]),
        (date, ["25/12/85", "01/02/03"], [date(1985, 12, 25), date(2003, 2, 1)]),
        (date, ["1851-10-18", "9999-12-31"], [date(1851, 10, 18), date.max]),
        (date, ["25-Dec-70", "18 October 1851"], [date(1970, 12, 25), date(1851, 10, 18)]),
        (
            datetime,
            ["3/4/2020 1:30 PM", "3/25/2020"],
            [datetime(2020, 3, 4, 13, 30), datetime(2020, 3, 25)],
        ),
        (json.loads, ['{"a":1}', '{"b":2}', "[1]", "2.5", "1"], [{"a": 1}, {"b": 2}, [1], 2.5, 1]),
        (datetime.fromisoformat, ZONED, list(map(datetime.fromisoformat, ZONED))),
        (str.upper, ["NA", "null", ""], ["NA", "NULL", None]),
    ],
)
def test_a_column_has_one_notation_and_a_function_its_own_values(kind, cells, values):
    text = "id;x\n" + "".join(f"7;{cell}\n" for cell in cells)
    assert repr([row["x"] for row in rows(Csv(types={"x": kind}), text)]) == repr(values)


@pytest.mark.quick
@pytest.mark.parametrize("maps", [1, 4])
@pytest.mark.parametrize("separator", ";\t")
def test_the_last_row_of_a_long_file_settles_its_first(maps, separator):
    mapper = with_constants(Rows, {"hdfs_tools.text.CHUNK": 20_000})
    cells = ["2.500", *["7"] * 20_000, "1.234,5"]
    text = f"id{separator}x\n" + "".join(f"row{separator}{cell}\n" for cell in cells)
    step = Step(mapper, reader=Csv(types={"x": float}))
    pairs = testing.run(step, text, {"mapreduce.job.maps": maps}).pairs
    assert [row["x"] for _, row in pairs] == [2500.0, *[7.0] * 20_000, 1234.5]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("reader", "text", "expected"),
    [
        (Csv(), "word\napple\nWord\nword\n", [["apple"], ["Word"], ["word"]]),
        (Csv(), "a,b\nA,B\n", [["A", "B"]]),
        (Csv(names=["n", "a", "b"]), "alice,,\nbob,x,y\n", [["alice", "", ""], ["bob", "x", "y"]]),
        (Csv(names=["word"]), "word\n", [["word"]]),
        (Csv(), "name,\nbob,x\n", [["bob", "x"]]),
        (Csv(types={"n": int}), "n,s\n1,a\nn,s\n2,b\n", [[1, "a"], [2, "b"]]),
        (Csv(repeats_header=True), "n,s\n1,a\nn,s\n", [["1", "a"]]),
        (Csv(repeats_header=True), "n\xa0,s\n1,a\nn\xa0,s\n", [["1", "a"]]),
        (Csv(repeats_header=True), "n,s\n1,a\n\u2003n,s\x1f\n", [["1", "a"]]),
        (Csv(repeats_header=False), "n,s\nn,s\n", [["n", "s"]]),
        (Csv(title_lines=1), "Our towns,\ntown,land\nOslo,Norway\n", [["Oslo", "Norway"]]),
        (Csv(title_lines=0), "2019,2020\n1,2\n", [["1", "2"]]),
        (Csv(columns=["id"]), "id,name,name\n1,a,b\n", [["1"]]),
        (Csv(types={"x": float}), "x,y\n2.500,a\n", [[2.5, "a"]]),
        (Csv(types={"x": int}), 'x,y\n"2,500",a\n', [[2500, "a"]]),
        (Csv(types={"x": float}, decimal=","), "x;y\n2.500;a\n", [[2500.0, "a"]]),
    ],
)
def test_no_row_is_dropped_for_its_looks(reader, text, expected):
    assert [list(row.values()) for row in rows(reader, text)] == expected


@pytest.mark.unit
@pytest.mark.parametrize("reader", [Csv, JsonLines, Parquet])
def test_one_name_is_not_taken_for_its_letters(reader):
    with pytest.raises(TypeError, match=r"columns=\['name'\]"):
        reader(columns="name")


@pytest.mark.unit
def test_names_columns_and_other_types():
    types = {"day": date, "at": datetime, "seen": bool, "tags": lambda text: text.split("|")}
    reader = Csv(names=["n", *types], columns=list(types), types=types)
    [row] = rows(reader, "7,25/03/2020,2020-03-25 14:30+01:00,Yes,a|b\n")
    assert list(row.values()) == [
        date(2020, 3, 25),
        datetime(2020, 3, 25, 13, 30),
        True,
        ["a", "b"],
    ]
    assert rows(Csv(), 'word\n"one, two"\nthree\n')[0] == {"word": "one, two"}


@pytest.mark.unit
@pytest.mark.parametrize(
    ("reader", "text", "cause"),
    [
        (
            Csv(types=TYPES),
            "id,rating\n1,2\n2,good\n",
            "line 3: in the column rating, 'good' is not",
        ),
        (Csv(types=TYPES), 'id,rating\n1,"1,234"\n', "line 2: .* decimal comma or a thousands"),
        (Csv(types=TYPES), "id,score\n1,2\n", "line 1: no header with the columns id and rating"),
        (Csv(), "1,2\n3,4\n", "line 1: this looks like a row"),
        (Csv(), "name,city\nAa, B,Paris\nCc, D,Rome\n", "line 1: this line has 2 fields, and the"),
        (Csv(), "id,name\n1,Aa, B\n2,Cc\n", "line 2: the header has 2 fields, and this row"),
        (Csv(), "full name\nAa, B\nCc, D\n", "line 1: .* quote each field that holds a ','"),
        (Csv(), "Our towns,\ntown,land\nOslo,Norway\n", r"line 1: .*Csv\(title_lines=1\)"),
        (Csv(), "a,b;c\n1,2;3\n", r"line 1: .*Csv\(separator="),
        (Csv(), "a,b\nx,y\na,b\n", "line 3: .*repeats_header=True"),
        (Csv(types={"id": int}), "id,name,name\n1,a,b\n", "two columns are called name"),
        (Csv(types={"n": int}), "n\n1\n0x10\n", "line 3: .*'0x10' is not a whole number"),
        (Csv(types={"n": int}), "n\n1_000\n", "line 2: .* is not a whole number"),
        (Csv(types={"n": int}), "n,m\n2.5,a\n", "line 2: .* is not a whole number"),
        (Csv(types={"x": float}), "x;y\n1;a\n2.500;b\n", "line 3: .*decimal="),
        (Csv(types={"x": float}), "x;y\n1,5;a\n2,5;a\n2.5;b\n", "line 4: .*a decimal comma"),
        (Csv(types={"x": {"a": 1}.__getitem__}), "x\na\nb\n", "line 3: .*raised KeyError"),
        (Csv(types={"t": datetime}), "t\n2020-01-02 03:04Z\n2020-01-02 03:04\n", "time zone"),
        (Csv(names=["n", "a", "b"]), "alice\nbob,1,2\n", "line 1: .* this row has 1"),
        (Csv(), '"x","y"\n"one",1,2\n"two",3,4\n', "line 1: this line has 2 fields"),
        (Csv(types={"n": int}), 'n,m\n1,a\n"2\n3",b\n', "line 3: .* is not a whole number"),
        (Csv(types={"d": date}), "d\n2000-02-29\n1900-02-29\n", "line 3: .*1900-02-29"),
        (Csv(types={"t": datetime}), "t\n2024-02-29 01:02:03 x\n", "'2024-02-29 01:02:03 x' is"),
        (Csv(), "a,a\n3,4\n", "line 1: two columns are called a"),
        (Csv(), 'a,b\n1,"x\ny"\n3\n5,6\n', "line 4: the header has 2 fields"),
        (JsonLines(), '{"a": 1}\n\n{"a": }\n', "line 3: in column 7"),
        (JsonLines(), "[1]\n", "one JSON object"),
        (Parquet(), "a,b\n", "not a whole Parquet file"),
    ],
)
def test_what_cannot_be_read_is_named(reader, text, cause):
    with pytest.raises(BadInput, match=cause):
        rows(reader, text)


@pytest.mark.unit
@pytest.mark.parametrize("title", ["Our towns\n", "Towns\n\n", "Towns,\n,\n", "# towns\n"])
def test_a_title_above_a_table_of_words(title):
    assert rows(Csv(), f"{title}town,land\nOslo,Norway\n") == [{"town": "Oslo", "land": "Norway"}]


@pytest.mark.quick
@given(st.lists(st.text("'=+-@1a ", max_size=4), min_size=1))
@forks_each_time
def test_what_was_saved_as_csv_reads_back_the_same(texts):
    saved = [{"n": "x", "@text": text} for text in texts]
    text = tables.saved(".csv", [(row, None) for row in saved]).decode()
    assert rows(Csv(formula_marks=True), text) == saved


cells = st.text('ab,"\n', max_size=12).map("x{}".format)


@pytest.mark.quick
@given(st.lists(st.tuples(cells, cells), min_size=1), st.integers(1, 9), st.sampled_from([8, 1000]))
@forks_each_time
def test_quoted_line_ends_wherever_the_split_falls(table, splits, window):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([("k", "v"), *table])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cutting, "WINDOW", window)
        step = Step(Rows, reader=Csv(separator=","))
        pairs = testing.run(step, text.getvalue(), {"mapreduce.job.maps": splits}).pairs
    assert [(row["k"], row["v"]) for _, row in pairs] == table


@pytest.mark.unit
def test_json_rows_keep_their_own_keys_and_types():
    text = '{"a": 1, "when": "2020-01-01"}\n{"a": 1.5, "b": [null]}\n'
    assert (
        repr(rows(JsonLines(), text)) == "[{'a': 1, 'when': '2020-01-01'}, {'a': 1.5, 'b': [None]}]"
    )
    assert rows(JsonLines(columns=["b"]), text) == [{"b": None}, {"b": [None]}]


def test_parquet_is_split_by_row_group_and_only_its_columns_are_read(here):
    table = pa.table(
        {"n": range(3000), "wide": [f"{n:x}" * 99 for n in range(3000)], "in": [{"x": 1}] * 3000}
    )
    pq.write_table(table, "t.parquet", row_group_size=500, compression="none")
    step = Step(Rows, reader=Parquet(columns=["n", "in"]))
    result = run(step, "t.parquet", settings={"mapreduce.job.maps": 3})
    assert [row for _, row in result.pairs] == table.select(["n", "in"]).to_pylist()
    assert len([name for name in here.names(result.path) if name.startswith("part")]) == 3
    read = result.counters["File Input Format Counters", "Bytes Read"]
    assert 0 < read < Path("t.parquet").stat().st_size / 10


def test_skip_bad_keeps_a_record_on_which_the_mapper_raised(user):
    job = user.job("""
        from pydoop_jobs.readers import Csv

        class Inverts(Mapper):
            def map(self, context):
                context.emit("seen", context.value["n"])
                context.emit("inverse", 1 / context.value["n"])

        job = Job(Step(Inverts, reader=Csv(types={"n": int})))
    """)
    command = ["submit", "--job", job, "--input", user.write("n.csv", "n\n2\n0\nx\n4\n")]
    done = user.invoke(*command, "--skip-bad", "--output", user.own)
    assert done.stdout == "seen\t2\ninverse\t0.5\nseen\t4\ninverse\t0.25\n"
    kept = sorted(user.invoke("show", "--skipped", user.own).stdout.splitlines())
    assert kept[0].startswith("n.csv, line 3: the mapper raised ZeroDivisionError")
    assert kept[1].startswith("n.csv, line 4: in the column n")
    user.write("n.csv", "n\n2\n0\n")
    assert "mapping n.csv, at line 3, the row {'n': 0}" in user.refusal(*command)


@pytest.mark.unit
@pytest.mark.parametrize(
    ("reader", "saved", "advice"),
    [
        (Csv(types={"a": float, "b": float}), "a\tb\n1,5\t2.500\n2,25\t3.750\n", "decimal="),
        (Csv(types={"a": int}), "a,b\n1.000,x\n25.000,y\n12,z\n", "decimal="),
        (Csv(types={"a": date}), "a,b\n21-03-15,x\n22-11-30,y\n", "date_order="),
        (Csv(), "name,\nbob,unknown\nal,3\n", "title_lines="),
        (Csv(), "Staff,,\nname,city,role\nbob,Rome,cook\n", "title_lines="),
        (Csv(names=["A", "B"]), "a,b\nc,d\n", "title_lines="),
    ],
)
def test_a_doubt_is_a_message_that_names_its_argument(reader, saved, advice):
    with pytest.raises(BadInput, match=advice):
        rows(reader, saved)


@pytest.mark.unit
@pytest.mark.parametrize(
    ("reader", "saved", "expected"),
    [
        (Csv(types={"a": date}, date_order="ymd"), "a\n21-03-15\n", [[date(2021, 3, 15)]]),
        (Csv(), "name,\r\r\nbob,x\r\r\nal,y\r\r\n", [["bob", "x"], ["al", "y"]]),
        (Csv(), "#id,\nbob,x\nal,y\n", [["bob", "x"], ["al", "y"]]),
        (Csv(names=["A", "B"], title_lines=0), "a,b\nc,d\n", [["a", "b"], ["c", "d"]]),
    ],
)
def test_no_row_is_lost_to_a_guess(reader, saved, expected):
    assert [list(row.values()) for row in rows(reader, saved)] == expected


@pytest.mark.unit
def test_a_leap_day_is_plain_only_in_a_leap_year():
    years = range(1000, 10_000)
    plain = [year for year in years if re.fullmatch(dates.PLAIN_DAY, f"{year}-02-29")]
    assert plain == list(filter(calendar.isleap, years))
