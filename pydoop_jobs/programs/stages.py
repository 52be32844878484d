"""Cuts a job at the shuffle, for `--map-only`, `--grouped` and `--reduce-only`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs.formats.printing import editable, print_editable
from pydoop_jobs.job import Job, Step
from pydoop_jobs.programs.program import Stage, Translation
from pydoop_jobs.readers.pairs import EditablePairs
from pydoop_jobs.worker.task import Context


class PassOn(Mapper):
    """A mapper that emits each input key and value unchanged."""

    def map(self, context: Context) -> None:
        context.emit(context.key, context.value)


def group_fields(reducer: int, key: str, values: Iterable[Any]) -> tuple[str, str, str]:
    """Return the fields of the line in which `--grouped` shows one key's values."""
    shown = ", ".join(editable([value])[1:-1] for value in values)
    return f"reducer {reducer}", key, f"[{shown}]"


class ShowGroups(Reducer):
    """The reducer for `--grouped`: it emits each key with the list of its values, as text."""

    def reduce(self, context: Context) -> None:
        number = context.get_task_partition()
        reducer, key, values = group_fields(number, editable(context.key), context.values)
        context.emit(reducer, (key, values))


def stage_of(whole: Translation, stage: Stage) -> Translation:
    """Return a job cut down to one stage, such as only its mapper for `--map-only`.

    In a job of several steps, the cut comes after the last mapper that reads the input.
    """
    job = whole.job
    if stage is Stage.WHOLE or (stage is Stage.NO_REDUCER and not job.steps[0].shuffles):
        return whole
    cut = max(number for number in range(len(job.steps)) if job.reads_input(number))
    if stage is Stage.REDUCE_ONLY:
        return replace(whole, job=_after_the_mapper(job, cut), java={})
    java = {role: name for role, name in whole.java.items() if role == "inputformat"}
    make_printer = whole.make_printer if stage is Stage.NO_REDUCER else None
    return replace(whole, job=_up_to(stage, job, cut), java=java, make_printer=make_printer)


def _up_to(stage: Stage, job: Job, cut: int) -> Job:
    step = job.steps[cut]
    if stage is Stage.GROUPED:
        last = replace(step, combiner=None, reducer=ShowGroups)
        return Job(*job.steps[:cut], last, settings=job.settings, encode_key=job.encode_key)
    reader = step.reader or (None if step.input_names else job.reader(cut))
    return Job(
        *job.steps[:cut],
        Step(step.mapper, reader=reader, side=step.side, join_files=step.join_files),
        printer=print_editable if stage is Stage.MAP_ONLY else job.printer,
        settings=job.settings,
        encode_key=job.encode_key,
    )


def _after_the_mapper(job: Job, cut: int) -> Job:
    step = job.steps[cut]
    rest = {step: replace(step, mapper=PassOn, reader=EditablePairs(step.tidy_edited), side=None)}
    for later in job.steps[cut + 1 :]:
        rest[later] = replace(later, side=rest.get(later.side) if later.side else None)
    return Job(
        *rest.values(),
        printer=job.printer,
        columns=dict.fromkeys(job.columns) | job.column_types,
        chart=job.chart,
        preview=job.preview,
        settings=job.settings,
        encode_key=job.encode_key,
    )
