"""Runs a job with no JVM. Each task is a forked process, and Hadoop's shuffle is a list."""

import contextlib
import functools
import gc
import os
import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pydoop.mapreduce.api import JobConf

from hdfs_tools import text
from hdfs_tools.console import unsaid
from hdfs_tools.engines import Connection
from hdfs_tools.errors import UserError
from hdfs_tools.sources import SourceFile, memory_file
from hdfs_tools.streams import as_file
from pydoop_jobs.formats import own_classes
from pydoop_jobs.formats.counters import Counters
from pydoop_jobs.formats.parts import Parts
from pydoop_jobs.formats.typed import read_typed
from pydoop_jobs.programs import modules
from pydoop_jobs.programs.hadoop_settings import MAPS, REDUCERS
from pydoop_jobs.programs.program import Translation
from pydoop_jobs.readers.base import Piece, Split
from pydoop_jobs.runner.plan import Plan, PlannedStep
from pydoop_jobs.runner.preparing import Prepared
from pydoop_jobs.runner.stalls import Stalls
from pydoop_jobs.worker.attempt import STEP, Attempt, Trial
from pydoop_jobs.worker.configuration import SURVEY
from pydoop_jobs.worker.groups import Collector, Frame, Groups, frames
from pydoop_jobs.worker.isolation import Forker
from pydoop_jobs.worker.map_task import MapTask
from pydoop_jobs.worker.output import Host
from pydoop_jobs.worker.reducing import run_reduce_task
from pydoop_jobs.worker.task import Pairs, Watcher


@dataclass
class StepHost:
    """What Hadoop would keep of one step's tasks."""

    records: dict[int, list[Frame]] = field(default_factory=lambda: defaultdict(list))
    files: dict[str, bytearray] = field(default_factory=lambda: defaultdict(bytearray))
    counters: Counters = field(default_factory=Counter)

    def shuffle(self, frames_: bytes) -> None:
        for frame in frames(frames_):
            self.records[frame.reducer].append(frame)

    def append(self, file: str, data: bytes) -> None:
        self.files[file] += data

    def count(self, counters: Mapping[tuple[str, str], int]) -> None:
        self.counters.update(counters)

    def parts(self) -> Parts:
        return Parts(memory_file(name, bytes(data)) for name, data in self.files.items())


@dataclass(frozen=True)
class Simulated:
    """The engine of `trace` and `testing.run`. Its fields are choices that Hadoop might make."""

    splits: int | None = None  # How many to cut the input into, as if it were large.
    auto_reducers: int | None = None
    combiner_runs: int = 1
    shuffler: random.Random | None = None  # Reorders each key's values.
    maps_plainly: bool = True
    watcher: Callable[[Translation], Watcher] | None = None
    warn: Callable[[str], None] = unsaid

    is_hadoop = False

    def get_ready(self) -> None:
        """Importing this module has built all that it needs."""

    @contextlib.contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)

    def connection(self) -> Connection:
        return Connection(None)

    def run(self, prepared: Prepared) -> "Simulation":
        """Runs the job, and holds all that it gave in memory."""
        if prepared.translation.java:
            raise UserError(
                "Hadoop's formats, key fields and classes need a JVM, and none is started here: "
                "use submit, with --map-only or --grouped to see a stage"
            )
        with tempfile.TemporaryDirectory(dir=prepared.scratch) as scratch:
            plan = Plan(
                prepared,
                SimulatedSteps(self, prepared, Path(scratch)).run,
                auto_reducers=self.auto_reducers,
                trial_splits=self.splits,
                warn=self.warn,
            )
            last = plan.run()
        skipped = list(plan.skipped())
        loads = functools.partial(own_classes.loads, stored=prepared.for_tasks.input_classes)
        return Simulation(prepared, plan, list(read_typed(as_file(last.pieces()), loads)), skipped)


class Simulation(NamedTuple):
    """A job that has run in the simulator."""

    prepared: Prepared
    plan: Plan  # It has each step's output, and the counters.
    pairs: Pairs  # The last step's.
    skipped: list[str]


