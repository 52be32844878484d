"""Pairs grouped by key, each value pickled as it is emitted.

A key's values are pickles without their first and last opcodes, one after another. So they take
little memory, the job cannot change them afterwards, and they go to Hadoop as they are.
"""

import pickle
from collections.abc import Callable
from typing import Any

import pydoop_jobs_native as native

from pydoop_jobs.worker.task import Emit

Groups = dict[Any, bytearray]
START = pickle.PROTO + b"\x04"
END_OF_LIST = pickle.LIST + pickle.STOP
END_OF_RECORD = pickle.LIST + pickle.TUPLE2 + pickle.STOP


class Unhashable:
    """Stands for a key such as a list, which only an existing Pydoop program may emit."""

    def __init__(self, key: Any) -> None:
        self.key = pickle.loads(pickle.dumps(key))


def opcodes(item: Any) -> bytes:
    """Later protocols number their references from the start of a pickle, so cannot be joined."""
    return pickle.dumps(item, 3)[2:-1]


def load_values(values: bytes | bytearray) -> list[Any]:
    return pickle.loads(b"".join((START, pickle.MARK, values, END_OF_LIST)))


def record(key: Any, values: bytes | bytearray) -> bytes:
    """A pickle of the key and the list of its values."""
    return b"".join((START, opcodes(key), pickle.MARK, values, END_OF_RECORD))


def collector(
    groups: Groups, check_key: Callable[[Any], bytes], limit: int, flush: Callable[[], None]
) -> Emit:
    """The `emit` of a mapper or a combiner. It calls `flush` to empty the groups."""

    def emit(key: Any, value: Any) -> int:
        """For the pairs that `native/collecting.h` passes on. It gives their size."""
        pickled, key_size = opcodes(value), 0
        try:
            values = groups.get(place := key)
        except TypeError:
            place, values = Unhashable(key), None
        if values is None:
            # Checked now, so that the traceback shows the job's line.
            key_size = len(check_key(key))
            values = groups[place] = bytearray()
        values += pickled
        return key_size + len(pickled)

    emit.__qualname__ = "context.emit"  # As the message for a missing argument names it.
    return native.collector(groups, limit, flush, emit)[0]
