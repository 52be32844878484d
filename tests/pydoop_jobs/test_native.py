"""The C++ loops, against plain Python."""

import base64
import collections
import contextlib
import dataclasses
import datetime
import decimal
import gc
import itertools
import math
import pickle
import pickletools
import random
import sys
import tracemalloc
import weakref
import zlib
import zoneinfo
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdfs_tools.errors import UserError
from pydoop_jobs import Job, Step, gathering, testing
from pydoop_jobs.formats import keys, typed, unpickling
from pydoop_jobs.formats.printing import editable
from pydoop_jobs.jobs.wordcount import CountTokens, Sum
from pydoop_jobs.locations import PackedLocations, merge_locations
from pydoop_jobs.readers.lines import Lines
from pydoop_jobs.readers.tables import Rows
from pydoop_jobs.words import words
from pydoop_jobs.worker import groups
from pydoop_jobs.worker.object_layouts import SentLayouts
from tests import reference

any_text = st.text(st.characters(exclude_categories=()))
edges = st.sampled_from([255, 256, -1, 2**31 - 1, 2**31, -(2**31), -(2**31) - 1, 2**64, math.nan])
long_atoms = st.sampled_from([piece * n for piece in ("x", "é", b"x") for n in (127, 255, 256)])
atoms = edges | long_atoms | any_text | st.binary() | st.floats() | st.booleans() | st.none()
alike = st.text("ab:", max_size=16) | st.sampled_from([1, 1.0, True, (1,), [1]])
values = st.recursive(
    alike | atoms | st.dates(),
    lambda each: st.lists(each) | st.lists(each).map(tuple) | st.dictionaries(any_text, each),
)
few_keys = st.sampled_from(
    [
        "",
        "a",
        "a\0",
        "sixteen letters!",
        "seventeen letters",
        "é\ud800",
        b"a",
        7,
        2**70,
        1.5,
        ("a", 1),
        ("a", datetime.date(2020, 2, 29)),
        datetime.datetime(2020, 2, 29, 1),
    ]
)


class Gatherer(gathering.GatheringMapper):
    map = None


def collect(limit=1 << 30):
    sent = []

    def flush():
        sent.extend((key, list(values)) for key, values in groups.Groups(collector.drain()))

    collector = groups.Collector(keys.encode, limit, flush)
    return collector.emit, flush, sent


def gather(method, blocks, emit):
    mapper = Gatherer(context := SimpleNamespace(emit=emit))
    for context.value in blocks:
        getattr(mapper, method)(context)
    mapper.emit_gathered(context)


@pytest.mark.quick
@given(st.lists(st.tuples(few_keys, values)), st.sampled_from([0, 1000, 1 << 30]))
def test_emitted_values_arrive_as_they_were(pairs, limit):
    emit, flush, sent = collect(limit)
    for key, value in pairs:
        emit(key, value)
    flush()
    arrived = [(key, value) for key, some in sent for value in some]
    by_key = {"key": lambda pair: keys.encode(pair[0])}
    assert repr(sorted(arrived, **by_key)) == repr(sorted(pairs, **by_key))


@pytest.mark.unit
@given(st.lists(any_text | st.integers()), st.integers(1, 9))
def test_frames_sort_and_go_to_reducers_by_their_keys_code(some, reducers):
    collector = groups.Collector(keys.encode)
    for key in some:
        collector.emit(key, None)
    sent = [
        (frame.reducer, code)
        for message in collector.drain(reducers)
        for frame in groups.frames(message)
        for code, _ in groups.Groups([frame.whole]).codes_and_keys()
    ]
    assert sent == sorted({(zlib.crc32(code) % reducers, code) for code in map(keys.encode, some)})