@dataclass
class SimulatedSteps:
    """Runs a step's tasks one after the other."""

    engine: Simulated
    prepared: Prepared
    scratch: Path

    def run(self, planned: PlannedStep) -> tuple[Parts, Counters]:
        """Gives the step's output, and the job's own counters."""
        host = StepHost()
        if planned.side:
            (self.scratch / "side").write_bytes(b"".join(planned.side.pieces()))
        files = {file.name: file for file in planned.files}
        for split in planned.splits:
            # Only this process can read HDFS.
            data = [_read(files[piece.name], piece) for piece in split.pieces]
            self._run_task(planned, "m", split.number, host, functools.partial(_map, split, data))
        for number in range(planned.reducers):
            reduce = functools.partial(self._reduce, planned, number, host.records[number])
            self._run_task(planned, "r", number, host, reduce)
        return host.parts(), host.counters

    def _run_task(
        self,
        planned: PlannedStep,
        kind: str,
        number: int,
        host: Host,
        run: Callable[[Attempt], None],
    ) -> None:
        """`kind` is m or r, as in Hadoop's names."""
        prepared, folder = self.prepared, Path(tempfile.mkdtemp(dir=self.scratch))
        conf = self._conf(planned, kind, number, folder)
        side = self.scratch / "side" if planned.side else None
        trial = Trial(
            combiner_runs=self.engine.combiner_runs,
            maps_plainly=self.engine.maps_plainly,
            watcher=self.engine.watcher,
            on_stall=functools.partial(Stalls().note, ""),
        )
        attempt = Attempt(host, conf, prepared.for_tasks, folder, prepared.bundle, side, trial)

        def be_task(stand_in: Host) -> None:
            gc.freeze()  # Or the collector would touch, and so copy, all of the caller's memory.
            sys.path[:] = map(os.path.abspath, sys.path)  # The task has another working folder.
            if not prepared.program.is_loaded:
                modules.forget(attempt.code)
            run(replace(attempt, host=stand_in))

        with Forker(folder, attempt.code) as forker, _saying_where_it_was(folder):
            forker.run(be_task, host)

    def _conf(self, planned: PlannedStep, kind: str, number: int, folder: Path) -> JobConf:
        """What Hadoop tells a task of itself. Files that it writes beside its part are not kept."""
        (written := folder / "output").mkdir()
        job = f"local0_{planned.number + 1:04d}"
        ours = {
            STEP: planned.number,
            MAPS: len(planned.splits),
            REDUCERS: planned.reducers,
            "mapreduce.job.id": f"job_{job}",
            "mapreduce.task.id": f"task_{job}_{kind}_{number:06d}",
            "mapreduce.task.attempt.id": f"attempt_{job}_{kind}_{number:06d}_0",
            "mapreduce.task.partition": number,
            "mapreduce.task.ismap": "true" if kind == "m" else "false",
            "mapreduce.task.output.dir": f"file:{written}",
            "mapreduce.output.fileoutputformat.outputdir": f"file:{self.scratch}",
        }
        ours |= {SURVEY: "true"} if planned.is_survey else {}
        named = {"mapreduce.job.name": self.prepared.program.name, **self.prepared.conf}
        return JobConf(named | {name: str(value) for name, value in ours.items()})

    def _reduce(
        self, planned: PlannedStep, number: int, records: list[Frame], attempt: Attempt
    ) -> None:
        records.sort(key=lambda frame: frame.sorted_by)
        blocks: Iterator[bytes] = (frame.whole for frame in records)
        if (shuffler := self.engine.shuffler) and not self.prepared.job.steps[
            planned.number
        ].sort_values:
            blocks = self._with_values_shuffled(blocks, shuffler)
        run_reduce_task(attempt, number, blocks)

    def _with_values_shuffled(
        self, blocks: Iterator[bytes], shuffler: random.Random
    ) -> Iterator[bytes]:
        for key, values in Groups(blocks):
            shuffler.shuffle(some := list(values))
            collector = Collector(self.prepared.job.encode_key)
            for value in some:
                collector.emit(key, value)
            yield from collector.drain()


def _map(split: Split, data: list[tuple[int, bytes]], attempt: Attempt) -> None:
    MapTask(attempt, split).run((start, as_file([piece])) for start, piece in data)


def _read(file: SourceFile, piece: Piece) -> tuple[int, bytes]:
    """Where the piece's first line starts, and its bytes, as PlannedInput.java finds them."""
    if piece.ranges:
        return piece.start, b"".join(part for span in piece.ranges for part in file.pieces(*span))
    start, end = (text.next_line_start(file, offset) for offset in (piece.start, piece.end))
    return start, b"".join(file.pieces(start, end))


@contextlib.contextmanager
def _saying_where_it_was(folder: Path) -> Iterator[None]:
    """At Ctrl-C, tells the user of a task that had stayed at one record."""
    with Stalls() as stalls:
        try:
            yield
        except KeyboardInterrupt:
            with contextlib.suppress(FileNotFoundError):
                seconds, _, where = (folder / "at").read_text().partition(" ")
                stalls.remember("", int(seconds), where)
            raise
