"""Runs a job in a test, with no JVM, in each of the ways that Hadoop might run it."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from hdfs_tools.errors import UserError
from hdfs_tools.sources import memory_file
from pydoop_jobs.engines.simulated.approximate_equality import (
    MagnitudeWatcher,
    first_difference,
    rounding_noise,
)
from pydoop_jobs.engines.simulated.engine import Simulated, Simulation
from pydoop_jobs.formats import counters
from pydoop_jobs.formats.manifest import TaskMetadata
from pydoop_jobs.formats.parts import Parts
from pydoop_jobs.formats.typed import Prefix, print_typed
from pydoop_jobs.formats.user_classes import Recorder
from pydoop_jobs.job import Job
from pydoop_jobs.runner.execution import execute
from pydoop_jobs.runner.inputs import lines_as_file
from pydoop_jobs.runner.plan import NOTHING_EMITTED
from pydoop_jobs.runner.specification import JobSpecification, file_specs
from pydoop_jobs.styles.choosing import AnyJob, program_of
from pydoop_jobs.worker.groups import SECOND_PASS
from pydoop_jobs.worker.hints import hint_for
from pydoop_jobs.worker.map_runners import has_two_forms
from pydoop_jobs.worker.tracebacks import JobFailed

__all__ = ["InconsistentJob", "Outcome", "run"]

SHUFFLES = 3
FILE_NAME = re.compile(r"\S+\.(txt|txt_gn|csv|tsv|jsonl?|parquet|log|xlsx?|gz|zip)", re.IGNORECASE)


class JobCounters(dict[tuple[str, str], int]):
    """A dict of the counters that the job defined. Hadoop's standard ones can be looked up too."""

    def __init__(self, every: counters.Counters) -> None:
        super().__init__(counters.user_defined(every))
        self.every = every

    def __missing__(self, name: tuple[str, str]) -> int:
        return self.every[name]


class Outcome(NamedTuple):
    """The output of `testing.run`: its pairs, counters and text. It can be another job's input."""

    pairs: list[tuple[Any, Any]]  # In the order of the saved result.
    counters: dict[tuple[str, str], int]  # By group and name.
    text: str  # What `--save` would write.


class Choice(Enum):
    """A thing that Hadoop may do in several ways, with the message for a job that relies on it."""

    BLOCKS = "`map_block` gives another answer than `map`"
    COMBINER = "the combiner changes the answer, and Hadoop may run it any number of times"
    SPLITS = "the answer depends on the number of splits or reducers"
    ORDER = "the answer depends on the order of a key's values, which only sort_values fixes"


class InconsistentJob(AssertionError):
    """Raised when a job's answer changes with the combiner's runs, the splits or the values' order.

    `choice` says which of those it was.
    """

    def __init__(self, choice: Choice, difference: str, trial: str = "") -> None:
        super().__init__(choice, difference, trial)
        self.choice, self.message = choice, f"{choice.value}{trial}: {difference}"

    def __str__(self) -> str:
        return self.message


def _as_parts(outcome: Outcome) -> Parts:
    recorder = Recorder({}, takes_old_classes=True)
    typed = b"".join(print_typed(*pair, pickler=recorder.dumps) for pair in outcome.pairs)
    files = {"part-00000": outcome.text.encode(), "_pairs-00000": typed}
    metadata = TaskMetadata(types=[Prefix("00000", 0, "", "")], classes=[recorder.stored()])
    parts = [memory_file(f"{id(outcome)}/{name}", data) for name, data in files.items()]
    return Parts(parts, [metadata.encode()])


