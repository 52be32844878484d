"""Runs a reduce task."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pydoop.mapreduce.api import Reducer

from pydoop_jobs.formats import counters
from pydoop_jobs.formats.samples import HOTTEST
from pydoop_jobs.worker.groups import Groups, value_order
from pydoop_jobs.worker.parts import OrderedPart
from pydoop_jobs.worker.sampling import brief
from pydoop_jobs.worker.task import ReducingContext, Task

if TYPE_CHECKING:
    from pydoop_jobs.worker.attempt import Attempt


class PassOn(Reducer):
    """The default reducer, which emits each value with its key unchanged."""

    def reduce(self, context: ReducingContext) -> None:
        for value in context.values:
            context.emit(context.key, value)


def run_reduce_task(attempt: "Attempt", number: int, blocks: Iterable[bytes]) -> None:
    """Run the job's reducer in this process, on the sorted blocks of pairs that Hadoop sends."""
    attempt.enter_work_folder()
    output, suffix = attempt.output(), f"r-{number:05d}"
    reorder = attempt.simulated.reorder if attempt.simulated else None

    def reduce(task: Task) -> None:
        _reduce(task, suffix, reorder(task, blocks) if reorder else blocks)

    attempt.run_job(output, output.notes, reduce)
    output.close(suffix, attempt.number)


def _reduce(task: Task, suffix: str, blocks: Iterable[bytes]) -> None:
    part = OrderedPart(task, suffix)
    context = ReducingContext(task, "reducer", part.emit)
    reducer = task.create("reducer", task.step.reducer or PassOn, context)
    task.doing = lambda: f"reducing the key {context.key!r:.200}"
    order = value_order(task.step.sort_values)
    if task.watcher:
        task.watcher.grouped(Groups(blocks := list(blocks), order))
    groups = Groups(task.sampler.following_groups(blocks, order), order)
    task.input_progress.bytes_read = groups.bytes_merged
    task.input_progress.share_of_batch = lambda: 1
    values_of_key, start_group, reduce = groups.values, part.start_group, reducer.reduce
    with groups.explaining_a_second_pass(task.metadata.warnings.append):
        for code, key in groups.codes_and_keys():
            start_group(code, key)
            context.key = key
            context.values = values_of_key()
            if (returned := reduce(context)) is not None:
                task.check_returned(returned, "reduce")
    task.doing = lambda: "closing the reducer"
    start_group(None, None)
    context.values = None
    task.check_returned(reducer.close(), "close")
    part.close()
    keys, values, hottest = groups.totals()
    task.counters[counters.REDUCE_GROUPS] += keys
    task.counters[counters.REDUCE_INPUT] += values
    if not task.notes.hottest:  # A script's reducer has counted its lines itself.
        task.notes.hottest = [
            (brief(task.translation.user_key(key)), count) for count, key in hottest[:HOTTEST]
        ]
