"""Looks ahead in a stream that can be read only once."""

import io
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")
IN_MEMORY = 16 << 20


class Lookahead(Generic[Item]):
    """An iterator whose later items can be read early. They are kept on disk until their turn."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.items = iter(items)
        self.waiting = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self.position = 0

    def __iter__(self) -> Iterator[Item]:
        with self.waiting:
            while True:
                if self.position < self.waiting.seek(0, io.SEEK_END):
                    item, self.position = self._waiting_at(self.position)
                    yield item
                    continue
                try:
                    item = next(self.items)
                except StopIteration:
                    return
                yield item

    def ahead(self) -> Iterator[Item]:
        """Yield the items that have not been reached yet, without using them up."""
        position = self.position
        while position < self.waiting.seek(0, io.SEEK_END):
            item, position = self._waiting_at(position)
            yield item
        for item in self.items:
            pickle.dump(item, self.waiting)
            yield item

    def _waiting_at(self, position: int) -> tuple[Item, int]:
        self.waiting.seek(position)
        return pickle.load(self.waiting), self.waiting.tell()
