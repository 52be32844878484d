"""Provides `BlockMapper`, a mapper that takes many records in one call."""

from typing import TYPE_CHECKING

from pydoop.mapreduce.api import Mapper

from pydoop_jobs.formats.lazy import LazyModule
from pydoop_jobs.worker.map_runners import BlockMapRunner

if TYPE_CHECKING:
    from pydoop_jobs import columns
else:
    columns = LazyModule("pydoop_jobs.columns")

__all__ = ["BlockMapper", "columns"]


class BlockMapper(Mapper):
    """A mapper whose `map` is called for many records at a time, as Arrow data.

    On text, `context.key` and `context.value` are Arrow arrays of the lines' keys and texts.
    On tables, `context.value` is an Arrow table.

    Attributes:
        block_size: About how many bytes of input each call gets.

    Example:
        >>> from pydoop_jobs import Step, testing
        >>> from pydoop_jobs.jobs.wordcount import Sum
        >>> class CountLines(BlockMapper):
        ...     def map(self, context):
        ...         for line, count in columns.count_values(context.value):
        ...             context.emit(line, count)
        >>> testing.run(Step(CountLines, reducer=Sum), ["b", "a", "b"]).pairs
        [('a', 1), ('b', 2)]
    """

    block_size = 16 << 20
    _map_runner = BlockMapRunner
