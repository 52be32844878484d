"""A `Job` from a script or a notebook. Its classes travel by value, with what they refer to."""

import inspect
import io
import linecache
import marshal
import pickle
import sys
import sysconfig
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from hdfs_tools.errors import UserError
from pydoop_jobs.formats import unpickling
from pydoop_jobs.job import Job
from pydoop_jobs.programs.modules import NEVER_OWN
from pydoop_jobs.programs.program import Program

FILE = ".job"  # In a bundle.


class Packer(cloudpickle.Pickler):
    """It also notes what the pickles need."""

    def __init__(self) -> None:
        super().__init__(stream := io.BytesIO())
        self.stream = stream
        self.modules: set[str] = set()
        self.classes: list[type] = []
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, CodeType):
            self.sources[item.co_filename] = linecache.getlines(item.co_filename)
            return marshal.loads, (marshal.dumps(item),)  # cloudpickle drops the file's name.
        if isinstance(item, ModuleType):
            self.modules.add(item.__name__)
        elif inspect.isclass(item) or inspect.isroutine(item):
            self.modules.add(getattr(item, "__module__", None) or "")
            self.classes += (
                [item] if isinstance(item, type) and item.__module__ == "__main__" else []
            )
        return super().reducer_override(item)

    def pack(self, job: Job, settings: dict[str, Any]) -> bytes:
        try:
            self.dump((job, settings))
        except (pickle.PicklingError, TypeError) as failure:
            raise UserError(
                f"the job refers to something that cannot go to its tasks: {failure}"
            ) from None
        self.dump((list(self.classes), dict(self.sources)))
        return self.stream.getvalue()

    def _files(self) -> dict[str, Path]:
        names = (
            name
            for name in self.modules
            if name.partition(".")[0] not in NEVER_OWN | sys.stdlib_module_names
        )
        files = {name: getattr(sys.modules.get(name), "__file__", None) for name in names}
        return {name: Path(file) for name, file in files.items() if file}

    def own_modules(self) -> dict[str, Path]:
        return {name: file for name, file in self._files().items() if not _is_installed(file)}

    def installed_packages(self) -> set[str]:
        return {
            name.partition(".")[0] for name, file in self._files().items() if _is_installed(file)
        }


def _is_installed(file: Path) -> bool:
    folders = {"site-packages", "dist-packages"}
    return not folders.isdisjoint(file.parts) or file.is_relative_to(sysconfig.get_path("stdlib"))


def make_job(program: Program) -> Job:
    with open(FILE, "rb") as file:
        unpickler = pickle.Unpickler(file)
        job, _settings = unpickler.load()
        classes, sources = unpickler.load()
    for each in classes:  # Their objects may be emitted, and a pickle finds a class by its name.
        setattr(sys.modules["__main__"], each.__name__, each)
    for name, lines in sources.items():  # For tracebacks.
        linecache.cache[name] = (0, None, lines, name)
    unpickling.own_packages.update(
        name.partition(".")[0] for name in program.options["own modules"]
    )
    return job
