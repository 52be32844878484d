"""Defines the request that `grade` sends to the process in which a submission runs."""

import pickle
from pathlib import Path
from typing import Any, NamedTuple

from pydoop_jobs.grading.cases import Rules
from pydoop_jobs.grading.entries import Entry


class Request(NamedTuple):
    """A student's program and the cases to run it on, with paths as its sandbox sees them."""

    entry: Entry
    rules: Rules
    cases: list[Path]
    packages: list[Path]  # Folders to import from.
    restrictions: dict[str, Any] | None  # The arguments of `restrictions.enter`.
    disk: int  # The largest file that it may write.

    def encode(self) -> bytes:
        """Pickle the request. Answers come back as JSON, since a student could forge a pickle."""
        return pickle.dumps(self)

    @staticmethod
    def decode(data: bytes) -> "Request":
        """Return the request that `encode` made some bytes of."""
        return pickle.loads(data)
