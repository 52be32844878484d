"""One run of a job, from its input's names to a result that appears whole."""

import contextlib
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from hdfs_tools import engines, sources
from hdfs_tools.console import counted, say, size_in_words
from hdfs_tools.engines import Hadoop
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox.daemons import Sandbox
from hdfs_tools.sandbox.settings import cores
from hdfs_tools.sources import SourceFile
from pydoop_jobs.job import MAX_REDUCERS
from pydoop_jobs.programs import hadoop_settings
from pydoop_jobs.programs.preparing import Choice, Prepared, prepare
from pydoop_jobs.programs.program import ORDERS, Orders
from pydoop_jobs.results.publishing import Publication
from pydoop_jobs.results.result import Result
from pydoop_jobs.runner import configuration
from pydoop_jobs.runner.driver import Driver
from pydoop_jobs.runner.jvm import Jvm
from pydoop_jobs.runner.plan import Counters, Plan
from pydoop_jobs.runner.steps import HadoopSteps
from pydoop_jobs.runner.uploads import upload_local


@dataclass(frozen=True)
class Request:
    inputs: Sequence[str]
    output: str | None = None
    reducers: int | None = None
    overwrite: bool = False
    skip_bad: bool = False
    python_archive: str | None = None
    local_outputs: Sequence[Path] = ()
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.reducers is not None and not 1 <= self.reducers <= MAX_REDUCERS:
            raise UserError(f"--reducers takes 1 to {MAX_REDUCERS}; --map-only runs with none")


def task_log() -> Path:
    return Sandbox().home / "logs/tasks.log"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """On the sandbox's disk, since Hadoop spills here and /tmp may be small."""
    sandbox = Sandbox()
    sandbox.create()
    with tempfile.TemporaryDirectory(
        prefix=f"run-{os.getpid()}-", dir=sandbox.home / "tmp", ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


@contextlib.contextmanager
def submitted(
    choice: Choice,
    request: Request,
    engine: str | None,
    check: Callable[[Prepared], None] | None = None,
) -> Iterator[tuple[Prepared, Result, Counters]]:
    """Runs the job. Within it, the sandbox stays up."""
    engine = engines.choose(engine)
    if request.python_archive and engine == "local":
        raise UserError("--python-archive is for --engine yarn or cluster")
    with scratch_folder() as scratch, engines.Connection(engine, to_run_jobs=True) as connection:
        prepared = prepare(choice, scratch, connection.hdfs)
        if check:
            check(prepared)
        yield prepared, *_submit(connection.hadoop, prepared, request, scratch)


def _submit(
    hadoop: Hadoop, prepared: Prepared, request: Request, scratch: Path
) -> tuple[Result, Counters]:
    orders = Orders(
        prepared.program,
        pickle.dumps(prepared.settings),
        prepared.conf,
        request.skip_bad,
        request.encoding,
    )
    (prepared.bundle / ORDERS).write_bytes(pickle.dumps(orders))
    jvm = Jvm(hadoop, scratch, handles_records=bool(prepared.job.java))
    # The JVM starts first, and loads while the input is looked at.
    with contextlib.closing(Driver(jvm, scratch, task_log().with_name("hadoop.log"))) as driver:
        specs = request.inputs or [prepared.sample]
        recursive = hadoop_settings.flag(prepared.conf, hadoop_settings.RECURSIVE)
        files = sources.find_all(specs, hadoop.hdfs, scratch, recursive=recursive)
        _refuse_to_overwrite(files, request.local_outputs)
        described = _describe(request.inputs)
        publication = Publication(hadoop.hdfs, prepared, request.output, request.overwrite, files)
        size = size_in_words(sum(file.size for file in files))
        say(f"{prepared.name} on {described}: {counted(len(files), 'file')}, {size}")
        say(f"Engine: {hadoop.engine}, {engines.DESCRIPTIONS[hadoop.engine]}")
        task_log().write_bytes(b"")
        conf = configuration.for_job(hadoop, prepared, jvm, request.python_archive)
        with publication.staging(described, request.encoding) as staging:
            steps = HadoopSteps(hadoop, prepared, driver, conf, described, staging, task_log())
            plan = Plan(
                prepared.job,
                files,
                prepared.conf,
                steps.run,
                cores(),
                request.reducers,
                encoding=request.encoding,
                paths=upload_local(hadoop.hdfs, files),
            )
            try:
                plan.run()
            finally:
                driver.close()  # No task may be writing while the folder is moved or removed.
            result = publication.publish(cast(list[Result], plan.outputs), plan.skipped())
    jvm.remember_classes()
    return result, plan.counters


def _describe(specs: Sequence[str]) -> str:
    more = f" and {len(specs) - 3:,} more" if len(specs) > 3 else ""
    return ", ".join(specs[:3]) + more if specs else "the sample"


def _refuse_to_overwrite(files: Sequence[SourceFile], outputs: Sequence[Path]) -> None:
    local = {file.path for file in files if file.hdfs is None}
    for output in outputs:
        if os.path.realpath(output) in local:
            raise UserError(f"{output} is an input of this job: save under another name")
