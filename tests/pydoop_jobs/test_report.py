"""Counters and reports, against numbers that can be worked out by hand."""

import base64
import gzip
import random
import re

import pytest

from pydoop_jobs import run
from pydoop_jobs.analyses import charts
from pydoop_jobs.formats import counters
from pydoop_jobs.results import plotting

COUNT = """
    class Words(Mapper):
        def map(self, context):
            for word in context.value.split():
                context.emit(word, 1)
    class Sum(Reducer):
        def reduce(self, context):
            context.emit(context.key, sum(context.values))
    job = Job(Step(Words, combiner={}, reducer=Sum))
"""


def test_counters_count_the_jobs_own_pairs_however_it_is_written(user, here):
    text = user.write("1.txt", "a b a\n" * 500 + "c\n")
    wanted = {"Map input records": 501, "Map output records": 1501, "Reduce input groups": 3}
    wanted |= {"Reduce output records": 3, "Bytes Read": 3002, "Bytes Written": 17}
    combined = {"Combine input records": 1501, "Combine output records": 3}
    for job, more in (
        (user.job(COUNT.format("None"), "alone.py"), {"Reduce input records": 1501}),
        (user.job(COUNT.format("Sum"), "summed.py"), combined | {"Reduce input records": 3}),
        ("wordcount", combined | {"Reduce input records": 3}),
    ):
        result = run(job, text)
        got = {name: amount for (_, name), amount in result.steps[0].counters.items()}
        assert got.items() >= (wanted | more).items()
        assert result.counters[counters.BYTES_SHUFFLED] > 0


def test_findings_are_made_only_where_they_hold(user):
    skewed = user.write("1.txt", "".join(f"<b>hot <b>hot <b>hot w{n} x{n}\n" for n in range(1000)))
    job = user.job(COUNT.format("None"))
    user.invoke("submit", "--job", job, "--input", skewed, "--output", f"{user.own}/skewed")
    gist = user.invoke("report").stdout
    assert re.findall(r"\* (.*)", gist) == ["One key, <b>hot, is 60% of reducer 0's input."]

    user.invoke("submit", "--job", "wordcount", "--input", skewed, "--reducers", 2)
    gist = user.invoke("report").stdout
    assert "turned 5,000 pairs into 2,001, which saved 60%" in gist and "*" not in gist

    user.invoke("report", f"{user.own}/skewed", "--save", "report.html")
    page = (user.folder / "report.html").read_text()
    assert "One key, &lt;b&gt;hot, is 60%" in page and "<b>hot" not in page
    assert not re.search(r'https?:|<script|src="(?!data:)|href=', page)
    heights = [float(height) for height in re.findall(r'<rect [^>]*height="([\d.]+)"', page)]
    assert heights == [30, 150, 150, 60]  # For 1,000 lines, 5,000 pairs twice, and 2,001 keys.
    assert "exists" in user.refusal("report", "--save", "report.html")


def test_a_scripts_hottest_key_counts_all_its_lines(user):
    lines = "hot\t1\n" * 3000 + "hot\t2\n" * 1000 + "".join(f"k{n}\t1\n" for n in range(2000))
    scripts = ["--mapper", "cat", "--reducer", "cat", "--output", user.own]
    user.invoke("submit", *scripts, "--input", user.write("1.txt", lines))
    report = user.invoke("report", user.own).stdout
    assert "most values: 'hot' (4,000), 'k0' (1)" in report
    assert "One key, hot, is 67% of reducer 0's input" in report


def test_a_large_gzip_file_is_named(user):
    noise = random.Random(1).randbytes(9 << 20).hex("\n", 4096).encode()
    packed = user.write("noise.txt.gz", gzip.compress(noise, 1))
    user.invoke("submit", "--job", user.job(COUNT.format("None")), "--input", packed)
    assert "noise.txt.gz could not be split" in user.invoke("report").stdout


def test_a_failed_job_has_a_report(user):
    job = user.job("""
        class Fails(Mapper):
            def map(self, context):
                raise KeyError("<i>")
    """)
    user.refusal("submit", "--job", job)
    user.invoke("report", "--save", "failed.html")
    page = (user.folder / "failed.html").read_text()
    assert "The job failed" in page and "KeyError: &#39;&lt;i&gt;&#39;" in page


def test_trace_shows_each_map_task_and_its_combiner(user):
    job, text = (
        user.job(COUNT.format("Sum")),
        [user.write("1.txt", "a a\n"), user.write("2.txt", "a b\n")],
    )
    shown = user.invoke("trace", "--job", job, "--input", *text, "--set", "mapreduce.job.maps=2")
    assert shown.stdout.splitlines() == [
        *("== Map task 0 emitted", "a\t1", "a\t1", "== Map task 0's combiner emitted", "a\t2"),
        *("== Map task 1 emitted", "a\t1", "b\t1", "== Map task 1's combiner emitted"),
        *("a\t1", "b\t1", "== After the shuffle, reducer 0 got", "a\t[2, 1]", "b\t[1]"),
        *("== Output", "a\t3", "b\t1"),
    ]


