"""Jobs from Python: their inputs, their results and loops of them."""

import json
import signal
import sys
from datetime import date, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from pydoop.mapreduce.api import Mapper

from pydoop_jobs import Job, JobError, Result, Step, run, testing
from pydoop_jobs.programs.stages import PassOn as Same
from pydoop_jobs.results import history, publishing
from pydoop_jobs.worker.reducing import PassOn
from tests.support import finish, is_running, wait_until

SCRIPT = """
    from dataclasses import dataclass
    from pydoop_jobs import run
    import helper

    @dataclass
    class Point:
        x: int

    for factor in (2, 3):
        class Scales(Mapper):
            def map(self, context):
                context.emit(helper.NAME, Point(factor * context.settings["start"].x))

        class Adds(Reducer):
            def reduce(self, context):
                context.emit(context.key, Point(sum(point.x for point in context.values)))

        step, settings = Step(Scales, reducer=Adds), {"start": Point(5)}
        print(list(run(step, "1.txt", settings=settings, engine=sys.argv[1]).pairs))
"""


def emitting(pairs, **options):
    class Emits(Mapper):
        def map(self, context):
            for pair in pairs:
                context.emit(*pair)

    return Step(Emits, **options)


@pytest.mark.parametrize("engine", ["local", "yarn"])
def test_a_scripts_classes_travel_with_what_they_refer_to(user, engine):
    user.write("helper.py", "NAME = 'sum'")
    user.write("1.txt", "a\nb\n")
    printed = user.invoke(user.job(SCRIPT), engine, command=[sys.executable]).stdout
    assert printed == "[('sum', Point(x=20))]\n[('sum', Point(x=30))]\n"


@pytest.mark.quick
@pytest.mark.parametrize("reducers", [1, 3])
def test_pairs_keep_their_types_and_their_order(here, reducers):
    pairs = [
        (1, "2"),
        (2, "a\tb"),
        (3, "two\nlines"),
        (4.5, None),
        ("10", [1.0]),
        ((1, "x"), date(2020, 1, 2)),
    ]
    first = run(emitting(pairs[::-1], reducer=PassOn), here.write("1.txt", "a"), reducers=reducers)
    assert list(first.pairs) == list(Result.open(first.path).pairs) == pairs
    again = Step(Same, reducer=PassOn)
    assert repr(list(run(again, first).pairs)) == repr(pairs)
    assert (
        testing.run(again, first).pairs
        == testing.run(again, testing.run(again, first)).pairs
        == pairs
    )


@pytest.mark.quick
def test_saving_follows_the_suffix(here):
    pairs = [
        (('say "', 1), {"text": "=1+1", "n": np.int64(2)}),
        (("a,b", 2), {"text": "x\ny", "more": 0.5}),
    ]
    result = run(Job(emitting(pairs), columns=["word", "line"]), here.write("1.txt", "a"))
    for suffix in ("csv", "jsonl", "parquet", "tsv"):
        result.save(f"saved.{suffix}")
    rows = [
        {"word": 'say "', "line": 1, "text": "=1+1", "n": 2},
        {"word": "a,b", "line": 2, "text": "x\ny", "more": 0.5},
    ]
    assert list(map(json.loads, Path("saved.jsonl").read_text().splitlines())) == rows
    filled = [{"n": None, "more": None} | row for row in rows]
    assert pq.read_table("saved.parquet").to_pylist() == result.to_arrow().to_pylist() == filled
    assert list(pd.read_csv("saved.csv").text) == ["'=1+1", "x\ny"]
    assert list(result.to_pandas().word) == list(pd.read_csv("saved.csv").word)
    assert Path("saved.tsv").read_text().count("\n") == 2
    with pytest.raises(JobError, match=r"(?s)exists.*overwrite=True") as caught:
        result.save("saved.csv")
    assert len(caught.traceback) == 2


