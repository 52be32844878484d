"""Runs one attempt at a task: it prepares a work folder and loads the job there."""

import contextlib
import gc
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydoop.mapreduce import api

from hdfs_tools.errors import NeedsSurvey, UserError
from hdfs_tools.places import whole_file
from pydoop_jobs.formats import user_classes
from pydoop_jobs.formats.manifest import TaskNotes
from pydoop_jobs.formats.printing import print_pair
from pydoop_jobs.formats.typed import print_typed, read_typed
from pydoop_jobs.loading.unpacking import unpack, unpack_objects
from pydoop_jobs.programs.hadoop_settings import REDUCERS, SEPARATOR
from pydoop_jobs.programs.program import Program, Stage, Translation
from pydoop_jobs.worker import profiling, tracebacks
from pydoop_jobs.worker.configuration import SCHEMA, TaskConfiguration
from pydoop_jobs.worker.input_progress import InputProgress
from pydoop_jobs.worker.output import Host, TaskOutput
from pydoop_jobs.worker.task import Pairs, Task, Watcher
from pydoop_jobs.worker.watching import watched

STEP = "pydoop.jobs.step"


@dataclass(frozen=True)
class Trial:
    """The options of a task that the simulator runs, such as how often to call the combiner."""

    combiner_runs: int = 1
    maps_plainly: bool = True
    watcher: Callable[[Translation], Watcher] | None = None
    on_stall: Callable[[int, str], None] | None = None
    # Gives a reducer's blocks with each key's values in another order.
    reorder: Callable[[Task, Iterable[bytes]], Iterable[bytes]] | None = None


@dataclass
class Attempt:
    """One try at running a task. It loads the job, and leaves status files for Java in `folder`."""

    host: Host
    conf: api.JobConf
    configuration: TaskConfiguration
    folder: Path
    bundle: Path
    side: Path | None  # The pairs of `context.side`.
    simulated: Trial | None = None

    def __post_init__(self) -> None:
        self.work = self.folder / "work"
        self.program = self.configuration.program
        self.shipped = set(os.listdir(self.bundle))
        self.task: Task | None = None
        self.progress = InputProgress(self.folder)

    @property
    def number(self) -> int:
        """Return the number of earlier attempts at this task."""
        return int(self.conf.get("mapreduce.task.attempt.id", "_0").rpartition("_")[2])

    def output(self) -> TaskOutput:
        """Return the object that gathers all that the task gives Hadoop."""
        if not (table := self.configuration.table):
            return TaskOutput(self.host, None)
        from pydoop_jobs.worker.table_part import TablePart

        return TaskOutput(self.host, TablePart(table, self.conf.get(SCHEMA), self.folder))

    def enter_work_folder(self) -> None:
        """Change to a work folder that holds the job's files, and nothing that a mapper left."""
        with contextlib.suppress(FileNotFoundError), os.scandir(self.work) as entries:
            found = {(entry.name, entry.is_symlink()) for entry in entries}
            if found - {("__pycache__", False)} == {(name, True) for name in self.shipped}:
                return
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir(exist_ok=True)
        for name in self.shipped:
            (self.work / name).symlink_to(self.bundle / name)
        os.chdir(self.work)

    def run_job(self, output: TaskOutput, notes: TaskNotes, use: Callable[[Task], None]) -> None:
        """Load the job in this process, and call `use` with its `Task`.

        An exception from the job's code is raised again as `JobFailed`, with a report.
        """

        def use_job(translation: Translation) -> None:
            with self._task(translation, output, notes) as task:
                use(task)

        os.environ.update(self.program.environment())
        if sys.version_info >= (3, 14):  # Its default would import the job, which has no name.
            import multiprocessing

            multiprocessing.set_start_method("fork", force=True)
        try:
            with (
                profiling.for_pydoop(self.conf),
                watched(self._doing, self._note_stall, self.progress.report),
            ):
                self._unpacked_program().load(self.work, use_job)
        except UserError:
            raise
        except BaseException as failure:  # A job's sys.exit() is a failure too.
            if isinstance(failure.__context__, NeedsSurvey):  # The job has caught that.
                raise failure.__context__ from None
            if self.simulated and isinstance(failure, KeyboardInterrupt):
                raise
            report = self.program.in_style_terms(tracebacks.describe(failure, self._doing()))
            report = tracebacks.with_user_paths(report, self.work, self.program.origins)
            if not self.simulated:
                raise tracebacks.JobFailed(report) from None
            tracebacks.point_at_user_files(failure, self.work, self.program.origins)
            raise tracebacks.JobFailed(report, failure) from None

    def _unpacked_program(self) -> Program:
        packed = self.configuration.packed
        job = unpack_objects(packed.objects, self.work) if packed else None
        return self.program.with_job(job) if job else self.program

    @contextlib.contextmanager
    def _task(
        self, translation: Translation, output: TaskOutput, notes: TaskNotes
    ) -> Iterator[Task]:
        conf, configuration, simulated = self.conf, self.configuration, self.simulated
        job, packed = translation.job, configuration.packed
        user_classes.install(configuration.input_classes)
        step = conf.get_int(STEP)
        is_result = step == len(job.steps) - 1 and not simulated
        prints = is_result and not configuration.table
        self.task = task = Task(
            translation=translation,
            number=step,
            reducers=0 if translation.java_counts else conf.get_int(REDUCERS),
            printer=translation.printer(conf.get(SEPARATOR, "\t")) if prints else print_typed,
            settings=unpack(packed.settings) if packed else configuration.plain_settings,
            conf=conf,
            output=output,
            folder=self.folder,
            load_side=self._load_side,
            notes=notes,
            input_progress=self.progress,
            skip_bad=configuration.skip_bad,
            encoding=configuration.encoding,
            table=configuration.table if is_result else None,
            maps_plainly=self.program.stage in (Stage.MAP_ONLY, Stage.GROUPED),
        )
        if prints and job.printer is print_pair and not translation.java:
            task.classes = user_classes.Recorder(configuration.input_classes)
        if simulated:
            task.combiner_runs, task.maps_plainly = simulated.combiner_runs, simulated.maps_plainly
            task.watcher = simulated.watcher(translation) if simulated.watcher else None
        sampler = profiling.Sampler() if configuration.profiles else None
        # The collector would walk a key's values again and again, and find nothing.
        gc.set_threshold(200_000, 20, 100)
        yield task
        if task.watcher:
            task.metadata.watched.append(task.watcher.summary())
        if task.classes and task.classes.met:
            task.metadata.classes.append(task.classes.stored())
        notes.profile += sampler.stop() if sampler else []
        output.add_totals(dict(task.counters), task.metadata, notes)

    def _doing(self) -> str:
        return self.task.doing() if self.task else "loading it"

    def _note_stall(self, seconds: int, where: str) -> None:
        with whole_file(self.folder / "at") as file:
            file.write(f"{seconds} {where}".encode(errors="backslashreplace"))
        if self.simulated and self.simulated.on_stall:
            self.simulated.on_stall(seconds, where)

    def _load_side(self) -> Pairs:
        assert self.side
        with self.side.open("rb") as lines:
            return list(read_typed(lines))
