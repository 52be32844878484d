"""Run a job from pytest, with no JVM, in the ways that Hadoop might."""

import math
import random
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hdfs_tools.gutenberg import keying
from pydoop_jobs.job import Job
from pydoop_jobs.programs import loading
from pydoop_jobs.programs.preparing import load_here, resolve_settings
from pydoop_jobs.readers.books import Books
from pydoop_jobs.simulator.simulation import Simulation, memory_file

__all__ = ["InconsistentJob", "Outcome", "run"]

SHUFFLES = 3


class Outcome(NamedTuple):
    pairs: list[tuple[Any, Any]]  # In the order of the saved result.
    counters: dict[tuple[str, str], int]  # By group and name.
    text: str  # What `--save` would write.


class InconsistentJob(AssertionError):
    """The answer depends on a choice that is Hadoop's to make."""


def run(
    job: Job | str | Path, lines: Iterable[str] | str, settings: Mapping[str, Any] | None = None
) -> Outcome:
    """`job` is a `Job`, a file or a built-in name. `settings` are as for `--set`.

    Lines of a book that have no keys get `input:1`, `input:2` and so on.
    """
    if not isinstance(job, Job):
        job = load_here(loading.Program(str(loading.locate(str(job)))))
    given = [f"{name}={value}" for name, value in (settings or {}).items()]
    chosen, conf = resolve_settings(job, given)
    text = lines if isinstance(lines, str) else "".join(f"{x.rstrip(chr(10))}\n" for x in lines)
    file = memory_file("input", text.encode())
    if isinstance(job.reader(0), Books):  # Only a keyed book can be split.
        file = memory_file(
            "input", b"".join(p.data for p in keying.read_books("input", file.open()))
        )

    usual = Simulation(job, chosen, conf)
    pairs = usual.run([file])

    def check(what: str, **changes: Any) -> None:
        try:
            other = Simulation(job, chosen, conf, **changes).run([file])
        except Exception as failure:
            raise InconsistentJob(f"{what}: the job then fails with {failure!r}") from failure
        if not _same(pairs, other):
            raise InconsistentJob(f"{what}: {_difference(pairs, other)}")

    if any(step.combiner for step in job.steps):
        combiner = "the combiner changes the answer, and Hadoop may run it any number of times"
        check(f"{combiner}. Run never instead of once", combiner_runs=0)
        check(f"{combiner}. Run several times instead of once", combiner_runs=3)
        check(f"{combiner}, or the splits do. Run once in each of three splits", splits=3)
    check("the answer depends on the number of splits or reducers", splits=3, reducers=3)
    for seed in range(SHUFFLES):
        order = "the answer depends on the order of a key's values, which only sort_values fixes"
        check(order, splits=2, reducers=2, combiner_runs=0, shuffler=random.Random(seed))
    printed = b"".join(job.printer(key, value) for key, value in pairs)
    return Outcome(pairs, dict(usual.counters), printed.decode(errors="backslashreplace"))


def _same(one: Any, other: Any) -> bool:
    """Sums of floats differ in their last digits with the order of their terms."""
    if isinstance(one, float) and isinstance(other, float | int):
        return math.isclose(one, other) or (math.isnan(one) and math.isnan(other))
    if isinstance(one, list | tuple) and type(one) is type(other):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if hasattr(one, "tolist") and hasattr(other, "tolist"):
        return _same(one.tolist(), other.tolist())
    if type(one) is type(other) and type(one).__eq__ is object.__eq__ and hasattr(one, "__dict__"):
        return _same(vars(one), vars(other))
    return bool(one == other)


def _difference(pairs: list[Any], other: list[Any]) -> str:
    for expected, found in zip(pairs, other, strict=False):
        if not _same(expected, found):
            return f"{expected!r:.300} became {found!r:.300}"
    return f"{len(pairs)} pairs became {len(other)}"
