"""The JVM that runs Driver.java, and the events that it prints."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote_plus

from hdfs_tools.console import Progress, say
from hdfs_tools.engines import Hadoop
from hdfs_tools.errors import UserError
from pydoop_jobs.runner.failures import TaskFailure, hadoop_failure
from pydoop_jobs.runner.jvm import Jvm
from pydoop_jobs.runner.plan import Counters

MARKER = "pydoop-jobs|"
KILL_SECONDS = 30  # For YARN to confirm that it killed the application.


def parse_event(text: str) -> list[str]:
    line = text.partition(MARKER)[2].split(maxsplit=1)
    return [unquote_plus(field) for field in line[0].split("|")] if line else [""]


def write_properties(settings: Mapping[str, object], file: Path) -> None:
    def escaped(item: object) -> str:
        return "".join(f"\\u{ord(c):04x}" if c in "\\ \t\f\r\n=:#!" else c for c in str(item))

    lines = (f"{escaped(name)}={escaped(value)}\n" for name, value in settings.items())
    file.write_text("".join(lines), encoding="utf-8", errors="replace")


class Driver:
    def __init__(self, jvm: Jvm, scratch: Path, kept_log: Path) -> None:
        self.scratch, self.log, self.kept_log = scratch, scratch / "hadoop.log", kept_log
        self.jvm = jvm
        self.seconds = (0.0, 0.0)  # That the last job spent mapping, and then reducing.
        self._start()

    def _start(self) -> None:
        with self.log.open("wb") as errors:
            self.process = subprocess.Popen(
                self.jvm.command,
                env=self.jvm.env,
                cwd=self.scratch,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )

    def run(self, title: str, conf: Mapping[str, object], hadoop: Hadoop) -> Counters:
        """Run one Hadoop job. A failure ends its other tasks too."""
        if self.process.returncode is not None:
            self._start()
        try:
            return self._follow(title, conf, hadoop)
        except UserError:
            self.close()
            raise

    def _follow(self, title: str, conf: Mapping[str, object], hadoop: Hadoop) -> Counters:
        retries = hadoop.engine != "local"  # YARN tries a task that was killed again.
        assert self.process.stdin
        write_properties(conf, file := self.scratch / "step.properties")
        with contextlib.suppress(BrokenPipeError):
            print(file, file=self.process.stdin, flush=True)
        counters: Counters = Counter()
        latest: TaskFailure | None = None
        self.seconds = (0.0, 0.0)
        with Progress(title) as progress:
            for kind, *fields in self._events():
                if kind == "started" and retries:
                    say(f"{title}: {fields[0].replace('job_', 'application_')}")
                elif kind == "progress":
                    hadoop.require_alive()
                    maps, reduces = map(float, fields[1:])
                    spent = time.monotonic() - progress.started
                    mapping = spent if maps < 1 else self.seconds[0]
                    self.seconds = (mapping, spent - mapping)
                    waiting = "waiting for Hadoop, " * (fields[0] == "PREP")
                    progress.show(f"{waiting}map {maps:.0%}, reduce {reduces:.0%}")
                elif kind == "task-failed":
                    latest = TaskFailure(*fields)
                    if latest.is_certain or not retries:
                        raise latest
                    say(f"{latest.attempt} failed, and Hadoop may try it again")
                elif kind == "counter":
                    counters[fields[0], fields[1]] += int(fields[2])
                elif kind == "succeeded":
                    return counters
                elif kind == "failed":
                    if (told := parse_event(fields[0]))[0] == "task-failed":
                        latest = TaskFailure(*told[1:])
                    raise latest or self._failure(fields[0])
        raise self._failure("")

    def _failure(self, told: str) -> UserError:
        return hadoop_failure(told, self.log.read_text(errors="replace"), self.kept_log)

    def _events(self) -> Iterator[list[str]]:
        assert self.process.stdout
        for line in self.process.stdout:
            event = parse_event(line)
            yield parse_event(event[1]) if event[0] == "diagnostics" else event

    def close(self) -> None:
        """The driver ends its job when its input ends. What is left of its group is killed."""
        assert self.process.stdin
        assert self.process.stdout
        if self.process.returncode is not None:
            return
        impatience = threading.Timer(KILL_SECONDS, self._kill)
        impatience.start()
        try:
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.close()
            self.process.stdout.read()
        finally:
            impatience.cancel()
            self._kill()
            self.process.wait()
            self.log.replace(self.kept_log)

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
