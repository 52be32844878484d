"""Writes a task's part of the result, and what keeps the types of its pairs."""

import functools
from typing import Any

from pydoop_jobs.formats import counters, keys, ordering, typed
from pydoop_jobs.formats.printing import print_pair
from pydoop_jobs.worker.task import SAMPLES, Task

BUFFER = 256 << 10


class Part:
    """A map task's lines. Such parts are in order one after the other."""

    counter = counters.MAP_OUTPUT

    def __init__(self, task: Task, suffix: str) -> None:
        self.suffix = suffix[2:] if task.job.plain_part_names else suffix
        self.task, self.printer = task, task.printer
        self.lines: list[bytes] = []
        self.typed_lines: list[bytes] = []
        self.buffered = self.count = self.written = 0
        # While all pairs have these two types, their lines say all that there is to say.
        self.key_type: type | None = None
        self.value_type: type | None = None
        self.prefix: typed.Prefix | None = None
        self.keeps_types = task.keeps_types

    def emit(self, key: Any, value: Any) -> None:
        line = None
        if type(key) is self.key_type and type(value) is self.value_type:
            line = typed.plain_line(key, value)
        if line is None:
            line = self._unusual(key, value)
        self.lines.append(line)
        self.buffered += len(line)
        if self.buffered >= BUFFER:
            self.flush()

    def _unusual(self, key: Any, value: Any) -> bytes:
        line = self.printer(key, value)
        is_first = not self.count and not self.lines
        if self.count + len(self.lines) < SAMPLES and self.printer is typed.print_typed:
            self.task.sample("output", key, value)
        if not self.keeps_types:
            return line
        if is_first and self.printer is print_pair and typed.is_plain(key, value):
            self.key_type, self.value_type = type(key), type(value)
            return line
        self.prefix = self.prefix or self._prefix()
        self.key_type = None
        self.typed_lines.append(typed.print_typed(key, value))
        return line

    def _prefix(self) -> typed.Prefix:
        names = (getattr(kind, "__name__", "") for kind in (self.key_type, self.value_type))
        return typed.Prefix(self.suffix, self.written + self.buffered, *names)

    def flush(self) -> None:
        append, data = self.task.host.append, b"".join(self.lines)
        if not self.count and self.printer is not typed.print_typed:
            for line in self.lines[:SAMPLES]:
                self.task.sample(
                    "output", *line[:200].decode(errors="replace").rstrip("\n").split("\t", 1)
                )
        append(f"part-{self.suffix}", data)
        if self.typed_lines:
            append(f"_pairs-{self.suffix}", b"".join(self.typed_lines))
        self.count += len(self.lines)
        self.written += len(data)
        self.lines, self.typed_lines, self.buffered = [], [], 0

    def close(self) -> None:
        if self.lines or not self.task.conf.get_bool("pydoop.jobs.own.writer", False):
            self.flush()
        if self.keeps_types:
            self.task.notes["types"].append(self.prefix or self._prefix())
        self.task.counters[self.counter] += self.count
        self.task.counters[counters.BYTES_WRITTEN] += self.written


class OrderedPart(Part):
    """A reduce task's lines, with the key that each came from, so that parts can be merged."""

    counter = counters.REDUCE_OUTPUT

    def __init__(self, task: Task, suffix: str) -> None:
        super().__init__(task, suffix)
        self.order = ordering.Writer(functools.partial(task.host.append, f"_order-{self.suffix}"))
        self.group: bytes | None = b""  # None once the reducer is closing.
        self.groups: list[bytes] = []

    def emit(self, key: Any, value: Any) -> None:
        self.groups.append(self._after_all(key) if self.group is None else self.group)
        Part.emit(self, key, value)

    def _after_all(self, key: Any) -> bytes:
        try:
            return keys.AFTER_ALL + keys.encode(key)
        except keys.BadKey:
            return keys.AFTER_ALL

    def flush(self) -> None:
        self.order.add(self.groups, list(map(len, self.lines)))
        self.groups = []
        super().flush()

    def close(self) -> None:
        super().close()
        self.order.close()
