"""Runs each step of a plan as a Hadoop job, in a hidden folder of HDFS."""

import contextlib
import itertools
import re
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hdfs_tools.console import counted, say, tell
from hdfs_tools.engines import Hadoop
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox.daemons import Sandbox
from pydoop_jobs.engines.hadoop import configuration
from pydoop_jobs.engines.hadoop.configuration import Conf
from pydoop_jobs.engines.hadoop.driver import Driver, Finished
from pydoop_jobs.engines.hadoop.failures import TaskFailure, naming_a_full_disk
from pydoop_jobs.engines.hadoop.fork_server import ForkServer
from pydoop_jobs.engines.hadoop.progress import JobProgress
from pydoop_jobs.formats.counters import (
    BYTES_READ,
    BYTES_WRITTEN,
    HADOOPS_GROUPS,
    STANDARD,
    Counters,
)
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.runner import splits
from pydoop_jobs.runner.plan import PlannedStep
from pydoop_jobs.runner.preparing import Prepared
from pydoop_jobs.worker.configuration import SCHEMA, SURVEY
from pydoop_jobs.worker.map_runners import map_runner_of

LONG_SECONDS = 10
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class EngineHooks(Protocol):
    """What a step needs from its engine. `HadoopEngine` explains each method."""

    def fork_server(self, prepared: Prepared) -> AbstractContextManager[ForkServer | None]: ...

    def side_input_settings(self, file: Path) -> Conf: ...

    def mended_settings(self, hadoop: Hadoop, conf: Conf, failure: TaskFailure) -> Conf | None: ...


