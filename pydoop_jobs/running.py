"""Run a job on Hadoop from a script or a notebook."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from hdfs_tools.console import called_from_python, counted, say
from hdfs_tools.errors import for_python_callers
from pydoop_jobs.engines.choosing import choose
from pydoop_jobs.results.result import Result
from pydoop_jobs.runner.execution import execute
from pydoop_jobs.runner.specification import JobSpecification, file_specs
from pydoop_jobs.styles.choosing import AnyJob, program_of


@for_python_callers
def run(
    job: AnyJob,
    input: Any = None,
    *,
    settings: Mapping[str, Any] | None = None,
    files: Any = (),
    reducers: int | None = None,
    output: str | None = None,
    format: str | None = None,
    partition_by: str | Sequence[str] = (),
    engine: str | None = None,
    overwrite: bool = False,
    skip_bad: bool = False,
    encoding: str | None = None,
    python_archive: str | None = None,
) -> Result:
    """Runs a job on Hadoop, and gives its result.

    `job` is a `Job`, a `Step`, `Scripts`, a file or a built-in name.

    `input` is a path, an earlier result, an Arrow table, a DataFrame, a list of these, or a dict
    of them by name. `files` are paths or results that tasks open by name, or a dict of them by
    that name. A failure raises `JobError`.
    """
    specification = JobSpecification(
        program_of(job),
        input,
        settings=settings or {},
        from_python=True,
        files=file_specs(files),
        reducers=reducers,
        output=output and os.fspath(output),
        format=format,
        partition_by=[partition_by] if isinstance(partition_by, str) else partition_by,
        overwrite=overwrite,
        skip_bad=skip_bad,
        encoding=encoding,
        python_archive=python_archive,
    )
    chosen = choose(engine)
    with called_from_python(), execute(specification, chosen) as done:
        result = Result(done.folder, chosen.name)
        if skipped := done.counters["Input", "bad records skipped"]:
            say(f"Skipped {counted(skipped, 'bad record')}: see `show --skipped {result.path}`")
        sys.stderr.write(done.printed.read_text(errors="replace")[-10_000:])
    return result
