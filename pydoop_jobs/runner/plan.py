"""Runs a job's steps in order. An engine only runs each step as it is planned here."""

import json
import math
import posixpath
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hdfs_tools.console import counted, say, size_in_words
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput, NeedsReaderSurvey, NeedsSurvey, UserError
from hdfs_tools.sources import SourceFile
from pydoop_jobs.formats.counters import (
    MAP_INPUT,
    MAP_OUTPUT,
    REDUCE_GROUPS,
    REDUCE_INPUT,
    REDUCE_OUTPUT,
    Counters,
    as_rows,
    from_rows,
)
from pydoop_jobs.formats.manifest import StepRecord, TaskNotes
from pydoop_jobs.formats.parts import Parts
from pydoop_jobs.job import MAX_REDUCERS, Step
from pydoop_jobs.programs import hadoop_settings as named
from pydoop_jobs.programs.mistakes import place_of
from pydoop_jobs.readers.base import InputScan, Piece, Reader, Split
from pydoop_jobs.readers.lines import TabPairs
from pydoop_jobs.runner import splits, table_output
from pydoop_jobs.runner.inputs import Input
from pydoop_jobs.runner.preparing import Prepared
from pydoop_jobs.runner.splits import ScannedInput, Splitter
from pydoop_jobs.runner.surveys import Surveys
from pydoop_jobs.worker.configuration import Survey
from pydoop_jobs.worker.map_runners import map_runner_of

ONE_REDUCER_BYTES = 32 << 20
BYTES_A_REDUCER = 1 << 30
MAX_SIDE_INPUT = 256 << 20
MAX_WARNINGS = 20
DIFFERENT_SCHEMAS = "The tasks met different columns or types, which Job(columns={...}) can give"
NOTHING_EMITTED = "the mapper emitted nothing"


class PlannedStep(NamedTuple):
    """All that an engine needs to run one step: its input splits, reducers and side input."""

    number: int
    files: Sequence[SourceFile]
    splits: list[Split]
    reducers: int
    side: Parts | None
    paths: Mapping[str, str]  # The HDFS path of each uploaded file, by its name.
    readers: Sequence[Reader]
    # The schema for all of a table's parts, if a first run's parts differed.
    schema: str | None = None
    survey: Survey | None = None  # What its tasks do, if they map nothing.


def _pieces(planned: PlannedStep) -> Iterator[Piece]:
    return (piece for split in planned.splits for piece in split.pieces)


