"""A job's own modules: which they are, and how they are kept from another job's."""

import ast
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from hdfs_tools.errors import UserError
from hdfs_tools.text import WIDE_MARKS
from pydoop_jobs.formats import unpickling

NEVER_OWN = {"pydoop", "pydoop_jobs", "hdfs_tools", "__main__"}


def _imports(file: Path) -> list[ast.Import | ast.ImportFrom]:
    try:
        nodes = ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):  # Importing it will say so, if it matters.
        return []
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def imported_names(file: Path) -> Iterator[str]:
    for node in _imports(file):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif node.module and not node.level:
            yield node.module.partition(".")[0]


def package_depth(file: Path) -> int:
    """How many packages hold the file, or 0 if it does not import from them."""
    depth = relative = max((getattr(node, "level", 0) for node in _imports(file)), default=0)
    while depth + 1 < len(file.parents) and (file.parents[depth] / "__init__.py").exists():
        depth += 1
    by_name = depth and file.parents[depth - 1].name in set(imported_names(file)) - NEVER_OWN
    return min(depth, len(file.parents) - 1) if relative or by_name else 0


def own_names(folder: Path) -> set[str]:
    names = {name.removesuffix(".py") for name in os.listdir(folder)} if folder.exists() else set()
    return names - NEVER_OWN - sys.stdlib_module_names


def refuse_wide(name: str, code: bytes) -> bytes:
    if code.startswith(tuple(WIDE_MARKS)):
        raise UserError(f"{name} is saved as UTF-16, which Notepad calls Unicode: save it as UTF-8")
    return code


def import_job(folder: Path, inner: Path, **in_scope: object) -> ModuleType:
    """`inner` is the file's path in the folder. It is read afresh each time."""
    *packages, _ = inner.parts
    # A job called numbers.py must not hide Python's own.
    name = ".".join([*packages, inner.stem]) if packages else f"{inner.stem}_job"
    if packages:
        importlib.import_module(".".join(packages))
    loader = importlib.machinery.SourceFileLoader(name, path := str(folder / inner))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module).update(in_scope)
    if inner.suffix == ".pyc":
        importlib.machinery.SourcelessFileLoader(name, path).exec_module(module)
    else:
        exec(
            loader.source_to_code(refuse_wide(inner.name, loader.get_data(path)), path),
            vars(module),
        )
    mine = {n.partition(".")[0] for n in _loaded(own_names(folder)) if _lies_in(n, folder)}
    unpickling.own_packages |= {name.partition(".")[0], *mine}
    return module


def _loaded(names: set[str]) -> list[str]:
    return [name for name in list(sys.modules) if name.partition(".")[0] in names]


def _place(name: str) -> Path:
    module = vars(sys.modules[name]) if sys.modules[name] else {}
    return Path(module.get("__file__") or next(iter(module.get("__path__", ())), "/"))


def _lies_in(name: str, folder: Path) -> bool:
    top = name.partition(".")[0]
    return _place(name) == folder / f"{top}.py" or _place(name).is_relative_to(folder / top)


@contextmanager
def kept_apart(folder: Path) -> Iterator[dict[str, ModuleType]]:
    """Within it, the folder's modules hide any namesakes. After it, they are forgotten.

    The dict that it gives has them then.
    """
    names = own_names(folder)
    here = {
        name
        for name in names
        if (folder / f"{name}.py").exists() or any((folder / name).glob("*.py"))
    }
    others = [name for name in _loaded(here) if not _lies_in(name, folder)]
    hidden = {n: sys.modules.pop(n) for n in others if "site-packages" not in _place(n).parts}
    before, path, own = set(sys.modules), list(sys.path), set(unpickling.own_packages)
    importlib.invalidate_caches()
    forgotten: dict[str, ModuleType] = {}
    try:
        yield forgotten
    finally:
        for name in _loaded(own_names(folder) | unpickling.own_packages - own):
            if _lies_in(name, folder) or name.endswith("_job"):
                forgotten[name] = sys.modules[name]
        for name in [name for name in forgotten if name not in before and _lies_in(name, folder)]:
            del sys.modules[name]
        sys.modules.update(hidden)
        sys.path[:] = path
        unpickling.own_packages.intersection_update(own)
