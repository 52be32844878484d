"""Runs a student's program on every test case, in a confined process and within limits."""

import contextlib
import importlib.util
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from hdfs_tools.console import size_in_words
from hdfs_tools.errors import UserError
from hdfs_tools.places import cache_dir, writable_cache_dir
from hdfs_tools.toolchain import packages, tools
from pydoop_jobs.analyses.generating import parse_size
from pydoop_jobs.grading import entries, faults
from pydoop_jobs.grading.cases import Case, Rules
from pydoop_jobs.grading.confinement import DISK, Confinement
from pydoop_jobs.grading.entries import Entry
from pydoop_jobs.grading.faults import Answer, Fault
from pydoop_jobs.grading.limits import OutOfTime, Stopped, Watch
from pydoop_jobs.grading.requests import Request

MAX_OUTPUT = 64 << 20
LOOK, START = 0.1, 60  # Seconds between two checks, and of CPU time for Python to start.
MRJOB = ["mrjob==0.7.4", "setuptools==79.0.1", "standard-pipes==3.13.0"]  # What later Pythons lack.


class Outcome(NamedTuple):
    """A student's output for one test case, and the fault if the program failed."""

    texts: Sequence[str] = ()  # The ways in which its output may be read. It is empty if it failed.
    fault: Fault | None = None


@dataclass
class Trials:
    """Runs students' programs on test cases, all under the same rules and the same sandbox."""

    rules: Rules
    confinement: Confinement
    cancelled: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.memory = parse_size(self.rules.memory, "--memory")

    def run(
        self, entry: Entry, cases: Sequence[Case], secrets: Sequence[Path], deadline: float
    ) -> list[Outcome]:
        """Run a student's program on the cases, and return each outcome.

        Public cases run in another process than hidden ones, so that no hidden data can leak into
        their messages.
        """
        public = [case.path for case in cases if case.is_public]
        hidden = [case.path for case in cases if not case.is_public]
        return [
            *self._run(entry, public, secrets, deadline),
            *self._run(entry, hidden, secrets, deadline),
        ]

    def _run(
        self, entry: Entry, cases: Sequence[Path], secrets: Sequence[Path], deadline: float
    ) -> list[Outcome]:
        """Run some cases. After a case that ends the process, the rest get a new process."""
        outcomes: list[Outcome] = []
        while (left := cases[len(outcomes) :]) and not self.cancelled.is_set():
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                try:
                    self._require_time(deadline)
                    self._lay_out(entry, left, work_folder := Path(scratch))
                    for outcome in self._outcomes(entry, work_folder, left, secrets, deadline):
                        outcomes.append(outcome)
                except Stopped as ending:
                    fault = Fault(str(ending), str(ending), isinstance(ending, OutOfTime))
                    outcomes.append(Outcome(fault=fault))
        return outcomes

    def _require_time(self, deadline: float) -> None:
        if time.monotonic() > deadline or self.cancelled.is_set():
            raise OutOfTime(f"the {self.rules.budget} s for all the cases ran out")

    def _lay_out(self, entry: Entry, cases: Sequence[Path], work_folder: Path) -> None:
        shutil.copytree(entry.folder, work_folder / "work")
        for folder, paths in (
            ("cases", cases),
            ("files", map(Path, self.rules.files)),
            ("tmp", ()),
        ):
            (work_folder / folder).mkdir()
            for path in paths:
                (shutil.copytree if path.is_dir() else shutil.copyfile)(
                    path, work_folder / folder / path.name
                )

    def _outcomes(
        self,
        entry: Entry,
        work_folder: Path,
        cases: Sequence[Path],
        secrets: Sequence[Path],
        deadline: float,
    ) -> Iterator[Outcome]:
        lacks_mrjob = entry.style == entries.MRJOB and not importlib.util.find_spec("mrjob")
        installed = [packages.install(MRJOB)] if lacks_mrjob else []
        asks_for_python2 = "python2" in entry.interpreters.values()
        python2 = [Path(tools.python2()).resolve().parents[1]] if asks_for_python2 else []
        cell = self.confinement.cell(work_folder, [*installed, *python2], secrets)
        files = [str(cell.home / "files" / Path(name).name) for name in self.rules.files]
        request = Request(
            entry=replace(entry, folder=cell.home / "work", cells={}),
            rules=replace(self.rules, files=files),
            cases=[cell.home / "cases" / case.name for case in cases],
            packages=installed,
            restrictions=cell.restrictions,
            disk=DISK,
        )
        command = [*cell.command, sys.executable, "-P", "-B", "-m", f"{__package__}.candidate"]
        programs = [Path(sys.executable).parent, *(each / "bin" for each in python2)]
        env = {"PATH": ":".join([*map(str, programs), "/usr/bin:/bin"]), "LANG": "C.UTF-8"}
        env |= {"HOME": str(cell.scratch), "TMPDIR": str(cell.scratch), "PYTHONHASHSEED": "0"}
        env |= {"PYDOOP_JOBS_CACHE": str(cache_dir().expanduser().absolute())}
        env |= {"XDG_CACHE_HOME": str(writable_cache_dir().parent), "OPENBLAS_NUM_THREADS": "1"}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=env,
            cwd=work_folder / "tmp",
            start_new_session=True,
        ) as process:
            assert process.stdin and process.stderr
            try:
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.write(request.encode())
                    process.stdin.close()
                unread = bytearray()
                try:
                    self._next_line(process, unread, START, work_folder, deadline)
                except OutOfTime:
                    raise
                except Stopped as ending:
                    process.kill()
                    message = process.stderr.read().decode(errors="replace") or ending
                    raise UserError(f"a submission's Python did not start: {message}") from None
                for _ in cases:
                    yield _outcome_in(
                        self._next_line(process, unread, self.rules.seconds, work_folder, deadline),
                        entry,
                    )
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def _next_line(
        self,
        process: "subprocess.Popen[bytes]",
        unread: bytearray,
        seconds: int,
        work_folder: Path,
        deadline: float,
    ) -> bytes:
        assert process.stdout
        watch = Watch(process.pid, work_folder / "tmp", seconds, self.memory)
        has_line = b"\n" in unread
        while not has_line:
            if select.select([process.stdout], [], [], LOOK)[0]:
                if not (piece := os.read(process.stdout.fileno(), 1 << 20)):
                    raise Stopped("your code ended the process in which it ran")
                unread += piece
                has_line = b"\n" in piece
            if len(unread) > MAX_OUTPUT:
                raise Stopped(f"its output is larger than {size_in_words(MAX_OUTPUT)}")
            if not has_line and time.monotonic() - watch.looked >= LOOK:
                watch.check()
                self._require_time(deadline)
        line, _, unread[:] = bytes(unread).partition(b"\n")
        return line


def _outcome_in(line: bytes, entry: Entry) -> Outcome:
    """Parse and check the line of JSON that a student's process printed for one case."""
    try:
        answer = msgspec.json.decode(line, type=Answer)
    except (msgspec.DecodeError, ValueError, RecursionError):
        answer = Answer()
    if not answer.texts and not answer.failure:
        raise Stopped("your code wrote to a file descriptor that it did not open")
    return Outcome(
        answer.texts[:3], faults.reported(answer.failure, entry) if answer.failure else None
    )