@dataclass
class Plan:
    """Runs a job step by step: it splits each input, calls the engine, and adds up the counters."""

    prepared: Prepared
    run_step: Callable[[PlannedStep], tuple[Parts, Counters]]
    tasks_at_once: int = 1
    auto_reducers: int | None = None  # A test's choice, for the steps that allow any.
    trial_splits: int | None = None  # A test's choice, where the user has made none.
    paths: Mapping[str, str] = field(default_factory=dict)  # The HDFS paths of uploaded files.
    warn: Callable[[str], None] = say
    least_a_task: int = 1  # The fewest bytes of input that are worth a map task.
    large_file: int = splits.SPLIT_BYTES  # The size from which a file shares no task.

    def __post_init__(self) -> None:
        self.job, self.inputs, self.conf = (
            self.prepared.job,
            self.prepared.inputs,
            self.prepared.conf,
        )
        self.outputs: list[Parts] = []
        self.counters: Counters = Counter()
        self.schema: str | None = None  # The Arrow schema of a result that is a table.
        self.disagreements = 0
        self.uncut: set[str] = set()
        self.scans: dict[object, InputScan] = {}
        self.steps: list[StepRecord] = []  # What each step did, for the manifest.
        self.warnings: list[str] = []
        self.surveys = Surveys(self.prepared.specification.encoding, self.warnings.append)
        # Each step's latest plan.
        self.planned: dict[int, tuple[PlannedStep, list[ScannedInput]]] = {}
        asked = self.prepared.specification.reducers
        self.reducers = asked or named.number(self.conf, named.REDUCERS)
        if self.reducers and self.reducers > MAX_REDUCERS:
            raise UserError(f"a step may have at most {MAX_REDUCERS} reducers")

    def run(self) -> Parts:
        """Run every step, and return the last one's output."""
        for number in range(len(self.job.steps)):
            started = time.time()
            output, counters = self._run_until_settled(number)
            self.outputs.append(output)
            self.warnings += output.metadata.warnings
            tasks = output.task_notes()
            for task in tasks:
                counters.update(from_rows(task.counters))
            if counters[MAP_INPUT] and not counters[MAP_OUTPUT]:
                self.warnings.append(self._nothing_emitted(number, counters[MAP_INPUT], tasks))
            if counters[REDUCE_INPUT] and not counters[REDUCE_OUTPUT]:
                given = counted(counters[REDUCE_GROUPS], "key")
                self.warnings.append(f"The reducer was given {given}, and emitted nothing.")
            self.steps.append(StepRecord(as_rows(counters), tasks, started, time.time()))
            for (group, name), amount in counters.items():
                # These describe the input, however often it is read.
                earlier = 0 if group == "Input" else self.counters[group, name]
                self.counters[group, name] = earlier + amount
        self.warnings += [each for scan in self.scans.values() for each in scan.warnings()]
        warnings = list(dict.fromkeys(self.warnings))
        for warning in warnings[:MAX_WARNINGS]:
            self.warn(warning)
        if len(warnings) > MAX_WARNINGS:
            self.warn(f"… and {len(warnings) - MAX_WARNINGS:,} more such warnings")
        return self.outputs[-1]

    def _nothing_emitted(self, number: int, records: int, tasks: list[TaskNotes]) -> str:
        first = [fields for task in tasks for fields in task.input]
        if isinstance(self.job.reader(number), TabPairs) and not any(
            fields[-1] for fields in first
        ):
            return (
                f"{NOTHING_EMITTED} for {counted(records, 'record')}. `value` is empty, since the "
                "lines have no tab: each whole line is in `key`. Key a book first, as `upload` and "
                "the workbench's Books page do, or read `key`."
            )
        place = place_of(getattr(self.job.steps[number].mappers[0], "map", None))
        return (
            f"{place}{NOTHING_EMITTED} for {counted(records, 'record')}. Pairs go on only "
            "through context.emit(key, value), Wmr.emit, or a script's print."
        )

    def skipped(self) -> Iterator[str]:
        """Yield a line for each bad record that `--skip-bad` set aside, with its place and cause.

        A record that several steps read is listed once.
        """
        seen = set[object]()
        for number, output in enumerate(self.outputs):
            places = set[object]()
            for record in (record for file in output.files("_bad-") for record in file.open()):
                bad = self._from_file_start(BadInput(*json.loads(record)), number)
                places.add(place := (bad.file, bad.line or bad.text))
                if place not in seen:
                    self.counters["Input", "bad records skipped"] += 1
                    yield f"{bad.place}: {bad.cause}\t{bad.text}\n"
            seen |= places

    def _run_until_settled(self, number: int) -> tuple[Parts, Counters]:
        """Run a step, and again if its tasks find out what would have changed its plan.

        To rule that out beforehand, the client would have to read all of the input.
        """
        inputs = self._scanned_inputs(number)
        table = self.prepared.for_tasks.table if number == len(self.job.steps) - 1 else None
        while True:
            planned = self._planned(number, inputs)._replace(schema=self.schema)
            self.planned[number] = planned, inputs
            try:
                for piece in _pieces(planned):
                    if piece.hint is splits.UNDECODED:
                        raise NeedsSurvey(piece.name)
                output, counters = self.run_step(planned)
            except NeedsSurvey as need:
                kind = Survey.READER if isinstance(need, NeedsReaderSurvey) else Survey.TEXT
                self._survey(kind, need.file, number)
                continue
            except BadInput as bad:
                self._leave_uncut(bad, number)
                continue
            reasons = [
                scan.reason_to_rerun
                for given, _, scan, _ in inputs
                if not scan.accepts(output.metadata.reader_notes(given.name))
            ]
            if table and not reasons:
                self.schema, agree = table_output.common_schema(table, output.metadata.tables)
                reasons = [] if agree else [DIFFERENT_SCHEMAS]
                self._limit_reruns(agree)
            if not reasons:
                return output, counters
            self.warn(f"{reasons[0]}: running again, now that they are known")

    def _survey(self, kind: Survey, file: str, number: int) -> None:
        """Run a job that maps nothing, whose tasks count lines or check formats in split files."""
        planned, inputs = self.planned[number]
        scanned = next(x for x in inputs if any(each.name == file for each in x.scan.files))
        names = {each.name for each in scanned.scan.files}
        cut = ([p for p in x.pieces if p.is_partial and p.name in names] for x in planned.splits)
        tasks = [Split(place, pieces) for place, pieces in enumerate(filter(None, cut))]
        try:
            output, _ = self.run_step(planned._replace(splits=tasks, reducers=0, survey=kind))
        except NeedsSurvey:  # The reader has met an accent, and needs the encoding first.
            self._survey(Survey.TEXT, file, number)
            return
        if kind is Survey.READER:
            scanned.scan.learn(output.metadata.reader_notes(scanned.input.name))
        else:
            notes = output.metadata.surveyed
            self.surveys.learn(notes, scanned.scan.files, scanned.reader)

    def _from_file_start(self, bad: BadInput, number: int) -> BadInput:
        """Return a step's bad record with its line counted from the start of its file."""
        if not bad.start or not bad.line:
            return bad
        if not self.surveys.can_place(bad):
            self._survey(Survey.TEXT, bad.file, number)
        planned, _ = self.planned[number]
        file = next(file for file in planned.files if file.name == bad.file)
        return self.surveys.from_file_start(bad, file)

    def _limit_reruns(self, schemas_agree: bool) -> None:
        self.disagreements += not schemas_agree
        if self.disagreements > 1:
            raise UserError("the columns change from run to run: give all in Job(columns={...})")

    def _leave_uncut(self, bad: BadInput, number: int) -> None:
        """Mark a file to be read whole if a task failed since it was split inside a record.

        Otherwise raise the failure, with its line counted from the start of the file.
        """
        planned, inputs = self.planned[number]
        cut = {piece.name for piece in _pieces(planned) if piece.is_partial}
        if bad.file not in cut or not any(each.scan.was_cut_wrongly(bad) for each in inputs):
            raise self._from_file_start(bad, number) from None
        self.warn(f"{bad.file} cannot be read in pieces: running again with it whole")
        # After a second such file, the others are likely to be the same.
        self.uncut |= cut if self.uncut else {bad.file}

    def _scanned_inputs(self, number: int) -> list[ScannedInput]:
        if not self.job.reads_input(number):
            parts = [
                replace(part, name=f"step {number}'s {posixpath.basename(part.path)}")
                for part in self.outputs[-1].files("part-")
            ]
            return [ScannedInput(Input(None, parts), self.job.reader(number), InputScan(parts))]
        inputs, names = [], self.job.steps[number].input_names
        decoding = Decoding(self.prepared.specification.encoding)
        for place, given in enumerate(self.inputs):
            if not names or given.name in names:
                reader = given.reader or self.job.reader(number, given.name)
                files = reader.chosen(given.files)
                if (alike := (place, type(reader), repr(vars(reader)))) not in self.scans:
                    self.scans[alike] = reader.scan(files, decoding)
                inputs.append(
                    ScannedInput(given, reader, self.scans[alike], reader.partitions(files))
                )
        return inputs

    def _planned(self, number: int, inputs: Sequence[ScannedInput]) -> PlannedStep:
        step = self.job.steps[number]
        files = [file for scanned in inputs for file in scanned.scan.files]
        asked, size = named.number(self.conf, named.MAPS), sum(file.size for file in files)
        at_once = self._at_once(sum(map(splits.weight, files)))
        count = asked or self.trial_splits or splits.default_count(files, at_once)
        if largest := named.number(self.conf, named.LARGEST_SPLIT):
            asked = count = max(count, math.ceil(size / largest))
        if smallest := named.number(self.conf, named.SMALLEST_SPLIT, 0):
            count = max(1, min(count, size // smallest))
        is_trial = bool(self.trial_splits)
        splitter = Splitter(
            count=count,
            joins_files=step.join_files,
            is_asked=bool(asked),
            is_trial=is_trial,
            paths=self.paths,
            uncut=self.uncut,
            surveys=self.surveys,
            large_file=self.large_file,
        )
        planned = splitter.splits(inputs)
        reducers = self._reducers(step, sum(map(splits.weight, files))) if step.shuffles else 0
        return PlannedStep(
            number,
            files,
            planned,
            reducers,
            self._side(step),
            self.paths,
            [scanned.reader for scanned in inputs],
        )

    def _reducers(self, step: Step, size: int) -> int:
        if isinstance(step.reducers, int):
            return step.reducers
        if self.reducers or step.reducers is None:
            return self.reducers or 1
        if self.auto_reducers or size < ONE_REDUCER_BYTES:
            return self.auto_reducers or 1
        waves = math.ceil(size / BYTES_A_REDUCER / self._at_once(size))
        waves = max(waves, map_runner_of(step.mapper).reducer_waves)
        return min(MAX_REDUCERS, waves * self._at_once(size))

    def _at_once(self, size: int) -> int:
        return min(self.tasks_at_once, math.ceil(size / self.least_a_task) or 1)

    def _side(self, step: Step) -> Parts | None:
        if step.side is None:
            return None
        side = self.outputs[self.job.steps.index(step.side)]
        if (size := sum(part.size for part in side.files("part-"))) > MAX_SIDE_INPUT:
            raise UserError(f"a side input is {size_in_words(size)}; the limit is 256 MiB")
        return side
