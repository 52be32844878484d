"""Sends requests to the driver, the JVM that runs Driver.java, and reads the events it prints."""

import contextlib
import itertools
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_plus

from hdfs_tools.console import Progress, say, tell
from hdfs_tools.engines import Hadoop
from hdfs_tools.errors import UserError, known_cause
from pydoop_jobs.engines.hadoop.channels import SeparateJvm, WarmDriver
from pydoop_jobs.engines.hadoop.failures import TaskFailure, hadoop_failure
from pydoop_jobs.engines.hadoop.jvm import Jvm
from pydoop_jobs.engines.hadoop.progress import JobProgress
from pydoop_jobs.formats.counters import Counters
from pydoop_jobs.runner.stalls import Stalls

MARKER = "pydoop-jobs|"
TOKEN = re.compile(rb"Ident: |_TOKEN\b")  # Hadoop logs the tokens that it is given.


def parse_event(text: str) -> list[str]:
    """Return the kind and the fields of a line that Events.java wrote."""
    line = text.partition(MARKER)[2].split(maxsplit=1)
    return [unquote_plus(field) for field in line[0].split("|")] if line else [""]


def write_properties(settings: Mapping[str, object], file: Path) -> None:
    """Write some settings as a Java properties file, which is how the driver takes a request."""

    def escaped(item: object) -> str:
        return "".join(f"\\u{ord(c):04x}" if c in "\\ \t\f\r\n=:#!" else c for c in str(item))

    lines = (f"{escaped(name)}={escaped(value)}\n" for name, value in settings.items())
    file.write_text("".join(lines), encoding="utf-8", errors="replace")


def _without_details(diagnostics: str) -> str:
    return (
        re.sub(r"^\[.*?\] *| *Details ?:.*", "", diagnostics, flags=re.S) or "YARN gives no reason"
    )


class Finished(NamedTuple):
    """The counters, metadata and times that the driver reported for a Hadoop job that succeeded."""

    counters: Counters
    metadata: list[bytes]
    mapping_seconds: float
    reducing_seconds: float
    failed_attempts: list[tuple[str, float]]  # Each attempt's ID, and when we heard that it failed.


