"""A user's script or command, run by a task."""

import collections
import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from hdfs_tools.errors import UserError

BATCH = 16 << 20
COUNTER = re.compile(r"reporter:counter:([^,]*),(.*),\s*(-?\d+)\s*")
Command = tuple[str, ...]


class Scripts(NamedTuple):
    mapper: Command
    combiner: Command
    reducer: Command


def _runnable(command: Command) -> list[str]:
    """The command with its interpreter spelled out, so that it needs no run bit."""
    words = list(command)
    if os.path.isfile(words[0]):
        words[0] = os.path.join(".", words[0])
        with open(words[0], "rb") as script:
            first = script.readline(256)
        if first.startswith(b"#!"):
            interpreter = os.fsdecode(first[2:]).split()
            if os.path.basename(interpreter[0]) == "env":
                interpreter = [word for word in interpreter[1:] if word != "-S"]
            elif not os.path.exists(interpreter[0]):
                interpreter[0] = os.path.basename(interpreter[0])
            words = interpreter + words
        elif not first.startswith(b"\x7fELF"):
            words.insert(0, "python" if words[0].endswith(".py") else "sh")
    if words[0] in ("python", "python3"):
        words[0] = sys.executable
    return words


class Script:
    """Its output goes to a file, so it can never block while we write to it."""

    def __init__(self, role: str, command: Command, context: Any) -> None:
        self.name, self.context = f"the {role} `{shlex.join(command)}`", context
        self.output, self.errors = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        conf = {re.sub(r"\W", "_", name): value for name, value in context.job_conf.items()}
        words = _runnable(command)
        if not shutil.which(words[0]):
            raise UserError(f"cannot run {self.name}: there is no program {words[0]}")
        env = {name: value for name, value in conf.items() if len(value) < 65536} | os.environ
        if words[0] == sys.executable:  # What was shipped for it would break another Python.
            path = (os.environ.get(name) for name in ("PYDOOP_JOBS_PATH", "PYTHONPATH"))
            env["PYTHONPATH"] = ":".join(filter(None, path))
        self.process = subprocess.Popen(
            words,
            bufsize=1 << 16,
            stdin=subprocess.PIPE,
            stdout=self.output,
            stderr=self.errors,
            env=env,
        )

    def write(self, data: bytes) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # `head` may stop reading.
            self.process.stdin.write(data)
        if self.process.poll():
            self._wait()

    def lines(self) -> Iterator[list[bytes]]:
        """Ends the input, and gives the output in batches, without line ends."""
        self._wait()
        self.output.seek(0)
        with self.output:
            while batch := self.output.read(BATCH) + self.output.readline():
                yield batch.removesuffix(b"\n").split(b"\n")

    def _wait(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        status = self.process.wait()
        latest: collections.deque[str] = collections.deque(maxlen=40)
        with self.errors:
            self.errors.seek(0)
            for line in (raw.decode(errors="replace").rstrip("\n") for raw in self.errors):
                if counted := COUNTER.fullmatch(line):
                    counter = self.context.get_counter(counted[1], counted[2])
                    self.context.increment_counter(counter, int(counted[3]))
                elif not line.startswith("reporter:status:"):
                    latest.append(line)
                    print(line, file=sys.stderr)
        if status:
            ending = f"exited with status {status}" if status > 0 else f"got signal {-status}"
            raise UserError(
                "\n".join([f"{self.name} {ending} {self.context.task.doing()}", *latest])
            )
