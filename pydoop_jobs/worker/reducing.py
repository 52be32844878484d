"""A reduce task."""

from collections.abc import Iterable
from typing import Any

from pydoop.mapreduce.api import Reducer

from pydoop_jobs.formats import counters
from pydoop_jobs.worker.groups import Groups
from pydoop_jobs.worker.parts import OrderedPart
from pydoop_jobs.worker.task import ReducingContext, Task, brief


class PassOn(Reducer):
    def reduce(self, context: Any) -> None:
        for value in context.values:
            context.emit(context.key, value)


def run_reduce(task: Task, number: int, blocks: Iterable[bytes]) -> None:
    """`blocks` hold sorted frames."""
    part = OrderedPart(task, suffix := f"r-{number:05d}")
    context = ReducingContext(task, "reducer", part.emit)
    reducer = task.create("reducer", task.step.reducer or PassOn, context)
    task.doing = lambda: f"reducing the key {context.key!r:.200}"
    groups = Groups(task.sampled("grouped", blocks))
    values_of_key, reduce = groups.values, reducer.reduce
    for part.group, context.key in groups.codes_and_keys():
        context.values = values_of_key()
        if (returned := reduce(context)) is not None:
            task.check_returned(returned, "reduce")
    task.doing = lambda: "closing the reducer"
    part.group = context.values = None
    task.check_returned(reducer.close(), "close")
    part.close()
    keys, values, hottest = groups.totals()
    task.counters[counters.REDUCE_GROUPS] += keys
    task.counters[counters.REDUCE_INPUT] += values
    if "hottest" not in task.seen:  # A script's reducer has counted its lines itself.
        task.seen["hottest"] = [[brief(task.job.own_key(key)), count] for count, key in hottest]
    task.leave_notes(suffix)
