"""Finds what the caller has changed in their own modules, which a task imports afresh.

A new Python imports the same modules, and gives a digest of each value in them. A value whose
digest differs in the caller goes to the tasks. Locks, open files and random generators have no
state in a digest, so each task keeps those of its own import.
"""

import copyreg
import hashlib
import importlib
import importlib.util
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from pydoop_jobs.loading import user_code

Place = tuple[str, ...]  # A module's name, and the attributes that lead from it to a value.
CELL = "<cell {}>"  # In a place, a variable that a function has from the function around it.
FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__")
_baselines: dict[object, dict[Place, str]] = {}  # By the modules' names and their files' stamps.


class Change(NamedTuple):
    """A variable in one of the user's modules that was changed or deleted after its import."""

    place: Place
    value: Any = None
    is_deleted: bool = False

    @property
    def name(self) -> str:
        """Return the changed variable's dotted name, such as `helpers.LIMIT`."""
        return ".".join(step for step in self.place if not step.startswith(("__", "<")))

    def apply(self) -> None:
        """Repeat the change in this process: import the module, then set or delete the variable."""
        module, *steps, last = self.place
        holder: Any = importlib.import_module(module)
        for step in steps:
            holder = _parts_of(holder)[step]
        if self.is_deleted:
            delattr(holder, last)
        else:
            setattr(holder, last, self.value)


def is_random_generator(item: object) -> bool:
    """Return whether an object is one of Python's or NumPy's random generators."""
    kinds: list[type] = [sys.modules["random"].Random] if "random" in sys.modules else []
    if numpy_random := sys.modules.get("numpy.random"):
        kinds += [numpy_random.Generator, numpy_random.RandomState, numpy_random.BitGenerator]
    return isinstance(item, tuple(kinds))


class _Digester(pickle.Pickler):
    """Pickles a value into a hash, in the same way in any process."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        super().__init__(self, 5)

    def write(self, data: Any) -> None:
        self.hash.update(data.raw() if isinstance(data, pickle.PickleBuffer) else data)

    def persistent_id(self, item: Any) -> Any:
        # A set's order follows the hash seed, and whether equal texts are one object is chance.
        if type(item) is str:
            return item.encode(errors="surrogatepass")
        if not isinstance(item, set | frozenset):
            return None
        members = (repr(each) if type(each) in (str, bytes, int) else digest(each) for each in item)
        return hashlib.sha256("\n".join(sorted(members)).encode()).digest()

    def reducer_override(self, item: Any) -> Any:
        if item is str:
            return NotImplemented
        if isinstance(item, CodeType):
            return str, (item.co_code, item.co_consts, item.co_names, item.co_varnames)
        if (
            isinstance(item, FunctionType) and "<" in item.__qualname__
        ):  # It has no name of its own.
            return str, (item.__code__, item.__defaults__)
        if isinstance(item, staticmethod | classmethod | property):
            return str, tuple(_parts_of(item).values())
        if isinstance(item, type | FunctionType | ModuleType):
            return str, (
                getattr(item, "__module__", ""),
                getattr(item, "__qualname__", item.__name__),
            )
        try:
            reduce = copyreg.dispatch_table.get(type(item), lambda item: item.__reduce_ex__(5))
            parts = type(item).__name__ if is_random_generator(item) else reduce(item)
        except Exception:
            parts = type(item).__name__
        if isinstance(parts, str):
            return str, (parts,)
        make, arguments, state, items, entries = [*parts, None, None, None][:5]
        return str, (make, arguments), [state, list(items or ()), list(entries or ())]


def digest(value: object) -> str:
    """Return a hash of a value that is the same for equal values, in any Python process."""
    digester = _Digester()
    try:
        digester.dump(value)
    except Exception:  # As when it is nested too deeply.
        return type(value).__name__
    return digester.hash.hexdigest()


def _parts_of(holder: Any) -> dict[str, Any]:
    """Return the values that a module, a class, a function or a function's cell holds."""
    if isinstance(holder, staticmethod | classmethod):
        return {"__func__": holder.__func__}
    if isinstance(holder, property):
        return {"fget": holder.fget}
    names = getattr(holder, "__dict__", {})
    parts = {
        name: value
        for name, value in list(names.items())
        if not name.startswith(("__", "_abc_")) or isinstance(value, FunctionType)
    }
    if isinstance(holder, FunctionType):
        parts |= {name: getattr(holder, name) for name in FUNCTION_PARTS}
        parts |= {CELL.format(at): cell for at, cell in enumerate(holder.__closure__ or ())}
    elif type(holder).__name__ == "cell":
        try:
            return {"cell_contents": holder.cell_contents}
        except ValueError:  # The variable has no value yet.
            return {}
    return parts


