"""Counters and reports, against numbers that can be worked out by hand."""

import gzip
import random
import re

from pydoop_jobs import run
from pydoop_jobs.formats import counters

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
    assert not re.search(r"https?:|<script|src=|href=", page)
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
