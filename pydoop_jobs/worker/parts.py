"""Writes a task's part of the result."""

import functools
from typing import Any

from pydoop_jobs.formats import keys, ordering
from pydoop_jobs.worker.task import Task

BUFFER = 256 << 10


class Part:
    """A map task's lines. Such parts are in order one after the other."""

    def __init__(self, task: Task, suffix: str) -> None:
        self.suffix = suffix[2:] if task.job.plain_part_names else suffix
        self.task, self.name = task, f"part-{self.suffix}"
        self.printer = task.printer
        self.lines: list[bytes] = []
        self.buffered = self.count = 0

    def emit(self, key: Any, value: Any) -> None:
        line = self.printer(key, value)
        self.lines.append(line)
        self.buffered += len(line)
        if self.buffered >= BUFFER:
            self.flush()

    def flush(self) -> None:
        self.task.host.append(self.name, b"".join(self.lines))
        self.count += len(self.lines)
        self.lines, self.buffered = [], 0

    def close(self) -> None:
        if self.lines or not self.task.conf.get_bool("pydoop.jobs.own.writer", False):
            self.flush()
        self.task.counters["Output", "lines"] += self.count


class OrderedPart(Part):
    """A reduce task's lines, with the key that each came from, so that parts can be merged."""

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
