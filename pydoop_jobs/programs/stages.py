"""Half of a job. It is cut after the last mapper that reads the input."""

from dataclasses import replace
from typing import Any

from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs.formats.printing import editable, print_editable
from pydoop_jobs.job import Job, Step
from pydoop_jobs.readers.pairs import EditablePairs


class PassOn(Mapper):
    def map(self, context: Any) -> None:
        context.emit(context.key, context.value)


class ShowGroups(Reducer):
    def reduce(self, context: Any) -> None:
        values = ", ".join(editable([value])[1:-1] for value in context.values)
        context.emit(
            f"reducer {context.get_task_partition()}", (editable(context.key), f"[{values}]")
        )


def stage_of(job: Job, stage: str) -> Job:
    if stage == "whole" or (stage == "no-reducer" and not job.steps[0].shuffles):
        return job
    half = _half(job, stage)
    half.plain_part_names = job.plain_part_names
    half.java = {
        role: name
        for role, name in job.java.items()
        if role == "inputformat" and stage != "reduce-only"
    }
    half.takes_any_setting = job.takes_any_setting
    if stage in ("reduce-only", "no-reducer"):
        half.printer_for = job.printer_for  # type: ignore[method-assign]
    return half


def _half(job: Job, stage: str) -> Job:
    cut = max(number for number in range(len(job.steps)) if job.reads_input(number))
    before, step, after = job.steps[:cut], job.steps[cut], job.steps[cut + 1 :]
    shared: dict[str, Any] = {"settings": job.settings, "encode_key": job.encode_key}
    if stage in ("map-only", "no-reducer"):
        mapping = Step(
            step.mapper,
            reader=step.reader or (None if step.input_names else job.reader(cut)),
            side=step.side,
            join_files=step.join_files,
        )
        return Job(*before, mapping, printer=print_editable, **shared)
    if stage == "grouped":
        return Job(*before, replace(step, combiner=None, reducer=ShowGroups), **shared)
    rest = {step: replace(step, mapper=PassOn, reader=EditablePairs(step.tidy_edited), side=None)}
    for later in after:
        rest[later] = replace(later, side=rest.get(later.side) if later.side else None)
    return Job(
        *rest.values(),
        printer=job.printer,
        columns=job.columns,
        chart=job.chart,
        preview=job.preview,
        **shared,
    )
