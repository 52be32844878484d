"""Stores the user's classes with a result whose pairs use them, so that any program can read it.

A pickle finds a class by its module and name. Those of a script or a job's file mean nothing to
another program, so the result also keeps each such class by value.
"""

import binascii
import contextlib
import functools
import importlib
import io
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any

from pydoop_jobs.loading import user_code

Stored = Mapping[str, str]  # Each class's pickle in Base64, by its module, a space and its name.


class Recorder:
    """Pickles values, and notes which of the user's classes and functions they refer to."""

    def __init__(self, inherited: Stored, *, takes_old_classes: bool = False) -> None:
        """Start with no class noted. `inherited` has the classes stored with the job's input.

        With `takes_old_classes`, a class is pickled by its name even if that now means another
        class.
        """
        self.inherited, self.takes_old_classes = inherited, takes_old_classes
        self.met: dict[str, Any] = {}

    def dumps(self, value: Any) -> bytes:
        """Pickle a value, and note the classes that it names."""
        pickler = _NotingPickler(pickled := io.BytesIO(), 5)
        pickler.met, pickler.takes_old_classes = self.met, self.takes_old_classes
        pickler.dump(value)
        return pickled.getvalue()

    def stored(self) -> Stored:
        """Return a Base64 pickle of each user class seen so far, to store with the result."""
        stored = {name: self.inherited[name] for name in self.met.keys() & self.inherited.keys()}
        users = {name: each for name, each in self.met.items() if _is_users(each.__module__)}
        if not users:
            return stored
        import cloudpickle

        with pickled_by_value(user_code.user_modules()):
            for name, each in users.items():
                # One that holds a lock, say, can still be read by a program that imports it.
                with contextlib.suppress(pickle.PicklingError, TypeError):
                    stored[name] = binascii.b2a_base64(cloudpickle.dumps(each)).decode()
        return stored


def _is_users(module: str) -> bool:
    """Return whether a module is the user's. A client forgets a job's modules after its run."""
    return module not in sys.modules or user_code.is_user_module(module)


@contextlib.contextmanager
def pickled_by_value(modules: Iterable[str]) -> Iterator[None]:
    """Make cloudpickle include the code of these modules' classes, within the `with`."""
    import cloudpickle

    names = {sys.modules[name].__name__ for name in modules if name in sys.modules}
    added = [sys.modules[name] for name in names - cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


class _NotingPickler(pickle.Pickler):
    met: dict[str, Any]
    takes_old_classes: bool

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type | FunctionType):
            module, name = item.__module__, item.__qualname__
            self.met[f"{module} {name}"] = item
            # A notebook's cell may have defined another class of that name since.
            if self.takes_old_classes and _is_users(module) and imported(module, name) is not item:
                return imported, (module, name)
        return NotImplemented


def imported(module: str, name: str) -> Any:
    """Return the class with a dotted name in a module that is already imported, or else None."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def _loaded_class(module: str, name: str) -> Any:
    # Many jobs' files have one name, so the module that is loaded may be another job's.
    return None if module.endswith("_job") else imported(module, name)


def loaded_now(stored: Stored) -> dict[str, Any]:
    """Return those of a result's stored classes that this process has already imported, by name."""
    found = {full_name: _loaded_class(*full_name.split(" ")) for full_name in stored}
    return {full_name: each for full_name, each in found.items() if callable(each)}


@functools.lru_cache(256)
def _revived(pickled: str) -> Any:
    return pickle.loads(binascii.a2b_base64(pickled))


class _Unpickler(pickle.Unpickler):
    stored: Stored

    def find_class(self, module: str, name: str) -> Any:
        pickled = self.stored.get(f"{module} {name}")
        if pickled is None or _loaded_class(module, name):
            return super().find_class(module, name)
        return _revived(pickled)


def loads(pickled: bytes, stored: Stored) -> Any:
    """Unpickle a value from the user's own result, with `stored` for classes that are not here.

    Like any unpickling, this may run any code.
    """
    unpickler = _Unpickler(io.BytesIO(pickled))
    unpickler.stored = stored
    try:
        return unpickler.load()
    except (ImportError, AttributeError) as failure:
        raise ValueError(f"a value's class is not here ({failure}): import or install it") from None


def install(stored: Stored) -> None:
    """Make a result's stored classes importable in this task, so that its values can be pickled."""
    for full_name, pickled in sorted(stored.items()):
        module, name = full_name.split(" ")
        if imported(module, name) is None:
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
        if imported(module, name) is None:
            define(module, name, _revived(pickled))


def define(module: str, name: str, item: object) -> None:
    """Set a class or a function as an attribute of a module, and create the module if need be."""
    package = module
    while package and package not in sys.modules:
        sys.modules[package] = ModuleType(package)
        setattr(sys.modules[package], user_code.SCRIPT_MARK, True)
        package = package.rpartition(".")[0]
    *outer, last = name.split(".")
    holder: Any = sys.modules[module]
    for part in outer:
        if not hasattr(holder, part):
            setattr(holder, part, ModuleType(part))
        holder = getattr(holder, part)
    setattr(holder, last, item)