@pytest.mark.unit
@pytest.mark.parametrize("sort_values", [False, True, lambda value: -len(value[1])])
@pytest.mark.parametrize("seed", range(4))
def test_runs_of_many_blocks_merge_in_hadoops_order(seed, sort_values):
    chance, order = random.Random(seed), groups.value_order(sort_values)
    names = [*range(300), *(f"key {n}" for n in range(300)), *[("hot", 1)] * 200]
    expected, frames = {}, []
    for run in range(chance.randint(1, 9)):
        collector = groups.Collector(keys.encode)
        for _ in range(chance.choice([1, 50, 5000])):
            key, value = chance.choice(names), (chance.randrange(3), "x" * chance.randrange(30))
            for _ in range(chance.choice([1, 1, 3])):
                collector.emit(key, value)
                expected.setdefault(key, []).append(value)
        for message in collector.drain(origin=bytes([run]), order=order):
            frames += groups.frames(message)
    frames.sort(key=lambda frame: frame.sorted_by)
    merged = groups.Groups((frame.whole for frame in frames), order)
    by = sort_values if callable(sort_values) else None
    for (key, values), wanted in zip(merged, sorted(expected, key=keys.encode), strict=True):
        in_order = sorted(expected[key], key=by) if sort_values else expected[key]
        read = chance.choice([0, 2, None])
        assert (key, list(itertools.islice(values, read))) == (wanted, in_order[:read])
    assert merged.totals()[:2] == (len(expected), sum(map(len, expected.values())))


@pytest.mark.unit
def test_equal_keys_of_several_types_meet_with_their_values_sorted():
    collector, order = groups.Collector(keys.encode), groups.value_order(True)
    for key, value in [(1, 3), (1.0, 1), (True, 4), (np.int64(1), 2), (1, 0)]:
        collector.emit(key, value)
    merged = groups.Groups(collector.drain(order=order), order)
    assert repr([(key, list(values)) for key, values in merged]) == "[(1, [0, 1, 2, 3, 4])]"


@pytest.mark.quick
@given(values, values, st.binary())
def test_typed_lines_give_back_their_pair_and_damage_is_refused(key, value, damaged):
    assert repr(list(typed.pairs_in(typed.print_typed(key, value)))) == repr([(key, value)])
    with contextlib.suppress(ValueError, TypeError):
        list(typed.pairs_in(base64.b64encode(damaged), unpickling.load))


@pytest.mark.unit
def test_equal_lists_arrive_as_separate_objects():
    emit, flush, sent = collect()
    for _ in range(3):
        emit("k", [1])
    flush()
    assert len(set(map(id, sent[0][1]))) == 3


@pytest.mark.unit
def test_each_value_keeps_its_own_references():
    emit, flush, sent = collect()
    shared, loop = [1], []
    loop.append(loop)
    emit("k", [shared, shared])
    shared.append(2)
    emit(value=loop, key="k")
    flush()
    [(_, [twice, looped])] = sent
    assert twice == [[1], [1]]
    assert twice[0] is twice[1]
    assert looped[0] is looped


@pytest.mark.unit
def test_a_refused_pair_leaves_nothing_behind():
    emit, flush, sent = collect()
    emit("k", 1)
    with pytest.raises(TypeError, match="cannot pickle"):
        emit("k", (2, "half written", sys.stdout))
    with pytest.raises(TypeError, match=r"context\.emit\(\) missing"):
        emit("k")
    with pytest.raises(keys.BadKey):
        emit(None, 3)
    flush()
    assert sent == [("k", [1])]


@pytest.mark.unit
@given(any_text | st.text("aZ9-.' \0\x08\t\r\x0e\x1b\x1c\x1f@[`{/:\x7fé", max_size=70))
def test_words_of_any_text(text):
    assert words(text) == reference.words(text)


@pytest.mark.quick
def test_more_words_than_are_remembered_from_several_threads():
    texts = [" ".join(f"É{n}x w{n}" for n in range(at, at + 50)) for at in range(0, 300_000, 50)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(words, texts)) == [text.lower().split() for text in texts]


@pytest.mark.unit
def test_the_loops_keep_no_objects():
    emit, flush, sent = collect()

    def work():
        gather("locate_words", ["".join(f"1:{n}\tthe É{n}\n" for n in range(500)).encode()], emit)
        for word in words("The café, " + "long" * 20):
            emit(word, (word, [word]))
        flush()
        sent.clear()

    work()
    tracemalloc.start()
    for _ in range(50):
        work()
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 100_000