class Driver:
    """The Python side of Driver.java, the JVM that submits Hadoop jobs and writes small files."""

    def __init__(
        self, hadoop: Hadoop, jvm: Jvm, scratch: Path, kept_log: Path, retries_tasks: bool
    ) -> None:
        self.retries_tasks = retries_tasks
        self.hadoop, self.jvm, self.scratch, self.kept_log = hadoop, jvm, scratch, kept_log
        self.names = (scratch / f"request-{number}" for number in itertools.count())
        self.unwritten = 0
        self.folder = scratch  # Where the last JVM worked.
        self.channel: SeparateJvm | WarmDriver | None = None
        self._open()

    def _open(self) -> SeparateJvm | WarmDriver:
        if self.channel is None and (build_hash := self.jvm.warm_build_hash()):
            with contextlib.suppress(OSError):
                self.channel = WarmDriver(self.jvm, build_hash)
        self.channel = self.channel or SeparateJvm(self.jvm, self.scratch)
        return self.channel

    def _request(self, settings: Mapping[str, object]) -> None:
        write_properties(settings, file := next(self.names))
        with contextlib.suppress(ConnectionError):  # Its events will end, and say so.
            print(file, file=self._open().requests, flush=True)

    def write(self, path: str, content: bytes | Path) -> None:
        """Start to store a file in HDFS. `finish_writes` waits for it."""
        source = content if isinstance(content, Path) else next(self.names)
        if isinstance(content, bytes):
            source.write_bytes(content)
        self._request({"pydoop.jobs.write.from": source, "pydoop.jobs.write.to": path})
        self.unwritten += 1

    def finish_writes(self) -> None:
        """Wait until every file that `write` has started to store is in HDFS."""
        events = self._events()
        while self.unwritten:
            kind, *fields = next(events, ["failed", ""])
            if kind == "failed":
                raise self._failure(fields[0])

    def run(
        self, title: str, conf: Mapping[str, object], check: Callable[[], None], job: JobProgress
    ) -> Finished:
        """Submit one Hadoop job, show its progress, and return its counters once it has succeeded.

        `check` is called at each report of progress, and raises if a process that the job needs has
        died.
        """
        self._request(conf)
        counters: Counters = Counter()
        metadata: dict[str, list[str]] = defaultdict(list)
        failed: list[tuple[str, float]] = []
        latest: UserError | None = None
        mapping = spent = 0.0
        application = ""
        with Progress(title) as progress, Stalls() as stalls:
            for kind, *fields in self._events():
                if kind == "started" and self.retries_tasks:
                    application = fields[0].replace("job_", "application_")
                    tell(f"{title}: {application}")
                elif kind == "waiting":
                    say(f"{application} waits in its queue: {_without_details(fields[0])}")
                elif kind == "diagnostics":
                    latest = self._failure(fields[0])
                    cause = known_cause(fields[0])
                    if cause and "disk is full" not in cause:
                        raise latest  # Another node would fare no better.
                elif kind == "progress":
                    check()
                    if self.retries_tasks:  # Only YARN's figures for the whole job are true.
                        job.note_job(*map(float, fields[1:]))
                    spent = time.monotonic() - progress.started
                    mapping = spent if job.map < 1 else mapping
                    is_waiting = fields[0] == "PREP"
                    progress.show(
                        "waiting for Hadoop" if is_waiting else job.describe(spent), job.done
                    )
                elif kind == "share":
                    job.note_task(fields[0], float(fields[1]), float(fields[2]), int(fields[3]))
                elif kind == "task-failed":
                    latest = failure = TaskFailure(*fields)
                    if failure.is_certain or not self.retries_tasks:
                        raise failure
                    say(f"{failure.attempt} failed, and Hadoop may try it again")
                    failed.append((failure.attempt, time.time()))
                elif kind == "at" and fields[1]:
                    seconds, _, where = fields[1].partition(" ")
                    stalls.note(fields[0], int(seconds), where)
                elif kind == "metadata":
                    metadata[fields[0]].append(fields[1])
                elif kind == "counter":
                    counters[fields[0].strip(), fields[1]] += int(fields[2])
                elif kind == "succeeded":
                    whole = ["".join(pieces).encode() for _, pieces in sorted(metadata.items())]
                    return Finished(counters, whole, mapping, spent - mapping, failed)
                elif kind == "failed":
                    if (inner := parse_event(fields[0]))[0] == "task-failed":
                        latest = TaskFailure(*inner[1:])
                    raise latest or self._failure(fields[0])
        check()
        if application and self.hadoop.cluster:
            self.hadoop.cluster.kill(application)
        raise self._failure("its driver was killed" if self._open().was_killed() else "")

    def _logged(self) -> bytes:
        channel = self._open()
        with channel.log.open("rb") as log:
            log.seek(channel.log_start)
            return b"".join(line for line in log if not TOKEN.search(line))

    def _failure(self, message: str) -> UserError:
        return hadoop_failure(message, self._logged, self.kept_log)

    def _events(self) -> Iterator[list[str]]:
        with contextlib.suppress(ConnectionError):
            for line in self._open().events:
                event = parse_event(line)
                if event[0] == "written":
                    self.unwritten -= 1
                is_ours = event[0] == "diagnostics" and MARKER in event[1]
                yield parse_event(event[1]) if is_ours and not known_cause(event[1]) else event

    def close(self) -> None:
        """End the driver's job if it is still running, and save its log.

        A later request connects again.
        """
        if self.channel:
            try:
                with contextlib.suppress(OSError):  # The disk may be full.
                    self.kept_log.write_bytes(self._logged())
                self.folder = self.channel.folder
            finally:
                self.channel.close()
        self.channel, self.unwritten = None, 0
