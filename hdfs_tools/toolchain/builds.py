"""Builds entries of the cache. Each is built once, and appears whole or not at all."""

import hashlib
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hdfs_tools.console import Progress, say
from hdfs_tools.errors import FULL_DISK, UserError
from hdfs_tools.places import cache_dir, writable_cache_dir

THREAD_LOCKS: dict[str, threading.Lock] = {}
NEARLY_FULL = 20 << 20


def fingerprint(*ingredients: str | Path) -> str:
    """Return a short hash of some strings and of the contents of some files."""
    digest = hashlib.sha256()
    for item in ingredients:
        digest.update(item.read_bytes() if isinstance(item, Path) else os.fsencode(item))
        digest.update(b"\0")
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Build:
    """A cached tool: the name of its folder in the cache, and the function that builds it."""

    name: str
    title: str
    make: Callable[[Path], None]

    @property
    def path(self) -> Path:
        """Return the folder where the build is or will be. A shared cache comes first."""
        shared = cache_dir().expanduser().absolute() / self.name
        return shared if shared.exists() else writable_cache_dir() / self.name

    def ensure(self) -> Path:
        """Make the build if it is missing, and return its folder."""
        if not self.path.exists():
            with THREAD_LOCKS.setdefault(self.name, threading.Lock()):
                self._make_once()
        return self.path

    def _make_once(self) -> None:
        import filelock

        cache = self.path.parent
        if self.path.exists():
            return
        cache.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(cache / f"{self.name}.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            say(f"Waiting for another command: {self.title}")
            lock.acquire()
        partial = cache / f"{self.name}.partial-{os.getpid()}"
        try:
            if self.path.exists():
                return
            for interrupted in cache.glob(f"{self.name}.partial-*"):
                shutil.rmtree(interrupted, ignore_errors=True)
            say(f"{self.title} (once)")
            partial.mkdir()
            self.make(partial)
            partial.rename(self.path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            lock.release()


def run_tool(
    title: str, command: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None
) -> None:
    """Run one step of a build. Its output is shown only if it fails."""
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        Progress(title) as progress,
        subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        ) as tool,
    ):
        try:
            while tool.returncode is None:
                try:
                    tool.wait(0.5)
                except subprocess.TimeoutExpired:
                    progress.show("working")
        finally:
            tool.kill()
        if tool.returncode:
            log.seek(0)
            logged = log.readlines()
            if FULL_DISK.search("".join(logged)) or shutil.disk_usage(folder).free < NEARLY_FULL:
                raise UserError(f"{title} failed: the disk is full")
            raise UserError(f"{title} failed:\n" + "".join(logged[-25:]).rstrip())


def side_by_side(work: Mapping[str, Callable[[], object]]) -> None:
    """Run several builds at once in threads, show their progress, and raise the first failure."""
    failures: list[BaseException] = []

    def attempt(make: Callable[[], object]) -> None:
        try:
            make()
        except BaseException as failure:
            failures.append(failure)

    # Daemons, so that Ctrl-C need not wait for them.
    threads = {
        name: threading.Thread(None, attempt, args=[make], daemon=True)
        for name, make in work.items()
    }
    for thread in threads.values():
        thread.start()
    with Progress("Setting up") as progress:
        while waiting := [name for name, thread in threads.items() if thread.is_alive()]:
            threads[waiting[0]].join(0.2)
            progress.show(", ".join(waiting))
    if failures:
        raise failures[0]