def test_pandas_reads_every_row_of_a_word_count(user, shared):
    book = ["submit", "--job", "wordcount", "--input", shared / "gutenberg/2701.txt"]
    user.invoke(*book, "--save", "counts.csv", "--plot", "counts.svg")
    counts = pd.read_csv(user.folder / "counts.csv")
    tokens = (shared / "gutenberg/2701.txt").read_text(encoding="utf-8-sig").split()
    assert (len(counts), counts["count"].sum()) == (len(set(tokens)), len(tokens))
    assert "The largest 15" in (user.folder / "counts.svg").read_text()


def test_a_dataframe_with_a_result_as_a_file(here):
    class Looks(Mapper):
        def map(self, context):
            context.emit(context.value["n"], Path("counts").read_text())

    counts = run("wordcount", [here.write("1.txt", "a a"), here.write("2.txt", "a")])
    job, table, files = Step(Looks), pd.DataFrame({"n": [7]}), {"counts": counts}
    assert list(run(job, table, files=files).pairs) == [(7, "a\t3\n")]
    assert testing.run(job, table, files=files).pairs == [(7, "a\t3\n")]


def test_a_result_stays_until_it_is_removed(here):
    paths = [run(emitting([(n, (n,))]), here.write("1.txt", "a")).path for n in range(7)]
    here.shell(f"hdfs dfs -rm -r -f out output; hdfs dfs -cp {paths[1]} {here.own}")
    assert [list(Result.open(path).pairs) for path in paths] == [[(n, (n,))] for n in range(7)]
    kept = len(here.names(".pydoop-jobs/results"))
    (first := Result.open(paths[0])).remove()
    here.invoke("remove", *paths[1:3])
    assert len(here.names(".pydoop-jobs/results")) == kept - 2
    assert list(Result.open(here.own).pairs) == [(1, (1,))]
    with pytest.raises(JobError, match="has been removed"):
        list(first.pairs)
    here.put(f"{paths[4]}/notes.txt", b"mine")
    assert "something other than a job's result" in here.refusal("remove", *paths[3:5])
    assert all(map(here.names, paths[3:]))


def test_mistakes_are_named(here):
    class Fails(Mapper):
        def map(self, context):
            raise KeyError(context.value)

    with pytest.raises(JobError, match=r"(?s)raise KeyError\(context.value\).*KeyError: 'a'"):
        run(Step(Fails), here.write("500.txt", "a"))
    with pytest.raises(JobError, match="reads the inputs left, right, and was given left, wrong"):
        run(Step({"left": Fails, "right": Fails}), {"left": "500.txt", "wrong": "500.txt"})
    with pytest.raises(JobError, match=r"give Path\('500.txt'\)"):
        testing.run("wordcount", "500.txt")
    assert testing.run("wordcount", Path("500.txt")).pairs == [("a", 1)]


def test_an_interrupt_stops_the_job_and_the_script_goes_on(user):
    script = user.job(f"""
        from pydoop_jobs import run

        class Waits(Mapper):
            def map(self, context):
                open({str(user.folder / "pid")!r}, "w").write(str(os.getpid()))
                time.sleep(300)

        try:
            run(Step(Waits), "1.txt")
        except KeyboardInterrupt:
            print(os.path.exists(f"/proc/{{open('pid').read()}}"), *run("wordcount", "1.txt").pairs)
    """)
    user.write("1.txt", "a")
    command, marker = user.start(script, command=[sys.executable]), user.folder / "pid"
    task = int(wait_until(lambda: marker.exists() and marker.read_text()))
    command.send_signal(signal.SIGINT)
    assert finish(command).stdout == "False ('a', 1)\n"
    assert not is_running(task)


def test_a_loops_results_differ_in_name_by_more_than_chance(here, monkeypatch):
    class OneSecond(datetime):
        @classmethod
        def now(cls, zone=None):
            return cls(2020, 1, 2, microsecond=datetime.now().microsecond)

    for module in (history, publishing):
        monkeypatch.setattr(module, "datetime", OneSecond)
    monkeypatch.setattr(history, "secrets", SimpleNamespace(token_hex=lambda size: "00" * size))
    results = [run("wordcount", here.write("1.txt", word)) for word in ("a", "b")]
    assert [list(result.pairs) for result in results] == [[("a", 1)], [("b", 1)]]
