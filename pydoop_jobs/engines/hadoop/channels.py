"""Connects to a driver, the JVM that submits jobs: a new one, or the one the sandbox keeps."""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import IO

from hdfs_tools import forks
from hdfs_tools.sandbox.daemons import Sandbox
from pydoop_jobs.engines.hadoop.jvm import Jvm

KILL_SECONDS = 30  # For YARN to confirm that it killed the application.
START_SECONDS = 30
KEPT_VARIABLES = ("LD_PRELOAD", "LD_LIBRARY_PATH", "LC_ALL")


class SeparateJvm:
    """A driver JVM that is started for one job, and ends with it."""

    def __init__(self, jvm: Jvm, folder: Path) -> None:
        self.folder, self.log, self.log_start = folder, folder / "hadoop.log", 0
        with self.log.open("wb") as errors, forks.held_off:
            self.process = subprocess.Popen(
                jvm.command(folder),
                env=jvm.env,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
            assert self.process.stdin and self.process.stdout
            self.requests: IO[str] = forks.unshared(self.process.stdin)
        self.events: IO[str] = self.process.stdout

    def was_killed(self) -> bool:
        """Return whether a signal ended the driver's JVM, by its exit status."""
        return self.process.wait() not in range(128)

    def close(self) -> None:
        """Close the driver's input, which ends its job, and kill whatever it leaves running."""
        impatience = threading.Timer(KILL_SECONDS, self._kill)
        impatience.start()
        try:
            with contextlib.suppress(BrokenPipeError):
                self.requests.close()
            self.events.read()
        finally:
            impatience.cancel()
            self._kill()
            self.process.wait()
            self.events.close()

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


class WarmDriver:
    """A connection to the driver JVM that the sandbox keeps running, so that jobs start quickly.

    Making one raises OSError if another client is using that JVM, or if it does not start.
    """

    def __init__(self, jvm: Jvm, build_hash: str) -> None:
        self.sandbox, self.jvm, self.build_hash = Sandbox(), jvm, build_hash
        self.folder, self.log = (
            self.sandbox.home / "tmp/engine",
            self.sandbox.home / "logs/engine.log",
        )
        with contextlib.ExitStack() as self.held:
            with forks.held_off:
                turn = forks.unshared((self.sandbox.run / "engine.turn").open("w"))
            fcntl.flock(self.held.enter_context(turn), fcntl.LOCK_EX | fcntl.LOCK_NB)
            try:
                self._connect()
            except OSError:
                self._start()
                self._connect()
            self.log_start = self.log.stat().st_size
            self.held = self.held.pop_all()

    def _connect(self) -> None:
        port, build_hash = (self.sandbox.run / "engine.ready").read_text().split()
        if not build_hash.startswith(self.build_hash) or not self.sandbox.pid("engine"):
            raise ConnectionError
        with forks.held_off:
            self.socket = self.held.enter_context(forks.unshared(socket.socket()))
        self.socket.settimeout(START_SECONDS)
        self.socket.connect(("127.0.0.1", int(port)))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.events: IO[str] = self.held.enter_context(
            self.socket.makefile(encoding="utf-8", errors="replace")
        )
        self.requests: IO[str] = self.socket.makefile("w", encoding="utf-8")
        if not self.events.readline():
            raise ConnectionError
        self.socket.settimeout(None)

    def _start(self) -> None:
        self.sandbox.end("engine")
        (ready := self.sandbox.run / "engine.ready").unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(exist_ok=True)
        command = self.jvm.command(self.folder, "WarmDriver")
        command += [str(self.sandbox.run), self.build_hash]
        env = {name: self.jvm.env[name] for name in KEPT_VARIABLES} | {"PATH": os.defpath}
        env["MALLOC_ARENA_MAX"] = "2"  # Else malloc keeps a large job's buffers, in 8 pools a core.
        with self.log.open("wb") as log, forks.held_off:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        threading.Thread(target=process.wait, daemon=True).start()
        deadline = time.monotonic() + START_SECONDS
        while not ready.exists() and process.returncode is None and time.monotonic() < deadline:
            time.sleep(0.005)

    def was_killed(self) -> bool:
        """Return whether a signal ended the driver's JVM, which is so if it logged no error."""
        return self.log.stat().st_size == self.log_start

    def close(self) -> None:
        """Disconnect, so that another client may use the driver. An unfinished job ends the JVM."""
        with self.held:
            try:
                self.socket.settimeout(KILL_SECONDS)
                self.requests.close()
                self.socket.shutdown(socket.SHUT_WR)
                self.events.read()
            except OSError:
                self.sandbox.end("engine")
            # A job that failed has left its spills, which may have filled the disk.
            for folder, _, names in os.walk(self.folder / "local"):
                for name in names:
                    Path(folder, name).unlink(missing_ok=True)
