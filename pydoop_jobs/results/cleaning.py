"""Frees what can be made again. No result and no book is touched."""

import posixpath
import re
import shutil
import time
from pathlib import Path

from hdfs_tools.console import say
from hdfs_tools.hdfs import Hdfs
from pydoop_jobs.formats.result_folder import MARKER, SIDE_DATA
from pydoop_jobs.results import history

DRAFT = re.compile(r"/\.[0-9a-f]{12}\.partial$")
DRAFT_SECONDS = 3600  # A younger one may belong to an upload that is under way.


def clean(hdfs: Hdfs, scratch_root: Path) -> int:
    """Delete cached uploads and the leftovers of dead runs, and return the number of bytes freed.

    The metadata of removed results goes too, but only in the sandbox, where all copies can be
    found.
    """
    doomed, busy = [], False
    side_data = hdfs.children(hdfs.absolute(SIDE_DATA))
    for run in history.runs(hdfs):
        if run.result(hdfs):
            doomed.append(run.staging)
        elif run.may_be_running():
            busy = True
        else:
            doomed += [run.staging, run.record(hdfs)]
    if busy:
        say("A job is running, so the cached uploads stay")
    else:
        doomed += [hdfs.absolute(history.UPLOADS), hdfs.absolute(history.ARCHIVES)]
    everything = hdfs.children("/" if hdfs.is_private else hdfs.home, recursive=True)
    if hdfs.is_private and not busy:
        used = {marker["run"] for status in everything if (marker := MARKER.search(status.path))}
        doomed += [side.path for side in side_data if posixpath.basename(side.path) not in used]
    for status in everything:
        if (
            DRAFT.search(status.path)
            and time.time() - status.modification_time / 1e3 > DRAFT_SECONDS
        ):
            doomed.append(status.path)
    freed = 0
    for path in doomed:
        if hdfs.status(path):
            freed += hdfs.size(path)
            hdfs.delete(path)
    for folder in scratch_root.glob("run-*"):
        if not history.is_alive(int(folder.name.split("-")[1]), since=folder.stat().st_mtime):
            freed += sum(file.lstat().st_size for file in folder.rglob("*") if file.is_file())
            shutil.rmtree(folder, ignore_errors=True)
    return freed
