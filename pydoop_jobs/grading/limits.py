"""Watches a submission's processes during one case. A busy machine must not change a mark."""

import contextlib
import time
from pathlib import Path

import psutil

from hdfs_tools.console import size_in_words
from hdfs_tools.places import disk_use
from pydoop_jobs.grading.confinement import DISK

MAX_PROCESSES = 64
WALL_CLOCK_FACTOR = 15  # How many times its CPU time a case may take by the clock.
IDLE_SHARE = 0.2  # Sleeping processes that use less of a core than this count as asleep.
ASLEEP = (psutil.STATUS_SLEEPING, psutil.STATUS_IDLE, psutil.STATUS_ZOMBIE)


class Stopped(Exception):
    """Raised when a student's process has ended, or has passed a limit and must be ended."""


class OutOfTime(Stopped):
    """Raised when a case passes its wall-clock limit, which may be due to a busy machine."""


class Watch:
    """Enforces one test case's limits on time, memory, disk and processes, by polling."""

    def __init__(self, pid: int, scratch: Path, seconds: int, memory: int) -> None:
        self.pid, self.scratch, self.seconds, self.memory = pid, scratch, seconds, memory
        self.started = self.looked = time.monotonic()
        self.first_cpu = self.cpu = _cpu_seconds(self._family())
        self.asleep = 0.0

    def check(self) -> None:
        """Raise `Stopped` if the case has passed one of its limits."""
        with contextlib.suppress(FileNotFoundError):  # The entry may be removing files.
            if disk_use(self.scratch) > DISK:
                raise Stopped(f"it wrote more than {size_in_words(DISK)} of files")
        if len(family := self._family()) > MAX_PROCESSES:
            raise Stopped(f"it started more than {MAX_PROCESSES} processes")
        used, is_asleep = 0, True
        for member in family:
            with contextlib.suppress(psutil.Error):
                used += (memory := member.memory_info()).rss - memory.shared
                is_asleep &= member.status() in ASLEEP
        if used > self.memory:
            raise Stopped(f"it used more than {size_in_words(self.memory)} of memory")
        self._check_time(_cpu_seconds(family), is_asleep)

    def _check_time(self, cpu: float, is_asleep: bool) -> None:
        now = time.monotonic()
        if is_asleep and cpu - self.cpu < IDLE_SHARE * (now - self.looked):
            self.asleep += now - self.looked
        self.looked, self.cpu = now, cpu
        late = f"it did not finish in {self.seconds} s"
        if cpu - self.first_cpu > self.seconds:
            raise Stopped(f"{late} of CPU time: look for a loop with no end")
        if self.asleep > self.seconds:
            raise Stopped(f"{late}: it was asleep, or waiting for input")
        if now - self.started > WALL_CLOCK_FACTOR * self.seconds:
            raise OutOfTime("the machine was too busy to finish it")

    def _family(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(self.pid)
            return [root, *root.children(recursive=True)]
        return []


def _cpu_seconds(family: list[psutil.Process]) -> float:
    """Return the CPU time of some processes, and of their children that have ended."""
    total = 0.0
    for member in family:  # Parents come first, so a child that ends now is not counted twice.
        with contextlib.suppress(psutil.Error):
            total += sum(member.cpu_times()[:4])
    return total
