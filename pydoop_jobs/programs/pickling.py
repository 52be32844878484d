"""Pickles a script's or a notebook's objects for tasks, with their classes by value."""

import functools
import inspect
import io
import linecache
import marshal
import pickle
import pkgutil
import random
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from hdfs_tools.errors import UserError
from pydoop_jobs.formats import unpickling
from pydoop_jobs.programs.modules import NEVER_OWN

MAIN = ("__main__", "__mp_main__")  # A process that `multiprocessing` spawned has the second.


class CannotTravel(UserError):
    """A job holds something that does not pickle."""


class Packer(cloudpickle.Pickler):
    """Pickles one item, and notes which modules that needs."""

    def __init__(self) -> None:
        super().__init__(stream := io.BytesIO())
        self.stream = stream
        if sys.modules["__main__"].__name__ != "__main__":
            cloudpickle.register_pickle_by_value(sys.modules["__main__"])
        self.modules: set[str] = set()
        self.scripts_own: list[Any] = []  # The classes and functions at the top of `__main__`.
        self.libraries_own: set[int] = set()  # The IDs of generators inside a library's objects.
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, CodeType):
            self.sources[item.co_filename] = linecache.getlines(item.co_filename)
            return marshal.loads, (marshal.dumps(item),)  # cloudpickle drops the file's name.
        if isinstance(item, ModuleType):
            self.modules.add(item.__name__)
        elif inspect.isclass(item) or inspect.isroutine(item):
            self.modules.add(module := getattr(item, "__module__", None) or "")
            if module in MAIN and _is_global(item):
                self.scripts_own.append(item)
            if module in MAIN and hasattr(item, "cache_parameters"):
                return _cached, (
                    inspect.unwrap(item, stop=lambda inner: inner is not item),
                    item.cache_parameters(),
                )
        elif _is_generator(item):
            return self._generator(item)
        elif _is_installed_object(item):  # Such as a fitted model, which keeps its generator.
            self.libraries_own.update(map(id, getattr(item, "__dict__", {}).values()))
        return _with_slots(item, super().reducer_override(item))

    def _generator(self, generator: Any) -> Any:
        """A copy of a random generator would give every task the same numbers."""
        if name := _name_in_a_library(generator):  # Each task has its own of those.
            return pkgutil.resolve_name, (name,)
        if isinstance(generator, random.SystemRandom):
            return random.SystemRandom, ()
        if id(generator) not in self.libraries_own:
            raise UserError(
                f"the job uses a random generator, {type(generator).__name__}, that was made "
                "outside it, so every task would draw the same numbers: make it in the mapper's or "
                "reducer's __init__. To repeat a run, seed it with context.get_task_partition()."
            )
        self.libraries_own.add(id(getattr(generator, "_bit_generator", None)))
        return NotImplemented

    def pack(self, item: object) -> bytes:
        """The item's pickle, and after it that of the script's own names and source lines."""
        try:
            self.dump(item)
        except (pickle.PicklingError, TypeError) as failure:
            raise CannotTravel(
                f"the job refers to something that cannot go to its tasks: {failure}"
            ) from None
        # Of two classes with one name, the one that the script means by it must be set last.
        self.dump((sorted(self.scripts_own, key=_is_named_by_the_script), dict(self.sources)))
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
        """The user's modules that the pickle imports."""
        return {name: file for name, file in self._files().items() if not _is_installed(file)}

    def installed_packages(self) -> set[str]:
        """The libraries that the pickle imports."""
        return {
            name.partition(".")[0] for name, file in self._files().items() if _is_installed(file)
        }


def _is_installed(file: Path) -> bool:
    folders = {"site-packages", "dist-packages"}
    return not folders.isdisjoint(file.parts) or file.is_relative_to(sysconfig.get_path("stdlib"))


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    """A function under `functools.cache` would be pickled by its name alone."""
    return functools.lru_cache(**parameters)(function)


def _is_global(item: Any) -> bool:
    """Whether a pickle could find a class or function by its name."""
    return isinstance(item, type) or _is_named_by_the_script(item)


def _is_named_by_the_script(item: Any) -> bool:
    return getattr(sys.modules["__main__"], getattr(item, "__name__", ""), None) is item


def _with_slots(item: Any, reduced: Any) -> Any:
    """cloudpickle makes a class again without its slots, so its objects would pickle otherwise."""
    has_slots = isinstance(item, type) and "__slots__" in vars(item)
    if has_slots and reduced is not NotImplemented and not hasattr(item, "_fields"):
        for argument in reduced[1]:
            if isinstance(argument, dict):  # What the class is first made with.
                argument["__slots__"] = item.__slots__
    return reduced


def _name_in_a_library(item: Any) -> str | None:
    """The name of a library's global, such as the generator behind `random.random`."""
    for module_name, module in list(sys.modules.items()):
        names = getattr(module, "__dict__", {})
        found = next((name for name, value in list(names.items()) if value is item), None)
        if found and module_name not in MAIN and _is_installed(Path(names.get("__file__") or "")):
            return f"{module_name}:{found}"
    return None


def _is_generator(item: Any) -> bool:
    kinds: tuple[type, ...] = (random.Random,)
    if numpy_random := sys.modules.get("numpy.random"):
        kinds += (numpy_random.Generator, numpy_random.RandomState, numpy_random.BitGenerator)
    return isinstance(item, kinds)


def _is_installed_object(item: Any) -> bool:
    file = getattr(sys.modules.get(type(item).__module__), "__file__", None)
    return bool(file and "-packages/" in file)


def unpack(file: Path) -> Any:
    """Loads what `Packer.pack` gave, from a file in a task's folder."""
    unpickling.own_folders.add(str(file.parent))
    with file.open("rb") as stream:
        unpickler = pickle.Unpickler(stream)
        item = unpickler.load()
        scripts_own, sources = unpickler.load()
    # A pickle finds these by name, when an object is emitted or a function goes to a `Pool`.
    sys.modules.setdefault(MAIN[1], sys.modules["__main__"])
    for each in scripts_own:
        setattr(sys.modules["__main__"], each.__name__, each)
    for name, lines in sources.items():  # For tracebacks.
        linecache.cache[name] = (0, None, lines, name)
    return item
