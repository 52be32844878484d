"""Supports Jupyter and Colab, with Hadoop's commands in every cell and the function `trace`."""

import os
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hdfs_tools import engines, native_client
from hdfs_tools.console import called_from_python
from hdfs_tools.errors import for_python_callers
from pydoop_jobs.engines import first_use
from pydoop_jobs.engines.environment import variables
from pydoop_jobs.job import Job
from pydoop_jobs.runner.execution import execute
from pydoop_jobs.runner.specification import JobSpecification, file_specs
from pydoop_jobs.styles.choosing import AnyJob, program_of

if TYPE_CHECKING:
    from pydoop_jobs.engines.simulated.tracing import Trace


def load_ipython_extension(shell: Any) -> None:
    """Handle `%load_ext pydoop_jobs`: put Hadoop's commands on PATH, and add `%hadoop_env`."""
    shell.register_magic_function(hadoop_env)
    os.register_at_fork(before=native_client.keep_fsspecs_clients)  # Each `!` forks.
    hadoop_env(f"--engine {engines.choose(None)}")


@for_python_callers
def hadoop_env(line: str) -> None:
    """Handle `%hadoop_env`: set Hadoop's variables for `--standalone` or `--engine NAME`."""
    from IPython.core.magic_arguments import MagicArgumentParser

    parser = MagicArgumentParser("%hadoop_env")
    parser.add_argument("--engine", default="local")
    parser.add_argument("--standalone", action="store_true")
    given = parser.parse_args(shlex.split(line, comments=True))
    os.environ.update(variables(given.engine, standalone=given.standalone))


@for_python_callers
def trace(
    job: AnyJob,
    input: Any,
    *,
    settings: Mapping[str, Any] | None = None,
    files: Any = (),
    reducers: int | None = None,
    skip_bad: bool = False,
    encoding: str | None = None,
) -> "Trace":
    """Run a job with no JVM, and return the pairs that each of its stages saw.

    Args:
        job: A `Job`, a `Step`, `Scripts`, the path of a job's file, or a built-in job's name.
        input: A path or a list of lines, or anything else that `run` takes, of at most 32 MiB.
        settings: The values of the job's settings, and of Hadoop's, by name.
        files: Paths or results that tasks open by their last names, or a dict of them by name.
        reducers: The number of reducers for each step that does not fix its own.
        skip_bad: Whether to keep bad records aside, where they would fail the job.
        encoding: The name of the input's encoding, if the input leaves that in doubt.

    Returns:
        A `Trace`, which a notebook shows as tables and `print` as text. It has `pairs` too.

    Raises:
        JobError: If the job, its input or its settings are at fault.

    Example:
        >>> trace("wordcount", ["b a b"]).pairs
        [('a', 1), ('b', 2)]
    """
    first_use.build_missing(with_sandbox=False)
    from pydoop_jobs.engines.simulated import tracing  # These import Pydoop.
    from pydoop_jobs.testing import as_input

    def paths_or_lines(job: Job, given: Any) -> Any:
        if isinstance(given, Mapping):
            return {name: one_input(job, each, name) for name, each in given.items()}
        return one_input(job, given, None)

    def one_input(job: Job, given: Any, name: str | None) -> Any:
        is_path = isinstance(given, str) and "\n" not in given
        return given if is_path else as_input(job, given, name)

    specification = JobSpecification(
        program_of(job),
        input,
        interpret_input=paths_or_lines,
        settings=settings or {},
        from_python=True,
        files=file_specs(files),
        reducers=reducers,
        skip_bad=skip_bad,
        encoding=encoding,
    )
    engine = tracing.tracing_engine(specification.program)
    with called_from_python(), execute(specification, engine, tracing.refuse_large_input) as run:
        return tracing.Trace(run)
