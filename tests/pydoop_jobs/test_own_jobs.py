"""A user's own job: writing, tracing and testing it."""

import re
import shutil

import pytest

from pydoop_jobs import testing
from tests.support import CHECKOUT, needs_user_namespaces

MEAN = """
    class Numbers(Mapper):
        def map(self, context):
            context.emit("mean", float(context.value))

    class Mean(Reducer):
        def reduce(self, context):
            values = list(context.values)
            context.emit(context.key, sum(values) / len(values))

    job = Job(Step(Numbers, reducer=Mean, combiner={combiner}))
"""


def test_a_new_job_passes_its_test_and_runs(user):
    user.invoke("new", "lengths")
    assert "1 passed" in user.invoke("test", "test_lengths.py").stdout
    assert (
        user.result("--job", "lengths.py", "--input", user.write("1.txt", "a bb a"))
        == "1\t2\n2\t1\n"
    )
    assert "exists" in user.refusal("new", "lengths")


def test_jobs_lists_specs(user):
    assert re.search(r"(?s)\nindex\n.*IN  ID:line, text.*\nwordcount\n", user.invoke("jobs").stdout)


def test_modules_files_settings_counters_partitions_and_printing(user):
    user.write("work/helper.py", "from tools.case import shout")
    user.write("work/tools/case.py", "shout = str.upper")
    job = user.job(
        """
        from helper import shout
        STOP = open("stop.txt").read().split()

        class Words(Mapper):
            def map(self, context):
                print("mapping", context.key)
                line = []  # Changed after it is emitted.
                for word in context.value.split():
                    if word in STOP or len(word) < context.settings["shortest"]:
                        context.increment_counter(context.get_counter("Words", "dropped"), 1)
                    else:
                        line.append(word)
                        context.emit(shout(word), line)

        class ByLength(Partitioner):
            def partition(self, key, reducers):
                return len(key) % reducers

        class Where(Reducer):
            def reduce(self, context):
                context.emit(context.key, (context.get_task_partition(), list(context.values)))

        step = Step(Words, reducer=Where, partitioner=ByLength)
        job = Job(step, settings={"shortest": Setting(1)})
        """,
        "work/job.py",
    )
    options = ["--file", user.write("stop.txt", "the"), "--set", "shortest=2", "--reducers", 2]
    book = user.write("7.txt", "a the cat is\n")
    done = user.invoke("submit", "--job", job, "--input", book, *options)
    assert done.stdout == "CAT\t1\t[['cat']]\nIS\t0\t[['cat', 'is']]\n"
    assert "Words: dropped = 2" in done.stderr
    assert "mapping 7:1\n" in user.invoke("logs").stdout


@pytest.mark.parametrize("key", ["float('nan')", "['a']"])
def test_a_bad_key_shows_the_line_that_emitted_it(user, key):
    job = user.job(MEAN.format(combiner=None).replace('"mean"', key))
    message = user.refusal("trace", "--job", job, "--input", user.write("1.txt", "1"))
    assert "cannot be a key" in message
    assert f"context.emit({key}" in message


@pytest.mark.parametrize("habit", ["yield ", "return "])
@pytest.mark.parametrize("call", ['context.emit("mean"', "context.emit(context.key"])
def test_pairs_that_are_not_emitted_are_not_lost_in_silence(user, habit, call):
    job = user.job(MEAN.format(combiner=None).replace(call, call.replace("context.emit", habit)))
    message = user.refusal("trace", "--job", job, "--input", user.write("1.txt", "1"))
    assert "call context.emit(key, value) instead" in message


def test_a_mean_of_means_is_caught(user):
    right = user.folder / user.job(MEAN.format(combiner=None), "right.py")
    assert testing.run(right, ["1", "2", "6"]).pairs == [("mean", 3.0)]
    wrong = user.folder / user.job(MEAN.format(combiner="Mean"), "wrong.py")
    with pytest.raises(testing.InconsistentJob, match="the combiner changes the answer"):
        testing.run(wrong, ["1", "2", "6"])


