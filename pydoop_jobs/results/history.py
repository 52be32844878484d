"""Keeps a record of each run, by which results are listed and leftovers are found."""

import contextlib
import json
import posixpath
import secrets
import socket
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from hdfs_tools import events
from hdfs_tools.console import show
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import PRIVATE_FOLDER, Hdfs
from hdfs_tools.places import data_dir, whole_file
from pydoop_jobs.formats.manifest import Manifest
from pydoop_jobs.formats.result_folder import MARKER, ResultFolder
from pydoop_jobs.worker.tracebacks import JobFailed

RUNS = f"{PRIVATE_FOLDER}/runs"
UPLOADS = f"{PRIVATE_FOLDER}/uploads"
ARCHIVES = f"{PRIVATE_FOLDER}/archives"
UNNAMED = "pydoop-jobs-results"  # Handouts write to, and remove, folders such as `out`.
KEPT_FAILURES = 50
LONGEST_RUN = 7 * 24 * 3600


class Run(NamedTuple):
    """The record of one run of a job, stored in HDFS at its start: input, output and process."""

    id: str  # These sort by time.
    job: str
    input: str
    started: float
    output: str
    host: str
    pid: int

    @property
    def staging(self) -> str:
        """Return the hidden folder in which the run writes.

        It is beside the output, since HDFS cannot rename across encryption zones or mounts.
        """
        return posixpath.join(posixpath.dirname(self.output), f".{self.id}.staging")

    def record(self, hdfs: Hdfs) -> str:
        """Return the path in HDFS of the run's record."""
        return posixpath.join(hdfs.absolute(RUNS), f"{self.id}.json")

    def result(self, hdfs: Hdfs) -> ResultFolder | None:
        """Return the run's result, or None if the run failed or its output is gone or replaced."""
        result = ResultFolder(hdfs, self.output)
        return result if result.manifest.run == self.id else None

    def may_be_running(self) -> bool:
        """Return whether the run's process may be alive.

        On another machine only its age can tell.
        """
        if self.host != socket.gethostname():
            return time.time() - self.started < LONGEST_RUN
        return is_alive(self.pid, since=self.started)


def is_alive(pid: int, since: float) -> bool:
    """Return whether the process with this ID, started no later than `since`, is still running."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= since + 1
    except psutil.Error:
        return False


def runs(hdfs: Hdfs) -> Iterator[Run]:
    """Yield the stored record of each past run of a job, the latest first."""
    for status in reversed(hdfs.children(hdfs.absolute(RUNS))):
        if status.path.endswith(".json"):
            yield Run(**json.loads(hdfs.read(status.path)))


def results(hdfs: Hdfs) -> Iterator[tuple[Run, ResultFolder]]:
    """Return the runs whose results are still there, the latest first."""
    return ((run, result) for run in runs(hdfs) if (result := run.result(hdfs)))


def _last_run_file() -> Path:
    return data_dir() / "logs/last-run.json"


def failed_runs() -> dict[str, Path]:
    """Return the manifests of this machine's failed runs, by their IDs. The latest come first."""
    return {file.stem: file for file in sorted(data_dir().glob("logs/failed/*.json"), reverse=True)}


def remember(manifest: Manifest) -> None:
    """Save a run's manifest on this machine, for `report`. A failed job leaves nothing in HDFS."""
    with whole_file(_last_run_file()) as file:
        file.write(text := manifest.encode())
    if manifest.failure:
        (folder := data_dir() / "logs/failed").mkdir(exist_ok=True)
        with whole_file(folder / f"{manifest.run}.json") as file:
            file.write(text)
        for old in list(failed_runs().values())[KEPT_FAILURES:]:
            old.unlink(missing_ok=True)
        show(events.RunFailed(manifest.run))


def new_run_id() -> str:
    """Return an ID for a run that starts now. IDs sort by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}"


@contextlib.contextmanager
def remembering_unloadable(job: str) -> Iterator[None]:
    """Record a failed run if the job's file raises an exception on import, within the `with`."""
    try:
        yield
    except JobFailed as failure:
        manifest = Manifest(job=job, run=new_run_id(), started=time.time(), steps=[])
        manifest.failure = str(failure)
        with contextlib.suppress(OSError):
            remember(manifest)
        raise


def last_run() -> Manifest:
    """Return the manifest of the latest job on this machine, even if it failed."""
    if not _last_run_file().exists():
        raise UserError("no job has run yet")
    return Manifest.decode(_last_run_file().read_bytes())


def require_ours_alone(result: ResultFolder) -> None:
    """Raise UserError unless a folder holds one of our results and no other file."""
    if not result.is_ours_alone():
        raise UserError(
            f"{result.name} holds something other than a job's result, so it is not removed"
        )


def remove(result: ResultFolder) -> None:
    """Delete a result from HDFS, with its metadata unless a copy of the result needs that."""
    require_ours_alone(result)
    hdfs, run = result.hdfs, result.manifest.run
    record = posixpath.join(hdfs.absolute(RUNS), f"{run}.json")
    is_original = hdfs.status(record) and json.loads(hdfs.read(record))["output"] == result.path
    hdfs.delete(result.path, to_trash=True)
    if is_original:
        hdfs.delete(record)
    if is_original and not _has_copy(hdfs, "/" if hdfs.is_private else hdfs.home, run):
        hdfs.delete(result.side_folder, to_trash=True)


def _has_copy(hdfs: Hdfs, folder: str, run: str | None) -> bool:
    for child in hdfs.children(folder):
        if (marker := MARKER.search(child.path)) and marker["run"] == run:
            return True
        is_ours = posixpath.basename(child.path) == PRIVATE_FOLDER
        if child.isdir and not is_ours and _has_copy(hdfs, child.path, run):
            return True
    return False
