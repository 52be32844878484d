"""A reduce task."""

import itertools
import pickle
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from pydoop.mapreduce.api import Reducer

from pydoop_jobs.worker.parts import OrderedPart
from pydoop_jobs.worker.task import Context, Task


class PassOn(Reducer):
    def reduce(self, context: Any) -> None:
        for value in context.values:
            context.emit(context.key, value)


def run_reduce(task: Task, number: int, records: Iterable[bytes]) -> None:
    """`records` are sorted. Each holds a key and some of its values."""
    part = OrderedPart(task, f"r-{number:05d}")
    context = Context(task, part.emit)
    task.doing = lambda: "creating the reducer"
    reducer = (task.step.reducer or PassOn)(context)
    task.doing = lambda: f"reducing the key {context.key!r:.200}"
    encode, flatten, values_of = task.job.encode_key, itertools.chain.from_iterable, itemgetter(1)
    groups = itertools.groupby(map(pickle.loads, records), lambda record: encode(record[0]))
    for part.group, group in groups:
        context.key, values = next(group)
        context.values = itertools.chain(values, flatten(map(values_of, group)))
        if (returned := reducer.reduce(context)) is not None:
            task.check_returned(returned, "reduce")
    task.doing = lambda: "closing the reducer"
    part.group = None
    task.check_returned(reducer.close(), "close")
    part.close()
