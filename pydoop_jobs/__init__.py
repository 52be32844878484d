"""Pydoop jobs that run on Hadoop with one command."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from hdfs_tools.errors import UserError as JobError
from pydoop_jobs.job import Job, Scripts, Setting, Step
from pydoop_jobs.loading.finder import PydoopFinder

if TYPE_CHECKING:
    from pydoop_jobs.notebook import trace
    from pydoop_jobs.results.result import Result
    from pydoop_jobs.submitting import run

sys.meta_path.insert(0, PydoopFinder())

__all__ = ["Job", "JobError", "Result", "Scripts", "Setting", "Step", "run", "trace"]
_LOADED_LATER = {  # A task needs none of these.
    "run": "submitting",
    "Result": "results.result",
    "trace": "notebook",
    "load_ipython_extension": "notebook",
}


def _load_later(name: str) -> Any:
    if name not in _LOADED_LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LOADED_LATER[name]}"), name)


if not TYPE_CHECKING:  # A type checker would then accept any name.
    __getattr__ = _load_later
