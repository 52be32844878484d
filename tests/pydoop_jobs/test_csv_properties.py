"""A CSV file gives the same rows, or the same refusal, however it is cut."""

import csv
import io
import json
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydoop.mapreduce.api import Mapper

from hdfs_tools.errors import BadInput
from hdfs_tools.sources import memory_file
from pydoop_jobs import Step, run, trace
from pydoop_jobs.engines.simulated.engine import Simulated
from pydoop_jobs.readers import Csv, JsonLines
from pydoop_jobs.readers.csv import cutting
from pydoop_jobs.readers.csv.cells import cell_type
from pydoop_jobs.readers.csv.typed_columns import TypedColumn
from pydoop_jobs.runner.execution import execute
from pydoop_jobs.runner.specification import JobSpecification
from pydoop_jobs.styles.choosing import program_of
from tests.task_constants import with_constants


class Rows(Mapper):
    def map(self, context):
        context.emit(0, context.value)


def outcome(reader, data, pieces=1, *, skip_bad=False, chunk=1 << 20, window=1000, limit=1 << 26):
    """The rows and the skipped records, or the refusal."""
    constants = {"hdfs_tools.text.CHUNK": chunk, "hdfs_tools.text.MAX_RECORD": limit}
    constants["pydoop_jobs.readers.json_documents.MAX_RECORD"] = limit
    specification = JobSpecification(
        program_of(Step(with_constants(Rows, constants), reader=reader)),
        memory_file("a.csv", data if isinstance(data, bytes) else data.encode()),
        settings={"mapreduce.job.maps": pieces},
        skip_bad=skip_bad,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cutting, "WINDOW", window)
        try:
            with execute(specification, Simulated()) as done:
                return [row for _, row in done.pairs], done.skipped
        except BadInput as refusal:
            return str(refusal)


def rows(reader, data, **more):
    found = outcome(reader, data, **more)
    assert not isinstance(found, str), found
    return found[0]


WORDS = st.sampled_from(
    ["a", "b c", "", "é", '"a,b"', '"a\nb"', '"a\r\n1,2,3\n"', '"a""b"', '5" x']
)
BROKEN = st.sampled_from(['"a', '"a" b', 'a"', '"a\\"b"', "a,b", "\0", '"a\n\0"', "'=1"])
NUMBERS = st.sampled_from(["7", "2.500", "2.500", "", '"1.234,50"', "0.5", "x"])
DAYS = st.sampled_from(["01/02/2020", "01/02/2020", "2020-01-02", "25/02/2020", "02/25/2020", "x"])
CUTS = st.fixed_dictionaries(
    {
        "pieces": st.integers(1, 5),
        "chunk": st.sampled_from([16, 50, 1000]),
        "window": st.sampled_from([20, 1000]),
    }
)
ENDS = st.sampled_from(["\n", "\r\n"])


@st.composite
def files(draw):
    """A few kinds of cell for each column, so that a file is often sound."""
    words = st.one_of(WORDS, WORDS, WORDS, WORDS, BROKEN)
    kinds = [draw(st.lists(each, min_size=1, max_size=3)) for each in (words, NUMBERS, DAYS)]
    row = st.tuples(*map(st.sampled_from, kinds)).map(",".join)
    lines = draw(st.lists(row | row | row | st.sampled_from(["", ",,"]), min_size=4, max_size=14))
    return draw(ENDS).join(["word,number,day", *lines]) + draw(st.sampled_from(["", "\n"]))


@pytest.mark.quick
@given(files(), CUTS, st.booleans())
@settings(max_examples=60)
def test_any_file_reads_the_same_in_pieces(text, cuts, skip_bad):
    reader = Csv(types={"number": float, "day": date})
    whole = outcome(reader, text, skip_bad=skip_bad)
    assert outcome(reader, text, skip_bad=skip_bad, **cuts) == whole


CELLS = st.text('ab ,;"\t\r\né\\', max_size=5)


@pytest.mark.quick
@given(
    st.lists(st.tuples(CELLS.map("x{}".format), CELLS), min_size=1, max_size=12),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(",;\t"),
    CUTS,
)
@settings(max_examples=30)
def test_a_well_formed_file_gives_what_python_does(table, quoting, separator, cuts):
    csv.writer(out := io.StringIO(), quoting=quoting, delimiter=separator).writerows(["kv", *table])
    lines = io.StringIO(out.getvalue(), newline="")
    expected = list(csv.DictReader(lines, delimiter=separator, strict=True))
    assert rows(Csv(separator=separator), out.getvalue(), **cuts) == expected


