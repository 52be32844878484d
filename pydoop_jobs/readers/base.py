"""What a reader is given, and what it must do."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from hdfs_tools import containers, text
from hdfs_tools.errors import BadInput


class Piece(NamedTuple):
    """The lines of a file that start in a range of its bytes."""

    name: str
    path: str  # Where the task finds it.
    start: int
    end: int
    head: bytes = b""  # The file's first lines, if the piece starts later.
    copies: frozenset[tuple[str, str]] = frozenset()  # Books to pass over, by source and ID.


@dataclass
class Source:
    """A piece, or one member of an archive."""

    name: str
    stream: IO[bytes]
    piece: Piece
    start: int  # The stream's first byte in the file.
    is_plain: bool  # Neither compressed nor UTF-16.
    context: Any
    reject: Callable[[BadInput], None]  # Raises it, unless bad records are being skipped.
    note: Callable[[list[Any]], None]  # Records which book was found where.

    def chunks(self) -> Iterator[text.Chunk]:
        return text.chunks(self.name, self.stream)

    def count(self, name: str, amount: int = 1) -> None:
        self.context.increment_counter(self.context.get_counter("Input", name), amount)


class Reader:
    """Reads batches. A plain mapper gets their records, and a `BlockMapper` several joined."""

    members: re.Pattern[str] = containers.ANY_MEMBER  # Which files of an archive are read.
    mapper_per_file = False

    def can_split(self, head: bytes) -> bool:
        """Whether a plain file that starts so can be read from any line on."""
        return True

    def batches(self, source: Source) -> Iterator[Any]:
        raise NotImplementedError

    def records(self, batch: Any) -> Iterable[tuple[Any, Any]]:
        return batch

    def size(self, batch: Any) -> int:
        return len(batch)

    def join(self, batches: list[Any]) -> tuple[Any, Any]:
        pairs = [pair for batch in batches for pair in self.records(batch)]
        return [key for key, _ in pairs], [value for _, value in pairs]
