"""Starts `task_server.py`, and asks it to run the tasks of simulated jobs."""

import atexit
import codecs
import contextlib
import os
import select
import socket
import subprocess
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

from hdfs_tools import forks
from hdfs_tools.errors import UserError
from pydoop_jobs.engines import task_python
from pydoop_jobs.engines.simulated.task_server import Message, Request, StepHost
from pydoop_jobs.runner.stalls import Stalls

_idle: list["TaskClient"] = []
os.register_at_fork(after_in_child=_idle.clear)  # They serve the parent.


class TaskClient:
    """Starts a Python process that runs simulated tasks, and relays what those tasks print."""

    def __init__(self, path: list[str]) -> None:
        """Start the server, with the folders in `path` added to its `sys.path`."""
        self.path, self.owner = path, os.getpid()
        with forks.held_off:
            ours, theirs = socket.socketpair()
            watched, lifeline = os.pipe()
            descriptors = [theirs.fileno(), watched]
            self.process = subprocess.Popen(
                task_python.command("pydoop_jobs.engines.simulated.task_server", *descriptors),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=task_python.environment(os.environ, path),
                cwd="/",
                pass_fds=descriptors,
            )
            theirs.close()
            os.close(watched)
            self.lifeline = forks.unshared(open(lifeline, "wb"))  # noqa: SIM115
        self.server = Connection(ours.detach())
        decoder = codecs.getincrementaldecoder("utf-8")
        self.printed = {
            self.process.stdout: ("stdout", decoder("replace")),
            self.process.stderr: ("stderr", decoder("replace")),
        }
        atexit.register(self.close)

    def run(self, request: Request) -> StepHost:
        """Run one task, and return its output or raise its failure."""
        with Stalls() as stalls, contextlib.ExitStack() as debugging:
            with contextlib.suppress(ConnectionError):  # The next step says that it has ended.
                self.server.send(request)
            while True:
                kind, value = self._next_message()
                if kind is Message.DONE:
                    return value
                if kind is Message.FAILED:
                    raise TaskFailed(value)
                if kind is Message.STALLED:
                    stalls.note("", *value)
                elif kind is Message.DEBUGGING:
                    debugging.enter_context(_without_pytests_capture())
                    self.server.send(None)
                else:
                    self.server.send(_typed_line(value))

    def _next_message(self) -> tuple[Message, Any]:
        """Pass on all that has been printed, and then return the server's next message."""
        while True:
            ready: list[Any] = select.select([self.server, *self.printed], [], [])[0]  # type: ignore[type-var]
            if ready == [self.server]:
                with contextlib.suppress(EOFError, ConnectionError):
                    return self.server.recv()
                raise UserError("the Python that starts the tasks has ended")
            for pipe in (pipe for pipe in ready if pipe is not self.server):
                name, decoder = self.printed[pipe]
                if not (data := os.read(pipe.fileno(), 1 << 16)):
                    del self.printed[pipe]
                print(decoder.decode(data), end="", file=getattr(sys, name), flush=True)

    def close(self) -> None:
        """End the server, and any task that is still running."""
        if not self.lifeline.closed and self.owner == os.getpid():
            atexit.unregister(self.close)
            self.lifeline.close()
            self.server.close()
            with self.process:  # This closes its pipes, and waits for it.
                pass


class TaskFailed(Exception):
    """Wraps the exception that a simulated task raised. The task's server is still usable."""


def run_task(request: Request) -> StepHost:
    """Run one simulated map or reduce task in a separate process.

    Returns a `StepHost` that holds the pairs, files and counters that the task produced.
    """
    client = _borrowed()
    try:
        return client.run(request)
    except TaskFailed as failed:
        failure = failed.args[0]
    except BaseException:
        client.close()
        raise
    finally:
        _idle.append(client)
    raise failure


def start_early() -> None:
    """Start the process for simulated tasks now, so that it loads while the job is prepared."""
    _idle.append(_borrowed())


def _borrowed() -> TaskClient:
    path = task_python.path(None)
    with forks.held_off:
        client = _idle.pop() if _idle else None
    if client and client.path == path and client.process.poll() is None:
        return client
    if client:
        client.close()
    return TaskClient(path)


def _typed_line(prompt: str) -> str:
    try:
        return input(prompt) + "\n"
    except EOFError:
        return ""


@contextlib.contextmanager
def _without_pytests_capture() -> Iterator[None]:
    """Give the terminal back to the user, as pytest does for a breakpoint in a test itself."""
    debugger = getattr(sys.modules.get("_pytest.debugging"), "pytestPDB", None)
    plugins = getattr(debugger, "_pluginmanager", None)
    capture = plugins.getplugin("capturemanager") if plugins else None
    if capture:
        capture.suspend(in_=True)
    try:
        yield
    finally:
        if capture:
            capture.resume()
