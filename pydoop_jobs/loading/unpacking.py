"""Unpickles, in a task, the objects that `packing.py` pickled on the client."""

import io
import linecache
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydoop_jobs.formats import user_classes
from pydoop_jobs.job import Job
from pydoop_jobs.loading.user_code import MAIN


class Packed(NamedTuple):
    """The pickled objects and settings that a job takes from its caller's memory to its tasks."""

    objects: bytes  # The job if it is not in a file, the caller's classes, and module changes.
    settings: bytes  # These are loaded after a job's file, which may have their classes.
    input_classes: Mapping[str, str]  # Those of the input's pairs that the caller does not have.
    libraries: list[str]  # The installed packages that the pickles import.


def unpack(packed: bytes) -> Any:
    """Unpickle the objects that `Packer.pack` pickled on the client."""
    unpickler = pickle.Unpickler(io.BytesIO(packed))
    item = unpickler.load()
    script_globals, sources = unpickler.load()
    # A pickle finds these by name, when an object is emitted or a function goes to a `Pool`.
    sys.modules.setdefault(MAIN[1], sys.modules["__main__"])
    for each in script_globals:
        user_classes.define(each.__module__, each.__name__, each)
    for name, lines in sources.items():  # For tracebacks.
        linecache.cache[name] = (0, None, lines, name)
    return item


def unpack_objects(objects: bytes, folder: Path) -> Job | None:
    """Load the caller's classes and changed module variables, and return any job among them."""
    sys.path.insert(0, str(folder))
    job, _classes, changes = unpack(objects)
    for change in changes:
        change.apply()
    return job
