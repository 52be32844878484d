"""Runs the commands that the workbench's pages start, each as a process that can be stopped."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from hdfs_tools import displays, events
from hdfs_tools.errors import UserError
from pydoop_jobs.worker.tracebacks import places_in

KEPT_OUTPUT, KEPT_COMMANDS, PATIENCE = 40_000, 50, 8


class Busy(UserError):
    """An error for an attempt to start, rename or delete a job while it is running."""


class Command:
    """A child process, such as `submit`, that a web page started, with its output and events."""

    def __init__(
        self, folder: Path, arguments: list[str], scratch: tempfile.TemporaryDirectory[str] | None
    ) -> None:
        """Start Python with `arguments` in `folder`. `scratch` is its temporary folder."""
        self.folder, self.arguments, self.output = folder.resolve(), arguments, b""
        self.scratch = scratch or tempfile.TemporaryDirectory()
        self.saved = Path(self.scratch.name, ".stages.json")
        self.was_stopped = False
        self.latest: dict[type, Any] = {}  # The latest event of each kind.
        is_task = arguments[0] == "-m"  # And not a program of the user's, beside its own modules.
        words = ["-P", *arguments] if is_task else arguments
        saving = [f"--save={self.saved}"] if is_task and arguments[2] == "trace" else []
        reading, writing = os.pipe()
        ours = {"PYTHONBREAKPOINT": "0", displays.EVENTS_VARIABLE: f"{os.getpid()} {writing}"}
        self.process = subprocess.Popen(
            [sys.executable, "-u", *words, *saving],
            cwd=folder,
            env=os.environ | ours,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[writing],
            start_new_session=True,
        )
        os.close(writing)
        self.readers = [
            threading.Thread(target=self._read_output, daemon=True),
            threading.Thread(target=self._read_events, args=[reading], daemon=True),
        ]
        for reader in self.readers:
            reader.start()

    def _read_output(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe:
            while piece := os.read(pipe.fileno(), 1 << 16):
                self.output = (self.output + piece)[-KEPT_OUTPUT:]

    def _read_events(self, descriptor: int) -> None:
        with open(descriptor, "rb") as lines:
            for name, *fields in map(json.loads, lines):
                event = getattr(events, name)(*fields)
                self.latest[type(event)] = event
                if isinstance(event, events.ProgressEnded):
                    self.latest.pop(events.ProgressMade, None)

    def state(self, wait: float) -> dict[str, Any]:
        """Wait up to `wait` seconds for the process, then return its status and its output."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(wait)
        if (status := self.process.returncode) is not None:
            for reader in self.readers:  # A process that the job left behind may hold the pipes.
                reader.join(wait)
        progress = self.latest.get(events.ProgressMade) if status is None else None
        result = self.latest.get(events.ResultMade) if status == 0 else None
        failure = self.latest.get(events.Failed)
        output = self.output.decode(errors="replace")
        # A program of the user's ends with Python's traceback, and with no event.
        places = failure.places if failure else places_in(output) if status else []
        failed_run = self.latest.get(events.RunFailed)
        inputs = self.latest.get(events.InputsNamed)
        return {
            "status": status,
            "stopped": self.was_stopped,
            "command": shlex.join(["python", *self.arguments]).replace(self.scratch.name, "."),
            "output": self._shortened(output).strip(),
            "progress": displays.progress_line(progress, with_bar=True) if progress else "",
            "failed_run": failed_run.run if failed_run else None,
            "inputs": inputs.names if inputs else None,
            "result": result.path if result else None,
            "places": [(self._shortened(file), line) for file, line in places],
        }

    def _shortened(self, text: str) -> str:
        """Return a text with absolute paths made relative to the user's folder."""
        return text.replace(f"{self.scratch.name}/", "").replace(f"{self.folder}/", "")

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        """End the command as Ctrl-C does, and kill it if the job ignores that."""
        self.was_stopped = True
        for ending in (signal.SIGTERM, signal.SIGKILL):
            if self.is_running:
                os.killpg(self.process.pid, ending)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(PATIENCE)


class Commands(dict[str, Command]):
    """The latest process of each job in the workbench, by the job's file."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.starting = folder, threading.Lock()

    def running(self) -> list[str]:
        """Return the names of the jobs whose commands have not ended."""
        return [name for name, command in list(self.items()) if command.is_running]

    def require_idle(self, name: str) -> None:
        """Raise `Busy` if a job is running."""
        if name in self.running():
            raise Busy(f"{name} is running: wait for it, or cancel it")

    def start(
        self,
        name: str,
        arguments: list[str],
        scratch: tempfile.TemporaryDirectory[str] | None = None,
    ) -> None:
        """Start Python with some arguments in the user's folder, as the process of job `name`."""
        with self.starting:
            self.require_idle(name)
            for old in {name, *list(self)[:-KEPT_COMMANDS]} - set(self.running()):
                self.forget(old)
            self[name] = Command(self.folder, arguments, scratch)

    def forget(self, name: str) -> None:
        """Stop a job's process, drop its record, and remove its temporary files."""
        if command := self.pop(name, None):
            command.stop()
            command.scratch.cleanup()

    def close(self) -> None:
        for name in list(self):
            self.forget(name)
