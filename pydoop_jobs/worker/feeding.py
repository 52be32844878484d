"""How a mapper is given its input. A mapper's class names its kind of feed in `_feed`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydoop_jobs.readers.base import Reader
    from pydoop_jobs.worker.task import Context


class Feed:
    """One record a call."""

    shuffled_share = 2.0  # The size of the mapper's output beside that of its input, roughly.
    reducer_waves = 4  # Time goes to common keys, which a few reducers would share unevenly.
    imports = ""  # A slow module that is worth loading before the task starts.

    def __init__(self, mapper: Any, reader: "Reader", context: "Context") -> None:
        self.mapper, self.reader, self.context, self.task = mapper, reader, context, context.task

    def give(self, batch: Any, name: str) -> None:
        context, map_record = self.context, self.mapper.map
        self.task.doing = lambda: f"mapping {name}, at the key {context.key!r:.200}"
        for context.key, context.value in self.reader.records(batch):
            if (returned := map_record(context)) is not None:
                self.task.check_returned(returned, "map")

    def finish(self) -> None:
        """Called before the mapper's `close`."""


class BlockFeed(Feed):
    """Many records a call, which may come from several files."""

    shuffled_share = 0.5
    reducer_waves = 1
    imports = "pydoop_jobs.columns"

    def __init__(self, mapper: Any, reader: "Reader", context: "Context") -> None:
        super().__init__(mapper, reader, context)
        self.block: list[Any] = []
        self.size = 0
        self.names: dict[str, None] = {}

    def give(self, batch: Any, name: str) -> None:
        self.block.append(batch)
        self.names[name] = None
        self.size += self.reader.size(batch)
        if self.size >= self.mapper.block_size:
            self._map_block()

    def finish(self) -> None:
        if self.block:
            self._map_block()

    def joined(self) -> tuple[Any, Any]:
        return self.reader.join(self.block)

    def _map_block(self) -> None:
        first, *others = self.names
        self.task.doing = lambda: f"mapping a block of {' to '.join([first, *others[-1:]])}"
        self.context.key, self.context.value = self.joined()
        self.block, self.size, self.names = [], 0, {}
        self.task.check_returned(self.mapper.map(self.context), "map")
        self.context.key = self.context.value = None


def feed_of(mapper: Any) -> type[Feed]:
    """`mapper` is a class or one of its objects."""
    return getattr(mapper, "_feed", Feed)
