"""Adds up tallies, which are dicts of counts, so that one shuffled value carries many counts."""

from collections.abc import Iterable
from typing import Any

from pydoop.mapreduce.api import Context, Reducer


def added(tallies: Iterable[dict[Any, int]]) -> dict[Any, int]:
    """Return the sum of several dicts of counts, key by key."""
    total: dict[Any, int] = {}
    for tally in tallies:
        if len(tally) < 16:
            for item, count in tally.items():
                total[item] = total.get(item, 0) + count
        else:
            sums = {item: total[item] + tally[item] for item in tally.keys() & total.keys()}
            total |= tally
            total |= sums
    return total


class AddTallies(Reducer):
    """A combiner for values that are dicts of counts. It emits their sum."""

    def reduce(self, context: Context) -> None:
        context.emit(context.key, added(context.values))
