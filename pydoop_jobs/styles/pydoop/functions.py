"""Wraps the functions of a `pydoop script` module as a mapper and a reducer."""

import inspect
from collections.abc import Callable
from typing import Any

from pydoop.mapreduce import api

from pydoop_jobs.worker.task import Context


class Writer:
    """The `writer` that `pydoop script` passes to a user's function, for emitting and counting."""

    def __init__(self, context: Context, group: str) -> None:
        self.context, self.group = context, group
        self.status, self.progress = context.set_status, context.progress

    def emit(self, key: Any, value: Any) -> None:
        self.context.emit(key, value)

    def count(self, what: str, amount: int) -> None:
        """Add to a counter in the group that has the module's name."""
        self.context.increment_counter(self.context.get_counter(self.group, what), amount)


class Calling(api.Mapper, api.Reducer):
    """A mapper or reducer that calls a `pydoop script` function for each record or key."""

    def __init__(self, function: Callable[..., Any], group: str, context: Context) -> None:
        self.function, self.context = function, context
        self.rest = [Writer(context, group)]
        if len(inspect.signature(function).parameters) > 3:
            self.rest.append(context.job_conf)

    def map(self, context: Context) -> Any:
        return self.function(context.key, context.value, *self.rest)

    def reduce(self, context: Context) -> Any:
        return self.function(context.key, context.values, *self.rest)
