"""Calls a mapper with its input. A mapper's class may name its runner in `_map_runner`."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.counters import MAP_INPUT
from pydoop_jobs.formats.lazy import native
from pydoop_jobs.formats.line_pairs import LinePairs

if TYPE_CHECKING:
    from pydoop_jobs.readers.base import Reader, Source
    from pydoop_jobs.worker.task import MappingContext

HOPELESS = 100  # If a mapper raises on its first this many records, the bug is in the mapper.


class MapRunner:
    """Calls a mapper once for each record."""

    shuffled_share = 1.0  # The size of the mapper's output beside that of its input, roughly.
    reducer_waves = 2  # Time goes to common keys, which a few reducers would share unevenly.
    imports = ""  # A slow module that is worth loading before the task starts.

    def __init__(self, mapper: Any, reader: "Reader", context: "MappingContext") -> None:
        self.mapper, self.reader, self.context, self.task = mapper, reader, context, context.task
        self.taken = self.skipped = 0

    def give(self, batch: Any, source: "Source") -> None:
        """Call the mapper's `map` for each record of a batch. A subclass may put that off."""
        context, map_record, task = self.context, self.mapper.map, self.task
        task.doing = lambda: f"mapping {source.name}, at {self._place(source)}"
        if context.held is not None:
            map_record = functools.partial(self._map_or_skip, map_record, source)
        check = functools.partial(task.check_returned, method="map")
        records = self.reader.records(batch)
        self.follow_progress(batch, records)
        if isinstance(records, LinePairs):
            count = records.map(context, map_record, check)
        else:
            count = native.map_pairs(context, map_record, check, records)
        self.count_records(count, batch)

    def follow_progress(self, batch: Any, records: Any) -> None:
        """Let the task's progress follow the mapper through a batch's records."""

        def share() -> float:
            length = self.reader.length(batch, records)
            return min(self.context.record_index / length, 1) if length else 0

        self.task.input_progress.share_of_batch = share

    def has_waiting_records(self) -> bool:
        """Return whether some of the records that were given have not been mapped yet."""
        return False

    def count_records(self, count: int, batch: Any) -> None:
        """Add a batch's records to Hadoop's counter "Map input records"."""
        self.task.counters[MAP_INPUT] += self.reader.count(batch, count)

    def _known_key(self, source: "Source") -> Any:
        """Return the present record's key, or None if its line number in the file is not known."""
        return None if source.lacks_line_numbers else self.context.key

    def _place(self, source: "Source") -> str:
        key, value = self._known_key(source), self.context.value
        if key is None and isinstance(value, dict):
            line = 0 if source.start else source.line_of(self.context.record_index)
            return f"line {line}, the row {value!r:.300}" if line else f"the row {value!r:.300}"
        return f"the line {value!r:.200}" if source.lacks_line_numbers else f"the key {key!r:.200}"

    def _map_or_skip(
        self, map_record: Callable[[Any], Any], source: "Source", context: Any
    ) -> None:
        """Call `map` for one record under `--skip-bad`, and set the record aside if that raises.

        Whatever the mapper emitted for such a record is dropped with it.
        """
        record = context.value
        assert context.held is not None
        try:
            returned = map_record(context)
        except Exception as failure:
            self.skipped += 1
            if isinstance(failure, UserError | MemoryError) or (
                self.skipped >= HOPELESS and not self.taken
            ):
                raise
            context.held.clear()
            key = self._known_key(source)
            shown = str(record) if key is None else f"{key}\t{record}"
            line = source.line_of(context.record_index)
            source.reject(line, f"the mapper raised {failure!r}", shown)
        else:
            self.taken += 1
            self.task.check_returned(returned, "map")
            context.release()

    def finish(self) -> None:
        """Map any records that are still waiting. It is called before the mapper's `close`."""


class BlockMapRunner(MapRunner):
    """Calls a mapper once for a large block of records, which may come from several files."""

    shuffled_share = 0.5
    reducer_waves = 1
    imports = "pydoop_jobs.columns"

    def __init__(self, mapper: Any, reader: "Reader", context: "MappingContext") -> None:
        super().__init__(mapper, reader, context)
        self.map = getattr(mapper, "map_block", None) or mapper.map
        self.block: list[Any] = []
        self.size = 0
        self.names: dict[str, None] = {}
        context.stop_holding()

    def give(self, batch: Any, source: "Source") -> None:
        self.block.append(batch)
        self.names[source.name] = None
        self.size += self.reader.size(batch)
        if self.size >= getattr(self.mapper, "block_size", 16 << 20):
            self._map_block()

    def finish(self) -> None:
        if self.block:
            self._map_block()

    def has_waiting_records(self) -> bool:
        return bool(self.block)

    def joined(self) -> tuple[Any, Any]:
        """Join the waiting batches of records into the key and the value of one `map` call."""
        return self.reader.join(self.block)

    def count(self) -> int:
        """Return the number of records in the block that the mapper is given."""
        return len(self.context.value)

    def _map_block(self) -> None:
        first, *others = self.names
        self.task.doing = lambda: f"mapping a block of {' to '.join([first, *others[-1:]])}"
        self.context.key, self.context.value = self.joined()
        self.block, self.size, self.names = [], 0, {}
        self.task.counters[MAP_INPUT] += self.count()
        self.task.check_returned(self.map(self.context), "map")
        self.context.key = self.context.value = None


def has_two_forms(mapper: Any) -> bool:
    """Return whether a mapper's class has a `map_block`, the batch form of its `map`.

    It does not count if a subclass has overridden `map` alone.
    """
    kinds = (mapper if isinstance(mapper, type) else type(mapper)).__mro__
    forms = (vars(kind).keys() & {"map", "map_block"} for kind in kinds)
    return "map_block" in next(filter(None, forms), set[str]())


def map_runner_of(mapper: Any, *, plainly: bool = False) -> type[MapRunner]:
    """Return the class that calls a mapper: once for each record, or once for a block of them.

    With `plainly`, a mapper's `map` is used even if it also has a `map_block`.
    """
    if not hasattr(mapper, "map_block"):
        return getattr(mapper, "_map_runner", MapRunner)
    if has_two_forms(mapper) and not plainly:
        return getattr(mapper, "_map_runner", BlockMapRunner)
    return MapRunner
