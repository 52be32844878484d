"""Runs a job in this process, with Hadoop's shuffle in memory. The worker is the real one."""

import copy
import functools
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BufferedReader
from typing import Any, NamedTuple

from pydoop.mapreduce.api import JobConf

from hdfs_tools.console import unsaid
from hdfs_tools.errors import UserError
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import as_file
from pydoop_jobs.formats.counters import Counters
from pydoop_jobs.formats.parts import Parts
from pydoop_jobs.formats.typed import print_typed, read_typed
from pydoop_jobs.job import Job
from pydoop_jobs.programs.hadoop_settings import MAPS
from pydoop_jobs.readers.base import Piece
from pydoop_jobs.runner.inputs import Input
from pydoop_jobs.runner.plan import Plan, PlannedStep
from pydoop_jobs.runner.stalls import Stalls
from pydoop_jobs.simulator.freshness import Globals
from pydoop_jobs.worker.groups import Collector, Frame, Groups, frames
from pydoop_jobs.worker.mapping import MapTask
from pydoop_jobs.worker.reducing import run_reduce
from pydoop_jobs.worker.task import Context, Pairs, Task
from pydoop_jobs.worker.watching import watched


@dataclass(frozen=True)
class MemoryFile(SourceFile):
    data: bytes = b""

    def pieces(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        yield self.data[start:end]


def memory_file(name: str, data: bytes) -> MemoryFile:
    return MemoryFile(name, f"/{name}", len(data), "", data=data)


class Emitted(NamedTuple):
    key: Any
    value: Any
    cause: Any  # A mapper's key and value, or the key that was being reduced.


class TaskRun:
    """Every pair that one task saw."""

    def __init__(self) -> None:
        self.files: dict[str, None] = {}
        self.records: list[tuple[Any, ...]] = []
        self.pairs: dict[str, list[Emitted]] = defaultdict(list)  # By role.

    def read(self, name: str, records: Iterable[tuple[Any, ...]]) -> None:
        self.files[name] = None
        self.records += records

    def emitted(self, role: str, context: Context, key: Any, value: Any) -> None:
        cause = (context.key, context.value) if role == "mapper" else context.key
        self.pairs[role].append(Emitted(*copy.deepcopy((key, value)), cause))


@dataclass
class StepRun:
    """The host of a step's tasks, and what they did."""

    maps: list[TaskRun] = field(default_factory=list)
    reduces: list[TaskRun] = field(default_factory=list)
    records: dict[int, list[Frame]] = field(default_factory=lambda: defaultdict(list))
    files: dict[str, bytearray] = field(default_factory=lambda: defaultdict(bytearray))

    def shuffle(self, block: bytes) -> None:
        for frame in frames(block):
            self.records[frame.reducer].append(frame)

    def append(self, file: str, data: bytes) -> None:
        self.files[file] += data

    def report(self, status: str | None) -> None:
        pass

    def reading(self, name: str) -> None:
        pass

    def parts(self) -> Parts:
        return Parts(memory_file(name, bytes(data)) for name, data in self.files.items())


def pairs_of(parts: Parts) -> Pairs:
    return list(read_typed(as_file(parts.pieces())))


@dataclass
class Simulation:
    job: Job
    settings: Mapping[str, Any]
    conf: Mapping[str, str] = field(default_factory=dict)
    splits: int | None = None
    reducers: int | None = None
    auto_reducers: int | None = None
    combiner_runs: int = 1
    shuffler: random.Random | None = None  # Reorders each key's values.
    skip_bad: bool = False
    encoding: str | None = None
    watched: bool = False
    maps_plainly: bool = True
    remark: Callable[[str], None] = unsaid
    steps: dict[int, StepRun] = field(default_factory=dict)
    task: Task | None = None  # The one that is running.

    def run(self, inputs: Sequence[Input]) -> Pairs:
        """The last step's pairs."""
        if self.job.java:
            raise UserError(
                "Hadoop's formats, key fields and classes need a JVM, and none is started here: "
                "use submit, with --map-only or --grouped to see a stage"
            )
        conf = {**self.conf, MAPS: str(self.splits)} if self.splits else self.conf
        plan = Plan(
            self.job,
            inputs,
            conf,
            self._run_step,
            reducers=self.reducers,
            auto_reducers=self.auto_reducers,
            encoding=self.encoding,
            remark=self.remark,
        )
        self.globals = Globals(self.job)
        try:
            with Stalls() as stalls, watched(self.doing, functools.partial(stalls.note, "")):
                pairs = pairs_of(plan.run())
        finally:
            self.globals.restore()
        self.skipped = list(plan.skipped())
        self.counters = plan.counters
        return pairs

    def doing(self) -> str:
        return self.task.doing() if self.task else "starting"

    def _run_step(self, planned: PlannedStep) -> tuple[Parts, Counters]:
        self.steps[planned.number] = host = StepRun()
        counters: Counters = Counter()
        files = {file.name: file for file in planned.files}
        for split in planned.splits:
            task = self._task(planned, split.number, is_map=True)
            MapTask(task, split).run(_open(files[piece.name], piece) for piece in split.pieces)
            counters.update(task.counters)
        for reducer in range(planned.reducers):
            task = self._task(planned, reducer, is_map=False)
            run_reduce(task, reducer, self._sorted(planned.number, reducer))
            counters.update(task.counters)
        return host.parts(), counters

    def _task(self, planned: PlannedStep, partition: int, *, is_map: bool) -> Task:
        host = self.steps[planned.number]
        self.globals.restore()
        watcher = TaskRun() if self.watched else None
        (host.maps if is_map else host.reduces).extend(filter(None, [watcher]))
        ours = {
            "mapreduce.job.reduces": str(planned.reducers),
            "mapreduce.task.partition": str(partition),
            "mapreduce.task.ismap": str(is_map).lower(),
        }
        self.task = Task(
            self.job,
            planned.number,
            planned.reducers,
            print_typed,
            self.settings,
            JobConf({**self.conf, **ours}),
            host,
            lambda: pairs_of(planned.side) if planned.side else [],
            self.skip_bad,
            self.encoding,
            self.combiner_runs,
            watcher,
            maps_plainly=self.maps_plainly,
        )
        return self.task

    def _sorted(self, number: int, reducer: int) -> Iterator[bytes]:
        records = self.steps[number].records[reducer]
        records.sort(key=lambda frame: frame.sorted_by)
        blocks = (frame.whole for frame in records)
        if self.shuffler is None or self.job.steps[number].sort_values:
            return blocks
        shuffled: list[bytes] = []
        for key, values in Groups(blocks):
            self.shuffler.shuffle(some := list(values))
            collector = Collector(self.job.encode_key)
            for value in some:
                collector.emit(key, value)
            shuffled += collector.drain()
        return iter(shuffled)


def grouped(records: list[Frame]) -> Iterator[tuple[Any, list[Any]]]:
    return ((key, list(values)) for key, values in Groups(frame.whole for frame in records))


def _open(file: SourceFile, piece: Piece) -> tuple[int, BufferedReader]:
    """The lines that start in the piece's range, as PlannedInput.java finds them."""
    if piece.ranges:
        return piece.start, as_file(part for span in piece.ranges for part in file.pieces(*span))
    start, end = (
        at and at - 1 + len(file.open(at - 1).readline()) for at in (piece.start, piece.end)
    )
    return start, file.open(start, end)
