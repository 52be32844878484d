"""Runs an entry on every case, within its limits."""

import contextlib
import importlib.util
import json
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

import psutil

from hdfs_tools.console import size_in_words
from hdfs_tools.errors import UserError
from hdfs_tools.places import cache_dir, disk_use, own_cache_dir
from hdfs_tools.toolchain import packages, tools
from pydoop_jobs.analyses.generating import parse_size
from pydoop_jobs.grading import faults
from pydoop_jobs.grading.cases import Case, Rules
from pydoop_jobs.grading.confinement import DISK, Confinement
from pydoop_jobs.grading.entries import Entry, text_of
from pydoop_jobs.grading.faults import Fault

MAX_OUTPUT, MAX_PROCESSES = 64 << 20, 64
LOOK, START = 0.1, 60  # Seconds.
MRJOB = ["mrjob==0.7.4", "setuptools==79.0.1", "standard-pipes==3.13.0"]  # What later Pythons lack.


class Outcome(NamedTuple):
    """What an entry printed for one case, and why it failed or may have."""

    texts: Sequence[str] = ()  # The ways in which its output may be read. None if it failed.
    fault: Fault | None = None


class Stopped(Exception):
    """An entry's process ended, or had to be ended. The message has nothing of the entry's."""


@dataclass
class Trials:
    """The rules and the confinement that all of a class's entries get."""

    rules: Rules
    confinement: Confinement
    cancelled: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.memory = parse_size(self.rules.memory, "--memory")

    def run(self, entry: Entry, cases: Sequence[Case], secrets: Sequence[Path]) -> list[Outcome]:
        """Public cases run first and apart, since all that an entry says of them is shown."""
        public = [case.path for case in cases if case.is_public]
        hidden = [case.path for case in cases if not case.is_public]
        return [
            each for some in (public, hidden) if some for each in self._run(entry, some, secrets)
        ]

    def _run(self, entry: Entry, cases: Sequence[Path], secrets: Sequence[Path]) -> list[Outcome]:
        """A case that ends the process costs no other: the rest get a new one."""
        outcomes: list[Outcome] = []
        while (left := cases[len(outcomes) :]) and not self.cancelled.is_set():
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                self._lay_out(entry, left, own := Path(scratch))
                try:
                    for outcome in self._outcomes(entry, own, left, secrets):
                        outcomes.append(outcome)
                except Stopped as ending:
                    outcomes.append(Outcome(fault=Fault(str(ending), str(ending))))
        return outcomes

    def _lay_out(self, entry: Entry, cases: Sequence[Path], own: Path) -> None:
        shutil.copytree(entry.folder, own / "work")
        for folder, paths in (
            ("cases", cases),
            ("files", map(Path, self.rules.files)),
            ("tmp", ()),
        ):
            (own / folder).mkdir()
            for path in paths:
                (shutil.copytree if path.is_dir() else shutil.copyfile)(
                    path, own / folder / path.name
                )

    def _outcomes(
        self, entry: Entry, own: Path, cases: Sequence[Path], secrets: Sequence[Path]
    ) -> Iterator[Outcome]:
        lacks_mrjob = entry.mrjob and not importlib.util.find_spec("mrjob")
        installed = [packages.install(MRJOB)] if lacks_mrjob else []
        asks_for_python2 = any("python2" in text_of(x).partition("\n")[0] for x in entry.scripts)
        python2 = [Path(tools.python2()).resolve().parents[1]] if asks_for_python2 else []
        cell = self.confinement.cell(own, [*installed, *python2], secrets)
        files = [str(cell.home / "files" / Path(name).name) for name in self.rules.files]
        request = {
            "entry": vars(entry) | {"folder": str(cell.home / "work"), "cells": {}},
            "rules": vars(replace(self.rules, files=files)),
            "cases": [str(cell.home / "cases" / case.name) for case in cases],
            "packages": list(map(str, installed)),
            "restrictions": cell.restrictions,
            "disk": DISK,
        }
        command = [*cell.command, sys.executable, "-P", "-B", "-m", f"{__package__}.candidate"]
        programs = [Path(sys.executable).parent, *(each / "bin" for each in python2)]
        env = {"PATH": ":".join([*map(str, programs), "/usr/bin:/bin"]), "LANG": "C.UTF-8"}
        env |= {"HOME": str(cell.scratch), "TMPDIR": str(cell.scratch), "PYTHONHASHSEED": "0"}
        env |= {"PYDOOP_JOBS_CACHE": str(cache_dir().expanduser().absolute())}
        env |= {"XDG_CACHE_HOME": str(own_cache_dir().parent), "OPENBLAS_NUM_THREADS": "1"}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=env,
            cwd=own / "tmp",
            start_new_session=True,
        ) as process:
            assert process.stdin and process.stderr
            try:
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.write(f"{json.dumps(request)}\n".encode())
                    process.stdin.close()
                unread = bytearray()
                try:
                    self._next_line(process, unread, START, own)
                except Stopped as ending:
                    process.kill()
                    message = process.stderr.read().decode(errors="replace") or ending
                    raise UserError(f"a submission's Python did not start: {message}") from None
                for _ in cases:
                    yield _outcome_in(
                        self._next_line(process, unread, self.rules.seconds, own), entry
                    )
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def _next_line(
        self, process: "subprocess.Popen[bytes]", unread: bytearray, seconds: int, own: Path
    ) -> bytes:
        assert process.stdout
        looked = started = time.monotonic()
        has_line = b"\n" in unread
        while not has_line:
            if select.select([process.stdout], [], [], LOOK)[0]:
                if not (piece := os.read(process.stdout.fileno(), 1 << 20)):
                    raise Stopped("your code ended the process in which it ran")
                unread += piece
                has_line = b"\n" in piece
            if len(unread) > MAX_OUTPUT:
                raise Stopped(f"its output is larger than {size_in_words(MAX_OUTPUT)}")
            if (now := time.monotonic()) - started > seconds or self.cancelled.is_set():
                raise Stopped(f"it did not finish in {seconds} s: look for a loop with no end")
            if now - looked >= LOOK:
                looked = now
                self._check_use(process.pid, own / "tmp")
        line, _, unread[:] = bytes(unread).partition(b"\n")
        return line

    def _check_use(self, pid: int, scratch: Path) -> None:
        used = 0
        with contextlib.suppress(FileNotFoundError):  # It may be removing files.
            if disk_use(scratch) > DISK:
                raise Stopped(f"it wrote more than {size_in_words(DISK)} of files")
        with contextlib.suppress(psutil.Error):
            family = [root := psutil.Process(pid), *root.children(recursive=True)]
            if len(family) > MAX_PROCESSES:
                raise Stopped(f"it started more than {MAX_PROCESSES} processes")
            for member in family:
                with contextlib.suppress(psutil.Error):
                    used += (memory := member.memory_info()).rss - memory.shared
        if used > self.memory:
            raise Stopped(f"it used more than {size_in_words(self.memory)} of memory")


def _outcome_in(line: bytes, entry: Entry) -> Outcome:
    """The entry could have written this itself."""
    try:
        given = json.loads(line)
        texts = list(map(str, given.get("texts", [])[:3]))
        if texts and "fault" not in given:
            return Outcome(texts)
        report = {name: str(text) for name, text in given["fault"].items()}
        return Outcome(texts, faults.reported(report, entry))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Stopped("your code wrote to a file descriptor that it did not open") from None
