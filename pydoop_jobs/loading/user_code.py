"""Tells the user's own code from a library's, Python's and ours."""

import functools
import os
import re
import sys
from types import ModuleType

MAIN = ("__main__", "__mp_main__")  # A process that `multiprocessing` spawned has the second.
SCRIPT_MARK = "__pydoop_jobs_script__"  # An attribute of a task's stand-in for a script.
_PROJECT = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
# Where pip installs, and the builds in our cache, which end in their hashes.
_INSTALLED = re.compile(r"/(site-packages|dist-packages|(pydoop|packages)-[\w.-]*[0-9a-f]{16})/")


@functools.cache
def _library_folders() -> tuple[str, ...]:
    """Return the folders of Python, of this project, and of the libraries sent to a task's node."""
    sent = os.environ.get("PYDOOP_JOBS_PATH", "").split(":")
    users = map(os.path.abspath, os.environ.get("PYTHONPATH", "").split(":"))
    folders = {os.path.dirname(os.__file__), f"{_PROJECT}/pydoop_jobs", f"{_PROJECT}/hdfs_tools"}
    return tuple(f"{folder}/" for folder in folders | (set(filter(None, sent)) - set(users)))


def is_user_file(file: str) -> bool:
    """Return whether a file of code is the user's. A notebook's cell counts as one."""
    return not file.startswith(("<frozen", *_library_folders())) and not _INSTALLED.search(file)


def file_of(module: object) -> str:
    """Return a module's file, or a namespace package's folder, without running any of its code."""
    names = getattr(module, "__dict__", {})
    return names.get("__file__") or next((f"{x}/" for x in names.get("__path__") or ()), "")


def is_script(name: str) -> bool:
    """Return whether a loaded module is one that no task imports, so its classes travel by value.

    That is the main script or notebook, or a test module, whose code pytest has rewritten.
    """
    names = getattr(sys.modules.get(name), "__dict__", {})
    is_test = "@pytest_ar" in names and is_user_file(names.get("__file__") or "")
    return name in MAIN or is_test or SCRIPT_MARK in names


def is_user_module(name: str) -> bool:
    """Return whether a loaded module is the user's: a script, a job's file or a helper."""
    file = file_of(sys.modules.get(name))
    return is_script(name) or (bool(file) and is_user_file(file))


def user_modules() -> dict[str, ModuleType]:
    """Return each loaded module of the user's, by its name."""
    return {name: module for name, module in list(sys.modules.items()) if is_user_module(name)}
