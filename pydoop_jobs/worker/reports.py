"""What the user is told of an exception in their job."""

import contextlib
import re
import traceback
from collections.abc import Mapping
from pathlib import Path

from pydoop_jobs.worker.hints import hint_for

PACKAGE = Path(__file__).parents[1]
MACHINERY = ("worker", "programs", "formats", "simulator", "runner")
HIDDEN = (*(str(PACKAGE / name) for name in MACHINERY), "<frozen ", contextlib.__file__)


def describe(failure: BaseException, doing: str) -> str:
    """The traceback, without the frames that only run the job."""
    summary = traceback.TracebackException.from_exception(failure)
    theirs = [frame for frame in summary.stack if not frame.filename.startswith(HIDDEN)]
    summary.stack = traceback.StackSummary.from_list(theirs)
    told = "".join(summary.format()).rstrip()[-24_000:]
    return f"the job failed while {doing}\n{told}{hint_for(str(failure))}"


def with_own_paths(report: str, folder: Path, origins: Mapping[str, str]) -> str:
    """A job runs from copies of its files."""
    copy = re.compile(rf'{re.escape(str(folder))}/([^/"]+)')
    return copy.sub(lambda found: origins.get(found[1], found[0]), report)
