"""The record of each run, which is how results are listed and leftovers found."""

import json
import posixpath
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import OWN_FOLDER, Hdfs
from hdfs_tools.places import data_dir
from pydoop_jobs.formats.result_folder import ResultFolder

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

    def result(self, hdfs: Hdfs) -> ResultFolder | None:
        """None if the run failed, or its result was removed or replaced."""
        result = ResultFolder(hdfs, self.output)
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


def last_run_file() -> Path:
    """What the latest job did, whether or not it succeeded."""
    return data_dir() / "logs/last-run.json"


def last_run() -> dict[str, Any]:
    if not last_run_file().exists():
        raise UserError("no job has run yet")
    return json.loads(last_run_file().read_bytes())


def remove(hdfs: Hdfs, path: str, run: str) -> None:
    """A result, with all that is kept of it, unless it has been moved or replaced."""
    result = ResultFolder(hdfs, path)
    if result.manifest.get("run") == run:
        for doomed in (
            path,
            result.side_folder,
            posixpath.join(hdfs.absolute(RUNS), f"{run}.json"),
        ):
            hdfs.delete(doomed)
