"""Drawn jobs on drawn files mean the same on every engine as in a plain model of Hadoop."""

import gzip
import io
import itertools
import tarfile
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from pydoop_jobs import run, testing
from tests import hadoop_model

SOURCE = """\
import collections, dataclasses, datetime, functools, heapq, itertools, os
from pydoop.mapreduce.api import Mapper, Partitioner, Reducer
from pydoop_jobs import Job, Step
{needed}

Point = collections.namedtuple("Point", "x word")

@dataclasses.dataclass(frozen=True)
class Box:
    size: int

TALLY = collections.Counter()

def closure():
    tally = collections.Counter()
    return lambda: tally

in_closure = closure()

@functools.cache
def cached():
    return collections.Counter()

def in_a(tally):
    def count(word):
        tally()[word] += 1
        return tally()[word]
    return count

class Maps(Mapper):
    shared = collections.Counter()

    def __init__(self, context):
        super().__init__(context)
        self.own, self.latest = collections.Counter(), {{}}
        self.count = {state}

    def map(self, context):
        context.increment_counter(context.get_counter("Drawn", "lines"), 1)
        for word in context.value.split():
            self.latest[word] = n = self.count(word)
            if {emits_in_map}:
                self.send(word, n)

    def send(self, word, n):
        context = self.context
        context.emit({key}, {value})

    def close(self):
        if {emits_in_close}:
            for word, n in [*self.latest.items(), ("end", len(self.latest))]:
                self.send(word, n)

class PassesOn(Reducer):
    def reduce(self, context):
        for value in context.values:
            context.emit(context.key, value)

class Parts(Partitioner):
    def partition(self, key, reducers):
        return {partition} % reducers

KEYS = []

class Reduces(Reducer):
    def reduce(self, context):
        values = context.values
        KEYS.append(context.key)
        context.emit(context.key, {reduction})

    def close(self):
        if {reducer_closes}:
            self.context.emit(self.context.get_task_partition(), (len(KEYS), len(TALLY)))

job = Job(Step(Maps, {options}))
"""
# A job has these only if it uses them.
NEEDED = {
    "builtins": "import builtins",
    "decimal": "import decimal",
    "drawn_helper": "import drawn_helper",
    "on_disk": """
def on_disk(word):
    with open("seen", "a+") as file:
        file.write("x")
        return file.tell()""",
    "in_environment": """
def in_environment(word):
    os.environ["SEEN"] = os.environ.get("SEEN", "") + "x"
    return len(os.environ["SEEN"])""",
}
STATES = [
    "in_a(lambda: self.own)",
    "in_a(lambda: TALLY)",
    "in_a(lambda: Maps.shared)",
    "in_a(in_closure)",
    "in_a(cached)",
    "in_a(lambda: drawn_helper.TALLY)",
    "in_a(lambda: vars(builtins).setdefault('tally', collections.Counter()))",
    "in_environment",
    "on_disk",
]
KEYS = [
    "word",
    "word.encode()",
    "len(word) - 2",
    "len(word) / 4",
    "-len(word) * 10**20",
    "(word, n)",
    "((len(word), word[:1]), ())",
    "datetime.date(2020, 1, len(word))",
    "[n, word, word.encode(), (word,), n + 0.5][len(word) % 5]",
    "os.path.basename(context.split.filename)",
]
SORTABLE_VALUES = ["n", "word * n", "n / 3", "(n, word)", "Point(n, word)", "word.encode()"]
OTHER_VALUES = [
    "None",
    "[n, {word: (n, None)}]",
    "Box(n)",
    "collections.Counter(word)",
    "decimal.Decimal(n) / 8",
    "n if len(word) % 2 else word",
    "self.latest",  # Which the mapper changes afterwards.
    "context.get_task_partition()",
]
ANY_ORDER = [
    "sorted(map(repr, values))",
    "heapq.nlargest(3, values, key=repr)",
    "[repr(heapq.nsmallest(2, values, key=repr)), list(values)]",
    "[len(some) for some in iter(lambda: list(itertools.islice(values, 2)), [])]",
    "[sorted(map(repr, copy)) for copy in itertools.tee(values)]",
    "len(list(itertools.zip_longest(values, values)))",
    "sum(1 for _ in itertools.chain(values, values))",
    "0",
]
SORTED = [
    "next(values)",
    "list(itertools.islice(values, 2))",
    "list(values)",
    "[(value, len(list(same))) for value, same in itertools.groupby(values)]",
]
FORMS = ["plain", "plain", "gzip", "zip", "tar"]
words = st.sampled_from(["a", "b", "apple", "Äpfel", "09:15", "a-much-longer-word-than-most"])
lines = st.lists(st.lists(words, max_size=5).map("\t".join), max_size=4)


@dataclass(frozen=True)
class Case:
    source: str
    reducers: int
    stored: tuple  # How each file is stored, and its lines.


