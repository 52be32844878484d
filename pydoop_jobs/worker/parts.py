"""Writes a task's part of the result, and what keeps the types and the order of its pairs."""

import functools
import io
import itertools
import weakref
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import pydoop_jobs_native as native
from hdfs_tools.errors import UserError
from pydoop_jobs.formats import counters, keys, ordering, printing, typed
from pydoop_jobs.programs.program import as_it_is
from pydoop_jobs.worker.groups import key_and_value
from pydoop_jobs.worker.output import Printed
from pydoop_jobs.worker.sampling import brief
from pydoop_jobs.worker.task import Task

BUFFER = 256 << 10
PARTITIONED_BUFFER = 4 << 20  # Each partition of a batch has a cost, however few its rows.
NOTED_LINES = 15


class Form(IntEnum):
    """How a part's lines are made, as `native/part_writer.h` numbers them."""

    PAIRS = 0  # By `print_pair`.
    TYPED = 1  # By `print_typed`, for the next step.
    CUSTOM = 2  # By the job's own printer.


class Batch(NamedTuple):
    """The output lines that a task has emitted since its last flush, from the C++ writer."""

    lines: int
    text: bytes
    plain_size: int  # Of the start of `text`, whose pairs have these two types.
    key_type: type | None
    value_type: type | None
    typed_lines: bytes  # The pairs of the other lines.
    code_sizes: bytes  # These three are for the order file.
    line_sizes: bytes
    codes: bytes
    keeps_keys: bool  # Whether each line so far has the key that its reducer was given.


class Part:
    """Writes the pairs of a map-only task to its `part` file, as text or as a table's rows."""

    counter = counters.MAP_OUTPUT
    code_after_all: Callable[[Any], bytes] | None = None

    def __init__(self, task: Task, suffix: str) -> None:
        self.task = task
        self.suffix = suffix[2:] if task.translation.plain_part_names else suffix
        self.count = 0
        self.failure: UserError | None = None
        printer: Callable[..., Any] = task.printer
        pickler = task.classes.dumps if task.classes else None
        if printer is printing.print_pair:
            self.form, printer = Form.PAIRS, printing.rarer_field
        elif printer is typed.print_typed:
            self.form, pickler = Form.TYPED, typed.dumps
        else:
            self.form = Form.CUSTOM
        weak = weakref.proxy(self)  # The garbage collector cannot see a cycle through C++.
        self.emit, self.start_group, self._drain = native.part_writer(
            self.form,
            printer,
            pickler,
            PARTITIONED_BUFFER if task.table and task.table.partition_by else BUFFER,
            lambda: weak.flush(),
            key_and_value,
            self.code_after_all,
        )

    def flush(self) -> None:
        """Send the buffered lines to the task's output file."""
        self._send(Batch(*self._drain()))

    def close(self) -> None:
        """Send the last lines. An empty `part` file is written too, except with a RecordWriter."""
        if self.failure:
            raise self.failure
        batch = Batch(*self._drain())
        if batch.lines or not self.task.conf.get_bool("pydoop.jobs.own.writer", False):
            self._send(batch)

    def _send(self, batch: Batch) -> None:
        task = self.task
        if not self.count:
            self._sample(batch)
        self.count += batch.lines
        task.counters[self.counter] += batch.lines
        if task.table:
            self._send_rows(batch.text)
            return
        task.counters[counters.BYTES_WRITTEN] += len(batch.text)
        if task.classes:
            names = (kind.__name__ if kind else "" for kind in (batch.key_type, batch.value_type))
            plain = typed.Prefix(self.suffix, batch.plain_size, *names)
            task.output.append_printed(Printed(batch.text, plain, batch.typed_lines))
        else:
            task.output.append(f"part-{self.suffix}", batch.text)

    def _send_rows(self, typed_lines: bytes) -> None:
        assert self.task.table
        pairs = list(typed.pairs_in(typed_lines))
        if self.task.translation.user_pairs is not as_it_is:
            pairs = self.task.translation.all_user_pairs(pairs)
        try:
            for rows in self.task.table.encode(pairs) if pairs else ():
                self.task.output.append_rows(rows)
        except UserError as failure:
            self.failure = failure  # A job may catch what `emit` raises, and these rows are lost.
            raise

    def _sample(self, batch: Batch) -> None:
        self.task.sampler.note_records(self.task.notes.output, lambda: self._fields(batch.text))

    def _fields(self, text: bytes) -> Iterable[Sequence[Any]]:
        if self.form is Form.TYPED:
            return typed.pairs_in(text)
        lines = text.split(b"\n", NOTED_LINES)[:-1]
        return (line[:200].decode(errors="replace").split("\t", 1) for line in lines)


class OrderedPart(Part):
    """Writes a reduce task's `part` file, and an index of its keys by which parts are merged."""

    counter = counters.REDUCE_OUTPUT

    def __init__(self, task: Task, suffix: str) -> None:
        self.code_after_all = _code_after_all
        super().__init__(task, suffix)
        self.keeps_keys, self.last_code = True, b""
        self.order = ordering.Writer(functools.partial(task.output.append, f"_order-{self.suffix}"))

    def _send(self, batch: Batch) -> None:
        self.order.add(
            batch.code_sizes, batch.line_sizes, batch.codes, len(batch.text), len(batch.typed_lines)
        )
        self.keeps_keys = batch.keeps_keys
        if batch.codes:
            (size,) = ordering.NUMBER.unpack(batch.code_sizes[-ordering.NUMBER.size :])
            self.last_code = batch.codes[len(batch.codes) - size :]
        super()._send(batch)

    def _sample(self, batch: Batch) -> None:
        """Record the first output lines for the report, each with the sort code of its key."""
        text, codes = io.BytesIO(batch.text), io.BytesIO(batch.codes)
        sizes = map(ordering.NUMBER.iter_unpack, (batch.code_sizes, batch.line_sizes))
        for (code_size,), (line_size,) in itertools.islice(zip(*sizes, strict=True), NOTED_LINES):
            code, line = codes.read(code_size), text.read(line_size)
            fields = next(iter(self._fields(line)), [""])
            sort_code = "" if code.startswith(keys.AFTER_ALL) else code.hex()
            self.task.notes.reduced.append([sort_code, *map(brief, fields)])

    def close(self) -> None:
        super().close()
        self.order.close()
        can_seek = self.keeps_keys and self.task.job.encode_key in (keys.encode, keys.encode_any)
        self.task.metadata.seeking.append(ordering.Seeking(can_seek, self.last_code < keys.BYTES))


def _code_after_all(key: Any) -> bytes:
    """Return a sort code after those of all keys, for a pair that a reducer's `close` emits."""
    try:
        return keys.AFTER_ALL + keys.encode(key)
    except keys.BadKey:
        return keys.AFTER_ALL
