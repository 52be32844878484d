"""Runs a job in the simulator, and shows each of its stages."""

import functools
import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from pydoop_jobs.engines.simulated.engine import Simulated, Simulation
from pydoop_jobs.engines.simulated.stage_watcher import Row, StageWatcher
from pydoop_jobs.formats import counters
from pydoop_jobs.formats.manifest import TaskMetadata
from pydoop_jobs.programs.program import Program
from pydoop_jobs.runner.preparing import Prepared

MAX_INPUT = 32 << 20
SHOWN_LINES = 200


class ShownStage(NamedTuple):
    """One stage of a trace, such as what a map task emitted, with its title and its rows."""

    kind: str  # input, map, combine, shuffle or reduce
    title: str
    rows: list[Row]


def tracing_engine(program: Program) -> Simulated:
    """Return a simulator that records every pair that the tasks see, for a `Trace`."""
    return Simulated(
        watcher=functools.partial(StageWatcher, all_text=program.is_all_text), warn=say
    )


def refuse_large_input(prepared: Prepared) -> None:
    if sum(file.size for file in prepared.input_files) > MAX_INPUT:
        raise UserError("trace holds everything in memory, and takes at most 32 MiB: use submit")


class Trace:
    """What `trace` returns: every stage's pairs from a finished run, ready to print or display."""

    def __init__(self, run: Simulation) -> None:
        self._printer, self._held = run.prepared.printer, run.pairs
        self.pairs = run.prepared.translation.all_user_pairs(run.pairs)
        self.counters = counters.user_defined(run.plan.counters)
        self.steps = [
            [stage for metadata in output.metadata_by_task for stage in _stages(metadata)]
            for output in run.plan.outputs
        ]

    def pieces(self) -> Iterator[bytes]:
        """Yield the trace as lines of text: each stage's pairs, the output and the counters."""
        yield from _encoded(self._stage_lines())
        yield b"== Output\n"
        yield from (self._printer(key, value) for key, value in self._held)
        if self.counters:
            counted = sorted(self.counters.items())
            yield b"== Counters\n"
            yield from _encoded(f"{group}: {name}\t{amount}" for (group, name), amount in counted)

    def _stage_lines(self) -> Iterator[str]:
        for number, stages in enumerate(self.steps, 1):
            prefix = f"Step {number}: " if len(self.steps) > 1 else ""
            for stage in stages:
                if stage.kind not in ("input", "reduce"):
                    yield f"== {prefix}{stage.title}"
                    for key, value, _ in stage.rows:
                        yield key if value is None else f"{key}\t{value}"

    def __str__(self) -> str:
        return b"".join(self.pieces()).decode(errors="backslashreplace").removesuffix("\n")

    def __repr__(self) -> str:
        """Return the trace's first lines. A notebook stores this text too, so it is cut short."""
        return b"".join(itertools.islice(self.pieces(), SHOWN_LINES)).decode(errors="replace")

    def _repr_html_(self) -> str:
        from pydoop_jobs.report import page

        return page.stages(self.steps)

    def as_json(self) -> bytes:
        """Return the trace as JSON: a list of steps, each a list of stages."""
        return json.dumps([[stage._asdict() for stage in step] for step in self.steps]).encode()


def _encoded(lines: Iterable[str]) -> Iterator[bytes]:
    return (f"{line}\n".encode(errors="surrogateescape") for line in lines)


def _stages(metadata: TaskMetadata) -> Iterator[ShownStage]:
    """Yield the stages of one task, from what each of its processes saw."""

    def seen(subject: str) -> list[Any]:
        return [each for process in metadata.watched for each in process.get(subject, ())]

    kind, _, digits = metadata.tasks[0].name.partition("-")
    number = int(digits)
    if kind == "r":
        yield ShownStage("shuffle", f"After the shuffle, reducer {number} got", seen("shuffle"))
        yield ShownStage("reduce", f"Reducer {number} emitted", seen("reducer"))
        return
    yield ShownStage("input", f"Map task {number} read {', '.join(seen('files'))}", seen("input"))
    yield ShownStage("map", f"Map task {number} emitted", seen("mapper"))
    if combined := seen("combiner"):
        yield ShownStage("combine", f"Map task {number}'s combiner emitted", combined)