@dataclass
class HadoopSteps:
    """Submits each step of one run as a Hadoop job, and collects its output and task logs."""

    engine: EngineHooks
    hadoop: Hadoop
    prepared: Prepared
    driver: Driver
    conf: Conf  # The settings that all the steps share.
    staging: str
    task_log: Path

    def __post_init__(self) -> None:
        self.translation = self.prepared.translation
        self.folders = (f"{self.staging}/step-{number}" for number in itertools.count(1))
        self.failed_attempts: dict[int, list[tuple[str, float]]] = {}

    def run(self, planned: PlannedStep) -> tuple[ResultFolder, Counters]:
        """Run one step on Hadoop, and return its output and the counters that only Hadoop has."""
        folder = next(self.folders)
        try:
            with self.engine.fork_server(self.prepared) as server:
                finished = self._submit(planned, folder, server)
        except TaskFailure as failure:
            if mended := self.engine.mended_settings(self.hadoop, self.conf, failure):
                self.conf = mended
                return self.run(planned)
            with contextlib.suppress(OSError):  # The disk may be full.
                self._log(failure.attempt, failure.log)
            raise failure.explained(self.prepared.described_input) from None
        self.failed_attempts[planned.number] = finished.failed_attempts
        self._suggest_more_reducers(planned, finished)
        result = ResultFolder(self.hadoop.hdfs, folder, finished.metadata)
        if not self.translation.java_counts:
            self._require_metadata(result, planned)
        for log in result.files("_log-"):
            self._log(log.name.rpartition("_log-")[2], b"".join(log.pieces()).decode())
        return result, self._counters(finished, planned, folder)

    def _counters(self, finished: Finished, planned: PlannedStep, folder: str) -> Counters:
        every = finished.counters
        counters = Counter({name: every[name] for name in every if name[0] not in HADOOPS_GROUPS})
        if self.translation.java_counts:
            counters.update({name: every[name] for name in STANDARD if name in every})
            # Hadoop's local tasks count each other's bytes too.
            counters[BYTES_READ] = sum(file.size for file in planned.files)
            written = self.hadoop.hdfs.children(folder, recursive=True)  # A format may add folders.
            counters[BYTES_WRITTEN] = sum(
                file.length for file in written if "/_" not in file.path.removeprefix(folder)
            )
        return counters

    def _require_metadata(self, result: ResultFolder, planned: PlannedStep) -> None:
        """Raise an error if a task has left no metadata.

        Without each task's metadata and order file, the parts would be read wrongly.
        """
        names = {task.name for task in result.metadata.tasks}
        # Where Java cuts the input, we do not know into how many splits.
        maps = 0 if self.translation.java_reads else len(planned.splits)
        expected = {f"m-{number:05d}" for number in range(maps)}
        expected |= {f"r-{number:05d}" for number in range(planned.reducers)}
        if expected - names or len(result.files("_order-")) < planned.reducers:
            raise UserError(
                f"step {planned.number + 1} has failed: Hadoop's output committer dropped the "
                "files that its tasks wrote beside their parts, whose names start with _"
            )

    def _submit(self, planned: PlannedStep, output: str, server: ForkServer | None) -> Finished:
        conf, steps = self._settings(planned, output), self.prepared.job.steps
        if server:
            conf["pydoop.jobs.fork.server"] = server.fifo
            server.preload(self.prepared.program.imports)
            server.preload([reader.imports for reader in planned.readers])
            server.preload([map_runner_of(each).imports for each in steps[planned.number].mappers])
            server.preload(
                ["pydoop_jobs.worker.table_part", "pyarrow.parquet"]
                if self.prepared.for_tasks.table
                else []
            )

        def check() -> None:
            self.hadoop.require_alive()
            if server:
                server.require_alive()

        title = f"Step {planned.number + 1} of {len(steps)}" if len(steps) > 1 else "Running"
        title = "Looking through the input" if planned.survey else title
        maps = (
            "" if self.translation.java_reads else f"{counted(len(planned.splits), 'map task')}, "
        )
        tell(f"{title}: {maps}{counted(planned.reducers, 'reducer')}")
        try:
            sizes = [sum(piece.size for piece in split.pieces) for split in planned.splits]
            return self.driver.run(title, conf, check, JobProgress(sizes, planned.reducers))
        except BaseException:
            # Closing ends the job's other tasks, and frees the disk that their spills may fill.
            with contextlib.closing(self.driver), naming_a_full_disk(Sandbox().home):
                raise

    def _settings(self, planned: PlannedStep, output: str) -> Conf:
        step, scratch = self.prepared.job.steps[planned.number], self.prepared.scratch
        splits.write_plan(planned.splits, plan := scratch / "splits")
        size = sum(map(splits.weight, planned.files)) // len(planned.splits)
        conf = self.conf | configuration.for_step(planned.number, step, size, plan, output)
        if planned.side:
            with (side := scratch / "side").open("wb") as out:
                out.writelines(planned.side.pieces())
            conf |= self.engine.side_input_settings(side)
        if planned.survey:
            conf[SURVEY] = planned.survey
        if planned.schema:
            conf[SCHEMA] = planned.schema
        if self.prepared.codec and step is self.prepared.job.steps[-1]:
            conf["pydoop.jobs.codec"] = self.prepared.codec
        conf |= configuration.for_java(self.translation, planned)
        for name, value in self.prepared.conf.items():
            if not NOT_IN_XML.search(value):
                conf[name] = value
            elif self.translation.java:
                raise UserError(f"{name}: Hadoop's settings cannot hold a control character")
        counts = ["mapreduce.job.reduces", "mapred.reduce.tasks"]
        return conf | dict.fromkeys(counts, planned.reducers)

    def _suggest_more_reducers(self, planned: PlannedStep, finished: Finished) -> None:
        mapping, reducing = finished.mapping_seconds, finished.reducing_seconds
        is_default = self.prepared.job.steps[planned.number].reducers is None
        if planned.reducers == 1 and is_default and reducing > max(mapping, LONG_SECONDS):
            say(
                f"One reducer took {reducing:.0f} of {mapping + reducing:.0f} s. Unless it must "
                'see every key, ask for more with --reducers N, or Step(..., reducers="auto").'
            )

    def _log(self, attempt: str, printed: str) -> None:
        if printed:
            with self.task_log.open("a", encoding="utf-8") as log:
                print(f"--- {attempt}", printed.rstrip("\n"), sep="\n", file=log)
