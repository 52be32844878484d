"""Mappers that take many records in one call."""

from typing import TYPE_CHECKING, cast

from pydoop.mapreduce.api import Mapper

from pydoop_jobs.lazy import LazyModule

if TYPE_CHECKING:
    from pydoop_jobs import columns
else:
    columns = LazyModule("pydoop_jobs.columns")

__all__ = ["BlockMapper", "KeyedLinesMapper", "columns", "takes_arrow", "takes_blocks"]


class BlockMapper(Mapper):
    """`map` is called for about `block_size` bytes of records at a time.

    On books, `context.key` and `context.value` are Arrow arrays of the lines' keys and texts.
    On tables, `context.value` is an Arrow table.
    """

    block_size = 16 << 20


class KeyedLinesMapper(BlockMapper):
    """For books. `context.value` is whole `ID:line<TAB>text` lines, as bytes in UTF-8."""

    block_size = 64 << 10


def takes_arrow(mapper: object) -> bool:
    return takes_blocks(mapper) and not issubclass(cast(type, mapper), KeyedLinesMapper)


def takes_blocks(mapper: object) -> bool:
    return isinstance(mapper, type) and issubclass(mapper, BlockMapper)
