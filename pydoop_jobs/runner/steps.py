"""Runs each step of a plan as a Hadoop job, in a hidden folder of HDFS."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hdfs_tools.console import counted, say
from hdfs_tools.engines import Hadoop
from hdfs_tools.errors import UserError
from pydoop_jobs.programs.preparing import Prepared
from pydoop_jobs.results.result import Result
from pydoop_jobs.runner import configuration, splits
from pydoop_jobs.runner.configuration import Conf
from pydoop_jobs.runner.driver import Driver
from pydoop_jobs.runner.failures import TaskFailure
from pydoop_jobs.runner.plan import Counters, PlannedStep

SHUFFLED = ("Map-Reduce Framework", "Reduce input records")
HADOOPS_GROUPS = (
    "Map-Reduce Framework",
    "File System Counters",
    "File Input Format",
    "File Output Format",
    "Job Counters",
    "Shuffle Errors",
)
LONG_SECONDS = 10
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass
class HadoopSteps:
    hadoop: Hadoop
    prepared: Prepared
    driver: Driver
    conf: Conf
    described_input: str
    staging: str
    task_log: Path

    def __post_init__(self) -> None:
        self.folders = (f"{self.staging}/step-{number}" for number in itertools.count(1))

    def run(self, planned: PlannedStep) -> tuple[Result, Counters]:
        folder = next(self.folders)
        counters: Counters = Counter()
        for (group, name), amount in self._submit(planned, folder).items():
            if (group, name) == SHUFFLED:
                counters["Shuffle", "records"] = amount
            elif not group.startswith(HADOOPS_GROUPS):
                counters[group, name] = amount
        result = Result(self.hadoop.hdfs, folder)
        for log in result.files("_log-"):
            self._log(log.name.rpartition("_log-")[2], b"".join(log.pieces()).decode())
        return result, counters

    def _submit(self, planned: PlannedStep, output: str) -> Counters:
        steps, scratch = self.prepared.job.steps, self.driver.scratch
        step, maps, reducers = steps[planned.number], len(planned.splits), planned.reducers
        splits.write_plan(planned.splits, plan := scratch / "splits")
        size = sum(map(splits.weight, planned.files)) // maps
        conf = self.conf | configuration.for_step(planned.number, step, size, plan, output)
        conf |= configuration.for_early_start(self.hadoop, step, maps, reducers)
        if planned.side:
            with (side := scratch / "side").open("wb") as out:
                out.writelines(planned.side.pieces())
            conf |= configuration.for_side_input(self.hadoop, side)
        conf |= configuration.for_java(self.prepared, planned)
        for name, value in self.prepared.conf.items():
            if not NOT_IN_XML.search(value):
                conf[name] = value
            elif self.prepared.job.java:
                raise UserError(f"{name}: Hadoop's settings cannot hold a control character")
        conf |= dict.fromkeys(["mapreduce.job.reduces", "mapred.reduce.tasks"], reducers)
        title = f"Step {planned.number + 1} of {len(steps)}" if len(steps) > 1 else "Running"
        mapping_tasks = (
            "" if "inputformat" in self.prepared.job.java else f"{counted(maps, 'map task')}, "
        )
        say(f"{title}: {mapping_tasks}{counted(reducers, 'reducer')}")
        try:
            counters = self.driver.run(title, conf, self.hadoop)
        except TaskFailure as failure:
            self._log(failure.attempt, failure.log)
            raise failure.explained(self.described_input) from None
        mapping, reducing = self.driver.seconds
        if reducers == 1 and step.reducers is None and reducing > max(mapping, LONG_SECONDS):
            say(
                f"One reducer took {reducing:.0f} of {mapping + reducing:.0f} s. Unless it must "
                'see every key, ask for more with --reducers N, or Step(..., reducers="auto").'
            )
        return counters

    def _log(self, attempt: str, printed: str) -> None:
        if printed:
            with self.task_log.open("a", encoding="utf-8") as log:
                print(f"--- {attempt}", printed.rstrip("\n"), sep="\n", file=log)
