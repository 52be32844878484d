"""Groups a mapper's pairs by key, combines them, and sends one record a group to Hadoop.

Pipes and Hadoop's sort cost per record, so this is where a plain job gains most of its speed.
"""

import struct
import weakref
import zlib
from typing import Any

from pydoop_jobs.formats.keys import BadKey, encode
from pydoop_jobs.worker.groups import Groups, Unhashable, collector, load_values, opcodes, record
from pydoop_jobs.worker.task import Context, Task

MAPPER_BUFFER, COMBINER_BUFFER = 128 << 20, 1 << 20


class Shuffle:
    def __init__(self, task: Task, split_number: int) -> None:
        self.task, self.split_number = task, split_number
        self.spills = 0
        self.groups: Groups = {}
        self.combined: Groups = {}
        check = task.job.encode_key
        weak = weakref.proxy(self)  # The garbage collector cannot see a cycle through C++.
        self.emit = collector(self.groups, check, MAPPER_BUFFER, lambda: weak.spill())
        emit = collector(self.combined, check, COMBINER_BUFFER, lambda: weak._send(weak.combined))
        self.context = Context(task, emit)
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
            context.values = iter(load_values(values))
            if (returned := reduce(context)) is not None:
                self.task.check_returned(returned, "reduce")
            values.clear()
        groups.clear()
        self.task.doing = before

    def _combine_unevenly(self) -> None:
        """As Hadoop may: some of a key's values now, and their result with the rest later."""
        rest: Groups = {}
        for key, values in self.groups.items():
            first, *others = map(opcodes, load_values(values))
            values[:] = first
            if others:
                rest[key] = bytearray().join(others)
        self._combine(rest)
        for key, values in self.combined.items():
            self.groups.setdefault(key, bytearray()).extend(values)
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
                for value in load_values(values):
                    send(code + _order(value), record(key, opcodes(value)), reducer)
            else:
                send(code + origin, record(key, values), reducer)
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
        return encode(value)
    except BadKey as mistake:
        raise BadKey(f"with sort_values a value must be fit to be a key, and {mistake}") from None
