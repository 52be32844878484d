"""How a job's steps chain. Hadoop and the simulator only run the steps that they are given."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hdfs_tools import text
from hdfs_tools.console import say, size_in_words
from hdfs_tools.encodings import MIXED, UTF8, Decoding
from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats.parts import Parts
from pydoop_jobs.job import MAX_REDUCERS, Job, Step
from pydoop_jobs.programs import hadoop_settings as named
from pydoop_jobs.readers.base import Reader, Survey
from pydoop_jobs.runner import splits
from pydoop_jobs.runner.failures import LineNumbers
from pydoop_jobs.worker.feeding import feed_of
from pydoop_jobs.worker.mapping import Split

ONE_REDUCER_BYTES = 32 << 20
BYTES_A_REDUCER = 1 << 30
MAX_SIDE_INPUT = 256 << 20
MAX_REMARKS = 20
Counters = Counter[tuple[str, str]]


class PlannedStep(NamedTuple):
    number: int
    files: Sequence[SourceFile]
    splits: list[Split]
    reducers: int
    side: Parts | None
    paths: Mapping[str, str]  # Of the files that were uploaded.


@dataclass
class Plan:
    job: Job
    files: Sequence[SourceFile]
    conf: Mapping[str, str]
    run_step: Callable[[PlannedStep], tuple[Parts, Counters]]
    tasks_at_once: int = 1
    reducers: int | None = None  # What the user asked for.
    auto_reducers: int | None = None  # A test's choice, for the steps that allow any.
    encoding: str | None = None
    paths: Mapping[str, str] = field(default_factory=dict)  # Of uploaded files.
    remark: Callable[[str], None] = say

    def __post_init__(self) -> None:
        self.outputs: list[Parts] = []
        self.counters: Counters = Counter()
        self.encodings: dict[str, str] = {}
        self.surveys: dict[type[Reader], Survey] = {}
        self.remarks: list[str] = []
        self.reducers = self.reducers or named.number(self.conf, named.REDUCERS)
        if self.reducers and self.reducers > MAX_REDUCERS:
            raise UserError(f"a step may have at most {MAX_REDUCERS} reducers")

    def run(self) -> Parts:
        """The last step's output."""
        for number in range(len(self.job.steps)):
            output, counters = self._run_until_settled(number)
            self.outputs.append(output)
            self.remarks += output.told("remarks")
            for (group, name), amount in counters.items():
                # These describe the ends of the whole job.
                earlier = 0 if group in ("Input", "Output") else self.counters[group, name]
                self.counters[group, name] = earlier + amount
        self.remarks += [each for survey in self.surveys.values() for each in survey.remarks()]
        remarks = list(dict.fromkeys(self.remarks))
        for remark in remarks[:MAX_REMARKS]:
            self.remark(remark)
        if len(remarks) > MAX_REMARKS:
            self.remark(f"… and {len(remarks) - MAX_REMARKS:,} more such remarks")
        return self.outputs[-1]

    def skipped(self) -> Iterator[str]:
        """The records that `--skip-bad` passed over. Steps that share a reader met the same."""
        by_reader = {self.job.reader(n): output for n, output in enumerate(self.outputs)}
        numbers = LineNumbers(self.files)
        for file in (file for output in by_reader.values() for file in output.files("_bad-")):
            for record in file.open():
                bad = numbers.from_file_start(BadInput(*json.loads(record)))
                self.counters["Input", "bad records skipped"] += 1
                yield f"{bad.place}: {bad.cause}\t{bad.text}\n"

    def _run_until_settled(self, number: int) -> tuple[Parts, Counters]:
        reader, survey = self.job.reader(number), self._survey(number)
        while True:
            planned = self._planned(number, reader, survey)
            try:
                output, counters = self.run_step(planned)
            except BadInput as bad:
                if bad.cause == MIXED and self._settle_encodings(planned, reader, bad.file):
                    self.remark(f"{bad.file} is not UTF-8: running again")
                    continue
                raise LineNumbers(survey.files).from_file_start(bad) from None
            if survey.accepts(output.told("reader")):
                return output, counters
            self.remark(
                "The input holds copies or namesakes: running again, now that they are known"
            )

    def _survey(self, number: int) -> Survey:
        if not self.job.reads_input(number):
            return Survey(self.outputs[-1].files("part-"))
        reader = self.job.reader(number)
        if type(reader) not in self.surveys:
            self.surveys[type(reader)] = reader.survey(self.files, Decoding(self.encoding))
        return self.surveys[type(reader)]

    def _settle_encodings(self, planned: PlannedStep, reader: Reader, failed: str) -> bool:
        """Whether a file was wrongly taken for UTF-8, by tasks that saw only a part of it."""
        pieces = (piece for split in planned.splits for piece in split.pieces)
        cut = {piece.name for piece in pieces if piece.encoding} - self.encodings.keys()
        was = self.encodings.get(failed, UTF8)
        decoding = Decoding(self.encoding, None, reader.declared_encoding, self.remarks.append)
        for file in planned.files:
            if file.name == failed and self.encoding:
                self.encodings[failed] = self.encoding
                self.remarks.append(f"Read {failed} as {self.encoding}, as --encoding says")
            elif file.name in cut:
                self.encodings[file.name] = text.settle(file.name, file.open(), decoding)
        return self.encodings.get(failed, UTF8) != was

    def _planned(self, number: int, reader: Reader, survey: Survey) -> PlannedStep:
        step, files = self.job.steps[number], survey.files
        asked, size = named.number(self.conf, named.MAPS), sum(file.size for file in files)
        count = asked or splits.default_count(files, self.tasks_at_once)
        if largest := named.number(self.conf, named.LARGEST_SPLIT):
            asked = count = max(count, math.ceil(size / largest))
        if smallest := named.number(self.conf, named.SMALLEST_SPLIT, 0):
            count = max(1, min(count, size // smallest))
        planned = splits.plan(
            survey, reader, count, is_asked=bool(asked), paths=self.paths, encodings=self.encodings
        )
        reducers = self._reducers(step, sum(map(splits.weight, files))) if step.shuffles else 0
        return PlannedStep(number, files, planned, reducers, self._side(step), self.paths)

    def _reducers(self, step: Step, size: int) -> int:
        if isinstance(step.reducers, int):
            return step.reducers
        if self.reducers or step.reducers is None:
            return self.reducers or 1
        if self.auto_reducers or size < ONE_REDUCER_BYTES:
            return self.auto_reducers or 1
        waves = math.ceil(size / BYTES_A_REDUCER / self.tasks_at_once)
        waves = max(waves, feed_of(step.mapper).reducer_waves)
        return min(MAX_REDUCERS, waves * self.tasks_at_once)

    def _side(self, step: Step) -> Parts | None:
        if step.side is None:
            return None
        side = self.outputs[self.job.steps.index(step.side)]
        if (size := sum(part.size for part in side.files("part-"))) > MAX_SIDE_INPUT:
            raise UserError(f"a side input is {size_in_words(size)}; the limit is 256 MiB")
        return side
