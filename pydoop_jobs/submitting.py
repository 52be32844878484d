"""Runs a job on Hadoop from a script or a notebook."""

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
    """Run a job on Hadoop, and return its result.

    Args:
        job: A `Job`, a `Step`, `Scripts`, the path of a job's file, or a built-in job's name.
        input: A path, an earlier `Result`, an Arrow table, a DataFrame, or a list of those or of
            lines. For named inputs, a dict of those by name. The default is a small sample.
        settings: The values of the job's settings, and of Hadoop's, by name.
        files: Paths or results that tasks open by their last names, or a dict of them by name.
        reducers: The number of reducers for each step that does not fix its own.
        output: The result's folder in HDFS. The default is a new one in `pydoop-jobs-results`.
        format: "text", "parquet", "csv" or "jsonl". The default follows the suffix of `output`.
        partition_by: The columns whose values name the folders of a table, as in Hive.
        engine: "local", "yarn" or "cluster". The default is the cluster if HADOOP_CONF_DIR names
            one, and else "local".
        overwrite: Whether to replace an earlier result at `output`.
        skip_bad: Whether to keep bad records aside, where they would fail the job.
        encoding: The name of the input's encoding, if the input leaves that in doubt.
        python_archive: The path of a .tar.gz of a Python, for nodes that lack your version.

    Returns:
        The `Result`, which stays in HDFS until you remove it.

    Raises:
        JobError: If the job, its input or its settings are at fault, or Hadoop fails.

    Example:
        >>> run("wordcount", ["to be or", "not to be"]).get("be")
        [2]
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
