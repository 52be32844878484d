"""On Hadoop each task is a new process, so it never sees what another left in a global."""

import copy
import sys
from typing import Any

from pydoop_jobs.job import Job

DATA = (type(None), bool, int, float, str, bytes, list, dict, set)


class Globals:
    """The plain data of the modules and classes of a job that was loaded from its file."""

    def __init__(self, job: Job) -> None:
        parts = [
            part for step in job.steps for part in (*step.mappers, step.combiner, step.reducer)
        ]
        classes = {part for part in parts if isinstance(part, type)}
        own = {kind for kind in classes if kind.__module__.endswith("_job")}
        self.first: list[tuple[object, str, Any]] = [
            (holder, name, _copied(value))
            for holder in {*own, *(sys.modules[kind.__module__] for kind in own)}
            for name, value in vars(holder).items()
            if isinstance(value, DATA) and not name.startswith("__")
        ]

    def restore(self) -> None:
        for holder, name, value in self.first:
            setattr(holder, name, _copied(value))


def _copied(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except TypeError:  # It holds a module or an open file.
        return copy.copy(value)
