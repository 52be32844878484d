"""Loads the programs that `pydoop script` and `pydoop submit` name."""

import functools
import importlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from hdfs_tools.errors import UserError
from pydoop_jobs.job import Component
from pydoop_jobs.loading import modules
from pydoop_jobs.loading.bundle import requirements
from pydoop_jobs.programs.program import Program, Stage, Use
from pydoop_jobs.styles.pydoop.java_formats import AVRO_REQUIREMENT, Formats


@dataclass(frozen=True, kw_only=True)
class PydoopProgram(Program):
    """The base for a program run by `pydoop script` or `pydoop submit`, with their shared flags."""

    formats: Formats
    env: Mapping[str, str]
    python_path: Sequence[str]  # Folders in the bundle.
    uses_avro: bool

    imports = (__name__, "pydoop_jobs.styles.pydoop.factories")

    def requirements(self) -> list[str]:
        return [AVRO_REQUIREMENT] if self.uses_avro else []

    def environment(self) -> Mapping[str, str]:
        return self.env

    def main_files(self) -> list[str]:
        return [f"{self.name}.py"]

    def _extend_path(self, folder: Path) -> None:
        sys.path[:0] = [str(folder), *(str(folder / name) for name in self.python_path)]


@dataclass(frozen=True, kw_only=True)
class PydoopSubmit(PydoopProgram):
    """A job for `pydoop submit`: a module with a function that calls Pydoop's `run_task`."""

    entry_point: str

    def load(self, folder: Path, use: Use) -> None:
        from pydoop_jobs.styles.pydoop.factories import intercepting_run_task

        self._extend_path(folder)
        with intercepting_run_task(self.stage, use, self.formats) as calls:
            module = importlib.import_module(self.name)
            if not calls:  # Some call it as they are imported.
                getattr(module, self.entry_point)()
        if not calls:
            raise UserError(f"{self.name}.{self.entry_point} ended without calling run_task")


@dataclass(frozen=True, kw_only=True)
class PydoopScript(PydoopProgram):
    """A job for `pydoop script`: a file with plain `mapper` and `reducer` functions."""

    file: Path
    functions: Mapping[str, str | None]  # Their names, by role.

    def requirements(self) -> list[str]:
        return super().requirements() + (requirements(self.file) if self.file.is_file() else [])

    def load(self, folder: Path, use: Use) -> None:
        from pydoop.mapreduce.pipes import Factory

        from pydoop_jobs.styles.pydoop.factories import FactoryJob

        self._extend_path(folder)
        module = modules.import_job(folder, Path(self.file.name))
        factory = Factory(
            self._component(module, "mapper"),
            self._component(module, "reducer"),
            combiner_class=self._component(module, "combiner"),
        )
        use(FactoryJob(factory, self.formats).translate(self.stage))

    def _component(self, module: ModuleType, role: str) -> Component | None:
        from pydoop_jobs.styles.pydoop.functions import Calling

        name = self.functions[role]
        if name is None or (role != "mapper" and self.stage is Stage.NO_REDUCER):
            return None
        if not callable(function := getattr(module, name, None)):
            hint = "; for a job with none, give --num-reducers 0" if role == "reducer" else ""
            raise UserError(f"{self.file} has no function {name}{hint}")
        return functools.partial(Calling, function, self.file.stem)