@st.composite
def cases(draw):
    def one_of(choices):
        return draw(st.sampled_from(choices))

    reducers, sorts = one_of([0, 1, 1, 3]), draw(st.booleans())
    partition = one_of(["hash(key)", "len(repr(key))"])
    has_partitioner = reducers and draw(st.booleans())
    options = [f"reducer=Reduces, reducers={reducers}, sort_values={sorts}"] if reducers else []
    options += ["partitioner=Parts"] if has_partitioner else []
    options += ["combiner=PassesOn"] if reducers and draw(st.booleans()) else []
    # Which keys a reducer gets is Hadoop's choice, unless the job makes it.
    knows_its_keys = reducers == 1 or (has_partitioner and "hash" not in partition)
    emits_in_map, emits_in_close = one_of([(True, False), (False, True), (True, True)])
    state = one_of(STATES)
    value = one_of(SORTABLE_VALUES if sorts else SORTABLE_VALUES + OTHER_VALUES)
    source = SOURCE.format(
        needed="\n".join(code for name, code in NEEDED.items() if name in state + value),
        state=state,
        emits_in_map=emits_in_map,
        emits_in_close=emits_in_close,
        key=one_of(KEYS),
        value=value,
        partition=partition,
        reduction=one_of(ANY_ORDER + SORTED if sorts else ANY_ORDER),
        reducer_closes=bool(knows_its_keys) and draw(st.booleans()),
        options=", ".join(options),
    )
    # The members of an archive have numbers that are distinct, and not those of the model.
    forms = ["plain", "gzip"] if source.count("get_task_partition()") > 1 else FORMS
    stored = draw(st.lists(st.tuples(st.sampled_from(forms), lines), min_size=1, max_size=6))
    return Case(source, reducers, tuple(stored))


def archive(form, members):
    packed = io.BytesIO()
    if form == "zip":
        with zipfile.ZipFile(packed, "w") as zipped:
            for name, data in members:
                zipped.writestr(name, data)
    else:
        with tarfile.open(fileobj=packed, mode="w") as tar:
            for name, data in members:
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def lay_out(case, folder):
    """Writes the job and its input. Gives the job's file, the input's folder, and the answer."""
    (inputs := folder / "input").mkdir(parents=True)
    (job := folder / "drawn.py").write_text(case.source)
    (folder / "drawn_helper.py").write_text("import collections\nTALLY = collections.Counter()\n")
    files = []
    for form, run_ in itertools.groupby(enumerate(case.stored), lambda each: each[1][0]):
        members = []
        for number, (_, text) in run_:
            name = f"f{number}.txt" + (".gz" if form == "gzip" else "")
            files.append((name, text))
            members.append((name, "".join(f"{line}\n" for line in text).encode()))
        if form in ("zip", "tar"):
            members = [(f"{members[0][0]}.{form}", archive(form, members))]
        for name, data in members:
            (inputs / name).write_bytes(gzip.compress(data) if form == "gzip" else data)
    return job, inputs, hadoop_model.run(str(job), files, case.reducers)


def shown(pairs):
    return [(key, repr(value)) for key, value in pairs]


def drawn(examples):
    # A smaller case would be welcome, but a search for one takes minutes.
    fixtures = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
    return settings(max_examples=examples, phases=[Phase.generate], suppress_health_check=fixtures)


pytestmark = pytest.mark.filterwarnings("ignore:.*emitted nothing")


@drawn(80)
@given(case=cases())
def test_testing_run(tmp_path_factory, case):
    job, inputs, (pairs, counters) = lay_out(case, tmp_path_factory.mktemp("case"))
    outcome = testing.run(job, inputs)
    assert shown(outcome.pairs) == pairs
    assert outcome.counters["Drawn", "lines"] == counters["Drawn", "lines"]


@drawn(25)
@given(case=cases())
def test_the_local_engine_and_trace(here, tmp_path_factory, case):
    job, inputs, (pairs, counters) = lay_out(case, folder := tmp_path_factory.mktemp("case"))
    result = run(job, inputs)
    assert shown(result.pairs) == pairs
    assert result.counters["Drawn", "lines"] == counters["Drawn", "lines"]
    result.save(saved := folder / "saved.txt")
    traced = here.invoke("trace", "--job", job, "--input", inputs).stdout
    assert traced.partition("== Output\n")[2].partition("== Counters")[0] == saved.read_text()


YARN_SAMPLE = Case(
    SOURCE.format(
        needed="\n".join(NEEDED.values()),
        state="in_a(lambda: TALLY)",
        emits_in_map=True,
        emits_in_close=True,
        key="word",
        value="Point(n, word)",
        partition="hash(key)",
        reduction="heapq.nlargest(3, values)",
        reducer_closes=False,
        options="reducer=Reduces, reducers=3, partitioner=Parts, combiner=PassesOn",
    ),
    3,
    tuple((form, ["a b c d e f g", "apple a"]) for form in ["plain", "zip", "zip", "gzip"] * 2),
)


@pytest.mark.parametrize(
    "case", [YARN_SAMPLE, replace(YARN_SAMPLE, stored=(("plain", []), ("tar", ["a"]), ("tar", [])))]
)
def test_a_fixed_sample_on_yarn(here, case):
    job, inputs, (pairs, _) = lay_out(case, Path.cwd())
    # Asked for several splits, Hadoop may cut a plain file, and never a compressed one.
    for file in inputs.glob("*.txt"):
        file.write_bytes(gzip.compress(file.read_bytes()))
    result = run(job, inputs, engine="yarn", settings={"mapreduce.job.maps": 3})
    assert shown(result.pairs) == pairs
