"""What the user is told of an exception in their job."""

import contextlib
import traceback
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
MACHINERY = ("worker", "programs", "formats", "simulator")
HIDDEN = (*(str(PACKAGE / name) for name in MACHINERY), "<frozen ", contextlib.__file__)


def describe(failure: BaseException, doing: str) -> str:
    """The traceback, without the frames that only run the job."""
    summary = traceback.TracebackException.from_exception(failure)
    theirs = [frame for frame in summary.stack if not frame.filename.startswith(HIDDEN)]
    summary.stack = traceback.StackSummary.from_list(theirs)
    return f"the job failed while {doing}\n" + "".join(summary.format()).rstrip()[-24_000:]
