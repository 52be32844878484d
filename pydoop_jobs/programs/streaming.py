"""Hadoop Streaming scripts as a `Job`. A whole line is the key, and the value is how many."""

import collections
import contextlib
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from typing import Any

from pydoop.mapreduce.api import Mapper, Partitioner, Reducer

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.printing import editable
from pydoop_jobs.job import Job, Step
from pydoop_jobs.programs.loading import Command, Scripts
from pydoop_jobs.readers.lines import Bytes

BATCH = 16 << 20
COUNTER = re.compile(r"reporter:counter:([^,]*),(.*),\s*(-?\d+)\s*")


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
        self.process = subprocess.Popen(
            words,
            bufsize=1 << 16,
            stdin=subprocess.PIPE,
            stdout=self.output,
            stderr=self.errors,
            env={name: value for name, value in conf.items() if len(value) < 65536} | os.environ,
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


class ByKey(Partitioner):
    def partition(self, key: bytes, reducers: int) -> int:
        return zlib.crc32(key.partition(b"\t")[0]) % reducers


class ShowGroups(Reducer):
    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.key, self.values = b"", list[str]()

    def reduce(self, context: Any) -> None:
        key, _, value = context.key.partition(b"\t")
        if key != self.key:
            self.close()
        self.key = key
        self.values += [value.decode(errors="replace")] * sum(context.values)

    def close(self) -> None:
        if self.values:
            reducer = self.context.get_task_partition()
            shown = editable(self.values).encode()
            self.context.emit(b"reducer %d\t%b\t%b" % (reducer, self.key, shown), None)
        self.values = []


class StreamingJob(Job):
    takes_any_setting = True


def streaming_job(scripts: Scripts, stage: str) -> Job:
    shuffles = stage != "map-only"

    class RunMapper(Mapper):
        def __init__(self, context: Any) -> None:
            super().__init__(context)
            command = ("cat",) if stage == "reduce-only" else scripts.mapper
            self.script = Script("mapper", command, context)

        def map(self, context: Any) -> None:
            self.script.write(context.value)

        def close(self) -> None:
            for lines in self.script.lines():
                if scripts.combiner and stage in ("whole", "reduce-only"):
                    combiner = Script("combiner", scripts.combiner, self.context)
                    combiner.write(b"\n".join([*sorted(lines), b""]))
                    lines = list(itertools.chain.from_iterable(combiner.lines()))
                counted = (
                    collections.Counter(lines).items() if shuffles else ((x, 1) for x in lines)
                )
                for line, count in counted:
                    self.context.emit(line, count)

    class RunReducer(Reducer):
        script: Script | None = None  # The textbook reducer crashes on no input.

        def reduce(self, context: Any) -> None:
            for count in context.values:
                if not scripts.reducer:
                    for _ in range(count):
                        context.emit(context.key, None)
                    continue
                self.script = self.script or Script("reducer", scripts.reducer, context)
                self.script.write((context.key + b"\n") * count)

        def close(self) -> None:
            for lines in self.script.lines() if self.script else ():
                for line in lines:
                    self.context.emit(line, None)

    reader = Bytes()
    reader.mapper_per_file = scripts.per_file
    reducer = ShowGroups if stage == "grouped" else RunReducer
    step = Step(RunMapper, reducer=reducer, partitioner=ByKey, reader=reader)
    return StreamingJob(
        step if shuffles else Step(RunMapper, reader=reader), printer=lambda line, _: line + b"\n"
    )
