"""Describes what a user asks to run. The command line, `run` and `testing.run` all use this."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from hdfs_tools import encodings
from hdfs_tools.errors import UserError
from pydoop_jobs.job import MAX_REDUCERS, Job
from pydoop_jobs.programs.program import Program, Stage


@dataclass
class JobSpecification:
    """A request to run a job: the program, its input, its settings, and where the result goes."""

    program: Program
    input: object = None  # As `inputs.resolve` takes it. None is the job's sample.
    _: KW_ONLY
    # Makes such an input of the caller's own notation, which may depend on the job.
    interpret_input: Callable[[Job, Any], object] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # The job's own, and Hadoop's.
    from_python: bool = False
    stage: Stage = Stage.WHOLE
    reducers: int | None = None
    skip_bad: bool = False
    encoding: str | None = None
    profiles: bool = False

    # What goes to the tasks with the code.
    files: Sequence[str] = ()
    archives: Sequence[str] = ()
    jars: Sequence[str] = ()
    default_jars: Sequence[str] = ()  # Each gives way to one of `jars` that has its name.
    python_archive: str | None = None

    # Where the result goes.
    output: str | None = None
    overwrite: bool = False
    format: str | None = None  # None leaves it to the output's suffix.
    partition_by: Sequence[str] = ()
    local_outputs: Sequence[Path] = ()  # What the caller will write, which must not be an input.

    def __post_init__(self) -> None:
        self.encoding = encodings.checked(self.encoding)
        if self.reducers is not None and not 1 <= self.reducers <= MAX_REDUCERS:
            raise UserError(f"--reducers takes 1 to {MAX_REDUCERS}; --map-only runs with none")


def file_specs(files: Any) -> list[str]:
    """Convert the `files=` argument of `run` to a list of `PATH` or `PATH#name` strings."""
    if isinstance(files, Mapping):
        return [f"{file_specs([file])[0]}#{name}" for name, file in files.items()]
    if isinstance(files, str | os.PathLike) or hasattr(files, "_described"):
        files = [files]
    return [getattr(file, "_described", None) or os.fspath(file) for file in files]
