"""The record of each run, which is how results are listed and leftovers found."""

import json
import posixpath
import socket
import time
from collections.abc import Iterator
from typing import NamedTuple

from hdfs_tools.hdfs import OWN_FOLDER, Hdfs
from pydoop_jobs.results.result import Result

RUNS = f"{OWN_FOLDER}/runs"
UPLOADS = f"{OWN_FOLDER}/uploads"
ARCHIVES = f"{OWN_FOLDER}/archives"
LONGEST_RUN = 7 * 24 * 3600


class Run(NamedTuple):
    id: str  # These sort by time.
    job: str
    input: str
    started: float
    output: str
    host: str
    pid: int

    @property
    def staging(self) -> str:
        """Beside the output, since HDFS cannot rename across encryption zones or mounts."""
        return posixpath.join(posixpath.dirname(self.output), f".{self.id}.staging")

    def record(self, hdfs: Hdfs) -> str:
        return posixpath.join(hdfs.absolute(RUNS), f"{self.id}.json")

    def result(self, hdfs: Hdfs) -> Result | None:
        """None if the run failed, or its result was removed or replaced."""
        result = Result(hdfs, self.output)
        return result if result.manifest.get("run") == self.id else None

    def may_be_running(self) -> bool:
        if self.host != socket.gethostname():
            return time.time() - self.started < LONGEST_RUN
        return is_alive(self.pid, since=self.started)


def is_alive(pid: int, since: float) -> bool:
    """A process that began later has only inherited the number."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= since + 1
    except psutil.Error:
        return False


def runs(hdfs: Hdfs) -> Iterator[Run]:
    """The latest first."""
    for status in reversed(hdfs.children(hdfs.absolute(RUNS))):
        if status.path.endswith(".json"):
            yield Run(**json.loads(hdfs.read(status.path)))
