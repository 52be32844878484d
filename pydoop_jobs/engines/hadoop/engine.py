"""Runs a prepared job on real Hadoop, and publishes its result whole or not at all."""

import contextlib
import os
import pickle
import reprlib
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ClassVar, NamedTuple, cast

from hdfs_tools import engines, events
from hdfs_tools.console import counted, show, size_in_words, tell
from hdfs_tools.engines import Hadoop
from hdfs_tools.errors import UserError
from hdfs_tools.places import whole_file
from hdfs_tools.sandbox.daemons import Sandbox
from hdfs_tools.sandbox.settings import cores
from hdfs_tools.toolchain import hadoop as jars
from pydoop_jobs.engines import first_use
from pydoop_jobs.engines.hadoop import configuration, uploads
from pydoop_jobs.engines.hadoop.configuration import Conf
from pydoop_jobs.engines.hadoop.driver import Driver
from pydoop_jobs.engines.hadoop.failures import TaskFailure, naming_a_full_disk
from pydoop_jobs.engines.hadoop.fork_server import ForkServer
from pydoop_jobs.engines.hadoop.jvm import Jvm, SandboxJvm, pydoop_format_jars
from pydoop_jobs.engines.hadoop.steps import HadoopSteps
from pydoop_jobs.formats import counters
from pydoop_jobs.formats.manifest import Manifest, TaskMetadata
from pydoop_jobs.formats.parts import Parts
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.programs.hadoop_settings import SEPARATOR
from pydoop_jobs.report.code import with_imports
from pydoop_jobs.results import history, tables
from pydoop_jobs.results.publishing import Publication
from pydoop_jobs.runner import splits
from pydoop_jobs.runner.plan import Plan
from pydoop_jobs.runner.preparing import Prepared
from pydoop_jobs.worker import configuration as task_configuration

MAX_CODE = 100 << 10  # The largest source file that a report shows, in bytes.


class Submitted(NamedTuple):
    """A job that has finished on Hadoop, with its result's folder and its counters."""

    prepared: Prepared
    folder: ResultFolder
    counters: counters.Counters
    printed: Path  # What its tasks printed.


