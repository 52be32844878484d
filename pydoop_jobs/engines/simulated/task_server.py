"""The Python that forks each simulated task.

It is a new interpreter with the hash seed of Hadoop's tasks, and it never runs a job's code itself.
So a simulated task knows only what was packed for it, as a real one does.
"""

import contextlib
import functools
import gc
import os
import pdb
import random
import signal
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from pydoop.mapreduce.api import JobConf

from hdfs_tools.streams import as_file
from pydoop_jobs.formats.counters import Counters
from pydoop_jobs.readers.base import Split
from pydoop_jobs.worker.attempt import Attempt, Trial
from pydoop_jobs.worker.configuration import TaskConfiguration
from pydoop_jobs.worker.groups import Collector, Frame, Groups, frames
from pydoop_jobs.worker.isolation import Forker
from pydoop_jobs.worker.map_task import MapTask
from pydoop_jobs.worker.output import Host
from pydoop_jobs.worker.reducing import run_reduce_task
from pydoop_jobs.worker.task import Task


class Message(Enum):
    """The kinds of message that a simulated task's process sends the client, each with a value."""

    DONE = auto()  # With the `StepHost` that has the task's output.
    FAILED = auto()  # With the exception.
    STALLED = auto()  # With the seconds, and where the task is.
    DEBUGGING = auto()  # The client answers once it shows what the task prints.
    WANTS_LINE = auto()  # With the debugger's prompt. The client answers with what is typed.


@dataclass
class StepHost:
    """Stands in for Hadoop in the simulator: it keeps tasks' shuffled pairs, files and counters."""

    records: dict[int, list[Frame]] = field(default_factory=lambda: defaultdict(list))
    files: dict[str, bytearray] = field(default_factory=lambda: defaultdict(bytearray))
    counters: Counters = field(default_factory=Counter)

    def shuffle(self, frames_: bytes) -> None:
        for frame in frames(frames_):
            self.records[frame.reducer].append(frame)

    def append(self, file: str, data: bytes) -> None:
        self.files[file] += data

    def count(self, counters: Mapping[tuple[str, str], int]) -> None:
        self.counters.update(counters)

    def add(self, other: "StepHost") -> None:
        """Add another task's records, files and counters to these."""
        for reducer, records in other.records.items():
            self.records[reducer] += records
        self.files |= other.files
        self.count(other.counters)


class MapWork(NamedTuple):
    """The input of a map task."""

    split: Split
    data: list[tuple[int, bytes]]  # Where each piece's first line starts, and its bytes.

    def run(self, attempt: Attempt) -> None:
        """Run the task in this process."""
        MapTask(attempt, self.split).run((start, as_file([piece])) for start, piece in self.data)


class ReduceWork(NamedTuple):
    """The input of a reduce task."""

    number: int
    blocks: list[bytes]  # In Hadoop's order.

    def run(self, attempt: Attempt) -> None:
        """Run the task in this process."""
        run_reduce_task(attempt, self.number, self.blocks)


class Request(NamedTuple):
    """Everything that the client sends to have one simulated task run: input, settings, files."""

    work: MapWork | ReduceWork
    conf: dict[str, str]
    configuration: TaskConfiguration
    folder: Path
    bundle: Path
    side: Path | None
    trial: Trial
    environment: dict[str, str]
    packages: Sequence[str]  # Folders to import from, with the job's own requirements.


def shuffled_values(seed: int, task: Task, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield a reducer's input with each key's values shuffled, unless the step sorts them."""
    if task.step.sort_values:
        yield from blocks
        return
    shuffler = random.Random(seed)
    for key, values in Groups(blocks):
        shuffler.shuffle(some := list(values))
        collector = Collector(task.job.encode_key)
        for value in some:
            collector.emit(key, value)
        yield from collector.drain()


class _Keyboard:
    """The client's keyboard, as the debugger's standard input."""

    def __init__(self, client: Connection, prompt: str) -> None:
        self.client, self.prompt = client, prompt

    def readline(self) -> str:
        self.client.send((Message.WANTS_LINE, self.prompt))
        return self.client.recv()


def _debug_through(client: Connection) -> None:
    """Make `breakpoint()` and `pdb.set_trace()` talk to the user through the client."""

    def set_trace(*, header: str | None = None, **_: Any) -> None:
        client.send((Message.DEBUGGING, None))
        client.recv()
        keyboard: Any = _Keyboard(client, "(Pdb) ")
        debugger = pdb.Pdb(stdin=keyboard, stdout=sys.stdout, nosigint=True)
        debugger.prompt = ""
        if header:
            debugger.message(header)
        debugger.set_trace(sys._getframe(1))

    pdb.set_trace = set_trace


def _be_task(request: Request, client: Connection, host: Host) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.clear()
    os.environ.update(request.environment)
    sys.path[:0] = request.packages
    trial = replace(request.trial, on_stall=lambda *where: client.send((Message.STALLED, where)))
    conf, configuration = JobConf(request.conf), request.configuration
    request.work.run(
        Attempt(host, conf, configuration, request.folder, request.bundle, request.side, trial)
    )


def _end_with(lifeline: int) -> None:
    """Wait until the client closes a pipe, and then end the running task and this server."""
    os.read(lifeline, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main(channel: int, lifeline: int) -> None:
    """Run each task that the client asks for, until the client goes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the client's to act on.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_end_with, args=[lifeline], daemon=True).start()
    client = Connection(channel)
    _debug_through(client)
    with contextlib.suppress(EOFError, ConnectionError, SystemExit):
        while True:
            request, host = client.recv(), StepHost()
            gc.freeze()  # Or a task's collector would touch, and so copy, all of our memory.
            try:
                with Forker(request.folder) as forker:
                    forker.run(functools.partial(_be_task, request, client), host)
            except Exception as failure:
                client.send((Message.FAILED, failure))
            else:
                client.send((Message.DONE, host))
    os._exit(0)
