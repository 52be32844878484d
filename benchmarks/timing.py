"""Runs commands in turn, measures each process tree, and checks that the outputs agree."""

import contextlib
import itertools
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.contenders import Command
from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.hdfs import Hdfs
from hdfs_tools.sandbox.daemons import Sandbox
from pydoop_jobs.formats.result_folder import ResultFolder
from pydoop_jobs.tables.stored import StoredTable

TIMEOUT = 3600
OUTPUT = "output"
HEADING = re.compile(rb"\d\. [^\t]*\n|\n")


class Timing(NamedTuple):
    """What one command took."""

    seconds: float
    tree: int  # The peak of the processes' resident memory, added up.
    largest: int  # The highest that one process reached.
    largest_python: int


class Memory(threading.Thread):
    """Samples the memory of a command's processes while it runs."""

    def __init__(self, roots: Iterable[int]) -> None:
        super().__init__()
        self.roots = list(map(psutil.Process, roots))
        self.finished = threading.Event()
        self.tree = self.largest = self.largest_python = 0

    def run(self) -> None:
        while not self.finished.wait(0.1):
            resident = 0
            with contextlib.suppress(psutil.Error):
                below = (child for root in self.roots for child in root.children(recursive=True))
                for process in [self.roots[0], *below, *self.engine()]:
                    resident += self._look_at(process.pid)
            self.tree = max(self.tree, resident)

    def engine(self) -> list[psutil.Process]:
        """Return the engine's long-lived processes, whose memory counts as the command's.

        The warm driver counts for our commands. One that started it has it as a child.
        """
        children = self.roots[0].children()
        is_ours = any("worker.fork_server" in str(child.cmdline()) for child in children)
        pid = Sandbox().pid("engine") if is_ours else None
        return [psutil.Process(pid)] if pid and pid not in [child.pid for child in children] else []

    def _look_at(self, pid: int) -> int:
        try:
            status = dict(re.findall(r"(\w+):\s+(\S+)", Path(f"/proc/{pid}/status").read_text()))
        except OSError:
            return 0
        peak = int(status.get("VmHWM", 0)) << 10  # The kernel's own, so no spike is missed.
        self.largest = max(self.largest, peak)
        if status["Name"].startswith("python"):
            self.largest_python = max(self.largest_python, peak)
        return int(status.get("VmRSS", 0)) << 10


def measure(command: list[str], folder: Path) -> tuple[Timing, bytes]:
    """Run a command once, and return what it took and what it printed."""
    if engine := Sandbox().pid("engine"):
        Path(f"/proc/{engine}/clear_refs").write_text("5")  # Forgets an earlier command's peak.
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
        )
        memory = Memory(filter(None, [process.pid, Sandbox().pid("yarn")]))
        memory.start()
        try:
            printed, _ = process.communicate(timeout=TIMEOUT)
            seconds = time.perf_counter() - started
        finally:
            process.terminate()
            memory.finished.set()
            memory.join()
        if process.returncode:
            errors.seek(0)
            raise UserError(f"{command} failed:\n{errors.read()[-3000:].decode(errors='replace')}")
    return Timing(seconds, memory.tree, memory.largest, memory.largest_python), printed


def digest_of_parts(hdfs: Hdfs, _printed: bytes) -> object:
    """Return a digest of a result's lines that ignores their order and their parts."""
    parts = ResultFolder(hdfs, hdfs.absolute(OUTPUT)).files("part-")
    lines = itertools.chain.from_iterable(part.open() for part in parts)
    return sum(map(hash, itertools.filterfalse(HEADING.fullmatch, lines)))


def digest_of_table(hdfs: Hdfs, _printed: bytes) -> object:
    """Return a digest of the rows in a folder of Parquet files that ignores their order."""
    folder = ResultFolder(hdfs, hdfs.absolute(OUTPUT))
    folder.table = StoredTable("parquet", root=folder.path)  # Ours too is read as any other's.
    return sum(hash(tuple(row.items())) for _, row in folder.pairs())


def race(
    hdfs: Hdfs,
    folder: Path,
    runs: int,
    commands: Mapping[str, Command | None],
    unchecked: Iterable[str] = (),
    answer: Callable[[Hdfs, bytes], object] = digest_of_parts,
) -> dict[str, Timing]:
    """Run each contender in turn, and return its median time and its highest memory.

    The output of `unchecked` contenders is not compared.
    """
    timings: dict[str, list[Timing]] = {name: [] for name, made in commands.items() if made}
    answers: dict[str, object] = {}
    for run in range(runs):
        for name, command in commands.items():
            if command is None:
                continue
            timing, printed = measure(command(OUTPUT), folder)
            say(f"  run {run + 1} of {runs}, {name}: {timing.seconds:.2f} s")
            timings[name].append(timing)
            if name not in unchecked:
                answers[f"{name}, run {run + 1}"] = answer(hdfs, printed)
                if len(set(answers.values())) > 1 or not all(answers.values()):
                    raise UserError(f"the output of {name} is empty, or differs from the others'")
            hdfs.delete(hdfs.absolute(OUTPUT))
    medians = {name: statistics.median(t.seconds for t in each) for name, each in timings.items()}
    peaks = {name: Timing(*map(max, zip(*each, strict=True))) for name, each in timings.items()}
    return {name: peak._replace(seconds=medians[name]) for name, peak in peaks.items()}
