"""Groups pairs by key, and reads the groups back. Each value is copied as bytes when it is emitted.

Pipes and Hadoop's sort cost per record. So a map task sorts its groups itself, and gives Hadoop a
block of them as one record. Hadoop sorts the blocks by their first keys, and a reducer merges them.

Blocks travel as frames. A frame is a reducer's number, the bytes that Hadoop sorts by, and a block,
as `native/runs.h` describes it. The number and the lengths of the other two have four bytes each.
"""

import contextlib
import functools
import pickle
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pydoop_jobs_native as native
from pydoop_jobs.formats import keys
from pydoop_jobs.formats.typed import dumps
from pydoop_jobs.worker.object_layouts import SENT, received_layouts
from pydoop_jobs.worker.watching import user_line

SIZES = struct.Struct(">II")
SECOND_PASS = (
    "context.values was read again after its last value, and then gives nothing. "
    "Start with `values = list(context.values)`."
)


def key_and_value(key: Any, value: Any) -> tuple[Any, Any]:
    """Return the key and the value of an `emit` call that used keywords, for the C++ collector.

    A call with the wrong arguments raises Python's usual TypeError here.
    """
    return key, value


key_and_value.__qualname__ = "context.emit"  # As the message for a missing argument names it.


ValueOrder = tuple[Callable[[Any], Any] | None, Callable[[Any], bytes]] | None


def value_order(sort_values: bool | Callable[[Any], Any]) -> ValueOrder:
    """Convert a step's `sort_values` to the tuple of functions that the C++ sorter takes."""
    if not sort_values:
        return None
    return (sort_values if callable(sort_values) else None), _rarer_value_code


def _rarer_value_code(value: Any) -> bytes:
    try:
        return keys.encode_rarer(value)
    except keys.BadKey as mistake:
        raise keys.BadKey(
            f"sort_values can sort only by a value that could be a key, and {mistake}. "
            "Give it a function that returns a sortable key for each value."
        ) from None


class Collector:
    """A buffer of emitted pairs, grouped by key. Its `emit` is the job's `context.emit`."""

    def __init__(
        self,
        encode_key: Callable[[Any], bytes],
        limit: int = sys.maxsize,
        flush: Callable[[], None] | None = None,
    ) -> None:
        """Make an empty collector.

        `flush` is called to drain it whenever it holds `limit` bytes.
        """
        is_usual = encode_key in (keys.encode, keys.encode_any)
        self.emit, self.emit_text, self._drain, self.emitted = native.collector(
            limit,
            flush,
            encode_key,
            is_usual,
            dumps,
            pickle.loads,
            SENT,
            key_and_value,
        )

    def drain(
        self,
        reducers: int = 1,
        partition: Callable[[Any], int] | None = None,
        origin: bytes = b"",
        order: ValueOrder = None,
    ) -> Iterator[bytes]:
        """Empty the buffer, and return its pairs sorted by reducer and key, as messages for Hadoop.

        When the reducer merges several such runs, equal keys come in the order of `origin`.
        """
        (next_frames,) = self._drain(reducers, partition, origin, order)
        return iter(next_frames, b"")


def _note_line(lines: list[str]) -> None:
    lines.append(user_line(sys._getframe()))


class Groups:
    """Merges sorted blocks of pairs, and gives each key with an iterator of its values."""

    def __init__(self, messages: Iterable[bytes], order: ValueOrder = None) -> None:
        """Read from `messages`, each of which is some whole frames, in Hadoop's order."""
        next_frames = functools.partial(next, iter(messages), b"")
        self._second_pass: list[str] = []  # The user's line that first began one.
        note = functools.partial(_note_line, self._second_pass)
        methods = native.groups(next_frames, pickle.loads, received_layouts, order, note)
        self._next_key, self.totals, self._was_read_again, self.bytes_merged, self.values = methods

    @contextlib.contextmanager
    def explaining_a_second_pass(self, warn: Callable[[str], None]) -> Iterator[None]:
        """Warn if the job reads `context.values` twice. If it then fails, add a hint instead."""
        try:
            yield
        except (ZeroDivisionError, ValueError, IndexError, StopIteration) as failure:
            if self._was_read_again():
                failure.add_note(f"Hint: {SECOND_PASS}")
            raise
        for line in filter(None, self._second_pass):
            warn(f"{line}\n  {SECOND_PASS}")

    def codes_and_keys(self) -> Iterator[tuple[bytes, Any]]:
        """Yield each key with its sort code. `values()` gives the values of the latest key."""
        return iter(self._next_key, None)

    def __iter__(self) -> Iterator[tuple[Any, Iterator[Any]]]:
        return ((key, self.values()) for _, key in self.codes_and_keys())


class Frame(NamedTuple):
    """A block of sorted pairs as it goes to Hadoop, with its reducer's number and its sort key."""

    reducer: int
    sorted_by: bytes
    whole: bytes


def frames(block: bytes) -> Iterator[Frame]:
    """Split a message for Hadoop into its frames, each of which holds one block of pairs."""
    start = 0
    while start < len(block):
        reducer, size = SIZES.unpack_from(block, start)
        record = start + SIZES.size + size
        end = record + 4 + int.from_bytes(block[record : record + 4])
        yield Frame(reducer, block[record - size : record], block[start:end])
        start = end
