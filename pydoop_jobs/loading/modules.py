"""Finds and imports a job's Python modules, and keeps them apart from another job's."""

import ast
import functools
import importlib
import importlib.machinery
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, ModuleType

from hdfs_tools.errors import UserError
from hdfs_tools.text import WIDE_MARKS
from pydoop_jobs.loading.user_code import is_user_module

NEVER_USER_MODULES = {"pydoop", "pydoop_jobs", "hdfs_tools", "__main__", "__mp_main__"}
BUILT_IN = Path(__file__).parents[1] / "jobs"
JOB_SUFFIX = "_job"
# Held while a job's modules, its `sys.path` or its working folder are in force.
IMPORTING = threading.RLock()
os.register_at_fork(after_in_child=IMPORTING._at_fork_reinit)  # type: ignore[attr-defined]


def _imports(file: Path) -> list[ast.Import | ast.ImportFrom]:
    return _imports_in(file.read_bytes())


@functools.lru_cache(256)
def _imports_in(source: bytes) -> list[ast.Import | ast.ImportFrom]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # Importing it will say so, if it matters.
        return []
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def imported_names(file: Path) -> Iterator[str]:
    """Yield the top-level modules that a file imports, without running it."""
    return names_imported_by(file.read_bytes())


def names_imported_by(source: bytes) -> Iterator[str]:
    """Yield the top-level modules that some Python code imports."""
    for node in _imports_in(source):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif node.module and not node.level:
            yield node.module.partition(".")[0]


def files_imported_by(file: Path, root: Path) -> set[Path]:
    """Return a Python file and all the files under `root` that it imports, directly or not."""
    found, waiting = set(), [file]
    while waiting:
        if (importer := waiting.pop()) in found or not importer.is_file():
            continue
        found.add(importer)
        paths = [importer.with_suffix("")]
        for node in _imports(importer):
            start = root
            if isinstance(node, ast.ImportFrom):
                start = importer.parents[: node.level][-1] if node.level else root
                start = start.joinpath(*(node.module or "").split("."))
            paths += [start.joinpath(*alias.name.split(".")) for alias in node.names]
        for path in {each for named in paths for each in (named, *named.parents)}:
            if root in path.parents and path.relative_to(root).parts[0] not in NEVER_USER_MODULES:
                waiting += [path / "__init__.py", path.with_name(f"{path.name}.py")]
    return found


def package_depth(file: Path) -> int:
    """Return how many packages enclose a file, or 0 if the file does not import from them."""
    depth = relative = max((getattr(node, "level", 0) for node in _imports(file)), default=0)
    while depth + 1 < len(file.parents) and (file.parents[depth] / "__init__.py").exists():
        depth += 1
    by_name = (
        depth and file.parents[depth - 1].name in set(imported_names(file)) - NEVER_USER_MODULES
    )
    return min(depth, len(file.parents) - 1) if relative or by_name else 0


def local_module_names(folder: Path) -> set[str]:
    """Return the module names that a folder's entries could have, less Python's and ours."""
    names = {name.removesuffix(".py") for name in os.listdir(folder)} if folder.exists() else set()
    return names - NEVER_USER_MODULES - sys.stdlib_module_names


def refuse_wide(name: str, code: bytes) -> bytes:
    """Return a source file's bytes unchanged. Raise UserError if they are UTF-16."""
    if code.startswith(tuple(WIDE_MARKS)):
        raise UserError(f"{name} is saved as UTF-16, which Notepad calls Unicode: save it as UTF-8")
    return code


@functools.lru_cache(64)
def _compiled(source: bytes, path: str) -> CodeType:
    return compile(refuse_wide(os.path.basename(path), source), path, "exec", dont_inherit=True)


def compile_file(path: str) -> CodeType:
    """Return a Python file's compiled code. It is compiled again only if it has changed."""
    with open(path, "rb", buffering=0) as file:
        return _compiled(file.read(), path)


def import_job(folder: Path, inner: Path, **in_scope: object) -> ModuleType:
    """Run a job's Python file as a new module, and return it. `inner` is its relative path."""
    *packages, _ = inner.parts
    # A job called numbers.py must not hide Python's own.
    name = ".".join([*packages, inner.stem]) if packages else f"{inner.stem}{JOB_SUFFIX}"
    if packages:
        importlib.import_module(".".join(packages))
    path = os.path.join(folder, inner)
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__package__ = path, ".".join(packages)
    module.__spec__ = importlib.machinery.ModuleSpec(name, None, origin=path)
    vars(module).update(in_scope)
    if inner.suffix == ".pyc":
        importlib.machinery.SourcelessFileLoader(name, path).exec_module(module)
    else:
        exec(compile_file(path), vars(module))
    return module


def _loaded(names: set[str]) -> list[str]:
    return [name for name in list(sys.modules) if name.partition(".")[0] in names]


def _place(name: str) -> Path:
    module = vars(sys.modules[name]) if sys.modules[name] else {}
    return Path(module.get("__file__") or next(iter(module.get("__path__", ())), "/"))


def _lies_in(name: str, folder: Path) -> bool:
    top = name.partition(".")[0]
    return _place(name) == folder / f"{top}.py" or _place(name).is_relative_to(folder / top)


def loaded_from(folder: Path) -> list[str]:
    """Return the names of the modules that have been imported from a job's folder."""
    jobs = [name for name in list(sys.modules) if name.endswith(JOB_SUFFIX)]
    local = [name for name in _loaded(local_module_names(folder)) if _lies_in(name, folder)]
    return list({*local, *(name for name in jobs if _place(name).parent == folder)})


@contextmanager
def kept_apart(folder: Path) -> Iterator[None]:
    """Isolate the imports of a job's folder within the `with`, and restore `sys.path` after.

    Other user modules of the same names are hidden meanwhile, and the job's are forgotten
    afterwards. Only one thread at a time may be inside.
    """
    with IMPORTING:
        here = {
            name
            for name in local_module_names(folder)
            if (folder / f"{name}.py").exists() or any((folder / name).glob("*.py"))
        }
        others = [name for name in _loaded(here) if not _lies_in(name, folder)]
        hidden = {n: sys.modules.pop(n) for n in others if is_user_module(n)}
        before, path = set(sys.modules), list(sys.path)
        importlib.invalidate_caches()
        try:
            yield
        finally:
            for name in loaded_from(folder):
                if name not in before and not name.endswith(
                    JOB_SUFFIX
                ):  # A pair may need its class.
                    del sys.modules[name]
            sys.modules.update(hidden)
            sys.path[:] = path
