"""Groups a mapper's pairs by key, combines them, and sends one record a group to Hadoop.

Pipes and Hadoop's sort cost per record, so this is where a plain job gains most of its speed.
"""

import pickle
import struct
import zlib
from collections.abc import Callable
from typing import Any

from pydoop_jobs.keys import BadKey, encode
from pydoop_jobs.worker.task import Context, Emit, Task

Groups = dict[Any, list[Any]]
IMMUTABLE = frozenset({int, float, bool, type(None), str, bytes})
GROUP_COST = 250  # Bytes of memory, roughly, as are the other costs here.
PROTOCOL = pickle.HIGHEST_PROTOCOL


class Frozen(bytes):
    """A value as it was when it was emitted, since the job may go on to change it."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return pickle.loads, (bytes(self),)


class Unhashable:
    """Stands for a key such as a list, which only an existing Pydoop program may emit."""

    def __init__(self, key: Any) -> None:
        self.key = pickle.loads(pickle.dumps(key, PROTOCOL))


def collector(
    groups: Groups, check_key: Callable[[Any], bytes], limit: float, flush: Callable[[], None]
) -> Emit:
    """The `emit` of a mapper or a combiner. It runs for every pair, so it is one flat function."""
    room = limit
    find = groups.get

    def emit(key: Any, value: Any) -> None:
        nonlocal room
        kind = type(value)
        if kind is str or kind is bytes:
            room -= len(value) + 24
        elif kind in IMMUTABLE:
            room -= 24
        else:
            value = Frozen(pickle.dumps(value, PROTOCOL))
            room -= len(value) + 64
        try:
            values = find(key)
        except TypeError:
            key, values = Unhashable(key), None
        if values is not None:
            values.append(value)
        else:
            groups[key] = [value]
            if type(key) is str:
                room -= GROUP_COST + len(key)
            else:  # Checked now, so that the traceback shows the job's line.
                room -= GROUP_COST + len(check_key(key.key if type(key) is Unhashable else key))
        if room < 0:
            flush()
            room = limit

    emit.__qualname__ = "context.emit"  # As the message for a missing argument names it.
    return emit


class Shuffle:
    def __init__(self, task: Task, split_number: int) -> None:
        self.task, self.split_number = task, split_number
        self.spills = 0
        self.groups: Groups = {}
        self.combined: Groups = {}
        check = task.job.encode_key
        self.emit = collector(self.groups, check, task.buffer_bytes, self.spill)
        self.context = Context(
            task, collector(self.combined, check, 1 << 20, lambda: self._send(self.combined))
        )
        step = task.step
        self.combiner = (
            step.combiner(self.context) if step.combiner and task.combiner_runs else None
        )
        self.partitioner = step.partitioner(self.context) if step.partitioner else None

    def spill(self) -> None:
        if self.combiner is None:
            self._send(self.groups)
            return
        for _ in range(self.task.combiner_runs - 1):
            self._combine_unevenly()
        self._combine(self.groups)
        self._send(self.combined)

    def close(self) -> None:
        self.spill()
        if self.combiner:
            self.task.doing = lambda: "closing the combiner"
            self.combiner.close()
            self._send(self.combined)

    def _combine(self, groups: Groups) -> None:
        assert self.combiner
        context, reduce, before = self.context, self.combiner.reduce, self.task.doing
        self.task.doing = lambda: f"combining the key {context.key!r:.200}"
        for key, values in groups.items():
            context.key = key.key if type(key) is Unhashable else key
            if Frozen in map(type, values):
                context.values = (pickle.loads(v) if type(v) is Frozen else v for v in values)
            else:
                context.values = iter(values)
            if (returned := reduce(context)) is not None:
                self.task.check_returned(returned, "reduce")
            values.clear()
        groups.clear()
        self.task.doing = before

    def _combine_unevenly(self) -> None:
        """As Hadoop may: some of a key's values now, and their result with the rest later."""
        self._combine({key: values[1:] for key, values in self.groups.items() if values[1:]})
        for values in self.groups.values():
            del values[1:]
        for key, values in self.combined.items():
            self.groups.setdefault(key, []).extend(values)
        self.combined.clear()

    def _send(self, groups: Groups) -> None:
        task = self.task
        send, encode_key, reducers = task.host.shuffle, task.job.encode_key, task.reducers
        sort_values, partitioner = task.step.sort_values, self.partitioner
        # Sorting on this too brings a key's values to the reducer in the input's order.
        origin = struct.pack(">II", self.split_number, self.spills)
        self.spills += 1
        for key, values in groups.items():
            if type(key) is Unhashable:
                key = key.key
            code = encode_key(key)
            reducer = self._partition(key) if partitioner else zlib.crc32(code) % reducers
            if sort_values:
                for value in values:
                    send(code + _order(value), pickle.dumps((key, [value]), PROTOCOL), reducer)
            else:
                send(code + origin, pickle.dumps((key, values), PROTOCOL), reducer)
        groups.clear()

    def _partition(self, key: Any) -> int:
        assert self.partitioner
        reducer = self.partitioner.partition(key, self.task.reducers)
        if reducer not in range(self.task.reducers):
            raise ValueError(
                f"the partitioner sent {key!r:.200} to reducer {reducer!r}; "
                f"they are numbered 0 to {self.task.reducers - 1}"
            )
        return int(reducer)


def _order(value: Any) -> bytes:
    try:
        return encode(pickle.loads(value) if type(value) is Frozen else value)
    except BadKey as mistake:
        raise BadKey(f"with sort_values a value must be fit to be a key, and {mistake}") from None
