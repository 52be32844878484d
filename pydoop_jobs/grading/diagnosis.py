"""Classifies an exception from a student's program, by its type and never by our wording."""

import difflib
import re
import traceback
from pathlib import Path

from hdfs_tools.errors import BadInput, UserError
from pydoop_jobs.grading.faults import Failure, Kind
from pydoop_jobs.loading.user_code import is_user_file
from pydoop_jobs.styles.classes import UnclearJob
from pydoop_jobs.styles.streaming.script import MissingProgram, ScriptFailed
from pydoop_jobs.testing import Choice, InconsistentJob
from pydoop_jobs.worker.hints import hint_for
from pydoop_jobs.worker.isolation import ProcessEnded
from pydoop_jobs.worker.tracebacks import JobFailed, places_in

BY_CLASS: dict[type[BaseException], Kind] = {
    UnclearJob: Kind.UNCLEAR,
    MissingProgram: Kind.PACKAGE,
    SystemExit: Kind.EXIT,
    ProcessEnded: Kind.EXIT,
    MemoryError: Kind.MEMORY,
    BadInput: Kind.RECORD,
    JobFailed: Kind.RAISED,
    UserError: Kind.REFUSED,
    BaseException: Kind.RAISED,
}
BY_CHOICE = {
    Choice.BLOCKS: Kind.BLOCKS,
    Choice.COMBINER: Kind.COMBINER,
    Choice.SPLITS: Kind.SPLITS,
    Choice.ORDER: Kind.ORDER,
}
# A name that is nearly one of these is a slip of the student's, and not a package that we lack.
EVERYDAY_MODULES = ["sys", "string", "collections", "itertools", "operator", "math", "csv"]
NOT_FOUND = 127  # A shell's status for a program that it lacks.
PYTHONS_LAST_LINE = re.compile(r"(\w+Error)\b:? ?(.*)")


def described(failure: BaseException) -> Failure:
    """Turn an exception from a student's job into a `Failure`: its kind, details and place."""
    if isinstance(failure, ScriptFailed):
        found = filter(None, map(PYTHONS_LAST_LINE.match, reversed(failure.printed)))
        exception, message = next((match.groups() for match in found), ("", ""))
        kind = Kind.PACKAGE if failure.status == NOT_FOUND else _lacking(exception, message)
        return placed(Failure(kind or Kind.SCRIPT, str(failure), exception))
    if isinstance(failure, InconsistentJob):
        return placed(Failure(BY_CHOICE[failure.choice], str(failure)))
    kind = next(kind for cls, kind in BY_CLASS.items() if isinstance(failure, cls))
    if isinstance(failure, UserError):
        return placed(Failure(kind, str(failure)))
    exception = type(failure).__name__
    details = f"{exception}: {getattr(failure, 'msg', failure)}{hint_for(str(failure))}"
    if isinstance(failure, SystemExit):
        details = "your code called exit, which ends the task: return instead"
    places = [(x.filename, x.lineno or 0) for x in traceback.extract_tb(failure.__traceback__)]
    if isinstance(failure, SyntaxError):
        places.append((failure.filename or "", failure.lineno or 0))
    return placed(Failure(_lacking(exception, str(failure)) or kind, details, exception), places)


def _lacking(exception: str, message: str) -> Kind | None:
    """Return `Kind.FILE` or `Kind.PACKAGE` if an exception says that one is missing, else None."""
    if exception == "FileNotFoundError" or (exception == "IOError" and "[Errno 2]" in message):
        return Kind.FILE
    if exception not in ("ImportError", "ModuleNotFoundError"):
        return None
    module = re.search(r"No module named '?(\w+)", message)
    is_slip = module and difflib.get_close_matches(module[1], EVERYDAY_MODULES, cutoff=0.82)
    return None if is_slip else Kind.PACKAGE


def placed(failure: Failure, places: list[tuple[str, int]] | None = None) -> Failure:
    """Fill in a failure's file and line from its traceback's last frame in the student's code."""
    for file, line in places or places_in(failure.details):
        if is_user_file(file):
            failure.file, failure.line = Path(file).name, line
    return failure
