"""Records as people and spreadsheets write them."""

import csv
import io
from dataclasses import replace
from datetime import date, datetime, timedelta

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdfs_tools.errors import BadInput
from pydoop_jobs import Job, Step, testing
from pydoop_jobs.analyses import generating
from pydoop_jobs.analyses.calls import CallLog
from pydoop_jobs.jobs import covid_spikes
from tests import reference
from tests.pydoop_jobs.test_readers import Rows
from tests.support import DATA, forks_each_time
from tests.task_constants import with_constants

WHENS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%dT%H:%M:%S.%f-05:00",
    "%-m/%-d/%Y %-H:%M",
    "%m/%d/%y %-I:%M:%S %p",
    "%d.%m.%Y %H:%M",
    "%B %-d, %Y %-I:%M %P",
    "%a %b %d %H:%M:%S EST %Y",
    "%d/%b/%Y:%H:%M:%S",
    "%-d-%b-%y %-I%P",
    "%Y/%m/%d, %H:%M",
]
PHONES = ["{}{}{}", "({}) {}-{}", "{}-{}-{}", "{}.{}.{}", "+1 {} {} {}", "1-{}-{}-{}", "1{}{}{}"]
CALLS = (DATA / "donotcall.txt").read_text()
CALL_ROWS = [line.split(";") for line in CALLS.splitlines()]
HEADER = ["Date and time", "Company", "Caller", "Recipient", "Seconds"]
CASES = "location.name,events.confirmed.date\n"


def as_csv(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


@pytest.mark.quick
@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2040, 1, 1)),
    st.sampled_from(WHENS),
    st.sampled_from(["Acme", "eBay, Inc.", 'The "Best" Co; Ltd', "Café 24|7"]),
    st.integers(0, 10**10 - 1),
    st.sampled_from(PHONES),
    st.sampled_from(";,\t|"),
)
@forks_each_time
def test_any_usual_spelling_of_a_call(when, form, company, number, phone, separator):
    digits = f"{number:010}"
    spelled = phone.format(digits[:3], digits[3:6], digits[6:])
    line = as_csv(
        [[when.strftime(form), company, spelled, digits, 9]], delimiter=separator
    ).rstrip()
    [(_, call)] = testing.run(Step(Rows, reader=CallLog()), [line]).pairs
    assert list(call.values()) == [when.hour, company, number, number]


@pytest.mark.parametrize(
    "saved",
    [
        as_csv([["Calls of 9 April 2017", "", ""], [], HEADER, *CALL_ROWS, [""] * 5]),
        as_csv([[*row, "", ""] for row in CALL_ROWS], delimiter="\t"),
        as_csv(CALL_ROWS, quoting=csv.QUOTE_ALL, delimiter="|"),
        as_csv([w, c, int(a), int(b), s] for w, c, a, b, s in CALL_ROWS),
        as_csv(row[::-1] for row in [HEADER, *CALL_ROWS]),
        as_csv([["Date", "Time", *HEADER[1:]], *([*w.split(), *rest] for w, *rest in CALL_ROWS)]),
        as_csv([HEADER, *CALL_ROWS[:9], HEADER, *CALL_ROWS[9:]]),
        CALLS.replace(";", ","),
        as_csv(
            [["Date", "Caller Name", "To", "From", "Duration"]]
            + [[w, c, b, a, s] for w, c, a, b, s in CALL_ROWS]
        ),
        as_csv([["X", "Y", "To", "From", "Z"]] + [[w, c, b, a, s] for w, c, a, b, s in CALL_ROWS]),
        "sep=;\n" + CALLS.replace(";", " ; "),
    ],
    ids="title tabs quotes numbers reversed two-columns joined bare-commas name to spaces".split(),  # noqa: SIM905
)
def test_a_saved_call_log_gives_the_same_answers(saved):
    assert testing.run("donotcall", saved).text == reference.donotcall(CALLS)