def followed(user):
    """The cells under the picture, from "Mapped" on."""
    user.invoke("report", "--save", "report.html", "--overwrite")
    table = re.search(r'(?s)<table class="samples">.*?</table>', read(user, "report.html"))[0]
    rows = (re.findall(r"<td>(.*?)</td>", row)[1:] for row in table.split("<tr>")[1:])
    return [[re.sub("<.*?>", "", cell) for cell in row] for row in rows]


def read(user, name):
    return (user.folder / name).read_text()


@pytest.mark.parametrize("job", ["plain", "wordcount"])
def test_the_same_keys_are_followed_and_counted_before_the_combiner(user, job):
    texts = [user.write("1.txt", "zz b a\n" * 10), user.write("2.txt", "a c d e zz zz\n" * 2)]
    job = user.job(COUNT.format("Sum")) if job == "plain" else job
    spread = ["--reducers", 3, "--set", "mapreduce.job.maps=2"]
    user.invoke("submit", "--job", job, "--input", *texts, *spread)
    rows = followed(user)
    assert [row[0] for row in rows] == [
        *("a 1, 1, 1, 1 … 12 in all", "b 1, 1, 1, 1 … 10 in all", "c 1, 1"),
    ]
    for row, total in zip(rows, (12, 10, 2), strict=True):
        assert [sum(map(int, re.findall(r"\d+", cell))) for cell in row[1:]] == [total] * 3
    gist = user.invoke("report").stdout
    assert "most values: 'zz' (14), 'a' (12), 'b' (10)" in gist
    assert job == "wordcount" or "of the bytes" in gist


def test_a_scripts_keys_are_followed(user):
    scripts = ["--mapper", "cat", "--reducer", "uniq"]
    user.invoke("submit", *scripts, "--input", user.write("1.txt", "a\t1\na\t1\nb\t2\n"))
    assert followed(user)[:2] == [["a 1, 1 …", "a [1, 1 …]", "a 1"], ["b 2 …", "b [2 …]", "b 2"]]


@pytest.mark.parametrize("reducers", [1, 3])
def test_an_even_load_has_no_hot_key(user, reducers):
    even = ["--input", user.write("1.txt", "a b c\n" * 2000), "--reducers", reducers]
    user.invoke("submit", "--job", user.job(COUNT.format("None")), *even)
    assert "One key" not in user.invoke("report").stdout


def test_a_later_steps_failure_is_placed(user):
    job = user.job(
        COUNT.format("None")
        + """
    class Fails(Mapper):
        def map(self, context):
            1 / 0
    job = Job(*job.steps, Step(Fails))
    """
    )
    assert "while mapping step 1's part-r-00000" in user.refusal("submit", "--job", job)
    user.invoke("report", "--save", "report.html")
    page = read(user, "report.html")
    assert "Step 1 of 2" in page and "failed in step 2 of 2" in page and "staging" not in page


def test_a_report_has_the_date_the_code_the_rows_and_the_jobs_own_chart(user):
    chart = "    job.chart = lambda lines, figure: figure.suptitle('鲸鱼 ' + next(lines))\n"
    job = user.job(COUNT.format("Sum") + chart, "frequency.py")
    user.invoke("submit", "--job", f"./{job}", "--input", user.write("1.txt", "whale\n"))
    user.invoke("report", "--save", "report.html")
    page = read(user, "report.html")
    assert re.search(r"<p>20\d\d-\d\d-\d\d", page) and "class Words(Mapper)" in page
    assert "<td>whale</td><td>1</td>" in page
    assert "鲸鱼 whale" in base64.b64decode(re.search('base64,(.*?)"', page)[1]).decode()


@pytest.mark.unit
def test_a_built_in_chart_takes_decimals():
    picture = plotting.draw(charts.busiest_hosts, [b"a\t0.25\nb\t1.5\n"], ".svg").decode()
    assert ">0.25<" in picture and ">1.5<" in picture


def test_mistakes_are_told_in_web_map_reduces_words(user):
    words = "def mapper(key, value):\n    for word in value.split():\n        Wmr.emit(word, 1)\n"
    counts = '"""Counts."""\ndef reducer(key, iter):\n    wmr.emit(key, len(iter))\n'
    job = ["--mapper", user.write("m.py", words), "--reducer", user.write("r.py", counts)]
    message = user.refusal("trace", *job, "--input", user.write("keyed.txt", "1:1\ta\n"))
    assert "list(iter)" in message and "context" not in message
    raw = user.invoke("trace", *job, "--input", user.write("raw.txt", "Call me Ishmael.\n"))
    assert "`value` is empty, since the lines have no tab" in raw.stderr


def test_a_key_that_gave_nothing_is_not_one_that_was_not_noted(user):
    job = user.job(
        COUNT.format("None")
        + """
    class Many(Reducer):
        def reduce(self, context):
            for number in range(0 if context.key == "a" else 31):
                context.emit(context.key, number)
    job = Job(Step(Words, reducer=Many), settings={"n": Setting(1)})
    """
    )
    user.invoke("submit", "--job", job, "--input", user.write("1.txt", "a b c\n"), "--set", "n=3")
    assert [row[-1].strip() for row in followed(user)] == ["(nothing)", "b 0 …", "(not noted)"]
    assert "n=3" in read(user, "report.html")
