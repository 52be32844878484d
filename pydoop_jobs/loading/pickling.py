"""Pickles a script's or a notebook's objects for tasks, with their classes by value."""

import dis
import functools
import inspect
import io
import linecache
import marshal
import pickle
import pkgutil
import random
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from hdfs_tools.errors import UserError
from pydoop_jobs.formats import user_classes
from pydoop_jobs.loading.module_changes import is_random_generator
from pydoop_jobs.loading.user_code import is_script, is_user_module

IMPORT_NAME = dis.opmap["IMPORT_NAME"]


class CannotTravel(UserError):
    """An error for a job that refers to an object which cannot be pickled for its tasks."""


class Packer(cloudpickle.Pickler):
    """Pickles a job's objects for its tasks, and notes which modules they will need there."""

    def __init__(self) -> None:
        super().__init__(stream := io.BytesIO())
        self.stream = stream
        self.modules: set[str] = set()
        self.script_globals: list[Any] = []  # The classes and functions at the top of a script.
        self.library_generators: set[int] = set()  # The IDs of those inside a library's objects.
        self.sources: dict[str, list[str]] = {}

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, CodeType):
            self.sources[item.co_filename] = linecache.getlines(item.co_filename)
            steps = dis.get_instructions(item) if IMPORT_NAME in item.co_code else ()
            self.modules.update(step.argval for step in steps if step.opcode == IMPORT_NAME)
            self._note_inner_code(item)
            return marshal.loads, (marshal.dumps(item),)  # cloudpickle drops the file's name.
        if isinstance(item, ModuleType):
            self.modules.add(item.__name__)
        elif inspect.isclass(item) or inspect.isroutine(item):
            self.modules.add(module := getattr(item, "__module__", None) or "")
            if is_script(module):
                return self._by_value(item, module)
        elif is_random_generator(item):
            return self._generator(item)
        elif not is_user_module(type(item).__module__):  # A fitted model may keep its generator.
            self.library_generators.update(map(id, getattr(item, "__dict__", {}).values()))
        return _with_slots(item, super().reducer_override(item))

    def _note_inner_code(self, code: CodeType) -> None:
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self.reducer_override(inner)

    def _by_value(self, item: Any, module: str) -> Any:
        """Tell pickle how to store a class or function together with its code.

        A task cannot import what a script or a notebook defines.
        """
        if isinstance(item, type) or _is_named_by_its_script(item):
            self.script_globals.append(item)
        if hasattr(item, "cache_parameters"):
            inner = inspect.unwrap(item, stop=lambda inner: inner is not item)
            return _cached, (inner, item.cache_parameters())
        with user_classes.pickled_by_value([module]):
            return _with_slots(item, super().reducer_override(item))

    def _generator(self, generator: Any) -> Any:
        """Tell pickle how to store a random generator. Refuse one that all tasks would repeat."""
        if name := _name_in_a_library(generator):  # Each task has its own of those.
            return pkgutil.resolve_name, (name,)
        if isinstance(generator, random.SystemRandom):
            return random.SystemRandom, ()
        if id(generator) not in self.library_generators:
            raise UserError(
                f"the job uses a random generator, {type(generator).__name__}, that was made "
                "outside it, so every task would draw the same numbers: make it in the mapper's or "
                "reducer's __init__. To repeat a run, seed it with context.get_task_partition()."
            )
        self.library_generators.add(id(getattr(generator, "_bit_generator", None)))
        return NotImplemented

    def pack(self, item: object) -> bytes:
        """Return an object's pickle, followed by the names and lines of its script's classes."""
        try:
            self.dump(item)
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as failure:
            raise CannotTravel(
                f"the job refers to something that cannot go to its tasks: {failure}"
            ) from None
        # Of two classes with one name, the one that the script means by it must be set last.
        self.dump((sorted(self.script_globals, key=_is_named_by_its_script), dict(self.sources)))
        return self.stream.getvalue()


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    """Wrap a function in `functools.lru_cache` again, when it is unpickled in a task."""
    return functools.lru_cache(**parameters)(function)


def _is_named_by_its_script(item: Any) -> bool:
    return user_classes.imported(item.__module__, getattr(item, "__qualname__", "")) is item


def _with_slots(item: Any, reduced: Any) -> Any:
    """Add a class's `__slots__` to cloudpickle's recipe for it, which would leave them out."""
    has_slots = isinstance(item, type) and "__slots__" in vars(item)
    if has_slots and reduced is not NotImplemented and not hasattr(item, "_fields"):
        for argument in reduced[1]:
            if isinstance(argument, dict):  # What the class is first made with.
                argument["__slots__"] = item.__slots__
    return reduced


def _name_in_a_library(item: Any) -> str | None:
    """Return `module:name` if an object is a library's global, as `random`'s generator is."""
    for module_name, module in list(sys.modules.items()):
        names = getattr(module, "__dict__", {})
        found = next((name for name, value in list(names.items()) if value is item), None)
        if found and not is_user_module(module_name):
            return f"{module_name}:{found}"
    return None
