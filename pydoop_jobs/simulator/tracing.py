"""Shows each stage of a job that is run in this process."""

import contextlib
import itertools
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from pydoop_jobs.formats import counters
from pydoop_jobs.formats.printing import StandsForText, editable, in_full
from pydoop_jobs.job import Job
from pydoop_jobs.programs.hadoop_settings import SEPARATOR
from pydoop_jobs.programs.preparing import Prepared
from pydoop_jobs.runner.inputs import Input
from pydoop_jobs.simulator.simulation import Emitted, Simulation, StepRun, TaskRun, grouped
from pydoop_jobs.worker import reports
from pydoop_jobs.worker.task import Pairs

MAX_INPUT = 32 << 20


class Row(NamedTuple):
    key: str
    value: str | None
    keys: list[str]  # Of the shuffle, through which this row's data passes.


class Stage(NamedTuple):
    kind: str  # input, map, combine, shuffle or reduce
    title: str
    rows: Iterable[Row]


class Trace:
    def __init__(
        self,
        prepared: Prepared,
        inputs: Sequence[Input],
        reducers: int | None,
        skip_bad: bool,
        encoding: str | None,
    ) -> None:
        if sum(file.size for given in inputs for file in given.files) > MAX_INPUT:
            raise UserError(
                "trace holds everything in memory, and takes at most 32 MiB: use submit"
            )
        self.job = job = prepared.job
        self.printer = job.printer_for(prepared.conf.get(SEPARATOR, "\t"))
        # Where all is text, no number needs quotes to show that it is.
        self.all_text = prepared.program.style not in ("job", "pickled")
        self.shown: Callable[[object], str] = str if self.all_text else _shown
        self.run = Simulation(
            job,
            prepared.settings,
            prepared.conf,
            reducers=reducers,
            skip_bad=skip_bad,
            encoding=encoding,
            watched=True,
            remark=say,
        )
        self.pairs = self._run(prepared, inputs)
        for record in self.run.skipped:
            say(f"Skipped {record.rstrip()}")

    def _run(self, prepared: Prepared, inputs: Sequence[Input]) -> Pairs:
        try:
            with contextlib.chdir(prepared.bundle):
                return self.run.run(inputs)
        except (UserError, KeyboardInterrupt):
            raise
        except BaseException as failure:
            report = reports.describe(failure, self.run.doing())
            raise UserError(
                reports.with_own_paths(report, prepared.bundle, prepared.program.origins)
            ) from None

    def print(self) -> None:
        for number, ran in self.run.steps.items():
            prefix = f"Step {number + 1}: " if len(self.job.steps) > 1 else ""
            for stage in self._stages(ran):
                if stage.kind not in ("input", "reduce"):
                    print(f"== {prefix}{stage.title}")
                    for key, value, _ in stage.rows:
                        print(key if value is None else f"{key}\t{value}")
        print("== Output", flush=True)
        sys.stdout.buffer.writelines(self.printer(key, value) for key, value in self.pairs)
        sys.stdout.buffer.flush()
        if own_counters := counters.own(self.run.counters):
            print("== Counters")
            for (group, name), amount in sorted(own_counters.items()):
                print(f"{group}: {name}\t{amount}")

    def as_json(self) -> bytes:
        """A list of steps, each a list of stages."""
        steps = [
            [stage._asdict() | {"rows": list(stage.rows)} for stage in self._stages(ran)]
            for ran in self.run.steps.values()
        ]
        return json.dumps(steps).encode()

    def _stages(self, ran: StepRun) -> Iterator[Stage]:
        for number, task in enumerate(ran.maps):
            yield Stage(
                "input", f"Map task {number} read {', '.join(task.files)}", self._read(task)
            )
            yield Stage("map", f"Map task {number} emitted", self._rows(task.pairs["mapper"]))
            if combined := task.pairs["combiner"]:
                yield Stage(
                    "combine", f"Map task {number}'s combiner emitted", self._rows(combined)
                )
        for number, task in enumerate(ran.reduces):
            title = f"After the shuffle, reducer {number} got"
            yield Stage("shuffle", title, self._groups(grouped(ran.records[number])))
            yield Stage("reduce", f"Reducer {number} emitted", self._reduced(task))

    def _rows(self, pairs: Iterable[Emitted]) -> Iterator[Row]:
        for pair in pairs:
            for key, value in self.job.own_pairs(pair.key, pair.value):
                shown = None if value is None and self.all_text else self.shown(value)
                yield Row(self.shown(key), shown, [self.shown(key)])

    def _read(self, task: TaskRun) -> Iterator[Row]:
        caused: dict[str, set[str]] = defaultdict(set)
        for _, same in itertools.groupby(task.pairs["mapper"], lambda pair: id(pair.cause[1])):
            pairs = list(same)
            for cause, some in itertools.groupby(pairs, lambda pair: pair.cause[0]):
                caused[repr((cause, pairs[0].cause[1]))].update(row.key for row in self._rows(some))
        records = [(None, *record)[-2:] for record in task.records]
        # A script does not say which line it is at, so a line is linked to the keys that it holds.
        untold = set().union(*(caused[each] for each in caused.keys() - set(map(repr, records))))
        for key, value in records:
            keys = caused[repr((key, value))] | untold.intersection(f"{key} {value}".split())
            yield Row("" if key is None else str(key), str(value), sorted(keys))

    def _groups(self, groups: Iterable[tuple[Any, list[Any]]]) -> Iterator[Row]:
        own = (
            pair
            for key, values in groups
            for value in values
            for pair in self.job.own_pairs(key, value)
        )
        for key, same in itertools.groupby(own, itemgetter(0)):
            yield Row(self.shown(key), in_full([value for _, value in same]), [self.shown(key)])

    def _reduced(self, task: TaskRun) -> Iterator[Row]:
        is_script = type(self.job).own_pairs is not Job.own_pairs
        for pair in task.pairs["reducer"]:
            for row in self._rows([pair]):
                yield row if is_script else row._replace(keys=[self.shown(pair.cause)])


def _shown(item: object) -> str:
    return editable(item) if isinstance(item, str | StandsForText) else in_full(item, repr)
