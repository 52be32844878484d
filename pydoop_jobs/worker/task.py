"""Holds the state of a running task, and the `context` that a job's classes are given."""

import copy
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import GeneratorType
from typing import TYPE_CHECKING, Any, Protocol

from pydoop.mapreduce import api

import pydoop_jobs_native as native
from hdfs_tools.errors import UserError
from hdfs_tools.places import whole_file
from pydoop_jobs.formats.counters import COMBINE_INPUT, MAP_OUTPUT, Counters
from pydoop_jobs.formats.manifest import TaskMetadata, TaskNotes
from pydoop_jobs.formats.printing import Printer
from pydoop_jobs.formats.user_classes import Recorder
from pydoop_jobs.job import Component, Step
from pydoop_jobs.programs.program import Translation
from pydoop_jobs.worker.groups import Groups
from pydoop_jobs.worker.input_progress import InputProgress
from pydoop_jobs.worker.output import TaskOutput
from pydoop_jobs.worker.sampling import Sampler

if TYPE_CHECKING:
    from pydoop_jobs.tables.writer import TableDesign

Pairs = list[tuple[Any, Any]]
Emit = Callable[[Any, Any], None]
REPORT_SECONDS = 0.2


class Watcher(Protocol):
    """An observer of every record and pair in a task, which the `trace` command uses."""

    def read(self, name: str, records: Iterable[tuple[Any, ...]]) -> None:
        """Keep the records that a mapper reads from a file."""

    def emitted(self, role: str, context: "Context", key: Any, value: Any) -> None:
        """Keep a pair that a mapper, a combiner or a reducer emitted."""

    def grouped(self, groups: Groups) -> None:
        """Record each key and its values, before the reducer is given them."""

    def summary(self) -> Any:
        """Return all that was recorded of the task's pairs, as JSON for the client."""


@dataclass
class Task:
    """The state that a mapper, combiner or reducer in one process uses: job, settings, output."""

    translation: Translation
    number: int  # The step's index in the job.
    reducers: int
    printer: Printer
    settings: Mapping[str, Any]
    conf: api.JobConf
    output: TaskOutput
    folder: Path  # The task attempt's private folder.
    load_side: Callable[[], Pairs]
    notes: TaskNotes  # For the report. It has what the task's earlier processes saw.
    input_progress: InputProgress
    skip_bad: bool = False
    encoding: str | None = None  # What `--encoding` named.
    combiner_runs: int = 1  # The simulation changes this, to see whether the answer changes.
    watcher: Watcher | None = None
    # Notes the user's classes in the result, if this step writes it.
    classes: Recorder | None = None
    table: "TableDesign | None" = None  # Set if this step writes the result as a table.
    maps_plainly: bool = False  # Whether a mapper's `map` is used, and not its `map_block`.

    def __post_init__(self) -> None:
        self.job = self.translation.job
        self.counters: Counters = Counter()
        self.metadata = TaskMetadata()
        self.sampler = Sampler(self.notes, self.translation)
        self.reported = 0.0
        self.doing: Callable[[], str] = lambda: "starting the task"

    @property
    def step(self) -> Step:
        return self.job.steps[self.number]

    def create(self, role: str, component: Component, context: "Context") -> Any:
        """Create the job's mapper, combiner or reducer. `role` names it in a failure's message."""
        self.doing = lambda: f"creating the {role}"
        if (made := component(context)) is None:
            raise UserError(f"{component!r} gave None, and not the {role}: write a class")
        return made

    def report(self, status: str | None) -> None:
        """Tell Java that the task is alive, and its status, by rewriting the `progress` file."""
        if (now := time.monotonic()) - self.reported > REPORT_SECONDS:
            self.reported = now
            with whole_file(self.folder / "progress") as file:
                file.write(f"{now} {status or ''}".encode(errors="backslashreplace")[:1000])

    def check_returned(self, returned: Any, method: str, emit: str = "context.emit") -> None:
        """Raise UserError if `map` or `reduce` returned or yielded pairs rather than emitting."""
        is_pair = isinstance(returned, tuple | list) and not self.translation.is_foreign
        if is_pair or isinstance(returned, GeneratorType):
            verb = "returned" if is_pair else "yields"
            raise UserError(f"`{method}` {verb} its pairs: call {emit}(key, value) instead")

    @cached_property
    def side(self) -> Pairs:
        """Return the pairs of `context.side`, an earlier step's output that every task gets."""
        if self.step.side is None:
            raise LookupError("context.side needs Step(..., side=an_earlier_step) and a whole run")
        return self.load_side()


