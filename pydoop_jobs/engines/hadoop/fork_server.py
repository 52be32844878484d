"""Starts and reuses the process, `worker/fork_server.py`, that forks each task's Python."""

import atexit
import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from hdfs_tools import engines, forks
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox.daemons import Sandbox, guarded_environment
from hdfs_tools.toolchain import hadoop, tools
from pydoop_jobs.engines import first_use, task_python

_idle: list["ForkServer"] = []
os.register_at_fork(after_in_child=_idle.clear)  # They serve the parent.


class ForkServer:
    """A Python that has loaded the worker, and forks a process for each task."""

    def __init__(self, env: dict[str, str]) -> None:
        self.env, self.client = env, os.getpid()
        self.folder = Path(
            tempfile.mkdtemp(prefix=f"run-{self.client}-", dir=Sandbox().home / "tmp")
        )
        self.fifo, self.log = self.folder / "requests", self.folder / "log"
        os.mkfifo(self.fifo)
        self.requests = os.open(self.fifo, os.O_RDWR)
        with self.log.open("wb") as log, forks.held_off:
            self.process = subprocess.Popen(
                task_python.command("pydoop_jobs.worker.fork_server", self.requests),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=env,
                cwd="/",
                pass_fds=[self.requests],
                start_new_session=True,
            )
            assert self.process.stdin
            self.lifeline = forks.unshared(self.process.stdin)
        atexit.register(self.close)

    def preload(self, modules: Sequence[str]) -> None:
        """Have the server import some modules, so that each task need not."""
        for module in filter(None, modules):
            os.write(self.requests, f"import {module}\n".encode())

    def require_alive(self) -> None:
        """Raise an error if the server has ended, since Java would wait for its tasks for ever."""
        if self.process.poll() is not None:
            message = self.log.read_text(errors="replace").strip()[-2000:] or "it was killed"
            raise UserError(f"the Python that starts the tasks has ended: {message}")

    def close(self) -> None:
        """End the server, and any task that is still running."""
        if not self.lifeline.closed and self.client == os.getpid():
            atexit.unregister(self.close)
            self.lifeline.close()
            self.process.wait()
            os.close(self.requests)
            shutil.rmtree(self.folder, ignore_errors=True)


@contextlib.contextmanager
def lend(packages: Path | None = None) -> Iterator[ForkServer]:
    """Lend a fork server that no other job is using. A failure ends it, with the job's tasks."""
    env = _environment(packages)
    with forks.held_off:
        lent = _idle.pop() if _idle else None
    if lent and (lent.env != env or lent.process.poll() is not None):
        lent.close()
        lent = None
    lent = lent or ForkServer(env)
    try:
        yield lent
    except BaseException:
        lent.close()
        raise
    _idle.append(lent)


def start_early(engine: str | None) -> None:
    """Start a fork server for the local engine, so that it loads while the client does.

    Nothing is started for another engine, or before first use has built the tools.
    """
    builds = first_use.builds(with_sandbox=True).values()
    if engines.choose(engine) == "local" and all(build.path.exists() for build in builds):
        Sandbox().create()
        with lend():
            pass


def _environment(packages: Path | None) -> dict[str, str]:
    conf = Sandbox().conf
    ours = {
        "PYDOOP_JOBS_CLASS_PATH": f"{conf}:{hadoop.class_path()}",
        **Sandbox().variables(conf),
        "JAVA_HOME": str(tools.jdk()),
    }
    return task_python.environment(guarded_environment() | ours, task_python.path(packages))