@pytest.mark.unit
@pytest.mark.parametrize("skip_bad", [False, True])
def test_two_unclosed_quotes_swallow_no_rows(skip_bad):
    text = 'a\tb\n1\t"one\n2\ttwo\n3\t"three\n4\t"big" apple\n'
    assert "line 2: a field goes on" in outcome(Csv(), text, skip_bad=skip_bad)
    assert "Csv(quoting=False)" in outcome(Csv(), text, skip_bad=skip_bad)
    cells = [row["b"] for row in rows(Csv(quoting=False), text)]
    assert cells == ['"one', "two", '"three', '"big" apple']
    hives = rows(Csv(names=["a", "b"]), text.replace("\t", "\x01").partition("\n")[2])
    assert [row["b"] for row in hives] == cells


@pytest.mark.unit
@pytest.mark.parametrize("kind", [date, datetime])
@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-15 10.30",
        "15 Jan 2024 10h30",
        "2024-01-15 10:30.5",
        "2024-01-15+01:00",
        "2024-01-15-05:00",
        "15 Jan 2024 1030",
        "15 Jan 2024 10",
        "15 Jan 2024 noon",
        "Jan 15 2024 UTC",
    ],
)
def test_a_notation_accounts_for_the_whole_cell(kind, cell):
    assert "line 2: in the column at" in outcome(Csv(types={"at": kind}), f"at,n\n{cell},1\n")


@pytest.mark.unit
def test_nanoseconds_are_not_dropped():
    reader, text = Csv(types={"at": datetime}), "at,n\n2024-01-15 10:30:00.123456{},1\n"
    assert "has nanoseconds" in outcome(reader, text.format("789"))
    assert rows(reader, text.format("000"))[0]["at"].microsecond == 123456


@pytest.mark.parametrize("skip_bad", [False, True])
def test_one_cell_settles_a_file_that_hadoop_cuts(here, skip_bad):
    here.write("a.csv", "id,x\n" + "row,2.500\n" * 9000 + 'last,"1.234,50"\n')
    step, cut = Step(Rows, reader=Csv(types={"x": float})), {"mapreduce.job.maps": 3}
    result = run(step, "a.csv", settings=cut, skip_bad=skip_bad)
    assert [row["x"] for _, row in result.pairs] == [2500.0] * 9000 + [1234.5]


@pytest.mark.unit
def test_a_mark_against_formulas_is_asked_about():
    text = "a,b\n'=1,'x\n"
    assert "Csv(formula_marks=True)" in outcome(Csv(), text, skip_bad=True)
    assert rows(Csv(formula_marks=True), text) == [{"a": "=1", "b": "'x"}]
    assert rows(Csv(formula_marks=False), text) == [{"a": "'=1", "b": "'x"}]


def traced(reader, path):
    return [row for _, row in trace(Step(Rows, reader=reader), path).pairs]


