"""The process in which one entry runs. It prints a line of JSON for each case."""

import contextlib
import json
import os
import re
import resource
import shutil
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from typing import Any

from hdfs_tools.errors import BadInput, UserError
from pydoop_jobs import testing
from pydoop_jobs.grading import restrictions, running
from pydoop_jobs.grading.cases import Rules
from pydoop_jobs.grading.entries import Entry
from pydoop_jobs.loading.user_code import is_user_file
from pydoop_jobs.runner.plan import NOTHING_EMITTED
from pydoop_jobs.worker.hints import hint_for
from pydoop_jobs.worker.isolation import ProcessEnded
from pydoop_jobs.worker.tracebacks import JobFailed, places_in

# The kinds of `faults.py`, by what our own messages say.
KINDS = {
    "unclear": r"\S+ (declares no steps|has several jobs)",
    "combiner": "the combiner changes",
    "splits": "the answer depends on the number",
    "order": "the answer depends on the order",
    "package": r"(?s)the \w+ `.*?` exited .*?\nModuleNotFoundError|cannot run .*no program",
    "script": r"the \w+ `.*?` (exited|got signal)",
}


def _kind_of(failure: BaseException) -> str:
    by_class = {
        running.Unclear: "unclear",
        ModuleNotFoundError: "package",
        SystemExit: "exit",
        ProcessEnded: "exit",
        MemoryError: "memory",
        BadInput: "record",
        JobFailed: "raised",
    }
    for kind, name in by_class.items():
        if isinstance(failure, kind):
            return name
    if not isinstance(failure, UserError | testing.InconsistentJob):
        return "raised"
    return next((name for name, said in KINDS.items() if re.match(said, str(failure))), "refused")


def _placed(places: list[tuple[str, Any]]) -> dict[str, Any]:
    """The innermost that is in the entry's own code."""
    own = [{"file": Path(file).name, "line": line} for file, line in places if is_user_file(file)]
    return own[-1] if own else {}


def _described(failure: BaseException) -> dict[str, Any]:
    kind = _kind_of(failure)
    if isinstance(failure, UserError | testing.InconsistentJob):
        raised = re.findall(r"(?m)^\w+Error\b", details := str(failure))
        exception = raised[-1] if raised else ""
        return {
            "kind": kind,
            "exception": exception,
            "details": details,
            **_placed(places_in(details)),
        }
    if isinstance(failure, SystemExit):
        details = "your code called exit, which ends the task: return instead"
    else:
        details = f"{type(failure).__name__}: {getattr(failure, 'msg', failure)}"
        details += hint_for(str(failure))
    places = [(each.filename, each.lineno) for each in traceback.extract_tb(failure.__traceback__)]
    places += [(failure.filename or "", failure.lineno)] if isinstance(failure, SyntaxError) else []
    return {
        "kind": kind,
        "exception": type(failure).__name__,
        "details": details,
        **_placed(places),
    }


def _outcome(request: dict[str, Any], case: str) -> dict[str, Any]:
    # A copy, since a job may write beside its code, and the next case must not find that.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(shutil.copytree(request["entry"]["folder"], Path(scratch, "entry")))
        entry = Entry(**request["entry"] | {"folder": folder})
        try:
            with contextlib.chdir(folder), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                texts = running.outputs(entry, Path(case), Rules(**request["rules"]))
        except BaseException as failure:
            return {"fault": _described(failure)}
    for said in (str(each.message) for each in caught if not texts[0]):
        if NOTHING_EMITTED in said:
            doubt = {"kind": "silent", "details": said, **_placed(places_in(said))}
            return {"texts": texts, "fault": doubt}
    return {"texts": texts}


def main() -> None:
    """Reads a request on standard input, and runs the entry on each of its cases."""
    request = json.loads(sys.stdin.readline())
    if request["restrictions"]:
        restrictions.enter(**request["restrictions"])
    sys.path += request["packages"]
    answers, me = os.fdopen(os.dup(1), "w"), os.getpid()
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.nice(10)  # So that the limits are enforced in time, however busy it is.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (request["disk"], request["disk"]))
    print("{}", file=answers, flush=True)
    for case in request["cases"]:
        outcome = _outcome(request, case)
        if os.getpid() != me:  # The job forked.
            break
        print(json.dumps(outcome), file=answers, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
