"""What a reader is given, and what it must do. The engine knows a reader by this alone."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from hdfs_tools import containers, text
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.sources import SourceFile


class Piece(NamedTuple):
    """The lines of a file that start in a range of its bytes."""

    name: str
    path: str  # Where the task finds it.
    start: int
    end: int
    head: bytes = b""  # The file's first lines, if the piece starts later.
    hint: Any = None  # From the reader's survey.
    encoding: str | None = None  # Where the task cannot settle it alone.
    input: str | None = None  # The name of the job's input that it belongs to.
    reader: "Reader | None" = None  # Where the input, and not the job, says how it is read.
    ranges: tuple[tuple[int, int], ...] = ()  # For a file without lines: the exact bytes to send.

    @property
    def size(self) -> int:
        return sum(end - start for start, end in self.ranges or [(self.start, self.end)])


@dataclass
class Source:
    """A piece, or one member of an archive."""

    name: str
    stream: IO[bytes]
    piece: Piece
    start: int  # The stream's first byte in the file.
    is_plain: bool  # Neither compressed nor UTF-16.
    decoding: Decoding
    context: Any
    reject: Callable[[BadInput], None]  # Raises it, unless bad records are being skipped.
    note: Callable[[Any], None]  # Keeps some JSON for the survey, and with the result.
    line_of: Callable[[int], int] = lambda index: 0  # Of a record in the latest batch, if known.

    def chunks(self) -> Iterator[text.Chunk]:
        return text.chunks(self.name, self.stream, self.decoding)

    def count(self, name: str, amount: int = 1) -> None:
        self.context.increment_counter(self.context.get_counter("Input", name), amount)

    def pass_over_title(self, number: int, line: str) -> None:
        self.decoding.remark(f"Took line {number} of {self.name} for a title: {line!r:.100}")


class Survey:
    """What must be known of the input as a whole, which no one task sees."""

    def __init__(self, files: Sequence[SourceFile]) -> None:
        self.files = list(files)  # In the order in which they are read.

    def hint(self, file: SourceFile) -> Any:
        return None

    def own_cuts(self, whole: Piece, file: SourceFile) -> list[Piece] | None:
        """The pieces of a file that is not cut at lines."""
        return None

    def record_start(self, file: SourceFile, head: bytes, near: int) -> int:
        """Where to cut. The piece starts with the first line that starts there or later."""
        return near

    def recovers_from(self, bad: BadInput) -> bool:
        """Whether that was a fault of the cuts, which are now mended."""
        return False

    def accepts(self, notes: Iterable[Any]) -> bool:
        """False if what the tasks noted has changed the hints, so that the step must run again."""
        return True

    def remarks(self) -> list[str]:
        return []


class Reader:
    """Reads batches. A plain mapper gets their records, and a `BlockMapper` several joined."""

    passes_over: re.Pattern[str] = containers.NO_MEMBER  # Of an archive's files.
    smallest_cut = 0  # A smaller file is cut only if the user asks for more map tasks.
    task_per_file = False
    imports = ""  # A slow module that is worth loading before the task starts.
    unpacks = True  # Whether it is given files, which may be compressed.

    def survey(self, files: Sequence[SourceFile], decoding: Decoding) -> Survey:
        return Survey(files)

    def declared_encoding(self, head: bytes) -> str | None:
        return None

    def can_split(self, head: bytes) -> bool:
        """Whether a plain file that starts so can be read from any line on."""
        return True

    def splittable(self, data: bytes) -> bytes:
        """The same records in a form that can be split, for a test to try."""
        return data

    def batches(self, source: Source) -> Iterator[Any]:
        raise NotImplementedError

    def records(self, batch: Any) -> Iterable[tuple[Any, Any]]:
        return batch

    def glimpse(self, batch: Any, whole: bool = False) -> Iterable[tuple[Any, ...]]:
        """Its first records for a report, or all for `trace`. The batch must not be used up."""
        return ()

    def count(self, batch: Any, records: int) -> int:
        """How many of the user's records there were in that many of ours."""
        return records

    def size(self, batch: Any) -> int:
        return len(batch)

    def join(self, batches: list[Any]) -> tuple[Any, Any]:
        pairs = [pair for batch in batches for pair in self.records(batch)]
        return [key for key, _ in pairs], [value for _, value in pairs]

    def keyed_lines(self, batches: list[Any]) -> bytes:
        raise UserError("a GatheringMapper reads books: give its step reader=Books()")
