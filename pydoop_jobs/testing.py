"""Run a job from pytest, with no JVM, in the ways that Hadoop might."""

import contextlib
import random
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hdfs_tools import engines
from pydoop_jobs.job import Job, Scripts
from pydoop_jobs.programs import loading, modules
from pydoop_jobs.programs.hadoop_settings import SEPARATOR
from pydoop_jobs.programs.preparing import Choice, load_here, prepare, resolve_settings
from pydoop_jobs.programs.program import Program
from pydoop_jobs.simulator.sameness import first_difference, rounding_noise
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
    job: Job | Scripts | str | Path,
    lines: Iterable[str] | str,
    settings: Mapping[str, Any] | None = None,
) -> Outcome:
    """`job` is a `Job`, `Scripts`, a file or a built-in name. `settings` are as for `--set`.

    Lines of a book that have no keys get `input:1`, `input:2` and so on.
    """
    if isinstance(job, Job):
        return _run(job, lines, settings)
    if isinstance(job, Scripts):
        with (
            tempfile.TemporaryDirectory() as scratch,
            engines.Connection(None) as connection,
            modules.kept_apart(Path(scratch, "bundle")),
        ):
            prepared = prepare(Choice(job), Path(scratch), connection.hdfs)
            with contextlib.chdir(prepared.bundle):
                return _run(prepared.job, lines, settings)
    file = loading.locate(str(job))
    program = Program(str(file), depth=modules.package_depth(file))
    with modules.kept_apart(program.folder):
        return _run(load_here(program), lines, settings)


def _run(job: Job, lines: Iterable[str] | str, settings: Mapping[str, Any] | None) -> Outcome:
    given = {name: str(value) for name, value in (settings or {}).items()}
    chosen, conf = resolve_settings(job, given)
    text = lines if isinstance(lines, str) else "".join(f"{x.rstrip(chr(10))}\n" for x in lines)
    file = memory_file("input", job.reader(0).splittable(text.encode()))

    usual = Simulation(job, chosen, conf, watched=True)
    pairs = usual.run([file])
    noise = rounding_noise(value for step in usual.steps.values() for _, value in step.emitted)

    def check(what: str, **changes: Any) -> None:
        if job.reader(0).smallest_cut:  # Such a job may count on a small file's being whole.
            changes.pop("splits", None)
        try:
            other = Simulation(job, chosen, conf, **changes).run([file])
        except Exception as failure:
            raise InconsistentJob(f"{what}: the job then fails with {failure!r}") from failure
        if difference := first_difference(pairs, other, noise):
            raise InconsistentJob(f"{what}: {difference}")

    if any(step.combiner for step in job.steps) or job.takes_any_setting:
        combiner = "the combiner changes the answer, and Hadoop may run it any number of times"
        check(f"{combiner}. Run never instead of once", combiner_runs=0)
        check(f"{combiner}. Run several times instead of once", combiner_runs=3)
        check(f"{combiner}, or the splits do. Run once in each of three splits", splits=3)
    check("the answer depends on the number of splits or reducers", splits=3, auto_reducers=3)
    for seed in range(SHUFFLES):
        order = "the answer depends on the order of a key's values, which only sort_values fixes"
        check(order, splits=2, auto_reducers=2, combiner_runs=0, shuffler=random.Random(seed))
    printer = job.printer_for(conf.get(SEPARATOR, "\t"))
    printed = b"".join(printer(key, value) for key, value in pairs)
    own = [pair for held in pairs for pair in job.own_pairs(*held)]
    return Outcome(own, dict(usual.counters), printed.decode(errors="backslashreplace"))
