"""The one way in which a job is run, and the protocol of the engines that run it."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, TypeVar

from hdfs_tools.engines import Connection
from pydoop_jobs.runner.preparing import Prepared, prepare
from pydoop_jobs.runner.specification import JobSpecification

Outcome = TypeVar("Outcome", covariant=True)


class Engine(Protocol[Outcome]):
    """The interface of a place to run jobs: the local runner, YARN, a cluster or the simulator."""

    is_hadoop: bool  # If not, HDFS may never be needed.

    def get_ready(self) -> None:
        """Build any missing tools, and start helper processes, before the job is loaded."""

    def scratch_folder(self) -> AbstractContextManager[Path]:
        """Return a context manager that makes a temporary folder for one run, and removes it."""

    def connection(self) -> Connection:
        """Return the connection to HDFS, which is opened when it is first needed."""

    def run(self, prepared: Prepared) -> Outcome:
        """Run the job to its end, or raise a `UserError`."""


@contextlib.contextmanager
def execute(
    specification: JobSpecification,
    engine: Engine[Outcome],
    check: Callable[[Prepared], None] | None = None,
) -> Iterator[Outcome]:
    """Run a job. Within the `with`, the sandbox stays up and the run's files are kept.

    `check` sees the loaded job and its input before any task starts, and may refuse them.
    """
    engine.get_ready()
    with (
        engine.scratch_folder() as scratch,
        engine.connection() as connection,
        contextlib.ExitStack() as loaded,
    ):
        prepared = loaded.enter_context(
            prepare(specification, scratch, connection, on_hadoop=engine.is_hadoop)
        )
        if engine.is_hadoop and specification.from_python:
            loaded.close()  # Another thread may be waiting to load its job.
        if check:
            check(prepared)
        yield engine.run(prepared)
