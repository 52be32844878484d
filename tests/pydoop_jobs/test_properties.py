"""Key order, tokenising and printing, on generated input."""

import base64
import math
import os
import pickle
from datetime import UTC, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdfs_tools.sources import memory_file
from pydoop_jobs import testing
from pydoop_jobs.formats import keys
from pydoop_jobs.formats.printing import editable, print_pair, read_editable
from pydoop_jobs.locations import location_order, merge_locations
from pydoop_jobs.words import words
from tests import reference
from tests.support import forks_each_time

numbers = st.integers() | st.floats(allow_nan=False) | st.booleans()
atoms = numbers | st.text() | st.binary()
any_key = st.recursive(atoms, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=6)
TRICKY = "aAéÉİΣς́’'-—.,_ \t\xa0\x1c\x85\u2028\x0b1½"
prose = st.text(TRICKY, max_size=40) | st.text(st.characters(codec="utf-8", min_codepoint=32))
books = st.sampled_from(["1", "2", "10", "007", "7", "a", "B", "é", "a\xa0b", "9" * 30])
places = st.tuples(books, st.integers(0, 30) | st.integers(0, 10**18 - 1))


def rank(key):
    if isinstance(key, tuple):
        return 3, tuple(map(rank, key))
    return {str: 1, bytes: 2}.get(type(key), 0), key


@pytest.mark.quick
@given(any_key, any_key, st.binary(max_size=3).map(lambda tail: tail.replace(b"\xff", b"")))
def test_keys_sort_and_meet_as_in_python(one, other, tail):
    assert (keys.encode(one) == keys.encode(other)) == (one == other)
    if rank(one) < rank(other):
        assert keys.encode(one) + tail < keys.encode(other)


@pytest.mark.unit
@given(st.lists(numbers))
def test_numbers_sort_exactly(some):
    some += [2**53, 2**53 + 1, 2.0**53, -0.0, 5e-324, -(10**400), 0.5, 0.75, 8, 17]
    assert sorted(some, key=keys.encode) == sorted(some)


zones = st.sampled_from([UTC, timezone(timedelta(hours=-5))])


@pytest.mark.quick
@pytest.mark.parametrize(
    "kind", [st.dates(), st.datetimes(), st.datetimes(timezones=zones), st.times(), st.timedeltas()]
)
@given(data=st.data())
def test_times_sort_as_times(kind, data):
    some = data.draw(st.lists(kind))
    assert sorted(some, key=keys.encode) == sorted(some)
    assert len(set(map(keys.encode, some))) == len(set(some))


@pytest.mark.unit
@pytest.mark.parametrize("key", [math.nan, [1], None, (1, {2}), 1j])
def test_other_keys_are_refused(key):
    with pytest.raises(keys.BadKey, match="cannot be a key"):
        keys.encode(key)


@pytest.mark.unit
@given(prose)
def test_words_follow_their_definition(text):
    assert words(text) == reference.words(text)


@pytest.mark.parametrize("job", ["index", "wordcount", "wordcount-lower"])
@given(lines=st.lists(st.tuples(places, prose.map(lambda t: t.replace("\ufeff", ""))), max_size=8))
@forks_each_time
def test_block_jobs_equal_the_plain_computation(job, lines):
    rows = [(book, number, text) for (book, number), text in lines]
    keyed = memory_file("drawn_gn", reference.identity(rows).encode())
    assert testing.run(job, keyed).text == reference.BOOK_JOBS[job](rows)


@pytest.mark.unit
@given(st.lists(st.sets(places.map("{0[0]}:{0[1]}".format), min_size=1), min_size=1))
def test_merged_locations_are_distinct_and_in_order(lists):
    merged = merge_locations(", ".join(sorted(each, key=location_order)) for each in lists)
    assert merged.split(", ") == sorted(set().union(*lists), key=location_order)


@pytest.mark.unit
@given(st.recursive(atoms | st.none() | st.text("1:e.'( _N"), st.lists) | any_key | st.dates())
def test_map_only_text_keeps_types(item):
    field = editable(item)
    assert not set(field) & set("\t\r\n")
    assert repr(read_editable(field.strip())) == repr(item)


@pytest.mark.unit
def test_how_pairs_are_printed():
    assert print_pair(("a", 1), 2.5) == b"a\t1\t2.5\n"
    assert print_pair(b"caf\xe9", None) == b"caf\\xe9\n"
    assert print_pair("a\nb", [1]) == b"a\\nb\t[1]\n"
    assert print_pair("k", {"y", "x"}) == b"k\t{'x', 'y'}\n"


@pytest.mark.unit
def test_long_arrays_are_printed_whole():
    numbers = " ".join(map(str, range(2000)))
    for value in (np.arange(2000), [np.arange(2000)], pa.array(range(2000))):
        digits = "".join(c if c.isdigit() else " " for c in print_pair("k", value).decode())
        assert digits.split() == numbers.split()
    assert b"0.3333333333333333" in print_pair("k", np.array([1 / 3]))


@pytest.mark.unit
def test_text_loads_data_and_runs_nothing(tmp_path):
    class Touches:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    through_a_module = b"\x80\x04c__main__\nsys.exit\n)R."
    for pickled in (pickle.dumps(Touches()), through_a_module):
        with pytest.raises(ValueError, match="neither plain data"):
            read_editable(f"pickle:{base64.b64encode(pickled).decode()}")
    assert not list(tmp_path.iterdir())
    for array in (np.arange(6.0).reshape(2, 3), np.array(["a", None]), np.float32(2)):
        assert np.array_equal(read_editable(editable(array)), array)
