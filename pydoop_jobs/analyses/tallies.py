"""Counts kept in a dict, so that one value carries many of them through the shuffle."""

from collections.abc import Iterable
from typing import Any

from pydoop.mapreduce.api import Context, Reducer


def added(tallies: Iterable[dict[Any, int]]) -> dict[Any, int]:
    """Return the sum of several tallies, item by item."""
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
    """A combiner that adds up a key's tallies."""

    def reduce(self, context: Context) -> None:
        context.emit(context.key, added(context.values))