@pytest.mark.quick
def test_sheets_are_read_together_only_under_one_header(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for title, lines in {"Jan": ["ab", "12"], "Feb": ["ab", "34"], "Notes": []}.items():
        sheet = workbook.create_sheet(title)
        for line in lines:
            sheet.append(list(line))
    workbook.save(path)
    assert [row["a"] for row in traced(Csv(), path)] == ["1", "3"]
    for line in (["Source", "Remark"], ["Survey", "Rough"]):
        sheet.append(line)
    workbook.save(path)
    with pytest.raises(BadInput, match=r"'Jan', 'Feb', 'Notes', .*Csv\(sheet="):
        traced(Csv(), path)
    assert traced(Csv(sheet="Feb"), path) == [{"a": "3", "b": "4"}]
    with pytest.raises(BadInput, match="no sheet 'March'"):
        traced(Csv(sheet="March"), path)


@pytest.mark.quick
def test_parts_whose_first_rows_differ_have_no_header(tmp_path):
    (tmp_path / "part-00000.csv").write_text("north,apples\nsouth,pears\n")
    (tmp_path / "part-00001.csv").write_text("east,plums\nwest,figs\n")
    with pytest.raises(BadInput, match=r"part-00001.csv, line 1: .*Csv\(names="):
        traced(Csv(), tmp_path)
    assert len(traced(Csv(names=["shop", "fruit"]), tmp_path)) == 4


@pytest.mark.quick
def test_the_message_for_another_encoding_shows_the_line_as_the_best_guess_reads_it():
    message = outcome(Csv(), "name,n\nПривет из Москвы,1\n".encode("cp1251"))
    assert "'Привет из Москвы,1'" in message and "--encoding cp1251" in message


@pytest.mark.unit
def test_an_array_on_one_line_may_be_longer_than_a_record():
    items = [{"n": n, "text": "a, é" * 9} for n in range(200)]
    assert rows(JsonLines(), json.dumps(items, ensure_ascii=False), chunk=100, limit=1000) == items
    for indent in (None, 2):
        wrapped = json.dumps({"count": [1, 2], "data": items}, indent=indent)
        assert rows(JsonLines(array="data"), wrapped, chunk=100, limit=1000) == items
        assert "JsonLines(array=" in outcome(JsonLines(), wrapped, chunk=100, limit=1000)


@pytest.mark.unit
@pytest.mark.parametrize("indent", [None, 2])
def test_an_object_is_one_row_however_it_is_laid_out(indent):
    text = json.dumps(document := {"data": [{"a": 1}]}, indent=indent)
    assert rows(JsonLines(), text) == [document]
    assert "no key 'rows', only ['data']" in outcome(JsonLines(array="rows"), text)


@pytest.mark.quick
def test_decimals_follow_the_columns_notation_and_early_years_stay():
    text = "d;day\n2.500;15 Jan 0024\n1.234,50;\nNA;\n"
    found = rows(Csv(types={"d": Decimal, "day": date}), text)
    assert repr([row["d"] for row in found]) == "[Decimal('2500'), Decimal('1234.50'), None]"
    assert found[0]["day"] == date(24, 1, 15)


@pytest.mark.quick
def test_a_workbooks_numbers_are_not_read_in_the_notation_of_its_text(tmp_path):
    workbook = openpyxl.Workbook()
    for line in (["a", "b"], ["x", 2.125]):
        workbook.active.append(line)
    workbook.save(path := tmp_path / "a.xlsx")
    assert traced(Csv(types={"b": float}, decimal=",", separator=";"), path)[0]["b"] == 2.125
    workbook.active.append(["y", "1.234,50"])
    workbook.save(path)
    with pytest.raises(BadInput, match="line 3"):
        traced(Csv(types={"b": float}), path)


def _joined(*choices):
    return st.tuples(*map(st.sampled_from, choices)).map("".join)


TIMESTAMPS = st.sampled_from(["", "x", "2020-01-02", "01/02/2020"]) | _joined(
    ["2020-02-29", "2021-02-29", "2020-1-2", "01/02/2020", "25.02.20", "2/25/2020", "3-Mar-2020"],
    " T",
    ["0", "00", "5", "11", "12", "13", "23", "24"],
    [":00", ":07", ":59:58", ":30:01.5", ":30:01.000001", ":30:60"],
    ["", "", "", "Z", " UTC", " AM", "pm", " PM", "+01:00", " -0330", "+14", " CST"],
)
AMOUNTS = _joined(["", "-"], ["1", "12", "1234", "1.234"], ["", ",5", ",500", ".5"], ["", "e2"])


@pytest.mark.unit
@settings(max_examples=300)
@given(
    st.tuples(st.sampled_from([date, datetime]), st.lists(TIMESTAMPS, min_size=1, max_size=6))
    | st.tuples(st.sampled_from([int, float, Decimal]), st.lists(AMOUNTS, min_size=1, max_size=6))
)
def test_a_column_read_by_arrow_equals_its_cells_read_one_by_one(case):
    kind, cells = cell_type(case[0]), case[1]
    whole, singly = (TypedColumn(kind, kind.notations) for _ in range(2))
    whole.observe_array(array := pa.array(cells))
    singly.observe(cells)
    assert whole.possible == singly.possible
    assert whole.doubtful()[:1] == singly.doubtful()[:1]
    values, causes = whole.convert(array)
    for place, cell in enumerate(cells):
        try:
            expected = singly.value(cell)
        except ValueError as cause:
            assert repr(causes[place]) == repr(cause)
        else:
            assert (values[place].as_py(), causes.get(place)) == (expected, None)
