"""One large file: the client only plans, tasks share the file, and progress is true."""

import json
import re
import sys

import pytest

from hdfs_tools.sources import local_file
from pydoop_jobs.engines.hadoop.progress import JobProgress
from pydoop_jobs.formats.counters import MAP_INPUT
from pydoop_jobs.readers.csv import cutting
from pydoop_jobs.readers.csv.layout import Layout
from pydoop_jobs.readers.csv.quoting import Dialect

LINES = 1_500_000  # Of 100 bytes, which makes more than one of Hadoop's splits.
COUNTING = """
import json, sys
from hdfs_tools.hdfs import Hdfs
from pydoop_jobs import run

read, pieces = [], Hdfs.pieces

def counted(hdfs, path, *span):
    for piece in pieces(hdfs, path, *span):
        read.append(len(piece) * path.endswith("big.txt"))
        yield piece

Hdfs.pieces = counted
result = run("job.py", f"hdfs:{sys.argv[1]}/big.txt", encoding=sys.argv[2] or None)
maps = [task for task in result._manifest.steps[0].tasks if task.name[0] == "m"]
print(json.dumps([list(result.pairs), sum(read), [task.counters for task in maps]]))
"""


def run_counting(user, encoding=""):
    done = user.invoke("-c", COUNTING, user.own, encoding, command=[sys.executable])
    pairs, read, tasks = json.loads(done.stdout)
    records = [rows[2] for task in tasks for rows in task if tuple(rows[:2]) == MAP_INPUT]
    user.hdfs.delete(user.hdfs.absolute(user.own))
    return pairs, read, records


@pytest.mark.parametrize("encoding", ["", "latin-1"])
def test_the_client_reads_little_and_keys_are_still_exact(user, encoding):
    lines = [b"x" * 99] * LINES
    lines[7] = lines[LINES - 5] = "café".encode(encoding or "utf-8")
    user.put(f"{user.own}/big.txt", b"\n".join(lines))
    user.job("""
        class Find(Mapper):
            def map(self, context):
                if context.value[0] == "c":
                    context.emit(context.key, context.value)
    """)
    pairs, read, records = run_counting(user, encoding)
    assert pairs == [["big:8", "café"], [f"big:{LINES - 4}", "café"]]
    assert 0 < read < 4 << 20
    assert len(records) > 1 and sum(records) == LINES


def test_a_csv_sorted_by_date_is_shared_among_tasks(user):
    days = [f"{day:02}/02/2020\n".encode() * 60_000 for day in range(1, 21)]
    user.put(f"{user.own}/big.txt", b"".join([b"day\n", *days]))
    user.job("""
        from datetime import date
        from pydoop_jobs.jobs.wordcount import Sum
        from pydoop_jobs.readers import Csv

        class Month(Mapper):
            def map(self, context):
                context.emit(context.value["day"].month, 1)

        job = Job(Step(Month, combiner=Sum, reducer=Sum, reader=Csv(types={"day": date})))
    """)
    pairs, read, records = run_counting(user)
    assert pairs == [[2, 1_200_000]] and read < 4 << 20 and len(records) > 1


