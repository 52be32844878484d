"""Runs one student's program on each case in a confined process, and prints the results as JSON."""

import contextlib
import os
import resource
import shutil
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import msgspec

from pydoop_jobs.grading import diagnosis, outputs, restrictions
from pydoop_jobs.grading.faults import Answer, Failure, Kind
from pydoop_jobs.grading.requests import Request
from pydoop_jobs.runner.plan import NOTHING_EMITTED


def _answer(request: Request, case: Path) -> Answer:
    # A copy, since a job may write beside its code, and the next case must not find that.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(shutil.copytree(request.entry.folder, Path(scratch, "entry")))
        try:
            with contextlib.chdir(folder), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", UserWarning)
                texts = outputs.outputs(replace(request.entry, folder=folder), case, request.rules)
        except BaseException as failure:
            return Answer(failure=diagnosis.described(failure))
    for said in (str(each.message) for each in caught if not texts[0]):
        if NOTHING_EMITTED in said:
            return Answer(texts, diagnosis.placed(Failure(Kind.SILENT, said)))
    return Answer(texts)


def _encoded(answer: Answer) -> bytes:
    if answer.failure:  # An exception's text may hold surrogates, which JSON cannot.
        answer.failure.details = answer.failure.details.encode(errors="replace").decode()
    return msgspec.json.encode(answer)


def main() -> None:
    """Read a grading request from standard input, and run the student's job on each case."""
    request = Request.decode(sys.stdin.buffer.read())
    if request.restrictions:
        restrictions.enter(**request.restrictions)
    sys.path += map(str, request.packages)
    answers, me = os.fdopen(os.dup(1), "wb"), os.getpid()
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (request.disk, request.disk))
    answers.write(b"{}\n")
    answers.flush()
    for case in request.cases:
        answer = _answer(request, case)
        if os.getpid() != me:  # The job forked.
            break
        answers.write(_encoded(answer) + b"\n")
        answers.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
