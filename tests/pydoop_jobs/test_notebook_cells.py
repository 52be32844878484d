"""Whatever a notebook's cells have done, `trace`, `testing.run` and `run` give one answer."""

import json
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs import Job, JobError, Setting, Step, run, testing, trace
from tests.support import User

HELPER = """
import logging, pathlib, random, threading, time
from inner import factor

STOP = {"the"}
LOCK, LOG, DRAWS = threading.Lock(), logging.getLogger(__name__), random.Random()
MODEL = {str(number): [number] for number in range(20_000)}
STARTED = {"at": time.time(), "lock": threading.Lock()}
HERE = pathlib.Path(__file__).parent

class Scale:
    by = 1

def clean(word, seen={}):
    with LOCK:
        return seen.get(word, word)

def weight():
    return Scale.by * factor()
"""
INNER = "FACTOR = 1\n\ndef factor():\n    return FACTOR\n"
START = """
import json
from pydoop.mapreduce.api import Mapper
from pydoop_jobs import JobError, Step, run, testing, trace
import helper

LINES = ["the cat alice", "a cat"]
BONUS = 0

class Word:
    def __init__(self, text):
        self.text = text

    def score(self):
        return len(self.text)

class Makes(Mapper):
    def map(self, context):
        for text in context.value.split():
            context.emit(text, Word(text))

class Scores(Mapper):
    def map(self, context):
        if context.key not in helper.STOP:
            context.emit(helper.clean(context.key), context.value.score() * helper.weight() + BONUS)

stored, outcome = run(Step(Makes), LINES), testing.run(Step(Makes), LINES)

def check():
    # The model: what the cells' own objects give, with no job.
    words = [text for line in LINES for text in line.split() if text not in helper.STOP]
    model = [(helper.clean(x), Word(x).score() * helper.weight() + BONUS) for x in words]
    job = Step(Scores)
    answers = [runner(job, stored) for runner in (run, trace, testing.run)]
    answers.append(testing.run(job, outcome))
    print(json.dumps([model, *(list(answer.pairs) for answer in answers)]))
"""
CELLS = [
    "class Word:\n    def __init__(self, text): self.text = text\n    def score(self): return {n}",
    "Word.score = lambda self: {n} * ord(self.text[0])",
    "helper.STOP.add('alice')",
    "helper.STOP = {{'cat'}}",
    "helper.Scale.by = {n}",
    "helper.clean = str.upper",
    "def shout(word): return word + '!' * BONUS\nhelper.clean = shout",
    "getattr(helper.clean, '__defaults__', None) and helper.clean.__defaults__[0].update(a='b')",
    "import inner; inner.FACTOR = {n}",
    "import importlib; importlib.reload(helper)",
    "helper.DRAWS.random(); helper.LOG.debug('x')",
    "BONUS = {n}",
    "stored = run(Step(Makes), LINES)",
]
cells = st.builds(lambda cell, n: cell.format(n=n), st.sampled_from(CELLS), st.integers(2, 9))


def printed_by(user, *cells):
    user.write("helper.py", HELPER)
    user.write("inner.py", INNER)
    script = user.write("cells.py", "\n".join(map(textwrap.dedent, cells)))
    return user.invoke(script, command=[sys.executable])


