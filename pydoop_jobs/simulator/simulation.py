"""Runs a job in this process, with Hadoop's shuffle in memory. The worker is the real one."""

import pickle
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BufferedReader, BytesIO
from operator import itemgetter
from typing import Any

from pydoop.mapreduce.api import JobConf

from hdfs_tools.errors import BadInput
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats import ordering
from pydoop_jobs.formats.printing import print_pickled, read_pickled
from pydoop_jobs.job import Job
from pydoop_jobs.readers.base import Piece
from pydoop_jobs.readers.books import Books
from pydoop_jobs.runner import splits
from pydoop_jobs.runner.copies import Copies
from pydoop_jobs.runner.failures import LineNumbers
from pydoop_jobs.worker.mapping import MapTask
from pydoop_jobs.worker.reducing import run_reduce
from pydoop_jobs.worker.task import Emit, Pairs, Task


@dataclass(frozen=True)
class MemoryFile(SourceFile):
    data: bytes = b""

    def pieces(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        yield self.data[start:end]


def memory_file(name: str, data: bytes) -> MemoryFile:
    return MemoryFile(name, f"/{name}", len(data), "", data=data)


@dataclass
class StepRun:
    """The host of a step's tasks, and what they did."""

    emitted: Pairs = field(default_factory=list)
    records: dict[int, list[tuple[bytes, bytes]]] = field(default_factory=lambda: defaultdict(list))
    files: dict[str, bytearray] = field(default_factory=lambda: defaultdict(bytearray))

    def shuffle(self, key: bytes, record: bytes, reducer: int) -> None:
        self.records[reducer].append((key, record))

    def append(self, file: str, data: bytes) -> None:
        self.files[file] += data

    def report(self, status: str | None) -> None:
        pass

    def reading(self, name: str) -> None:
        pass

    def watching(self, inner: Emit) -> Emit:
        def emit(key: Any, value: Any) -> None:
            inner(key, value)
            self.emitted.append(pickle.loads(pickle.dumps((key, value))))

        emit.__qualname__ = "context.emit"
        return emit

    def output(self) -> bytes:
        parts = sorted(name for name in self.files if name.startswith("part-"))
        orders = sorted(name for name in self.files if name.startswith("_order-"))
        if not orders:
            return b"".join(self.files[name] for name in parts)
        pairs = zip(orders, parts, strict=True)
        return b"".join(
            ordering.merge((BytesIO(self.files[o]), BytesIO(self.files[p])) for o, p in pairs)
        )

    def pairs(self) -> Pairs:
        return list(map(read_pickled, self.output().splitlines()))


@dataclass
class Simulation:
    job: Job
    settings: Mapping[str, Any]
    conf: Mapping[str, str] = field(default_factory=dict)
    splits: int = 1
    reducers: int = 1
    combiner_runs: int = 1
    shuffler: random.Random | None = None  # Reorders each key's values.
    skip_bad: bool = False
    watched: bool = False
    steps: list[StepRun] = field(default_factory=list)
    counters: Counter[tuple[str, str]] = field(default_factory=Counter)
    task: Task | None = None  # The one that is running.

    def run(self, files: Sequence[SourceFile]) -> Pairs:
        """The last step's pairs."""
        self.copies = Copies(files)
        if isinstance(self.job.reader(0), Books):
            self.copies.check_contents()
        for number in range(len(self.job.steps)):
            earlier = [memory_file("the step before", step.output()) for step in self.steps[-1:]]
            self.steps.append(StepRun())
            try:
                self._map(number, files if self.job.reads_input(number) else earlier)
            except BadInput as bad:
                raise LineNumbers(files).from_file_start(bad) from None
            for reducer in range(self.reducers if self.job.steps[number].shuffles else 0):
                run_reduce(
                    task := self._task(number, reducer), reducer, self._sorted(number, reducer)
                )
                self._count(task)
        return self.steps[-1].pairs()

    def _task(self, number: int, partition: int) -> Task:
        step, host = self.job.steps[number], self.steps[number]
        reducers = self.reducers if step.shuffles else 0
        ours = {"mapreduce.job.reduces": str(reducers), "mapreduce.task.partition": str(partition)}
        self.task = Task(
            self.job,
            number,
            reducers,
            print_pickled,
            self.settings,
            JobConf({**self.conf, **ours}),
            host,
            lambda: self.steps[self.job.steps.index(step.side)].pairs(),
            self.skip_bad,
            self.combiner_runs,
        )
        if self.watched:
            self.task.watch = host.watching
        return self.task

    def _map(self, number: int, files: Sequence[SourceFile]) -> None:
        by_name = {file.name: file for file in files}
        reader = self.job.reader(number)
        for split in splits.plan(files, reader, self.splits, copies=self.copies.passed_over):
            task = self._task(number, split.number)
            MapTask(task, split).run(_open(by_name[piece.name], piece) for piece in split.pieces)
            self._count(task)

    def _count(self, task: Task) -> None:
        """The input's counters are of one reading of it."""
        for (group, name), amount in task.counters.items():
            if group != "Output" and (group != "Input" or task.number == 0):
                self.counters[group, name] += amount

    def _sorted(self, number: int, reducer: int) -> Iterator[bytes]:
        records = self.steps[number].records[reducer]
        records.sort(key=itemgetter(0))
        if self.shuffler is None or self.job.steps[number].sort_values:
            return map(itemgetter(1), records)
        groups = list(grouped(self.job, records))
        for _, values in groups:
            self.shuffler.shuffle(values)
        return map(pickle.dumps, groups)


def grouped(job: Job, records: list[tuple[bytes, bytes]]) -> Iterator[tuple[Any, list[Any]]]:
    groups: dict[bytes, tuple[Any, list[Any]]] = {}
    for _, record in records:
        key, values = pickle.loads(record)
        groups.setdefault(job.encode_key(key), (key, []))[1].extend(values)
    return iter(groups.values())


def _open(file: SourceFile, piece: Piece) -> tuple[int, BufferedReader]:
    """The lines that start in the piece's range, as PlannedInput.java finds them."""
    start, end = (
        at and at - 1 + len(file.open(at - 1).readline()) for at in (piece.start, piece.end)
    )
    return start, file.open(start, end)
