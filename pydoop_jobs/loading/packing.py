"""Packs what a job has in the caller's memory, and adds the user's modules that it needs."""

import importlib.util
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.formats import user_classes
from pydoop_jobs.job import Job
from pydoop_jobs.loading import module_changes, modules, user_code
from pydoop_jobs.loading.bundle import Bundle
from pydoop_jobs.loading.module_changes import Change, was_edited
from pydoop_jobs.loading.pickling import CannotTravel, Packer
from pydoop_jobs.loading.unpacking import Packed


def pack(
    bundle: Bundle,
    job: Job | None,
    settings: Mapping[str, Any],
    input_classes: Mapping[str, str],
    callers_modules: Mapping[str, ModuleType],
) -> Packed:
    """Pickle a job's objects and settings for its tasks, and add the modules they need to `bundle`.

    `job` is None for a job that is in files. Variables that were changed in `callers_modules` go
    along, and so do the classes of the input's pairs.
    """
    current = user_classes.loaded_now(input_classes)
    for_settings = Packer()
    pickled_settings = for_settings.pack(settings)
    compared: set[str] = set()
    changes: list[Change] = []
    while True:  # A changed value may need another module, which may have changes too.
        packer = Packer()
        objects = packer.pack((job, list(current.values()), changes))
        needed = packer.modules | for_settings.modules
        _add_user_modules(needed, bundle)
        imported = _imported_by_tasks(callers_modules, bundle)
        if job is None:  # A job in files means what the files say now.
            imported = {name for name in imported if not was_edited(sys.modules[name])}
        if imported == compared:
            break
        compared = imported
        changes = list(_that_can_travel(module_changes.changes_in(imported, bundle.folder), bundle))
    libraries = {name.partition(".")[0] for name in needed if not user_code.is_user_module(name)}
    return Packed(
        objects,
        pickled_settings,
        {name: pickled for name, pickled in input_classes.items() if name not in current},
        sorted(
            libraries & sys.modules.keys() - modules.NEVER_USER_MODULES - sys.stdlib_module_names
        ),
    )


def _add_user_modules(names: Collection[str], bundle: Bundle) -> None:
    """Copy the files of the named modules into the job's files, if they are the user's."""
    for name in filter(None, names):
        if name in sys.modules:
            file = user_code.file_of(sys.modules[name])
        else:  # A function imports it when it is called.
            spec = importlib.util.find_spec(name := name.partition(".")[0])
            file = (spec.origin if spec and spec.has_location else None) or ""
        if _is_importable(name, file):
            bundle.add_program(Path(file), name.count(".") + file.endswith("/__init__.py"))


def _is_importable(name: str, file: str) -> bool:
    """Return whether a module is the user's, and a task could import it by its name."""
    path = name.replace(".", "/")
    is_named_so = f"/{file}".endswith((f"/{path}.py", f"/{path}/__init__.py"))
    return is_named_so and user_code.is_user_file(file) and not user_code.is_script(name)


def _imported_by_tasks(loaded: Mapping[str, ModuleType], bundle: Bundle) -> set[str]:
    """Return the names of the loaded modules that tasks may import."""
    wanted = set(map(os.path.realpath, bundle.imported))
    files = {name: user_code.file_of(module) for name, module in loaded.items()}
    return {
        name
        for name, file in (files.items() if wanted else ())
        if _is_importable(name, file) and os.path.realpath(file) in wanted
        if sys.modules.get(name) is loaded[name]
    }


def _that_can_travel(changes: list[Change], bundle: Bundle) -> Iterator[Change]:
    """Yield the changed module variables that can be pickled, and raise UserError for others."""
    for change in changes:
        module = change.place[0]
        if "__code__" in change.place or _is_stale_definition(change):
            raise UserError(
                f"{change.name} differs from what its file now holds, and tasks import the file: "
                f"run importlib.reload({module}), and make the job again"
            )
        try:
            Packer().pack(change)
        except UserError as failure:
            if module_changes.differs_at_each_import(change, bundle.folder):
                continue
            cause = (
                str(failure).rpartition(": ")[2] if isinstance(failure, CannotTravel) else failure
            )
            raise UserError(
                f"{change.name} has changed since {module} was imported, and cannot go to the "
                f"job's tasks ({cause}): make that change in the mapper's or reducer's __init__, "
                f"or undo it with importlib.reload({module})"
            ) from None
        yield change


def _is_stale_definition(change: Change) -> bool:
    """Return whether a value is a class or a function that its module's file no longer defines."""
    names = (getattr(change.value, name, None) for name in ("__module__", "__qualname__"))
    return tuple(names) == (change.place[0], ".".join(change.place[1:]))