@pytest.mark.quick
@pytest.mark.parametrize("memory", [0, gathering.MEMORY])
@pytest.mark.parametrize("order", ["sorted", "by book", "shuffled"])
def test_gathering_equals_the_plain_computation(monkeypatch, memory, order):
    monkeypatch.setattr(gathering, "MEMORY", memory)
    chance = random.Random(1)
    known = ["The", "the,", "a", "É", "exactly11ch", "exactly12cha", "exactly12chb", "x" * 99]
    rows = [
        (book, line, " ".join(chance.choices(known, k=4)))
        for book in ["2", "10", "a-long-name-of-a-book", "é"][:: -1 if order == "by book" else 1]
        for line in sorted([*chance.choices(range(900), k=800), 10**18 - 1])
    ]
    if order == "shuffled":
        chance.shuffle(rows)
    lists, counts = {}, Counter()
    lines = [f"{book}:{line}\t{text}\n".encode() for book, line, text in rows]
    blocks = [b"".join(lines[start : start + 1000]) for start in range(0, len(lines), 1000)]
    gather("locate_words", blocks, lambda word, some: lists.setdefault(word, []).append(some))
    gather("count_words", blocks, lambda word, count: counts.update({word: count}))
    assert len(lists["the"]) == (1 if memory else 4)
    assert isinstance(packed := lists["the"][0], PackedLocations)
    assert editable(packed) == str(packed)
    assert editable([packed]) == repr([str(packed)])
    merged = ((word, merge_locations(lists[word])) for word in sorted(lists))
    assert reference.table(merged) == reference.index(rows)
    assert counts == Counter(word for _, _, text in rows for word in reference.words(text))


@pytest.mark.unit
def test_a_very_long_line_is_cut_only_between_words():
    text = " ".join(f"w{n % 1000}--É" for n in range(50_000))
    counts = {}
    gather("count_words", [f"1:1\t{text}\n".encode()], counts.__setitem__)
    assert counts == Counter(reference.words(text))


@pytest.mark.unit
@pytest.mark.parametrize("lines", [b"1:1\tno end", b"no tab\n1:1\ta\n", b"1\ta\n", b"1:x\ta\n"])
def test_lines_without_keys_are_refused(lines):
    with pytest.raises(ValueError, match="key"):
        gather("locate_words", [lines], print)


@pytest.mark.unit
@pytest.mark.parametrize("packed", [b"\x80", b"\x7fshort", b"\xff" * 11])
def test_damaged_lists_are_refused(packed):
    with pytest.raises(ValueError, match="not packed locations"):
        str(PackedLocations(packed))


@pytest.mark.unit
def test_a_gathering_mapper_is_refused_other_input():
    class Counts(gathering.GatheringMapper):
        map = gathering.GatheringMapper.count_tokens

    job = Job(Step(Counts, reader=Lines()))
    with pytest.raises(UserError, match="reads text"):
        testing.run(job, ["a line"])


@pytest.mark.unit
def test_a_simulated_task_is_freed():
    job = Job(Step(CountTokens, combiner=Sum, reducer=Sum))
    testing.run(job, ["a line"])
    job = weakref.ref(job)
    gc.collect()
    assert job() is None


@pytest.mark.unit
@given(st.lists(st.text("ab\0", max_size=2).map(str.encode) | st.binary(max_size=30)))
def test_lines_are_counted(pieces):
    block = b"".join(piece + b"\n" for piece in pieces * 2)
    assert groups.native.count_lines(block) == list(Counter(block.split(b"\n")[:-1]).items())


@dataclasses.dataclass(frozen=True)
class Frozen:
    day: object
    tags: object


class Forgetful:
    def __init__(self):
        self.kept, self.cache = 1, 2

    def __getstate__(self):
        return {"kept": self.kept}


class Words(list):
    pass


class Failure(Exception):
    pass


Place = collections.namedtuple("Place", "x y")


class Doubled(Place):
    def __new__(cls, x, y):
        return super().__new__(cls, 2 * x, y)


@dataclasses.dataclass(slots=True)
class Slotted:
    low: int
    high: object = None


class Scaled:
    __slots__ = ("size",)

    def __init__(self, size):
        self.size = size

    def __setattr__(self, name, value):
        object.__setattr__(self, name, 2 * value)


class Guarded:
    size = property(lambda self: 1, lambda self, value: 1 / 0)


def _with(made, **attributes):
    vars(made).update(attributes)
    return made


def _half_set():
    made = Slotted(1)
    del made.high
    return made


def _in_a_cycle():
    made = object.__new__(Frozen)
    vars(made).update(day=made, tags=None)
    return made


def _twice():
    counter = collections.Counter("a")
    return counter, counter


