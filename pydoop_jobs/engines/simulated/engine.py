"""Runs a job with no JVM. Each task is a process of its own, and Hadoop's shuffle is a list."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hdfs_tools import text
from hdfs_tools.console import unsaid
from hdfs_tools.engines import Connection
from hdfs_tools.errors import UserError
from hdfs_tools.sources import SourceFile, memory_file
from hdfs_tools.streams import as_file
from pydoop_jobs.engines import task_python
from pydoop_jobs.engines.simulated import task_client
from pydoop_jobs.engines.simulated.task_server import (
    MapWork,
    ReduceWork,
    Request,
    StepHost,
    shuffled_values,
)
from pydoop_jobs.formats import user_classes
from pydoop_jobs.formats.counters import Counters
from pydoop_jobs.formats.parts import Parts
from pydoop_jobs.formats.typed import read_typed
from pydoop_jobs.programs.hadoop_settings import MAPS, REDUCERS
from pydoop_jobs.programs.program import Translation
from pydoop_jobs.readers.base import Piece
from pydoop_jobs.runner.plan import Plan, PlannedStep
from pydoop_jobs.runner.preparing import Prepared
from pydoop_jobs.worker.attempt import STEP, Trial
from pydoop_jobs.worker.configuration import SURVEY
from pydoop_jobs.worker.task import Pairs, Watcher


@dataclass(frozen=True)
class Simulated:
    """The engine that runs a job with no JVM, for `trace` and `testing.run`.

    Its fields vary what Hadoop is free to vary, such as how often the combiner runs.
    """

    splits: int | None = None  # How many to cut the input into, as if it were large.
    auto_reducers: int | None = None
    combiner_runs: int = 1
    shuffle_seed: int | None = None  # If set, each key's values are shuffled with this seed.
    maps_plainly: bool = True
    watcher: Callable[[Translation], Watcher] | None = None
    warn: Callable[[str], None] = unsaid

    is_hadoop = False

    def get_ready(self) -> None:
        task_client.start_early()

    @contextlib.contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)

    def connection(self) -> Connection:
        return Connection(None)

    def run(self, prepared: Prepared) -> "Simulation":
        """Run the job, and return its whole output in memory."""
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
        loads = functools.partial(user_classes.loads, stored=prepared.for_tasks.input_classes)
        return Simulation(prepared, plan, list(read_typed(as_file(last.pieces()), loads)), skipped)


class Simulation(NamedTuple):
    """The outcome of a job that ran in the simulator: its final pairs, and each step's output."""

    prepared: Prepared
    plan: Plan  # It has each step's output, and the counters.
    pairs: Pairs  # The last step's.
    skipped: list[str]


@dataclass
class SimulatedSteps:
    """Runs each step of a job in the simulator, one task after another."""

    engine: Simulated
    prepared: Prepared
    scratch: Path

    def run(self, planned: PlannedStep) -> tuple[Parts, Counters]:
        """Run one step's tasks, and return its output and the job's own counters."""
        host = StepHost()
        if planned.side:
            (self.scratch / "side").write_bytes(b"".join(planned.side.pieces()))
        files = {file.name: file for file in planned.files}
        for split in planned.splits:
            # Only this process can read HDFS.
            data = [_read(files[piece.name], piece) for piece in split.pieces]
            host.add(self._run_task(planned, "m", split.number, MapWork(split, data)))
        for number in range(planned.reducers):
            records = sorted(host.records.pop(number, []), key=lambda frame: frame.sorted_by)
            work = ReduceWork(number, [frame.whole for frame in records])
            host.add(self._run_task(planned, "r", number, work))
        written = (memory_file(name, bytes(data)) for name, data in host.files.items())
        return Parts(written), host.counters

    def _run_task(
        self, planned: PlannedStep, kind: str, number: int, work: MapWork | ReduceWork
    ) -> StepHost:
        """Run one task. `kind` is m or r, as in Hadoop's names."""
        engine, prepared = self.engine, self.prepared
        folder, seed = Path(tempfile.mkdtemp(dir=self.scratch)), engine.shuffle_seed
        trial = Trial(
            combiner_runs=engine.combiner_runs,
            maps_plainly=engine.maps_plainly,
            watcher=engine.watcher,
            reorder=None if seed is None else functools.partial(shuffled_values, seed),
        )
        request = Request(
            work=work,
            conf=self._conf(planned, kind, number, folder),
            configuration=prepared.for_tasks,
            folder=folder,
            bundle=prepared.bundle,
            side=self.scratch / "side" if planned.side else None,
            trial=trial,
            environment=task_python.environment(os.environ, task_python.path(prepared.packages)),
            packages=[str(prepared.packages)] if prepared.packages else [],
        )
        return task_client.run_task(request)

    def _conf(self, planned: PlannedStep, kind: str, number: int, folder: Path) -> dict[str, str]:
        """Return the Hadoop settings, such as task IDs, that a real task would be given."""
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
        ours |= {SURVEY: planned.survey} if planned.survey else {}
        named = {"mapreduce.job.name": self.prepared.program.name, **self.prepared.conf}
        return named | {name: str(value) for name, value in ours.items()}


def _read(file: SourceFile, piece: Piece) -> tuple[int, bytes]:
    """Return the offset of a piece's first line, and its bytes, as PlannedInput.java finds them."""
    if piece.ranges:
        return piece.start, b"".join(part for span in piece.ranges for part in file.pieces(*span))
    start, end = (text.next_line_start(file, offset) for offset in (piece.start, piece.end))
    return start, b"".join(file.pieces(start, end))
