"""Turns a failed job into a message that has the user's traceback, and none of Java's."""

import contextlib
import errno
import json
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from hdfs_tools.errors import BAD_INPUTS, BadInput, UserError, hadoops_cause, known_cause
from pydoop_jobs.worker.isolation import ProcessEnded

NEARLY_FULL = 4 << 20  # In free bytes.


def hadoop_failure(message: str, read_log: Callable[[], bytes], log: Path) -> UserError:
    """Return the error for a job that Hadoop failed.

    The local runner gives its cause only in its log.
    """
    if not message or message.endswith(": NA"):
        logged = read_log().decode(errors="replace")
        thrown = re.findall(r"^(?:Caused by: )?([\w.$]+(?:Exception|Error)\b.*)", logged, re.M)
        message = (thrown or logged.strip().splitlines() or ["its JVM was killed"])[-1]
    if not known_cause(message) and (launch := re.search(r"bytes of stderr :\s*(\S.*)", message)):
        message = f"a container did not start: {launch[1]}"
    return UserError(f"Hadoop could not run the job: {hadoops_cause(message)}\nIts log is {log}")


@contextlib.contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    """Replace any error within the `with` by "the disk is full", if the folder's disk is full."""
    try:
        yield
    except (UserError, OSError) as failure:
        is_full = getattr(failure, "errno", None) == errno.ENOSPC
        if not is_full and shutil.disk_usage(folder).free > NEARLY_FULL:
            raise
        raise UserError(
            f"the disk is full, which holds {folder}: make room, as with `clean`, or name a folder "
            "on a larger disk in PYDOOP_JOBS_HOME"
        ) from None


class TaskFailure(UserError):
    """A task attempt that failed, with what `describe` in PipesTask.java reports of it."""

    def __init__(
        self, attempt: str, report: str, status: str, hung: str, reading: str, log: str, java: str
    ) -> None:
        super().__init__(attempt)
        self.attempt, self.report, self.log = attempt, report, log
        self.status, self.hung, self.java = status, hung, java
        self.reading = reading.partition("\0")[0]

    @property
    def is_certain(self) -> bool:
        """Return whether retrying the task is pointless, as when the job's code raised an error."""
        is_over_quota = "quota of" in (known_cause(self.java) or "")
        return bool(self.report or self.hung or self.has_old_libraries or is_over_quota)

    @property
    def has_old_libraries(self) -> bool:
        """Return whether the task failed because the node's C or C++ library is too old."""
        lacking = r"version `(GLIBC|GLIBCXX|CXXABI)_[\d.]+' not found"
        return re.search(lacking, self.report + self.log) is not None

    @property
    def lacks_python(self) -> bool:
        """Return whether the node has no Python, or not the one that the job was built for."""
        return re.match(r"cannot start python3|the node \S+ has Python", self.report) is not None

    def explained(self, inputs: str) -> UserError:
        """Return the error to show the user. It names `inputs` if the task's file is not known."""
        if self.report.startswith('["'):
            kind, *place = json.loads(self.report)
            return BAD_INPUTS.get(kind, BadInput)(*place)
        where = f"Input: {self.reading or inputs}"
        if self.report:
            return UserError(f"{self.report}\n{where}")
        if self.hung:
            what = f"a task hung: it {self.hung}"
        elif self.status:
            what = str(ProcessEnded(int(self.status)))
        else:
            return UserError(f"Hadoop could not run a task: {hadoops_cause(self.java)}\n{where}")
        return UserError("\n".join([what, *self.log.strip().splitlines()[-30:], where]))