def _values_in(holder: Any, place: Place, seen: set[int]) -> Iterator[tuple[Place, Any]]:
    """Yield each value in a module, also those inside the module's own classes and functions."""
    for name, value in _parts_of(holder).items():
        is_wrapper = isinstance(value, staticmethod | classmethod | property)
        is_wrapper |= type(value).__name__ in ("cell", "_lru_cache_wrapper")
        is_defined_here = isinstance(value, type | FunctionType) and value.__module__ == place[0]
        if not isinstance(value, ModuleType) or value.__name__ != f"{place[0]}.{name}":
            yield (*place, name), value
        if (is_wrapper or is_defined_here) and id(value) not in seen:
            yield from _values_in(value, (*place, name), seen | {id(value)})


def _values(modules: Collection[str]) -> dict[Place, Any]:
    found = (_values_in(sys.modules[name], (name,), set()) for name in modules)
    return {place: value for values in found for place, value in values}


def _fresh_digests(modules: Sequence[str], bundle: Path) -> dict[Place, str]:
    """Import some modules in a new Python, and return a digest of each value in them."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "work")).mkdir()
        for file in bundle.iterdir():
            (folder / file.name).symlink_to(file)
        answer = Path(scratch, "digests")
        request = json.dumps([list(map(os.path.abspath, sys.path)), modules, str(answer)])
        subprocess.run(
            [sys.executable, "-B", "-P", "-m", __name__],
            input=request.encode(),
            cwd=folder,
            capture_output=True,
            check=False,
        )
        found = json.loads(answer.read_bytes()) if answer.exists() else []
    return {tuple(place): text for place, text in found}


def _stamp(name: str) -> tuple[str, str, int, int]:
    status = os.stat(file := user_code.file_of(sys.modules[name]))
    return name, file, status.st_size, status.st_mtime_ns


def was_edited(module: ModuleType) -> bool:
    """Return whether a module's file has changed since it was imported, judging by its `.pyc`."""
    try:
        with open(importlib.util.cache_from_source(file := user_code.file_of(module)), "rb") as pyc:
            header, status = pyc.read(16), os.stat(file)
    except OSError:
        return False
    stamp = b"".join(int(x).to_bytes(4, "little") for x in (0, status.st_mtime, status.st_size))
    return header[4:] != stamp


def changes_in(modules: Collection[str], bundle: Path) -> list[Change]:
    """Return the variables of some loaded modules that differ from those of a fresh import."""
    names = sorted(modules)
    if not names:
        return []
    if not _baselines.get(stamps := tuple(map(_stamp, names))):
        _baselines[stamps] = _fresh_digests(names, bundle)
    fresh = _baselines[stamps]
    imported = {place[0] for place in fresh}  # A task will say why any other cannot be imported.
    now = _values(imported)
    changes = {x: Change(x, value) for x, value in now.items() if digest(value) != fresh.get(x)}
    changes |= {place: Change(place, is_deleted=True) for place in fresh.keys() - now.keys()}
    return [
        changes[place]
        for place in sorted(changes)
        if len(place) > 1 and not any(place[:end] in changes for end in range(2, len(place)))
    ]


def differs_at_each_import(change: Change, bundle: Path) -> bool:
    """Return whether a variable gets a new value at every import, as a timestamp would."""
    modules = [change.place[0]]
    one, other = (_fresh_digests(modules, bundle).get(change.place) for _ in range(2))
    return one != other


def _main() -> None:
    """Import the modules that standard input names, and write the digests of their values."""
    sys.path[:], modules, answer = json.load(sys.stdin)
    found: list[tuple[Place, str]] = []
    for name in modules:
        try:
            importlib.import_module(name)
        except BaseException:
            continue
        found.append(((name,), ""))
    found += [(place, digest(x)) for place, x in _values([x for (x,), _ in found]).items()]
    Path(answer).write_text(json.dumps(found))
    os._exit(0)  # A thread that a module has started must not keep us waiting.


if __name__ == "__main__":
    _main()
