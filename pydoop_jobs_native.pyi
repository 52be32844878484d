"""The worker's C++, for type checkers and readers. Its source is `pydoop_jobs/worker/native`.

Each C++ class is made by a function, which returns a tuple of the new object's methods.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

_Emit = Callable[[Any, Any], None]
_Method = Callable[..., Any]

class Record:
    """The base of a mapper's context. It makes the key only if the mapper reads it."""

    key: Any
    value: Any

def collector(
    limit: int,
    flush: Callable[[], None] | None,
    encode_key: Callable[[Any], bytes],
    is_usual_encoding: bool,
    dumps: Callable[[Any], bytes],
    loads: Callable[[bytes], Any],
    sent_layouts: Any,
    key_and_value: Callable[[Any, Any], tuple[Any, Any]],
    /,
) -> tuple[_Emit, _Emit, _Method, Callable[[], int]]:
    """Return `emit`, `emit_text`, `drain` and `emitted` of a store of pairs by key."""

def groups(
    next_frames: Callable[[], bytes],
    loads: Callable[[bytes], Any],
    received_layouts: Callable[[bytes], Any],
    value_order: Any,
    note_second_pass: Callable[[], None],
    /,
) -> tuple[_Method, _Method, Callable[[], bool], Callable[[], int], _Method]:
    """Return `next_key`, `totals`, `was_read_again`, `bytes_merged` and `values` of a merge."""

def part_writer(
    form: int,
    printer: _Method,
    pickler: Callable[[Any], bytes] | None,
    limit: int,
    flush: Callable[[], None],
    key_and_value: Callable[[Any, Any], tuple[Any, Any]],
    code_after_all: Any,
    /,
) -> tuple[_Emit, _Method, _Method]:
    """Return `emit`, `start_group` and `drain` of a buffer of a part's lines."""

def key_code(key: Any, encode_rarer: Callable[[Any], bytes], /) -> bytes:
    """Return the bytes by which a key is sorted."""

def print_pair(key: Any, value: Any, separator: bytes, rarer_field: _Method, /) -> bytes:
    """Return a pair as a line of a result."""

def print_typed(key: Any, value: Any, pickler: Callable[[Any], bytes], /) -> bytes:
    """Return a pair as a line from which `typed_reader` gives back the same types."""

def typed_reader(lines: bytes, loads: Callable[[bytes], Any], /) -> tuple[_Method]:
    """Return a function that gives each pair of some typed lines, and then None."""

def line_cutter(lines: bytes, name: Any, first_line: int, /) -> tuple[_Method, _Method]:
    """Return a function that gives lines' keys and values as columns, and one that maps them."""

def map_pairs(context: Record, map: _Method, check: _Method, pairs: Iterable[Any], /) -> int:
    """Call `map` for each pair, and `check` on any result of it. Return the number of pairs."""

def row_maker(columns: Mapping[str, Any], length: int, /) -> tuple[_Method]:
    """Return a function that gives each row of some columns as a dict, and then None."""

def count_lines(block: bytes, /) -> Iterable[tuple[bytes, int]]:
    """Return each distinct line of a block, with how often it occurs."""

def counts(spell: Callable[[bytes], bytes], as_words: bool, /) -> tuple[_Method, _Method]:
    """Return `add` and `each` of a count of the tokens or words in keyed lines."""

def index(spell: Callable[[bytes], bytes], id_order: _Method, /) -> tuple[_Method, _Method]:
    """Return `add` and `each` of an index of the words in keyed lines."""

def unpack_locations(packed: bytes, /) -> str:
    """Return packed locations as text such as `1:2, 1:5`."""

def plainly_in_order(lists: list[str], /) -> bool:
    """Return whether lists of locations surely follow one another, so that they can be joined."""

def word_lister(spell: Callable[[bytes], bytes], /) -> tuple[Callable[[str], list[str]]]:
    """Return a function that gives the words of a text."""