class Context(api.Context):
    """Pydoop's context, with plain attributes where Pydoop has properties, for speed."""

    key: Any
    emit: Any = None
    held: Pairs | None = None

    def __init__(self, task: Task, role: str, emit: Emit, emit_text: Emit | None = None) -> None:
        self.task, self.role, self.key = task, role, None
        if task.watcher:
            emit, emit_text = self._watched(task.watcher, emit), None
        self.emit = emit
        self.emit_text = emit_text or (lambda key, value: emit(str(key), str(value)))
        self.input_name: str | None = None
        self.settings = task.settings
        self.split: api.FileSplit | None = None

    def _watched(self, watcher: Watcher, inner: Emit) -> Emit:
        def emit(key: Any, value: Any) -> None:
            inner(key, value)
            watcher.emitted(self.role, self, key, value)

        emit.__qualname__ = "context.emit"
        return emit

    def hold(self) -> None:
        """Start to buffer emitted pairs until `release`, so that a bad record's can be dropped."""
        self.held, self._emit = [], self.emit

        def emit(key: Any, value: Any) -> None:
            if self.held is None:
                self._emit(key, value)
            else:
                self.held.append(
                    (key, value if type(value) in (str, int, float) else copy.deepcopy(value))
                )

        self.emit, self.emit_text = emit, lambda key, value: emit(str(key), str(value))

    def release(self) -> None:
        """Emit the pairs that `hold` has buffered, and go on buffering."""
        for pair in self.held or ():
            self._emit(*pair)
        self.held = None if self.held is None else []

    def stop_holding(self) -> None:
        """Emit the pairs that `hold` has buffered, and stop buffering."""
        self.release()
        self.held = None

    @property
    def side(self) -> Pairs:
        return self.task.side

    def stand_for(self, pairs: int) -> None:
        """Count some pairs as emitted and combined, for a `map_block` that adds them up itself.

        Hadoop's counters then equal those of the plain `map`.
        """
        self.task.sampler.mapper_combines = True
        self.task.counters[MAP_OUTPUT] += pairs
        self.task.counters[COMBINE_INPUT] += pairs

    def get_input_key(self) -> Any:
        return self.key

    def get_input_value(self) -> Any:
        return self.value

    def get_input_values(self) -> Any:
        return self.values

    def get_input_split(self, raw: bool = False) -> api.FileSplit | None:
        return self.split

    def get_job_conf(self) -> api.JobConf:
        return self.task.conf

    def progress(self) -> None:
        self.task.report(None)

    def set_status(self, status: str) -> None:
        self.task.report(status)

    def get_counter(self, group: str, name: str) -> tuple[str, str]:
        self.task.counters[str(group), str(name)] += 0
        return str(group), str(name)

    def increment_counter(self, counter: tuple[str, str], amount: int = 1) -> None:
        if counter not in self.task.counters:
            raise ValueError(f"{counter!r} is not a counter: get one from context.get_counter")
        self.task.counters[counter] += int(amount)

    def get_output_dir(self) -> str:
        return self.task.conf["mapreduce.output.fileoutputformat.outputdir"]

    def get_work_path(self) -> str:
        return self.task.conf["mapreduce.task.output.dir"]

    def get_task_partition(self) -> int:
        return self.task.conf.get_int("mapreduce.task.partition")

    def get_default_work_file(self, extension: str = "") -> str:
        kind = "m" if self.task.conf.get_bool("mapreduce.task.ismap") else "r"
        return f"{self.get_work_path()}/part-{kind}-{self.get_task_partition():05d}{extension}"


class MappingContext(native.Record, Context):
    """The `context` that a mapper gets. Its `key` and `value` live in `native/mapping.h`."""

    value: Any
    emit_combined: Emit | None = None  # For pairs that need no combiner, if there is one.

    def __init__(self, task: Task, emit: Emit, emit_text: Emit | None = None) -> None:
        super().__init__(task, "mapper", emit, emit_text)
        self.value = None

    @property
    def values(self) -> Any:
        raise AttributeError("a mapper gets one record at a time: write context.value")


class ReducingContext(Context):
    """The `context` that a combiner or a reducer gets, with a `key` and its `values`."""

    key: Any = None
    values: Any = None

    @property
    def value(self) -> Any:
        raise AttributeError(
            f"a {self.role} gets all of a key's values at once, in context.values: "
            "write `for value in context.values`"
        )
