"""What the user is told of an exception in their job."""

import contextlib
import traceback
from pathlib import Path

OURS = (
    str(Path(__file__).parent),
    str(Path(__file__).parents[1] / "programs"),
    "<frozen ",
    contextlib.__file__,
)


def describe(failure: BaseException, doing: str) -> str:
    """The traceback from the job's first frame on."""
    summary = traceback.TracebackException.from_exception(failure)
    theirs = [frame for frame in summary.stack if not frame.filename.startswith(OURS)]
    summary.stack = traceback.StackSummary.from_list(theirs)
    return f"the job failed while {doing}\n" + "".join(summary.format()).rstrip()[-24_000:]
