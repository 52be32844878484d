"""Groups a mapper's pairs by key, combines them, and sends them to Hadoop as sorted runs."""

import struct
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from pydoop_jobs.formats import counters
from pydoop_jobs.formats.manifest import total
from pydoop_jobs.worker.groups import Collector, Groups, value_order
from pydoop_jobs.worker.task import ReducingContext, Task

MAPPER_BUFFER, COMBINER_BUFFER = 104 << 20, 1 << 20
UNCOMBINED_BUFFER = 64 << 20  # With no combiner to run again, a flush costs little.


class Shuffle:
    """Collects a mapper's pairs, runs the combiner on them, and sends them to the reducers."""

    def __init__(self, task: Task, split_number: int, place: int) -> None:
        """Set up the buffers. `place` numbers this process among those of the split's task."""
        self.task, self.split_number, self.place = task, split_number, place
        self.spills = 0
        encode_key, step = task.job.encode_key, task.step
        weak = weakref.proxy(self)  # The garbage collector cannot see a cycle through C++.
        room = MAPPER_BUFFER if step.combiner else UNCOMBINED_BUFFER
        self.mapped = Collector(encode_key, room, lambda: weak.spill())
        self.combined = Collector(encode_key, COMBINER_BUFFER, lambda: weak._send(weak.combined))
        self.emit, self.emit_text = self.mapped.emit, self.mapped.emit_text
        self.context = ReducingContext(
            task, "combiner", self.combined.emit, self.combined.emit_text
        )
        self.combiner = None
        if step.combiner and task.combiner_runs:
            self.combiner = task.create("combiner", step.combiner, self.context)
        task.notes.sorts_values = bool(step.sort_values)
        self.partitioner = step.partitioner(self.context) if step.partitioner else None

    def spill(self) -> None:
        """Run the combiner on all the pairs that are buffered, and send the result to Hadoop."""
        sampler = self.task.sampler
        if self.combiner is None:
            self._send(self.mapped, "combined" if sampler.mapper_combines else "mapped")
            return
        for _ in range(self.task.combiner_runs - 1):
            self._combine_unevenly()
        if sampler.mapper_combines:
            self._combine(self.mapped.drain())
        else:
            groups = self._combine(sampler.following("mapped", self._weighed(self.mapped.drain())))
            user_key = self.task.translation.user_key
            sampler.note_hottest([(user_key(key), count) for count, key in groups.totals()[2]])
        self._send(self.combined)

    def close(self) -> None:
        """Send the pairs that are still buffered, close the combiner, and add to the counters."""
        self.spill()
        self.task.counters[counters.MAP_OUTPUT] += self.mapped.emitted()
        if self.combiner:
            self.task.doing = lambda: "closing the combiner"
            self.combiner.close()
            self._send(self.combined)
            self.task.counters[counters.COMBINE_INPUT] += self.mapped.emitted()
            self.task.counters[counters.COMBINE_OUTPUT] += self.combined.emitted()

    def _weighed(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Pass blocks of pairs on, and add up the bytes that would be shuffled with no combiner."""
        notes = self.task.notes
        for block in blocks:
            notes.uncombined_bytes = total(notes.uncombined_bytes) + len(block)
            yield block

    def _combine(self, blocks: Iterable[bytes]) -> Groups:
        assert self.combiner
        context, reduce, before = self.context, self.combiner.reduce, self.task.doing
        self.task.doing = lambda: f"combining the key {context.key!r:.200}"
        groups = Groups(blocks)
        with groups.explaining_a_second_pass(self.task.metadata.warnings.append):
            for _, key in groups.codes_and_keys():
                context.key = key
                context.values = groups.values()
                if (returned := reduce(context)) is not None:
                    self.task.check_returned(returned, "reduce")
        context.values = None
        self.task.doing = before
        return groups

    def _combine_unevenly(self) -> None:
        """Run the combiner on only some of each key's values, as Hadoop may, to test a combiner."""
        rest = Collector(self.task.job.encode_key)
        for key, values in Groups(list(self.mapped.drain())):
            self.mapped.emit(key, next(values))
            for value in values:
                rest.emit(key, value)
        self._combine(rest.drain())
        for key, values in Groups(self.combined.drain()):
            for value in values:
                self.mapped.emit(key, value)

    def _send(self, collector: Collector, stage: str = "combined") -> None:
        task, partition = self.task, self._partition if self.partitioner else None
        # Sorting on this too brings a key's values to the reducer in the input's order.
        origin = struct.pack(">III", self.split_number, self.place, self.spills)
        self.spills += 1
        order = value_order(task.step.sort_values)
        blocks = collector.drain(task.reducers, partition, origin, order)
        for block in task.sampler.following(stage, blocks):
            task.output.shuffle(block)
            task.counters[counters.BYTES_SHUFFLED] += len(block)

    def _partition(self, key: Any) -> int:
        assert self.partitioner
        reducer = self.partitioner.partition(key, self.task.reducers)
        if reducer not in range(self.task.reducers):
            raise ValueError(
                f"the partitioner sent {key!r:.200} to reducer {reducer!r}; "
                f"they are numbered 0 to {self.task.reducers - 1}"
            )
        return int(reducer)