class HadoopEngine:
    """The base of the real engines: it uploads input, runs each step, and publishes the result.

    A subclass says what differs where it runs. The defaults are the sandbox's.
    """

    name: ClassVar[str]
    framework: ClassVar[str]  # As `mapreduce.framework.name` has it.
    retries_tasks: ClassVar[bool]  # Whether Hadoop tries a task that was killed again.
    is_on_this_machine: ClassVar[bool] = True  # Whether tasks can run the user's own programs.
    least_a_task: ClassVar[int] = 1  # The fewest bytes of input that are worth a map task.
    large_file: ClassVar[int] = splits.SPLIT_BYTES  # The size from which a file shares no task.
    is_hadoop = True

    def get_ready(self) -> None:
        first_use.build_missing(with_sandbox=True)

    @contextlib.contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """Make a folder for one run.

        It is on the sandbox's disk, since /tmp may be too small for spills.
        """
        sandbox = Sandbox()
        sandbox.create()
        with tempfile.TemporaryDirectory(
            prefix=f"run-{os.getpid()}-", dir=sandbox.home / "tmp", ignore_cleanup_errors=True
        ) as folder:
            yield Path(folder)

    def connection(self) -> engines.Connection:
        return engines.Connection(self.name, to_run_jobs=True)

    def class_path(self) -> str:
        """Return the class path of Hadoop's jars, against which our Java is compiled."""
        return jars.class_path()

    def pydoop_format_jars(self) -> list[str]:
        """Return the jars of Pydoop's Java input and output formats, compiled for this Hadoop."""
        return pydoop_format_jars(self.class_path())

    def jvm(self, hadoop: Hadoop, prepared: Prepared) -> Jvm:
        """Return the description of how the job's driver JVM is started."""
        size = sum(map(splits.weight, prepared.input_files))
        works_hard = bool(prepared.translation.java) and size > splits.SMALL_INPUT
        # A job's own jars must not stay loaded, and only forked tasks get our environment.
        may_stay_warm = self.forks_tasks(prepared) and "tmpjars" not in prepared.conf
        return SandboxJvm(hadoop, works_hard=works_hard, may_stay_warm=may_stay_warm)

    def tasks_at_once(self, hadoop: Hadoop) -> int:
        """Return how many tasks can run side by side."""
        return cores()

    def forks_tasks(self, prepared: Prepared) -> bool:
        """Return whether tasks are forked from a loaded Python, and not started anew by Java."""
        return False

    def fork_server(self, prepared: Prepared) -> AbstractContextManager[ForkServer | None]:
        """Return a context manager for the process that forks a step's tasks, or for None."""
        return contextlib.nullcontext()

    def job_settings(self, hadoop: Hadoop, prepared: Prepared, jvm: Jvm) -> Conf:
        """Return the Hadoop settings that tell this engine's tasks where Python and the job are."""
        raise NotImplementedError

    def side_input_settings(self, file: Path) -> Conf:
        """Return the Hadoop settings that give tasks the local file behind `context.side`."""
        raise NotImplementedError

    def mended_settings(self, hadoop: Hadoop, conf: Conf, failure: TaskFailure) -> Conf | None:
        """Return changed settings with which a failed step is worth another try, or else None."""
        return None

    def run(self, prepared: Prepared) -> Submitted:
        """Run the job on Hadoop, store its result under its final name, and return that."""
        hadoop, logs = prepared.connection.hadoop, Sandbox().home / "logs"
        (prepared.bundle / task_configuration.FILE).write_bytes(pickle.dumps(prepared.for_tasks))
        publication = Publication(hadoop.hdfs, prepared)
        files = prepared.input_files
        size = f"{counted(len(files), 'file')}, {size_in_words(sum(file.size for file in files))}"
        tell(f"{publication.name_of_job} on {prepared.described_input}: {size}")
        tell(f"Engine: {self.name}, {engines.DESCRIPTIONS[self.name]}")
        jvm = self.jvm(hadoop, prepared)
        driver = Driver(hadoop, jvm, prepared.scratch, logs / "hadoop.log", self.retries_tasks)
        with contextlib.closing(driver), _kept_as(logs / "tasks.log", prepared.scratch) as printed:
            conf = configuration.for_job(prepared) | self.job_settings(hadoop, prepared, jvm)
            with publication.staging(driver) as staging, naming_a_full_disk(Sandbox().home):
                steps = HadoopSteps(self, hadoop, prepared, driver, conf, staging, printed)
                plan = Plan(
                    prepared,
                    steps.run,
                    tasks_at_once=self.tasks_at_once(hadoop),
                    least_a_task=self.least_a_task,
                    large_file=self.large_file,
                    paths=uploads.upload(hadoop.hdfs, driver, files, prepared.scratch, staging),
                )
                folder = self._run_and_publish(plan, steps, publication)
        jvm.remember_classes(driver.folder)
        show(events.ResultMade(folder.name))
        return Submitted(prepared, folder, plan.counters, printed)

    def _run_and_publish(
        self, plan: Plan, steps: HadoopSteps, publication: Publication
    ) -> ResultFolder:
        prepared = plan.prepared
        manifest = Manifest(
            job=publication.job,
            input=prepared.described_input,
            engine=self.name,
            run=publication.id,
            output=publication.path,
            started=publication.run.started,
            step_count=len(prepared.job.steps),
            settings={  # Not Hadoop's, which may hold a password.
                name: value if isinstance(value, str) else reprlib.repr(value)
                for name, value in prepared.specification.settings.items()
                if name in prepared.job.settings
            },
            job_code=_code_of(prepared),
            encoding=prepared.specification.encoding,
            columns=list(map(str, prepared.job.columns)),
            chart=prepared.job.built_in_chart,
            separator=prepared.conf.get(SEPARATOR, "\t"),
        )
        with _remembered(manifest, plan, steps):
            last = cast(ResultFolder, plan.run())
            skipped = prepared.scratch / "skipped"
            with skipped.open("w", errors="backslashreplace") as out:
                out.writelines(plan.skipped())
        manifest.notes = TaskMetadata(
            reader=plan.outputs[0].metadata.reader,
            types=last.metadata.types,
            seeking=last.metadata.seeking,
        )
        manifest.classes = Parts.classes(last)
        tables.finish(prepared, last, plan.schema, manifest)
        return publication.publish(last, skipped, manifest)


def _code_of(prepared: Prepared) -> dict[str, str]:
    """Return the job's main files and the user's modules that they import, as tasks got them."""
    program, texts = prepared.program, {}
    code_files = program.code_files()
    for name, origin in program.origins.items():
        file = prepared.bundle / name
        if origin in code_files and file.is_file() and file.stat().st_size <= MAX_CODE:
            texts[name] = file.read_text("utf-8-sig", "replace")
    code = with_imports(program.main_files(), texts)
    return {name: text for name, text in code.items() if "\0" not in text}


@contextlib.contextmanager
def _kept_as(kept: Path, scratch: Path) -> Iterator[Path]:
    """Give a new log file for this run, and afterwards copy it to `kept`, the latest run's log."""
    (log := scratch / kept.name).touch()
    try:
        yield log
    finally:
        with contextlib.suppress(OSError), whole_file(kept) as file:
            file.write(log.read_bytes())


@contextlib.contextmanager
def _remembered(manifest: Manifest, plan: Plan, steps: HadoopSteps) -> Iterator[None]:
    """Add the steps' records to the manifest after the `with`, and save it even on failure."""
    try:
        yield
    except UserError as failure:
        manifest.failure = str(failure)
        raise
    finally:
        for number, step in enumerate(plan.steps):
            step.failed_attempts = steps.failed_attempts[number]
        manifest.steps, manifest.counters = plan.steps, counters.as_rows(plan.counters)
        with contextlib.suppress(OSError):
            history.remember(manifest)
