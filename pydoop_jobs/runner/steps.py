"""Runs a job's steps, each as a Hadoop job, in a hidden folder of HDFS."""

import json
import math
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hdfs_tools import sources
from hdfs_tools.console import counted, say, size_in_words
from hdfs_tools.engines import Hadoop
from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.sandbox.settings import cores
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import as_file
from pydoop_jobs.blocks import takes_blocks
from pydoop_jobs.job import Step
from pydoop_jobs.programs.preparing import Prepared
from pydoop_jobs.programs.streaming import StreamingJob
from pydoop_jobs.readers.books import Books
from pydoop_jobs.results.result import SKIPPED, Result
from pydoop_jobs.runner import configuration, splits
from pydoop_jobs.runner.configuration import Conf
from pydoop_jobs.runner.copies import Copies
from pydoop_jobs.runner.driver import Counters, Driver
from pydoop_jobs.runner.failures import LineNumbers, TaskFailure
from pydoop_jobs.runner.uploads import upload_local

ONE_REDUCER_BYTES = 32 << 20
BYTES_A_REDUCER = 1 << 30
MAX_SIDE_INPUT = 256 << 20
SHUFFLED = ("org.apache.hadoop.mapreduce.TaskCounter", "REDUCE_INPUT_RECORDS")


@dataclass
class Steps:
    hadoop: Hadoop
    prepared: Prepared
    driver: Driver
    conf: Conf
    files: Sequence[SourceFile]
    described_input: str
    reducers: int | None
    staging: str
    task_log: Path
    counters: Counters = field(default_factory=Counter)

    def run(self) -> Result:
        """The last step's result, with what the others found out about the input."""
        job, hdfs = self.prepared.job, self.hadoop.hdfs
        self.copies = Copies(self.files)
        reading = [number for number in range(len(job.steps)) if job.reads_input(number)]
        if any(isinstance(job.reader(number), Books) for number in reading):
            self.copies.check_names()
        self.uploaded = upload_local(hdfs, self.files)
        self.results: list[Result] = []
        for number in range(len(job.steps)):
            self.results.append(self._run_step(number))
        for name, books in sorted(self.copies.passed_over.items()):
            say(f"Counted once: {name} repeats {', '.join(sorted(book for _, book in books))}")
        first, last = self.results[0], self.results[-1]
        for file in first.files("_books-") if not last.files("_books-") else ():
            hdfs.rename(file.path, posixpath.join(last.path, posixpath.basename(file.path)))
        # Steps that share a reader met the same bad records.
        self._keep_skipped([self.results[n] for n in {job.reader(n): n for n in reading}.values()])
        return Result(hdfs, last.path)

    def _run_step(self, number: int) -> Result:
        job = self.prepared.job
        result = Result(self.hadoop.hdfs, f"{self.staging}/step-{number + 1}")
        files = self.files if job.reads_input(number) else self.results[-1].files("part-")
        counters = self._submit(number, files, result.path)
        if isinstance(job.reader(number), Books) and self.copies.check_sightings(
            result.sightings()
        ):
            say("The input holds copies of a book under other names: running again without them")
            self.hadoop.hdfs.delete(result.path)
            return self._run_step(number)
        for log in result.files("_log-"):
            self._log(log.name.rpartition("_log-")[2], b"".join(log.pieces()).decode())
            self.hadoop.hdfs.delete(log.path)
        for (group, name), amount in counters.items():
            if group in ("Input", "Output"):  # These describe the ends of the whole job.
                self.counters[group, name] = amount
            elif (group, name) == SHUFFLED:
                self.counters["Shuffle", "records"] += amount
            elif not group.startswith(("org.apache.hadoop.", "Shuffle Errors")):
                self.counters[group, name] += amount
        return result

    def _submit(self, number: int, files: Sequence[SourceFile], output: str) -> Counters:
        job, scratch = self.prepared.job, self.driver.scratch
        step, size = job.steps[number], sum(map(splits.weight, files))
        count = self._chosen("mapreduce.job.maps") or splits.default_count(files, cores())
        if largest := self._chosen("mapreduce.input.fileinputformat.split.maxsize"):
            count = max(count, math.ceil(sum(file.size for file in files) / largest))
        planned = splits.plan(
            files, job.reader(number), count, self.uploaded, self.copies.passed_over
        )
        splits.write_plan(planned, plan := scratch / "splits")
        reducers = self._reducers(step, size) if step.shuffles else 0
        conf = self.conf | configuration.for_step(number, step, size // len(planned), plan, output)
        conf |= configuration.for_head_start(self.hadoop, step, len(planned), reducers)
        if step.side:
            conf |= self._side_input(self.results[job.steps.index(step.side)], scratch / "side")
        conf |= self.prepared.conf | {"mapreduce.job.reduces": reducers}
        title = f"Step {number + 1} of {len(job.steps)}" if len(job.steps) > 1 else "Running"
        say(f"{title}: {counted(len(planned), 'map task')}, {counted(reducers, 'reducer')}")
        try:
            return self.driver.run(title, conf, self.hadoop)
        except TaskFailure as failure:
            self._log(failure.attempt, failure.log)
            raise failure.explained(files, self.described_input) from None

    def _chosen(self, name: str) -> int | None:
        text = self.prepared.conf.get(name)
        if text is not None and not (text.isdecimal() and int(text) > 0):
            raise UserError(f"--set {name}={text}: it takes a whole number above 0")
        return int(text) if text else None

    def _reducers(self, step: Step, size: int) -> int:
        if chosen := self.reducers or self._chosen("mapreduce.job.reduces"):
            return chosen
        if size < ONE_REDUCER_BYTES or isinstance(self.prepared.job, StreamingJob):
            return 1
        # A plain job spends its time on common keys, which a few reducers would share unevenly.
        waves = 1 if takes_blocks(step.mapper) else 4
        return max(waves, math.ceil(size / BYTES_A_REDUCER / cores())) * cores()

    def _side_input(self, result: Result, file: Path) -> Conf:
        if (size := sum(part.size for part in result.files("part-"))) > MAX_SIDE_INPUT:
            raise UserError(f"a side input is {size_in_words(size)}; the limit is 256 MiB")
        with file.open("wb") as out:
            out.writelines(result.pieces())
        return configuration.for_side_input(self.hadoop, file)

    def _log(self, attempt: str, printed: str) -> None:
        if printed:
            with self.task_log.open("a", encoding="utf-8") as log:
                print(f"--- {attempt}", printed.rstrip("\n"), sep="\n", file=log)

    def _keep_skipped(self, results: list[Result]) -> None:
        found = [file for result in results for file in result.files("_bad-")]
        numbers = LineNumbers(self.files)

        def described() -> Iterator[bytes]:
            for file in found:
                for record in file.open():
                    bad = numbers.from_file_start(BadInput(*json.loads(record)))
                    self.counters["Input", "bad records skipped"] += 1
                    line = f"{bad.file}, line {bad.line}: {bad.cause}\t{bad.text}\n"
                    yield line.encode(errors="backslashreplace")

        if found:
            kept = as_file(described())
            path = posixpath.join(self.results[-1].path, SKIPPED)
            self.hadoop.hdfs.write(path, iter(lambda: kept.read(sources.PIECE), b""))
            for file in self.results[-1].files("_bad-"):
                self.hadoop.hdfs.delete(file.path)