@pytest.mark.parametrize(("files", "reader"), [(1, "None"), (4, "None"), (1, "Csv(names=['n'])")])
def test_progress_follows_a_slow_job_through_a_small_input(user, files, reader):
    lines = "".join(f"{number}\n" for number in range(1000, 1000 + 800 // files))
    inputs = [user.write(f"{number}.txt", lines) for number in range(files)]
    job = user.job(f"""
        from pydoop_jobs.readers import Csv

        class Slow(Mapper):
            def map(self, context):
                time.sleep(0.01)
                context.emit(time.time(), 1)

        class Slower(Reducer):
            def reduce(self, context):
                time.sleep(0.01)
                context.emit(context.key, 1)

        job = Job(Step(Slow, reducer=Slower, reader={reader}))
    """)
    told = user.invoke("submit", "--job", job, "--input", *inputs, "--set", "mapreduce.job.maps=1")
    # Each phase takes 8 s and a line comes every 5 s, so each has one that is well inside it.
    shown = [tuple(map(int, x)) for x in re.findall(r"map (\d+)%, reduce (\d+)%", told.stderr)]
    assert any(5 < maps < 90 for maps, _ in shown), shown
    assert any(5 < reduces < 90 for _, reduces in shown), shown


@pytest.mark.unit
def test_the_client_cuts_a_quoted_csv_after_few_tries(tmp_path, monkeypatch):
    row = b'1,"two\nlines",3\n'
    (tmp_path / "a.csv").write_bytes(row * 50_000)
    tries, end_of_rows = [], Dialect.end_of_rows
    monkeypatch.setattr(Dialect, "end_of_rows", lambda *x: tries.append(x) or end_of_rows(*x))
    layout = Layout(Dialect(",", has_quoting=True), ["a", "b", "c"], [], 0, [])
    inside_quotes = 100 * len(row) + 4
    cut = cutting._row_start(local_file(str(tmp_path / "a.csv")), layout, inside_quotes)
    assert (cut, len(tries)) == (101 * len(row), 2)


@pytest.mark.unit
def test_progress_follows_the_bytes_that_all_tasks_have_mapped():
    progress = JobProgress([100, 300, 100], reducers=0)
    progress.describe(0)
    progress.note_task("attempt_local1_0001_m_000000_0", 1, 1, 3)
    assert progress.describe(6) == "map 60%, reduce 0%, about 4 s left to map"
    progress.note_task("attempt_local1_0001_m_000001_0", 0.625, 0.8, 3)
    assert progress.done == pytest.approx(0.7)


def test_a_large_file_has_a_task_to_itself_and_values_keep_their_order(user):
    large = (b"x" * 999 + b"\n") * 17_000
    for number, content in enumerate([b"a\n", large, b"b\n", b"c\n", large, large, large]):
        user.put(f"{user.own}/{number}", content)
    job = user.job("""
        class First(Mapper):
            def map(self, context):
                if context.key.endswith(":1"):
                    context.emit("first", context.key)

        class Join(Reducer):
            def reduce(self, context):
                context.emit(context.key, " ".join(context.values))

        job = Job(Step(First, reducer=Join))
    """)
    submit = ["submit", "--job", job, "--input", f"hdfs:{user.own}"]
    told = user.invoke(*submit)
    assert told.stdout == "first\t0:1 1:1 2:1 3:1 4:1 5:1 6:1\n" and "6 map tasks" in told.stderr
    assert "1 map task," in user.invoke(*submit, "--set", "mapreduce.job.maps=1").stderr
    user.hdfs.delete(user.hdfs.absolute(user.own))


def test_a_bad_line_of_json_is_numbered_across_chunks(user):
    user.write("a.jsonl", b'{"n": 1}\n\n' * 300_000 + b"{\n")
    job = user.job("""
        from pydoop_jobs.readers import JsonLines

        class Nothing(Mapper):
            def map(self, context):
                pass

        job = Job(Step(Nothing, reader=JsonLines()))
    """)
    assert "line 600001" in user.refusal("submit", "--job", job, "--input", "a.jsonl")


def test_a_file_that_shrinks_during_the_job_is_named(user):
    # Java opens the second file only when the mapper has taken most of the first.
    user.put(f"{user.own}/a", (b"x" * 999 + b"\n") * 64_000)
    user.put(f"{user.own}/b", b"one\ntwo\n")
    job = user.job(f"""
        class Shrinks(Mapper):
            def __init__(self, context):
                os.system("echo one | hadoop fs -put -f - {user.own}/b")

            def map(self, context):
                pass

        job = Job(Step(Shrinks, join_files=True))
    """)
    submit = f"pydoop-jobs submit --job {job} --input hdfs:{user.own} --set mapreduce.job.maps=1"
    done = user.shell(submit, check=False)
    assert done.returncode and f"{user.own}/b has changed since the job began" in done.stderr
    user.hdfs.delete(user.hdfs.absolute(user.own))
