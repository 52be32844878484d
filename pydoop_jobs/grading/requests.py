"""What `grade` tells the process in which a submission runs."""

import pickle
from pathlib import Path
from typing import Any, NamedTuple

from pydoop_jobs.grading.cases import Rules
from pydoop_jobs.grading.entries import Entry


class Request(NamedTuple):
    """An entry and its cases, with the paths that they have inside the confinement."""

    entry: Entry
    rules: Rules
    cases: list[Path]
    packages: list[Path]  # Folders to import from.
    restrictions: dict[str, Any] | None  # The arguments of `restrictions.enter`.
    disk: int  # The largest file that it may write.

    def encode(self) -> bytes:
        """Return the request as bytes. Only this direction may use pickle."""
        return pickle.dumps(self)

    @staticmethod
    def decode(data: bytes) -> "Request":
        """Return the request that `encode` made some bytes of."""
        return pickle.loads(data)