def run(
    job: AnyJob,
    lines: Any,
    settings: Mapping[str, Any] | None = None,
    *,
    files: Any = (),
) -> Outcome:
    """Run a job in each way that Hadoop might, and return its outcome if all the answers agree.

    Args:
        job: A `Job`, a `Step`, `Scripts`, the path of a job's file, or a built-in job's name.
        lines: Text or a list of lines, which get the keys `input:1`, `input:2` and so on. Give a
            file as a `Path`. Named inputs are a dict, or a folder whose files have their names.
        settings: The values of the job's settings, and of Hadoop's, by name.
        files: Paths that tasks open by their last names, or a dict of them by name.

    Returns:
        An `Outcome`, with the job's `pairs`, `counters` and `text`.

    Raises:
        InconsistentJob: If the answer depends on the combiner, the splits or the values' order.
        JobError: If the job cannot be run. An exception of the job's own is raised as it is.

    Example:
        >>> run("wordcount", "b a b").pairs
        [('a', 1), ('b', 2)]
    """
    specification = JobSpecification(
        program_of(job),
        lines,
        interpret_input=as_input,
        settings=settings or {},
        from_python=True,
        files=file_specs(files),
    )
    engine = Simulated(watcher=MagnitudeWatcher, warn=_warn)
    with _as_the_jobs_exception(), execute(specification, engine) as usual:
        _check_other_choices(usual)
        translation, printer = usual.prepared.translation, usual.prepared.printer
        printed = b"".join(printer(key, value) for key, value in usual.pairs)
        pairs = translation.all_user_pairs(usual.pairs)
    return Outcome(
        pairs, JobCounters(usual.plan.counters), printed.decode(errors="backslashreplace")
    )


@contextlib.contextmanager
def _as_the_jobs_exception() -> Iterator[None]:
    """Raise the job's own exception in place of `JobFailed`, so that a test can expect it."""
    try:
        yield
        return
    except JobFailed as report:
        failure = report.original()
    if not isinstance(failure, UserError) and (hint := hint_for(str(failure))):
        failure.add_note(hint.strip())
    raise failure from failure.__cause__


def _warn(message: str) -> None:
    if NOTHING_EMITTED in message or SECOND_PASS in message:
        warnings.warn(message, stacklevel=1)


def as_input(job: Job, given: Any, name: str | None = None) -> Any:
    """Turn text or a list of lines into an input file in memory. Other inputs are unchanged."""
    if not name and job.steps[0].input_names and isinstance(given, Path) and given.is_dir():
        return {path.stem: path for path in sorted(given.glob("[!.]*"))}
    if isinstance(given, Mapping):
        return {each: as_input(job, item, each) for each, item in given.items()}
    if isinstance(given, Outcome):
        return _as_parts(given)
    if isinstance(given, str) and (
        FILE_NAME.fullmatch(given) or ("\n" not in given and os.path.isfile(given))
    ):
        raise UserError(
            f"{given!r} would be the input's only line: for that file give Path({given!r}), "
            f"and for that line [{given!r}]"
        )
    if not isinstance(given, str):
        if not isinstance(given, Iterable) or any(
            hasattr(given, name) for name in ("columns", "to_frame", "_parts")
        ):
            return given
        given = list(given)
        if not all(isinstance(item, str) for item in given):
            return given
        return lines_as_file(given, name)
    return memory_file(name or "input", given.encode())


def _check_other_choices(usual: Simulation) -> None:
    """Rerun a job with other splits, combiner runs and value orders, and compare the answers."""
    job = usual.prepared.job
    noise = rounding_noise(each for step in usual.plan.outputs for each in step.metadata.watched)

    def check(choice: Choice, trial: str = "", **changes: Any) -> None:
        try:
            with _as_the_jobs_exception():
                other = Simulated(**changes).run(usual.prepared)
        except Exception as failure:
            raise InconsistentJob(
                choice, f"the job then fails with {failure!r}", trial
            ) from failure
        if difference := first_difference(usual.pairs, other.pairs, noise):
            raise InconsistentJob(choice, difference, trial)

    if any(has_two_forms(mapper) for step in job.steps for mapper in step.mappers):
        check(Choice.BLOCKS, maps_plainly=False)
    if combines := usual.plan.counters[counters.COMBINE_INPUT]:
        check(Choice.COMBINER, ". Run never instead of once", combiner_runs=0)
        check(Choice.COMBINER, ". Run several times instead of once", combiner_runs=3)
    try:
        check(Choice.SPLITS, splits=3, auto_reducers=3)
    except InconsistentJob:
        if combines:  # The combiner may be the likelier cause.
            trial = ", or the splits do. Run once in each of three splits"
            check(Choice.COMBINER, trial, splits=3)
        raise
    for seed in range(SHUFFLES if any(step.shuffles for step in job.steps) else 0):
        check(Choice.ORDER, combiner_runs=0, shuffle_seed=seed)