def test_a_workbook_with_a_hidden_copy_and_a_call_at_midnight(user):
    calls = CALLS + "2017-04-09 00:00:00;Night Owl;4297854094;2166849356;9\n"
    workbook = openpyxl.Workbook()
    for when, company, *numbers in (line.split(";") for line in calls.splitlines()):
        workbook.active.append([datetime.fromisoformat(when), company, *map(int, numbers)])
    workbook.copy_worksheet(workbook.active).sheet_state = "hidden"
    workbook.save(user.folder / "calls.xlsx")
    done = user.invoke("trace", "--job", "donotcall", "--input", "calls.xlsx")
    assert done.stdout.partition("== Output\n")[2] == reference.donotcall(calls)
    assert done.stderr == "Left out calls.xlsx/Sheet Copy: the sheet is hidden\n"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("job", "text", "cause"),
    [
        (
            "donotcall",
            "2017-02-30 10:00:00;A;4297854094;4298261640;9\n",
            "line 1: .* is not a date",
        ),
        ("donotcall", "2017-02-03 25:00:00;A;4297854094;4298261640;9\n", "not a time of day"),
        ("donotcall", "2017-02-03;A;4297854094;4298261640;9\n", "has no time of day"),
        ("donotcall", "2017-02-03 10:00;A;4.29785E+09;4298261640;9\n", "rounded by a spreadsheet"),
        ("donotcall", "2017-02-03 10:00:00;A;42978\n" + CALLS, "line 1: a call has 5 fields"),
        ("donotcall", "2.16685E+09\n" + CALLS, "line 1: a call has 5 fields"),
        ("donotcall", "#N/A;Acme;#N/A;#N/A;9\n" + CALLS, "line 1: "),
        ("donotcall", "To;From;A;B;C\n" + CALLS, "line 1: cannot tell which column is the date"),
        ("covid-spikes", "A,2020-01-01\n" + CASES, "line 1: this row stands above the header"),
        ("donotcall", "Not a log at all\n", "line 1: a call has 5 fields"),
        ("hostcount", "ADU: 1.0 1.2.3.400.5 > 1.2.3.4.5 9 SEQ\n", "not an IPv4 address"),
        ("hostcount", "ADU: 1.0 1.2.3.4.5 x0 1.2.3.4.5 9 SEQ\n", "the direction is"),
        (
            "hostcount",
            "SYN: 1.0 1.2.3.4.5 > 1.2.3.4.5\nADU: 1.0 1.2.3\n",
            "line 2: .*an ADU record has",
        ),
        ("hostcount", "END: 1.0 1.2.ADU: 1.0 1.2.3.4.5 > 1.2.3.4.5 9 SEQ\n", "two records share"),
        ("covid-spikes", "place,date\n", "no header with the columns location.name"),
        (
            "covid-spikes",
            CASES + '"A\nB",2020-01-01\nA,soon\n',
            "line 4: in the column events.confirmed.date, 'soon' is not a date",
        ),
        ("covid-spikes", CASES + "A,2020-01-01,x\n", "line 2: the header has 2 fields"),
        ("covid-spikes", CASES + 'A,"2020-01-01\n', "line 2: a quotation mark opens"),
        ("covid-spikes", CASES + "A,03/04/2020\n", "line 2: .*--set date_order=dmy"),
        ("covid-spikes", CASES + "A,13/04/2020\nA,04/13/2020\n", "line 3: .*in the order dmy"),
    ],
)
def test_what_cannot_be_read_is_named(job, text, cause):
    with pytest.raises(BadInput, match=cause):
        testing.run(job, text)


@pytest.mark.quick
def test_odd_spaces_and_a_spreadsheets_serial_dates():
    saved = "42834.75;Acme\xa0 Co;4297854094;2166849356;2.2E+01\n"
    saved += "2017-04-09 18:00:00;Acme\xa0Co;4297854094;2166849356;9\n"
    clean = "2017-04-09 18:00:00;Acme Co;4297854094;2166849356;9\n" * 2
    assert testing.run("donotcall", saved).text == reference.donotcall(clean)


@pytest.mark.quick
def test_nobody_is_guilty():
    text = "2017-02-03 10:00:00;A;4297854094;4298261640;9\n"
    assert testing.run("donotcall", text).text == reference.donotcall(text)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%-m/%-d/%y", "%d %b %Y", "%Y-%m-%dT%H:%M:%S.000Z"])
@given(offsets=st.lists(st.integers(0, 40), max_size=30))
@forks_each_time
def test_spikes_whatever_the_dates_spelling(form, offsets):
    days = [date(2020, 3, 1) + timedelta(offset) for offset in [*offsets, 20]]
    expected = reference.covid_spikes(CASES + "".join(f"New York,{day}\n" for day in days))
    rows = "".join(f"{day:{form}};New York\n" for day in days)
    saved = f"Cases;\n;\nEvents.Confirmed.Date;Location.Name\n{rows}"
    assert testing.run("covid-spikes", saved).text == expected


@pytest.mark.unit
def test_the_setting_decides_an_ambiguous_date_and_omissions_are_counted():
    rows = "A,01/03/2020\nA,08/03/2020\nA,08/03/2020\nB,01/03/2020\n,01/03/2020\nA,\n"
    outcome = testing.run("covid-spikes", CASES + rows, {"date_order": "dmy"})
    assert outcome.text == "A 2020-03-08 2.0\n"
    assert outcome.counters == {
        ("Left out", "rows with no place or date"): 2,
        ("Left out", "regions with no ratio above 1"): 1,
    }


@pytest.mark.quick
@pytest.mark.parametrize("chunk", [97, 400, 5000])
def test_a_chunk_may_end_inside_quotes(chunk):
    text = b"".join(generating.generate("covid-spikes", 60_000, 3)).decode()
    text = text.replace("Traced by phone", 'About 5" apart')
    [step] = covid_spikes.job.steps
    mapper = with_constants(step.mapper, {"hdfs_tools.text.CHUNK": chunk})
    job = Job(replace(step, mapper=mapper), settings=covid_spikes.job.settings)
    assert testing.run(job, text).text == reference.covid_spikes(text)


@pytest.mark.unit
def test_a_damaged_reporter_is_no_title(tmp_path):
    (reporters := tmp_path / "reporters").write_text("2.16685E+09\n4049345110\n")
    with pytest.raises(BadInput, match=r"line 1: .* was rounded by a spreadsheet"):
        testing.run("donotcall", CALLS, {"reporters": reporters})


@pytest.mark.quick
def test_one_company_in_two_unicode_forms():
    line = "2017-04-09 18:00:00;{};4297854094;2166849356;9\n"
    saved = line.format("Café") + line.format("Cafe\u0301")
    assert testing.run("donotcall", saved).text == reference.donotcall(line.format("Café") * 2)
