"""Loads a job of `Mapper` and `Reducer` classes, from a file or from the caller's memory."""

import ast
import difflib
import functools
import inspect
import runpy
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.job import Job, Step
from pydoop_jobs.loading import modules
from pydoop_jobs.loading.bundle import Bundle, requirements
from pydoop_jobs.loading.modules import BUILT_IN
from pydoop_jobs.programs.mistakes import refuse_strays
from pydoop_jobs.programs.program import DATA, Program, Stage, Translation, Use


class UnclearJob(UserError):
    """An error for a file that has no job, or has several and does not say which one to run."""


def built_in() -> dict[str, Path]:
    """Return the file of each built-in job, by its name."""
    return {file.stem.replace("_", "-"): file for file in sorted(BUILT_IN.glob("[a-z]*.py"))}


@dataclass(frozen=True, kw_only=True)
class JobFile(Program):
    """A job in a Python file, which declares steps, has bare classes, or calls `run_task`."""

    file: Path
    depth: int = 0  # How many packages hold the file.

    is_all_text = False
    imports = (__name__, "pydoop_jobs.styles.pydoop.factories")

    @classmethod
    def named(cls, name: str) -> "JobFile":
        """Return the program for the value of `--job`: a built-in job's name, or a file's path."""
        if name in built_in():
            return cls(name=name, file=built_in()[name])
        if (file := Path(name).resolve()).is_file():
            return cls(name=file.stem, file=file, depth=modules.package_depth(file))
        files = map(str, Path(name).parent.glob("*.py*"))
        close = difflib.get_close_matches(name, [*built_in(), *files], 1, 0.75)
        hint = f"Did you mean {close[0]}?" if close else f"Those are {', '.join(built_in())}."
        raise UserError(f"--job {name}: neither a file nor a built-in job. {hint}")

    @property
    def sample(self) -> Path:
        samples = DATA.glob(f"{self.name}.*") if self.name in built_in() else iter(())
        return next(samples, DATA / "books")

    @functools.cached_property
    def _root(self) -> Path:
        """Return the folder that holds the file, or its outermost package."""
        return self.file.parents[self.depth]

    @functools.cached_property
    def _inner(self) -> Path:
        return self.file.relative_to(self._root)

    def packed(self, bundle: Bundle, settings: dict[str, Any]) -> Program:
        bundle.add_program(self.file, self.depth)
        return self

    def requirements(self) -> list[str]:
        return requirements(self.file)

    def main_files(self) -> list[str]:
        return [self.file.name]

    def folder_here(self, bundle: Path) -> Path:
        """Return the job's original folder, from which the client imports the job's helpers."""
        return self._root

    def get_ready_to_load(self, folder: Path) -> None:
        if self.file.suffix != ".pyc":
            modules.compile_file(str(folder / self._inner))
            _calls_run_task((folder / self._inner).read_bytes())

    def load(self, folder: Path, use: Use) -> None:
        from pydoop_jobs.styles.pydoop.factories import intercepting_run_task

        if self._root != BUILT_IN:
            sys.path.insert(0, str(folder))
        file = folder / self._inner
        with intercepting_run_task(self.stage, use) as calls:
            module = modules.import_job(folder, self._inner)
            if calls:
                return
            if job := _declared(vars(module), file):
                use(_stage_of(job, self.stage))
                return
            if callable(entry := getattr(module, "__main__", None)):
                entry()
            elif _calls_run_task(file.read_bytes()):
                runpy.run_path(str(file), run_name="__main__")
            else:
                use(_stage_of(_inferred(module, file), self.stage))
                return
            if not calls:
                raise UnclearJob(f"{file.name} ended without calling run_task")


@dataclass(frozen=True, kw_only=True)
class JobObject(Program):
    """A job that a script or a notebook holds in memory, and that is pickled for the tasks."""

    job: Job | None  # None on its way to a task, since it is packed apart.

    is_all_text = False
    imports = (__name__, "pydoop_jobs.loading.pickling", "pydoop_jobs.programs.stages")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"job": None}

    @property
    def job_in_memory(self) -> Job | None:
        return self.job

    def with_job(self, job: Job) -> Program:
        return replace(self, job=job)

    def load(self, folder: Path, use: Use) -> None:
        assert self.job
        use(_stage_of(self.job, self.stage))


def _stage_of(job: Job, stage: Stage) -> Translation:
    from pydoop_jobs.programs.stages import stage_of

    if stage is Stage.NO_REDUCER and any(step.shuffles for step in job.steps):
        raise UserError("a job's steps say whether they have reducers; --map-only runs with none")
    return stage_of(Translation(job), stage)


def _declared(names: dict[str, Any], file: Path) -> Job | None:
    if isinstance(names.get("job"), Job):
        return names["job"]
    jobs = [value for value in names.values() if isinstance(value, Job)]
    if len(jobs) > 1:
        raise UnclearJob(f"{file.name} has several jobs: call the one to run `job`")
    return jobs[0] if jobs else None


@functools.lru_cache(8)
def _calls_run_task(source: bytes) -> bool:
    nodes = ast.walk(ast.parse(source))
    return any("run_task" in (getattr(n, "id", None), getattr(n, "attr", None)) for n in nodes)


def _inferred(module: ModuleType, file: Path) -> Job:
    """Return the job of a file that declares none, and has one mapper and at most one reducer."""
    from pydoop.mapreduce import api

    classes = [value for value in vars(module).values() if inspect.isclass(value)]
    defined = [each for each in classes if each.__module__ == module.__name__]
    bases = {base for each in classes for base in each.__mro__[1:]}
    refuse_strays([each for each in defined if each not in bases], file.name)
    # An abstract class that the file defines has a mistake, which is reported later.
    usable = [
        each for each in classes if not inspect.isabstract(each) or each in set(defined) - bases
    ]
    mappers = [each for each in usable if issubclass(each, api.Mapper)]
    reducers = [each for each in usable if issubclass(each, api.Reducer)]
    others = [each for each in usable if issubclass(each, api.Combiner | api.Partitioner)]
    if len(mappers) != 1 or len(reducers) > 1 or others:
        raise UnclearJob(
            f"{file.name} declares no steps: add `job = Job(Step(YourMapper, reducer=YourReducer))`"
        )
    return Job(Step(mappers[0], reducer=reducers[0] if reducers else None))