def test_relying_on_the_order_of_values_is_caught(user):
    source = MEAN.format(combiner=None).replace("sum(values) / len(values)", "values")
    with pytest.raises(testing.InconsistentJob, match="order of a key's values"):
        testing.run(user.folder / user.job(source), ["10", "9", "6"])
    in_order = user.job(source.replace("combiner=None", "sort_values=True"), "in_order.py")
    assert testing.run(user.folder / in_order, ["10", "9", "6"]).text == "mean\t[6.0, 9.0, 10.0]\n"


def test_trace_shows_each_stage_and_starts_no_hadoop(newcomer):
    shown = newcomer.invoke("trace", "--job", "wordcount", stdin=b"a man a\n").stdout
    assert re.split(r"==.*\n", shown) == [
        "",
        "a\t1\nman\t1\na\t1\n",
        "a\t2\nman\t1\n",
        "a\t[2]\nman\t[1]\n",
        "a\t2\nman\t1\n",
    ]
    assert not newcomer.home.exists()


def test_breakpoint_works_in_trace(user):
    job = user.job(
        MEAN.format(combiner=None).replace(
            "values = list", "breakpoint()\n" + " " * 12 + "values = list"
        )
    )
    book = user.write("1.txt", "4")
    done = user.invoke("trace", "--job", job, "--input", book, stdin=b"p context.key * 2\nc\n")
    assert "'meanmean'" in done.stdout
    assert done.stdout.endswith("mean\t4.0\n")


def test_map_only_text_can_be_edited_and_finished(user):
    book = ["--job", "frequency", "--input", user.write("1.txt", "b 10 a b\n")]
    pairs = user.result(*book, "--map-only")
    assert pairs == "b\t1\n'10'\t1\na\t1\nb\t1\n"
    finishing = ["--job", "frequency", "--reduce-only", "--input"]
    assert user.result(*finishing, user.write("pairs", pairs)) == user.result(*book)
    edited = user.write("edited", pairs + "\r\na\t5\r\n")
    assert user.result(*finishing, edited) == "a\t6\nb\t2\n10\t1\n"
    grouped = user.result(*book, "--grouped", "--reducers", 2)
    assert re.fullmatch(
        r"reducer \d\t'10'\t\[1]\nreducer \d\ta\t\[1]\nreducer \d\tb\t\[1, 1]\n", grouped
    )


def test_edited_locations_are_put_in_order_or_refused(user):
    finishing = ["--job", "index", "--reduce-only", "--input"]
    typed = user.write("typed", "a\t10:2,9:1, 10:02\n\t\nb\t2:9 2:3\nb\t2:3\n")
    assert user.result(*finishing, typed) == "a\t9:1, 10:2\nb\t2:3, 2:9\n"
    message = user.refusal("submit", *finishing, user.write("bad", "a\t1:1\nsea\tbanana\n"))
    assert "bad, line 2: 'banana' is not an ID:line" in message


@pytest.mark.parametrize("job", ["index", "donotcall", "hostcount"])
def test_two_halves_make_the_whole(user, job):
    user.invoke("submit", "--job", job, "--map-only", "--output", user.own)
    finished = user.result("--job", job, "--reduce-only", "--input", user.own)
    assert finished == user.result("--job", job)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("tutorial", 5),
        ("writing-a-job larger-jobs", 7),
        ("course-code", 6),
        ("running-jobs", 3),
        ("python", 2),
        ("tables", 1),
        pytest.param("teaching", 4, marks=needs_user_namespaces),
    ],
)
def test_the_manuals_examples(user, name, count):
    """Each file that the page names is written, and each console session gives what it shows."""
    page = "".join((CHECKOUT / f"docs/{each}.md").read_text() for each in name.split())
    if name == "teaching":
        shutil.copytree(CHECKOUT / "examples/assignment", user.folder, dirs_exist_ok=True)
    for file, text in re.findall(r"(?s)`([\w./=-]+)`:\n\n```\w*\n(.*?)```", page):
        user.write(file, text)
    sessions = re.findall(r"(?s)```console\n(.*?)```", page)
    assert len(sessions) == count
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(sessions)):
        printed = user.shell(command).stdout
        assert not shown or printed == shown, command