@settings(max_examples=5, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(rounds=st.lists(st.lists(cells, min_size=2, max_size=5), min_size=3, max_size=3))
def test_drawn_cells_give_what_the_notebooks_own_objects_give(
    sandbox_home, tmp_path_factory, rounds
):
    user = User(sandbox_home, tmp_path_factory.mktemp("cells"))
    done = printed_by(user, START, *(cell for some in rounds for cell in [*some, "check()"]))
    checks = list(map(json.loads, done.stdout.splitlines()))
    assert len(checks) == len(rounds)
    for model, *answers in checks:
        assert answers == [model] * 4


EACH_RUNNER = """
for runner in (run, trace, testing.run):
    try:
        print(list(runner(job, LINES).pairs))
    except JobError as refusal:
        print(refusal)
"""


@pytest.mark.parametrize(
    ("cell", "refusal"),
    [
        ("import threading; helper.STOP.add(threading.Lock())", "helper.STOP has changed since"),
        ("open('helper.py', 'a').write('def weight(): return 5')", "helper.weight differs from"),
    ],
)
def test_a_change_that_cannot_travel_is_named(user, cell, refusal):
    lines = printed_by(user, START, cell, "job = Step(Scores)", EACH_RUNNER).stdout.splitlines()
    assert len(lines) == 3 and all(line.startswith(refusal) for line in lines)


def test_a_change_reaches_a_job_in_a_file_too(user):
    user.job("""
        class Weighs(Mapper):
            def map(self, context):
                import helper
                context.emit(helper.weight(), None)
    """)
    done = printed_by(user, START, "helper.Scale.by = 7; job = 'job.py'", EACH_RUNNER)
    assert done.stdout == "[(7, None), (7, None)]\n" * 3


def test_a_hash_from_the_caller_fails_in_a_test_as_on_hadoop(user):
    user.env["PYTHONHASHSEED"] = "1"
    bloom = """
        SEEN = {hash(line) for line in LINES}

        class Filters(Mapper):
            def map(self, context):
                context.emit(hash(context.value) in SEEN, hash("a"))

        job = Step(Filters)
    """
    on_hadoop, *simulated = printed_by(user, START, bloom, EACH_RUNNER).stdout.splitlines()
    assert on_hadoop.startswith("[(False, ") and simulated == [on_hadoop] * 2


def test_breakpoint_works_under_pytest(user):
    test = user.job(
        """
        from pydoop_jobs import testing

        class Stops(Mapper):
            def map(self, context):
                breakpoint()
                context.emit(context.value, 1)

        def test_it():
            assert testing.run(Step(Stops), ["a"]).pairs == [("a", 1)]
        """,
        "test_stops.py",
    )
    typed = b"p context.value * 3\nc\n" + b"c\n" * 9
    done = user.invoke("-m", "pytest", test, command=[sys.executable], stdin=typed)
    assert "'aaa'" in done.stdout and "1 passed" in done.stdout


class Counts(Mapper):
    def map(self, context):
        context.emit(context.value, 2)


class ReadsTwice(Reducer):
    def reduce(self, context):
        context.emit(context.key, (max(context.values), sum(context.values)))


def test_a_second_pass_over_the_values_is_told_once_with_its_line(here, capsys):
    job, told = Step(Counts, reducer=ReadsTwice, reducers=2), "`values = list(context.values)`"
    for runner in (run, trace):
        assert list(runner(job, ["a b", "b c"]).pairs) == [("a b", (2, 0)), ("b c", (2, 0))]
        said = capsys.readouterr().err
        assert said.count(told) == 1 and "sum(context.values)" in said
    with pytest.warns(UserWarning, match="test_notebook_cells.py, line") as caught:
        testing.run(job, ["a"])
    assert len(caught) == 1


@pytest.mark.unit
@pytest.mark.parametrize("mapper", [lambda context: context.emit(1, 1), lambda key, value: key])
def test_a_lambda_is_no_mapper(mapper):
    with pytest.raises(JobError, match="the mapper is a function, and Hadoop needs a class"):
        testing.run(Step(mapper), ["a"])


@pytest.mark.unit
def test_a_parsers_own_failure_is_shown():
    job = Job(Step(Counts), settings={"size": Setting(1, parse={"big": 9}.__getitem__)})
    with pytest.raises(JobError, match=r"size=huge: its parser raised KeyError\('huge'\)"):
        testing.run(job, ["a"], {"size": "huge"})


def test_run_tells_lines_from_paths(here):
    here.write("notes", "x\n")
    assert list(run(Step(Counts), ["notes"]).pairs) == [("x", 2)]
    assert list(run(Step(Counts), ["GET /a", "", "b: c"]).pairs) == [
        ("GET /a", 2),
        ("", 2),
        ("b: c", 2),
    ]
    for missing in (["a.txt", "b.txt"], ["notes", "nodes"]):
        with pytest.raises(JobError, match="no such file"):
            run(Step(Counts), missing)
