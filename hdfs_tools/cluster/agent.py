"""Runs Agent.java under the cluster's `hadoop jar`, and sends it requests such as `list`."""

import contextlib
import functools
import itertools
import re
import struct
import subprocess
import tempfile
import threading
import weakref
from concurrent.futures import Future
from pathlib import Path
from typing import IO

from hdfs_tools import forks
from hdfs_tools.cluster import installation
from hdfs_tools.errors import UserError, known_cause
from hdfs_tools.toolchain import hadoop
from hdfs_tools.toolchain.builds import Build, fingerprint

PLACES = Path(__file__).with_name("Places.java")
SOURCES = [Path(__file__).with_name("Agent.java"), PLACES]
GREETING = b"pydoop-jobs agent\n"
Waiting = dict[int, Future[list[bytes]]]


@functools.cache
def _jar() -> Path:
    def make(folder: Path) -> None:
        hadoop.compile_jar(folder / "agent.jar", SOURCES, class_path, release=hadoop.OLDEST_JAVA)

    class_path = installation.class_path()
    name = f"agent-{fingerprint(*SOURCES, installation.build_hash_of(class_path))}"
    return Build(name, "Compiling a client for this Hadoop", make).ensure() / "agent.jar"


def _deliver(answers: IO[bytes], waiting: Waiting) -> None:
    def number() -> int:
        return struct.unpack(">i", answers.read(4))[0]

    with contextlib.suppress(struct.error), answers:
        while True:
            question = waiting[number()]
            question.set_result([answers.read(number()) for _ in range(number())])


class Agent:
    """A helper JVM that does file and YARN operations for us with the cluster's Hadoop client.

    It starts at the first request, and ends when its standard input closes. Several threads may
    send requests at once.
    """

    def __init__(self) -> None:
        self.lock, self.numbers = threading.Lock(), itertools.count()
        self.waiting: Waiting = {}
        self.process: subprocess.Popen[bytes] | None = None

    def _start(self) -> "subprocess.Popen[bytes]":
        command = [installation.command(), "jar", str(_jar()), "pydoopjobs.Agent"]
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        with Path(self.folder.name, "log").open("w+", errors="replace") as log:
            with forks.held_off:
                process = subprocess.Popen(
                    command,
                    cwd=self.folder.name,
                    env=installation.environment(),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    start_new_session=True,  # After Ctrl-C it still has to tidy up.
                )
                assert process.stdin and process.stdout
                forks.unshared(process.stdin)
            if GREETING not in iter(process.stdout.readline, b""):
                log.seek(0)
                printed = " ".join(re.findall(r"(?m)^\S.*", log.read())[-3:])
                raise UserError(f"`{command[0]} jar` failed: {known_cause(printed) or printed}")
        weakref.finalize(self, process.stdin.close)
        threading.Thread(target=_deliver, args=[process.stdout, self.waiting], daemon=True).start()
        return process

    def ask(self, *request: object, seconds: float | None = None) -> list[bytes]:
        """Send a request to the Java agent, and return its answer.

        Raises FileNotFoundError, TimeoutError, or RuntimeError with Java's words.
        """
        fields = [each if isinstance(each, bytes) else str(each).encode() for each in request]
        with self.lock:
            self.process = process = self.process or self._start()
            assert process.stdin
            question = self.waiting[number := next(self.numbers)] = Future()
            with contextlib.suppress(BrokenPipeError):
                process.stdin.write(struct.pack(">ii", number, len(fields)))
                process.stdin.writelines(struct.pack(">i", len(each)) + each for each in fields)
                process.stdin.flush()
        for waited in itertools.count(1):
            with contextlib.suppress(TimeoutError):
                outcome, *answer = question.result(1)
                break
            if process.poll() is not None:
                raise RuntimeError("Hadoop's client was killed")
            if seconds and waited >= seconds:
                raise TimeoutError
        del self.waiting[number]
        if outcome:
            raise (FileNotFoundError if outcome == b"missing" else RuntimeError)(answer[0].decode())
        return answer
