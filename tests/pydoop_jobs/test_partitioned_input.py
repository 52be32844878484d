"""Hive's folders, whole files and JSON arrays as input."""

import gzip
import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pydoop.mapreduce.api import Mapper

from pydoop_jobs import Job, JobError, Step, run, testing
from pydoop_jobs.readers import Csv, JsonLines, Parquet, WholeFiles
from pydoop_jobs.tables.stored import StoredTable

ROWS = [
    {"n": 1, "year": 2020, "city": "São/Paulo: 1%"},
    {"n": 2, "year": 2020, "city": None},
    {"n": 3, "year": 2021, "city": "Oslo"},
]
READERS = {
    "parquet": Parquet,
    "csv": lambda **more: Csv(types={"n": int, "year": int}, **more),
    "jsonl": JsonLines,
}


class Rows(Mapper):
    def map(self, context):
        context.emit(context.key or 0, context.value)


def rows(reader, path):
    found = [row for _, row in testing.run(Step(Rows, reader=reader), path).pairs]
    return sorted(found, key=str)


@pytest.fixture(params=READERS)
def table(request, tmp_path):
    """The folder that Arrow writes, and what makes its reader."""
    kind, folder = request.param, tmp_path / "table"
    written = "csv" if kind == "csv" else "parquet"
    hive = {"partitioning": ["year", "city"], "partitioning_flavor": "hive"}
    ds.write_dataset(pa.Table.from_pylist(ROWS), folder, format=written, **hive)
    for file in list(folder.rglob("*.parquet")) if kind == "jsonl" else ():
        file.write_text(json.dumps(pq.ParquetFile(file).read().to_pylist()[0]))
    return folder, READERS[kind]


@pytest.mark.quick
def test_each_row_has_its_folders_columns(table):
    folder, reader = table
    assert rows(reader(), folder) == ROWS
    assert rows(reader(), next(folder.glob("year=2021/*/*"))) == ROWS[2:]
    assert rows(reader(), folder / "*/city=Oslo") == ROWS[2:]
    assert rows(reader(columns=["year", "n"]), folder)[0] == {"year": 2020, "n": 1}
    assert rows(reader(columns=["year"]), folder) == [{"year": row["year"]} for row in ROWS]


@pytest.mark.quick
def test_where_opens_no_other_partition(table):
    folder, reader = table
    (folder / "year=2021/broken").symlink_to("nowhere")
    assert rows(reader(where={"year": 2020}), folder) == ROWS[:2]
    assert rows(reader(where={"year": [2019, "2020"], "city": None}), folder) == ROWS[1:2]
    with pytest.raises(JobError, match="no partition with files where"):
        rows(reader(where={"year": 1999}), folder)
    with pytest.raises(JobError, match="in no folder n="):
        rows(reader(where={"year": 2020, "n": 1}), folder)


@pytest.mark.unit
def test_the_types_of_folders(tmp_path):
    (folder := tmp_path / "month=01/zip=02134/day=2020-01-31/own=folder").mkdir(parents=True)
    (folder / "a").write_text('{"own": "file"}')
    expected = {"own": "file", "month": 1, "zip": "02134", "day": "2020-01-31"}
    assert rows(JsonLines(), tmp_path) == [expected]
    typed = JsonLines(types={"month": str, "day": date}, where={"day": date(2020, 1, 31)})
    assert rows(typed, tmp_path) == [expected | {"month": "01", "day": date(2020, 1, 31)}]
    with pytest.raises(JobError, match="its folder day=2020-01-31 does not fit"):
        rows(JsonLines(types={"day": int}), tmp_path)


@pytest.mark.unit
def test_hives_own_csv_has_no_header(tmp_path):
    (tmp_path / "year=2020").mkdir()
    (tmp_path / "year=2020/000000_0").write_text("a\x012\n")
    reader = Csv(names=["word", "n"], separator="\x01", types={"n": int, "year": int})
    assert rows(reader, tmp_path) == [{"word": "a", "n": 2, "year": 2020}]


def test_parquet_is_named_to_a_job_that_reads_text(user):
    pq.write_table(pa.table({"a": [1]}), user.folder / "t")
    for job in (["--job", "wordcount", "--skip-bad"], ["--mapper", "cat"]):
        assert "t: this is a Parquet file" in user.refusal("submit", *job, "--input", "t")


def test_whole_files(here):
    files = {"in/a.gz": gzip.compress(b"a"), "in/b": b"", "in/c": bytes(range(256)) * 5000}
    for name, data in files.items():
        here.write(name, data)
    job = Job(Step(Rows, reader=WholeFiles()))
    result = run(job, "in")
    assert dict(result.pairs) == files and len(result._manifest.steps[0].tasks) == 1
    with open("in/d", "wb") as large:
        large.truncate(65 << 20)
    with pytest.raises(JobError, match=r"in/d: it has 65\.0 MiB"):
        run(job, "in")


@pytest.mark.quick
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array(tmp_path, indent):
    items = [{"n": n, "text": "é]," * 200, "more": [{"a": None}]} for n in range(4000)]
    (file := tmp_path / "a.json").write_text("\ufeff" + json.dumps(items, indent=indent))
    assert [row for _, row in testing.run(Step(Rows, reader=JsonLines()), file).pairs] == items


@pytest.mark.unit
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"a": 1},\n 2]', "line 2: each item must be a JSON object"),
        ('[{"a": 1},\n {"a": }]', "line 2: in column 8, this is not JSON"),
        ('[{"a": 1}', "the JSON array ends where , or ] belongs"),
        ('[{"a": 1}]\n[{"a": 2}]', "line 2: more follows"),
    ],
)
def test_a_bad_json_array(text, message):
    with pytest.raises(JobError, match=message):
        rows(JsonLines(), text)


@pytest.mark.unit
def test_hives_far_dates(tmp_path):
    far = [{"until": datetime(9999, 12, 31, tzinfo=UTC)}]
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.Table.from_pylist(far), tmp_path / "000000_0", **old)
    assert rows(Parquet(), tmp_path) == far
    with (tmp_path / "000000_0").open("rb") as file:
        assert list(StoredTable("parquet").pairs_in("000000_0", file)) == [[(None, far[0])]]


def test_a_columns_type_is_the_same_whichever_folders_are_read(user):
    for code in ("02134", "90210"):
        user.write(f"zip={code}/a", "{}")
    assert rows(JsonLines(where={"zip": "90210"}), user.folder) == [{"zip": "90210"}]
    assert rows(JsonLines(), user.folder / "zip=9*") == [{"zip": "90210"}]


def test_hives_text_and_a_backslash_that_ends_a_field(user):
    hives = Csv(names=["shop", "n"], types={"n": int})
    file = user.folder / user.write("000000_0", "north\x01\\N\nsouth\x012\n")
    assert rows(hives, file) == [{"shop": "north", "n": None}, {"shop": "south", "n": 2}]
    file = user.folder / user.write("a.csv", 'a,b\n"C:\\","say \\""hi"""\n')
    assert rows(Csv(), file) == [{"a": "C:\\", "b": 'say \\"hi"'}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d=1/part-00000.csv", "north,4\nsouth,2\n", "names="),
        ("d=1/a.csv", 'n,text\n2,"a \\"b\\" c"\n', "line 2: .*escape="),
        ("_delta_log/0.json", "{}", "Delta"),
    ],
)
def test_what_spark_writes_is_never_misread(user, name, text, message):
    user.write(name, text)
    with pytest.raises(JobError, match=message):
        rows(Csv(), user.folder)