@pytest.mark.unit
@pytest.mark.parametrize(
    "value",
    [
        collections.Counter("abca"),
        collections.defaultdict(list, a=[1]),
        Frozen(datetime.date(2020, 2, 29), {1, 2}),
        (Frozen(1, frozenset()), [Place(1, np.float64(0.1)), np.int64(-3), np.float32(0.1)]),
        Forgetful(),
        Words("ab"),
        Failure("why"),
        Doubled(1, 2),
        datetime.datetime(2020, 1, 1, 5),
        datetime.datetime(9999, 12, 31, 23, 59, 59, 999_999),
        datetime.datetime(2020, 1, 1, fold=1),
        datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC),
        decimal.Decimal("-1.50"),
        collections.defaultdict(None, a=1),
        Slotted(1, [Slotted(2)]),
        _half_set(),
        Scaled(1),
        _with(Guarded(), size=2),
        _with(Frozen(1, 2), more=3),
        np.array([[True], [False]]),
        np.zeros((0, 3), np.complex64),
        np.arange(6)[::2],
        np.arange(6).reshape(2, 3),
        np.arange(6.0).reshape(2, 3).T,
        np.array(2.5),
        np.array([], ">i4"),
        np.array(["a"], object),
        _in_a_cycle(),
        _twice(),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_crosses_the_shuffle_as_its_pickle_would(monkeypatch, value):
    monkeypatch.setattr(groups, "SENT", SentLayouts())
    collector = groups.Collector(keys.encode)
    for _ in range(2):
        collector.emit("key", value)
    [(first, second)] = [list(values) for _, values in groups.Groups(collector.drain())]
    expected = pickle.loads(pickle.dumps(value, 5))
    assert type(first) is type(value)
    assert first is not second or type(value) is datetime.datetime  # Which nothing can change.
    assert pickletools.optimize(pickle.dumps(first)) == pickletools.optimize(pickle.dumps(expected))


@pytest.mark.unit
@pytest.mark.parametrize("wrap", [lambda time: time, lambda time: ("a", time)])
def test_times_in_the_hour_that_repeats_meet_by_their_instant(wrap):
    early = datetime.datetime(2020, 11, 1, 1, 30, tzinfo=zoneinfo.ZoneInfo("America/New_York"))
    times = [early, early.replace(fold=1), early.astimezone(datetime.UTC)]
    for order in itertools.permutations(range(3)):
        collector = groups.Collector(keys.encode)
        for number in order:
            collector.emit(wrap(times[number]), number)
        assert [sorted(values) for _, values in groups.Groups(collector.drain())] == [[0, 2], [1]]


@pytest.mark.unit
def test_senders_number_their_layouts_apart_and_may_run_out_of_them(monkeypatch):
    made = [_with(Frozen(1, 2), **{f"extra{number}": number}) for number in range(40)]
    blocks = []
    for origin, values in [(b"1", made), (b"2", made[::-1])]:
        monkeypatch.setattr(groups, "SENT", SentLayouts())
        collector = groups.Collector(keys.encode)
        for value in values:
            collector.emit("key", value)
        blocks += collector.drain(origin=origin)
    [arrived] = [list(map(vars, values)) for _, values in groups.Groups(blocks)]
    assert arrived == list(map(vars, made + made[::-1]))


USES = {
    "nothing": lambda row, kept: None,
    "keeps the row": lambda row, kept: kept.append((row, repr(row))),
    "keeps a cell": lambda row, kept: kept.append((row["a"], repr(row["a"]))),
    "hashes a cell": lambda row, kept: hash(row["a"]),
    "interns a cell": lambda row, kept: sys.intern(row["b"]),
    "changes a cell": lambda row, kept: row.update(a=[row["b"]], b=row["a"].upper()),
    "moves a key": lambda row, kept: row.update(a=row.pop("a")),
    "swaps a key": lambda row, kept: row.update(c=row.pop("b")),
    "empties the row": lambda row, kept: row.clear(),
}
short_cells = st.text("ab", min_size=1, max_size=3)


@pytest.mark.unit
@given(st.lists(st.tuples(short_cells, short_cells, st.sampled_from(sorted(USES))), min_size=1))
def test_a_mapper_cannot_tell_that_rows_are_filled_again(cases):
    table = pa.table({"a": [case[0] for case in cases], "b": [case[1] for case in cases]})
    rows, kept = Rows(table).dicts(0, len(cases)), []
    for a, b, use in cases:
        row = next(rows)
        assert list(row.items()) == [("a", a), ("b", b)]
        assert use != "hashes a cell" or hash(row["a"]) == hash(a)
        USES[use](row, kept)
    assert all(repr(thing) == shown for thing, shown in kept)
