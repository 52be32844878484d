"""What a task is told, and the context that it shows to a job's classes."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import GeneratorType
from typing import Any, Protocol

from pydoop.mapreduce import api

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.printing import Printer
from pydoop_jobs.job import Job, Step

Pairs = list[tuple[Any, Any]]
Emit = Callable[[Any, Any], None]


class Host(Protocol):
    """Hadoop, or its simulation."""

    def shuffle(self, key: bytes, record: bytes, reducer: int) -> None: ...

    def append(self, file: str, data: bytes) -> None: ...

    def report(self, status: str | None) -> None: ...

    def reading(self, name: str) -> None: ...


@dataclass
class Task:
    job: Job
    number: int  # Of the step.
    reducers: int
    printer: Printer
    settings: Mapping[str, Any]
    conf: api.JobConf
    host: Host
    load_side: Callable[[], Pairs]
    skip_bad: bool = False
    encoding: str | None = None  # What `--encoding` named.
    combiner_runs: int = 1  # The simulation changes this, to see whether the answer changes.
    watch: Callable[[Emit], Emit] | None = None

    def __post_init__(self) -> None:
        self.counters: Counter[tuple[str, str]] = Counter()
        self.notes: dict[str, list[Any]] = defaultdict(list)  # For the client, by subject.
        self.doing: Callable[[], str] = lambda: "starting the task"

    @property
    def step(self) -> Step:
        return self.job.steps[self.number]

    def leave_notes(self, suffix: str) -> None:
        if any(self.notes.values()):
            self.host.append(f"_notes-{suffix}", json.dumps(self.notes).encode())

    def check_returned(self, returned: Any, method: str, emit: str = "context.emit") -> None:
        """For anything but None. Pairs that are yielded or returned would be lost in silence."""
        is_pair = isinstance(returned, tuple | list) and not self.job.takes_any_setting
        if is_pair or isinstance(returned, GeneratorType):
            verb = "returned" if is_pair else "yields"
            raise UserError(f"`{method}` {verb} its pairs: call {emit}(key, value) instead")

    @cached_property
    def side(self) -> Pairs:
        if self.step.side is None:
            raise LookupError("context.side needs Step(..., side=an_earlier_step) and a whole run")
        return self.load_side()


class Context(api.Context):
    """Pydoop's context, with plain attributes where Pydoop has properties, for speed."""

    key: Any = None
    value: Any = None
    values: Any = None
    emit: Any = None

    def __init__(self, task: Task, emit: Emit) -> None:
        self.task = task
        self.emit = emit
        self.settings = task.settings
        self.split: api.FileSplit | None = None

    @property
    def side(self) -> Pairs:
        return self.task.side

    def emit_text(self, key: Any, value: Any) -> None:
        self.emit(str(key), str(value))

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
        self.task.host.report(None)

    def set_status(self, status: str) -> None:
        self.task.host.report(status)

    def get_counter(self, group: str, name: str) -> tuple[str, str]:
        self.task.counters[group, name] += 0
        return group, name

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
