"""Run a job on Hadoop from a script or a notebook."""

import contextlib
import os
import sys
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple

from hdfs_tools import encodings, engines
from hdfs_tools.console import counted, is_called, say
from hdfs_tools.errors import for_python_callers
from hdfs_tools.hdfs import Hdfs
from pydoop_jobs.job import Job, Scripts, Step
from pydoop_jobs.results import history
from pydoop_jobs.results.result import Result
from pydoop_jobs.runner import first_use

KEPT_UNNAMED = 5


class _Unnamed(NamedTuple):
    held: "weakref.ref[Result]"
    read_paths: list[str]
    engine: str
    path: str
    run: str


_unnamed: list[_Unnamed] = []


@for_python_callers
def run(
    job: Job | Step | Scripts | str | os.PathLike[str],
    input: Any = None,
    *,
    settings: Mapping[str, Any] | None = None,
    files: Any = (),
    reducers: int | None = None,
    output: str | None = None,
    engine: str | None = None,
    overwrite: bool = False,
    skip_bad: bool = False,
    encoding: str | None = None,
    python_archive: str | None = None,
) -> Result:
    """`job` is a `Job`, a `Step`, `Scripts`, a file or a built-in name.

    `input` is a path, an earlier result, an Arrow table, a DataFrame, a list of these, or a dict
    of them by name. `files` are paths or results that tasks open by name, or a dict of them by
    that name. A failure raises `JobError`.
    """
    first_use.get_ready(engine := engines.choose(engine))

    from pydoop_jobs.programs import loading, modules
    from pydoop_jobs.programs.preparing import Choice, file_specs
    from pydoop_jobs.programs.program import Program
    from pydoop_jobs.runner import submitting

    chosen = (
        Job(job)
        if isinstance(job, Step)
        else job
        if isinstance(job, Job | Scripts)
        else os.fspath(job)
    )
    choice = Choice(chosen, file_specs(files), values=settings or {})
    request = submitting.Request(
        input,
        output and os.fspath(output),
        reducers,
        overwrite,
        skip_bad,
        python_archive,
        (),
        encodings.checked(encoding),
    )
    with contextlib.ExitStack() as stack:
        stack.callback(is_called.reset, is_called.set(True))
        stack.callback(setattr, sys, "path", list(sys.path))
        own: dict[str, Any] = {}
        if isinstance(chosen, str):
            own = stack.enter_context(modules.kept_apart(Program.of(loading.locate(chosen)).folder))
        done = stack.enter_context(submitting.submitted(choice, request, engine))
        own |= {
            name: sys.modules[name] for name in done.prepared.program.options.get("own modules", ())
        }
        result = Result(done.folder, engine)
        result._modules = own
        if skipped := done.counters["Input", "bad records skipped"]:
            say(f"Skipped {counted(skipped, 'bad record')}: see `show --skipped {result.path}`")
        sys.stderr.write(submitting.task_log().read_text(errors="replace")[-10_000:])
        if output is None:
            run_id = done.folder.manifest.get("run", "")
            _unnamed.append(
                _Unnamed(weakref.ref(result), result._read_paths, engine, done.folder.path, run_id)
            )
        _remove_unwanted(done.folder.hdfs, engine)
    return result


def _remove_unwanted(hdfs: Hdfs, engine: str) -> None:
    """So that a long loop does not fill the disk: those that nobody holds, and could not name."""
    for old in _unnamed[:-KEPT_UNNAMED]:
        if old.held() is None and old.engine == engine:
            _unnamed.remove(old)
            if not old.read_paths:
                history.remove(hdfs, old.path, old.run)
