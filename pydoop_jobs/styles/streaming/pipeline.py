"""Runs scripts as `cat | map | sort | reduce` does. A whole line is a key, with its count."""

import itertools
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from pydoop.mapreduce.api import Mapper, Partitioner, Reducer

import pydoop_jobs_native as native
from pydoop_jobs.formats import counters
from pydoop_jobs.formats.samples import FOLLOWED_KEYS, HOTTEST
from pydoop_jobs.job import Job, Step
from pydoop_jobs.programs.program import Stage, Translation
from pydoop_jobs.readers.base import Reader
from pydoop_jobs.readers.lines import ScriptInput
from pydoop_jobs.styles.streaming.script import CAT, Script, ScriptProgram, ShowsGroups
from pydoop_jobs.worker.sampling import HOT_KEYS, brief
from pydoop_jobs.worker.task import Context

COUNTED_KEYS = 1000


@dataclass(frozen=True, kw_only=True)
class Pipeline(ScriptProgram):
    """A job of Streaming scripts whose lines are sorted by our worker, and not by Java."""

    name: str = "streaming"

    imports = (__name__,)
    separator: ClassVar[bytes] = b"\t"  # What follows a line's key.
    ending: ClassVar[bytes] = b""  # What ends a reducer's input.
    script: ClassVar[type[Script]] = Script
    reader: ClassVar[type[Reader]] = ScriptInput

    def translate(self, folder: Path) -> Translation:
        step = Step(
            partial(RunMapper, self),
            reducer=partial(RunReducer, self) if self.stage.shuffles else None,
            partitioner=partial(ByKey, self.separator) if self.stage.shuffles else None,
            reader=self.reader(),
        )
        job = Job(step, printer=lambda line, _: line + b"\n")
        return Translation(
            job,
            takes_any_setting=True,
            is_foreign=True,
            plain_part_names=True,
            user_pairs=self._pairs,
        )

    def _pairs(self, line: bytes, count: int | None) -> Iterable[tuple[str, str | None]]:
        text = line.decode(errors="backslashreplace")
        key, separator, value = text.partition(self.separator.decode())
        return itertools.repeat((key, value if separator else None), count or 1)

    def tidy(self, block: bytes) -> bytes:
        """Normalise a block of a mapper script's output lines before they are sorted."""
        return block

    def for_reducer(self, line: bytes, count: int, before: bytes | None) -> bytes:
        """Return the input for a reducer script from a line that occurs `count` times.

        `before` is the previous distinct line, or None for the first.
        """
        return (line + b"\n") * count


