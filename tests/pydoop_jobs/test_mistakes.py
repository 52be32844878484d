"""A beginner's mistake is named with its line and its cure, however the job is run."""

import signal
import sys
import time
import traceback

import pytest

from pydoop_jobs import testing
from tests.support import finish

GOOD = """\
class Words(Mapper):
    def map(self, context):
        context.emit(context.value, 1)
class Sum(Reducer):
    def reduce(self, context):
        context.emit(context.key, sum(context.values))
"""
EMIT, SUM = "context.emit(context.value, 1)", "sum(context.values)"
MAP = "    def map(self, context):"
MRJOB_LINE = 7 if sys.version_info < (3, 12) else 5  # From 3.12 on, its import fails.
# What is replaced and by what, then the line and the advice. GOOD starts at line 5.
MISTAKES = [
    ("Sum(Reducer)", "Sum", 9, "write `class Sum(Reducer)`"),
    ("Words(Mapper)", "Words", 6, "write `class Words(Mapper)`"),
    (SUM, "context.value", 10, "for value in context.values"),
    (EMIT, "context.emit(context.values, 1)", 7, "write context.value"),
    (SUM, f"{SUM} / sum(1 for _ in context.values)", 10, "list(context.values)"),
    (SUM, "len(context.values)", 10, "values = list(context.values)"),
    (MAP, f"    def setup(self, context): pass\n{MAP}", 6, "def __init__(self, context)"),
    (MAP, f"    def cleanup(self, context): pass\n{MAP}", 6, "def close(self)"),
    (MAP, f"    def __init__(self): pass\n{MAP}", 6, "super().__init__(context)"),
    ("def map(", "def mapper(", 6, "has `mapper` instead: rename it"),
    ("def reduce(", "def reducer(", 9, "has `reducer` instead"),
    ("map(self, context)", "map(self, key, value, context)", 6, "read context.key and"),
    (EMIT, "context.write(1, 1)", 7, "is context.emit(key, value)"),
    (f"{SUM})", f"{SUM})\njob = Job(Step(Words, Sum))", 11, "reducer=YourReducer"),
    (EMIT, "open('stop.txt')", 7, "--file stop.txt"),
    (EMIT, "print context.value", 7, "This is Python 2"),
    (EMIT, "{}.iteritems()", 7, "write .items()"),
    (
        "class Words(Mapper)",
        "from mrjob.job import MRJob\nclass Words(MRJob)",
        MRJOB_LINE,
        "-r hadoop",
    ),
]


@pytest.mark.parametrize(("old", "new", "line", "advice"), MISTAKES)
def test_a_mistake_is_named(user, old, new, line, advice):
    job = user.job(GOOD.replace(old, new))
    with pytest.raises(Exception) as caught:
        testing.run(user.folder / job, ["a"])
    told = [user.refusal(task, "--job", job, "--input", job) for task in ("trace", "submit")]
    for message in [*told, "".join(traceback.format_exception(caught.value))]:
        assert advice in message
        assert f"job.py, line {line}" in message.replace('"', "")


def test_a_setup_that_the_class_calls_itself_is_no_mistake(user):
    own = f"    def setup(self): self.one = 1\n{MAP}\n        self.setup()"
    job = user.folder / user.job(GOOD.replace(MAP, own))
    assert testing.run(job, ["a"]).pairs == [("a", 1)]


def test_a_mapper_that_emits_nothing_is_pointed_out(user):
    job, told = (
        user.job(GOOD.replace(EMIT, "print(1)")),
        "job.py, line 6: the mapper emitted nothing",
    )
    for task in ("trace", "submit"):
        assert told in user.invoke(task, "--job", job, "--input", job).stderr
    with pytest.warns(UserWarning, match=told):
        testing.run(user.folder / job, ["a"])


def test_a_reducer_never_sees_what_a_mapper_left_in_a_global(user):
    source = "seen = []\n" + GOOD.replace(EMIT, f"seen.append(1); {EMIT}").replace(SUM, "len(seen)")
    job, text = user.job(source), user.write("1.txt", "a\n")
    assert user.result("--job", job, "--input", text) == "a\t0\n"
    assert testing.run(user.folder / job, ["a"]).text == "a\t0\n"


def test_a_loop_with_no_end_is_placed_after_ten_seconds_and_by_ctrl_c(user):
    job = user.job(GOOD.replace(EMIT, "while context.value == 'b': pass"))
    options = ["--job", job, "--input", user.write("7.txt", "a\nb\n")]
    runs = [["trace"], ["submit"], ["submit", "--engine", "yarn"]]
    user.prefix = ["timeout", "120"]
    for process in [user.start(*words, *options) for words in runs]:
        assert any(b"a task has been mapping" in line for line in process.stderr.raw)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        told = finish(process).stderr
        assert "mapping 7.txt, at the key '7:2'\n  job.py, line 7: while context" in told
