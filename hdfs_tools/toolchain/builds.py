"""Cache entries that are built once, and appear whole or not at all."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hdfs_tools.console import Progress, say
from hdfs_tools.errors import UserError
from hdfs_tools.places import cache_dir
from hdfs_tools.toolchain import prerequisites


def fingerprint(*ingredients: str | Path) -> str:
    """A short name for some strings and the contents of some files."""
    digest = hashlib.sha256()
    for item in ingredients:
        digest.update(item.read_bytes() if isinstance(item, Path) else os.fsencode(item))
        digest.update(b"\0")
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Build:
    name: str
    title: str
    make: Callable[[Path], None]

    @property
    def path(self) -> Path:
        return cache_dir().absolute() / self.name

    def ensure(self) -> Path:
        if not self.path.exists():
            self._make_once()
        return self.path

    def _make_once(self) -> None:
        import filelock

        prerequisites.require_all()
        cache = self.path.parent
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(cache / f"{self.name}.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            say(f"Waiting for another command: {self.title}")
            lock.acquire()
        try:
            if self.path.exists():
                return
            for interrupted in cache.glob(f"{self.name}.partial-*"):
                shutil.rmtree(interrupted, ignore_errors=True)
            say(f"{self.title} (once)")
            partial = Path(tempfile.mkdtemp(prefix=f"{self.name}.partial-", dir=cache))
            self.make(partial)
            partial.rename(self.path)
        finally:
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
            raise UserError(f"{title} failed:\n" + "".join(log.readlines()[-25:]).rstrip())