class RunMapper(Mapper):
    """A mapper that pipes its input through the user's script, and emits the lines it prints."""

    def __init__(self, program: Pipeline, context: Context) -> None:
        self.program, self.context = program, context
        if program.stage is Stage.REDUCE_ONLY or not program.commands.of("mapper"):
            self.script = Script("mapper", program, context, CAT)
        else:
            self.script = program.script("mapper", program, context)

    def map(self, context: Context) -> None:
        self.script.write(context.value)

    def close(self) -> None:
        task, program = self.context.task, self.program
        for block in map(program.tidy, self.script.blocks()):
            mapped = block.count(b"\n")
            if program.commands.of("combiner") and program.stage.reduces:
                if task.combiner_runs > 1:
                    block = b"".join(map(self._combined, self._uneven_parts(block)))
                for _ in range(min(task.combiner_runs, 2)):
                    block = self._combined(block)
                task.counters[counters.COMBINE_INPUT] += mapped
                task.counters[counters.COMBINE_OUTPUT] += block.count(b"\n")
            pairs: Iterable[tuple[bytes, int]]
            if task.watcher or not task.reducers:
                pairs = zip(block.split(b"\n")[:-1], itertools.repeat(1))
            else:
                pairs = native.count_lines(block)
            for pair in pairs:
                self.context.emit(*pair)
                mapped -= 1
            task.counters[counters.MAP_OUTPUT] += mapped  # Equal lines went as one pair.

    def _uneven_parts(self, block: bytes) -> tuple[bytes, bytes]:
        """Split lines into each key's first line and all the rest, to test a combiner on both."""
        firsts: dict[bytes, bytes] = {}
        others = []
        for line in sorted(block.splitlines(keepends=True)):
            if (key := line[:-1].partition(self.program.separator)[0]) in firsts:
                others.append(line)
            else:
                firsts[key] = line
        return b"".join(firsts.values()), b"".join(others)

    def _combined(self, block: bytes) -> bytes:
        if not block:
            return block
        program, before = self.program, None
        combiner, pieces = program.script("combiner", program, self.context), []
        self._sample(counted := sorted(native.count_lines(block)))
        for line, count in counted:
            pieces.append(program.for_reducer(line, count, before))
            before = line
        combiner.write(b"".join([*pieces, program.ending]))
        return program.tidy(b"".join(combiner.blocks()))

    def _sample(self, counted: list[tuple[bytes, int]]) -> None:
        """Note the mapper's sorted lines for the report, since the worker will not see them."""
        task = self.context.task
        task.sampler.mapper_combines = True
        for line, count in counted[:FOLLOWED_KEYS]:
            pairs = task.translation.user_pairs(line, count)
            task.sampler.follow(
                "mapped", line, task.translation.user_key(line), (v for _, v in pairs), 0
            )
        loads: Counter[bytes] = Counter()
        for line, count in counted:
            loads[line.partition(self.program.separator)[0]] += count
        hottest = loads.most_common(HOT_KEYS)
        task.sampler.note_hottest([(key.decode(errors="replace"), load) for key, load in hottest])


class ByKey(Partitioner):
    """A partitioner that sends all the lines with the same first field to the same reducer."""

    def __init__(self, separator: bytes, context: Context) -> None:
        self.separator = separator

    def partition(self, key: bytes, reducers: int) -> int:
        return zlib.crc32(key.partition(self.separator)[0]) % reducers


class RunReducer(Reducer):
    """A reducer that pipes the sorted lines through the user's script, and emits what it prints."""

    def __init__(self, program: Pipeline, context: Context) -> None:
        self.program, self.context = program, context
        self.has_script = program.stage is Stage.GROUPED or program.commands.of("reducer")
        self.script: Script | None = None  # It starts late: the textbook's crashes on no input.
        self.before: bytes | None = None
        self.key: bytes | None = None
        # The lines of the present key, and of the busiest keys.
        self.loads: Counter[bytes] = Counter()

    def reduce(self, context: Context) -> None:
        line, counts = context.key, list(context.values)
        self._count(line.partition(self.program.separator)[0], counts)
        for count in counts:
            if self.has_script:
                self._write(line, count)
            else:
                for _ in range(count):
                    context.emit(line, None)

    def _write(self, line: bytes, count: int) -> None:
        program = self.program
        if program.stage is Stage.GROUPED:
            self.script = self.script or ShowsGroups(program, self.context, program.separator)
            self.script.write((line + b"\n") * count)
            return
        self.script = self.script or program.script("reducer", program, self.context)
        self.script.write(program.for_reducer(line, count, self.before))
        self.before = line

    def _count(self, key: bytes, counts: list[int]) -> None:
        """Correct Hadoop's reducer counters for one distinct line, to count lines and keys.

        The worker takes each distinct line for a group, and each of its counts for a record.
        """
        totals = self.context.task.counters
        totals[counters.REDUCE_INPUT] += sum(counts) - len(counts)
        if key == self.key:
            totals[counters.REDUCE_GROUPS] -= 1
        elif len(self.loads) > COUNTED_KEYS:
            self.loads = Counter(dict(self.loads.most_common(HOTTEST)))
        self.key = key
        self.loads[key] += sum(counts)

    def close(self) -> None:
        self.context.task.notes.hottest = [
            (brief(key.decode(errors="backslashreplace")), load)
            for key, load in self.loads.most_common(HOTTEST)
        ]
        if self.script:
            if self.program.stage.reduces:
                self.script.write(self.program.ending)
            for line in itertools.chain.from_iterable(self.script.lines()):
                self.context.emit(line, None)
