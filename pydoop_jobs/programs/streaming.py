"""Hadoop Streaming scripts as a `Job`. A whole line is the key, and the value is how many."""

import collections
import itertools
import zlib
from typing import Any

from pydoop.mapreduce.api import Mapper, Partitioner, Reducer

from pydoop_jobs.formats.printing import editable
from pydoop_jobs.job import Job, Step
from pydoop_jobs.programs.scripts import Script, Scripts
from pydoop_jobs.readers.lines import Bytes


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
    reducer = ShowGroups if stage == "grouped" else RunReducer
    step = Step(RunMapper, reducer=reducer, partitioner=ByKey, reader=reader)
    return StreamingJob(
        step if shuffles else Step(RunMapper, reader=reader), printer=lambda line, _: line + b"\n"
    )
