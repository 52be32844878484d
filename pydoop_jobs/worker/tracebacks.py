"""Formats an exception in a user's job, with our frames left out and the user's paths put in."""

import contextlib
import pickle
import re
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.worker.hints import hint_for

PACKAGE = Path(__file__).parents[1]
MACHINERY = ("worker", "programs", "loading", "styles", "formats", "engines", "runner")
HIDDEN = (*(str(PACKAGE / name) for name in MACHINERY), "<frozen ", contextlib.__file__)


class JobFailed(UserError):
    """An error for an exception in the user's job code. Its text is the traceback to show."""

    def __init__(self, report: str, failure: BaseException | bytes | None = None) -> None:
        """Keep the report, and in `failure` the original exception or its pickle."""
        super().__init__(report)
        self.failure = failure

    def __reduce__(self) -> tuple[Any, ...]:
        is_live = isinstance(self.failure, BaseException)
        return JobFailed, (*self.args, _with_traceback(self.failure) if is_live else self.failure)

    def original(self) -> BaseException:
        """Return the exception that the job's code raised, or this error if unpickling fails."""
        if isinstance(self.failure, BaseException):
            return self.failure
        try:
            return pickle.loads(self.failure or b"")
        except Exception:
            return self


def _with_traceback(failure: Any) -> bytes | None:
    import cloudpickle
    from tblib import pickling_support

    pickling_support.install(failure)
    try:
        return cloudpickle.dumps(failure)
    except Exception:
        return None


def describe(failure: BaseException, doing: str) -> str:
    """Return a message with what the task was `doing`, and the traceback without our frames."""
    summary = traceback.TracebackException.from_exception(failure)
    theirs = [frame for frame in summary.stack if not frame.filename.startswith(HIDDEN)]
    summary.stack = traceback.StackSummary.from_list(theirs)
    shown = "".join(summary.format()).rstrip()[-24_000:]
    return f"the job failed while {doing}\n{shown}{hint_for(str(failure))}"


def with_user_paths(report: str, folder: Path, origins: Mapping[str, str]) -> str:
    """Return a failure's report with the user's paths in place of those of the task's copies."""
    copy = re.compile(rf'{re.escape(str(folder))}/([^/"]+)')
    return copy.sub(lambda found: origins.get(found[1], found[0]), report)


def point_at_user_files(failure: BaseException, folder: Path, origins: Mapping[str, str]) -> None:
    """Give an exception's traceback the user's own files, since the task's copies will be gone."""
    from tblib import Traceback

    raised: BaseException | None = failure
    seen = set()
    while raised and raised.__traceback__ and id(raised) not in seen:
        seen.add(id(raised))
        level = whole = Traceback(raised.__traceback__)
        while level:
            code = level.tb_frame.f_code
            code.co_filename = with_user_paths(code.co_filename, folder, origins)
            level = level.tb_next
        raised.__traceback__ = whole.as_traceback()
        raised = raised.__cause__ or raised.__context__


def places_in(report: str) -> list[tuple[str, int]]:
    """Return the files and lines of code that a failure's report names."""
    found = re.findall(r'(?:File "|^)([^"\n]+\.py)"?, line (\d+)', report)
    return [(file, int(line)) for file, line in found]
