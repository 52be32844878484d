"""From what `--job` or `--mapper` names to a `Job`."""

import ast
import inspect
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from hdfs_tools.errors import UserError
from pydoop_jobs.job import Job, Step
from pydoop_jobs.programs import modules
from pydoop_jobs.programs.scripts import Scripts

BUILT_IN = Path(__file__).parents[1] / "jobs"
ORDERS = ".orders"  # In a bundle.


class Program(NamedTuple):
    file: str = ""
    scripts: Scripts | None = None
    stage: str = "whole"  # Or map-only, grouped or reduce-only.
    depth: int = 0  # How many packages hold the file.

    @property
    def folder(self) -> Path:
        """From which the job's own modules are imported."""
        return Path(self.file).parents[self.depth] if self.file else Path()


class Orders(NamedTuple):
    """What the client tells every task."""

    program: Program
    settings: bytes  # Pickled apart, since their classes may be the job's.
    skip_bad: bool
    encoding: str | None


def built_in() -> dict[str, Path]:
    return {file.stem.replace("_", "-"): file for file in sorted(BUILT_IN.glob("[a-z]*.py"))}


def locate(name: str) -> Path:
    if name in built_in():
        return built_in()[name]
    if Path(name).is_file():
        return Path(name).resolve()
    known = ", ".join(built_in())
    raise UserError(f"--job {name}: neither a file nor a built-in job. Those are {known}.")


def load(program: Program, folder: Path, use: Callable[[Job], Any]) -> None:
    """Calls `use` with the job. A Pydoop program is then inside its own call to `run_task`."""

    def use_stage(job: Job) -> None:
        if program.stage != "whole":
            from pydoop_jobs.programs.stages import stage_of

            job = stage_of(job, program.stage)
        use(job)

    if program.scripts:
        from pydoop_jobs.programs.streaming import streaming_job

        use(streaming_job(program.scripts, program.stage))
        return
    file = folder / (inner := Path(program.file).relative_to(program.folder))
    if program.folder != BUILT_IN:
        sys.path.insert(0, str(folder))
    from pydoop_jobs.programs.legacy import intercepting_run_task

    with intercepting_run_task(use_stage) as calls:
        module = modules.import_job(folder, inner)
        if calls:
            return
        if job := _declared(vars(module), file):
            use_stage(job)
            return
        if callable(entry := getattr(module, "__main__", None)):
            entry()
        elif _calls_run_task(file):
            runpy.run_path(str(file), run_name="__main__")
        else:
            use_stage(_inferred(module, file))
            return
        if not calls:
            raise UserError(f"{file.name} ended without calling run_task")


def _declared(names: dict[str, Any], file: Path) -> Job | None:
    if isinstance(names.get("job"), Job):
        return names["job"]
    jobs = [value for value in names.values() if isinstance(value, Job)]
    if len(jobs) > 1:
        raise UserError(f"{file.name} has several jobs: call the one to run `job`")
    return jobs[0] if jobs else None


def _calls_run_task(file: Path) -> bool:
    nodes = ast.walk(ast.parse(file.read_bytes()))
    return any("run_task" in (getattr(n, "id", None), getattr(n, "attr", None)) for n in nodes)


def _inferred(module: ModuleType, file: Path) -> Job:
    """A file with one mapper and at most one reducer need declare nothing."""
    from pydoop.mapreduce import api

    classes = [value for value in vars(module).values() if inspect.isclass(value)]
    usable = [each for each in classes if not inspect.isabstract(each)]
    mappers = [each for each in usable if issubclass(each, api.Mapper)]
    reducers = [each for each in usable if issubclass(each, api.Reducer)]
    others = [each for each in usable if issubclass(each, api.Combiner | api.Partitioner)]
    if len(mappers) != 1 or len(reducers) > 1 or others:
        raise UserError(
            f"{file.name} declares no steps: add `job = Job(Step(YourMapper, reducer=YourReducer))`"
        )
    return Job(Step(mappers[0], reducer=reducers[0] if reducers else None))
