"""Defines the interface of a reader, which turns a file into a mapper's records."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from hdfs_tools import containers, text
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput, UserError
from hdfs_tools.sources import SourceFile
from pydoop_jobs.tables.hive import Partition

NO_PARTITION: Partition = {}
HEAD = 64 << 10  # How much of a file's start is looked at to learn how it is written.


class Piece(NamedTuple):
    """The part of one file that a map task reads: the lines that start in a range of bytes."""

    name: str  # As messages show it.
    path: str  # Where the task finds it.
    start: int
    end: int
    filename: str = ""  # As `context.split` shows it, where that is not the path.
    mapper: int = 0  # The number of the mapper that gets it, among all of the step's.
    is_partial: bool = False  # Whether other tasks read the rest of the file.
    hint: Any = None  # What the reader's scan found out for it.
    input: str | None = None  # The name of the job's input that it belongs to.
    # Set if the input has its own reader, as an earlier result does.
    reader: "Reader | None" = None
    # The archive members to skip. None if archives are not opened.
    passes_over: re.Pattern[str] | None = None
    ranges: tuple[tuple[int, int], ...] = ()  # For a file without lines: the exact bytes to send.
    partition: Partition = NO_PARTITION  # The columns that the file's folders give its rows.
    # What a survey of a file's pieces has found. They are None until there has been one.
    lines_before: int | None = None
    encoding: str | None = None

    @property
    def size(self) -> int:
        """Return the number of bytes that the piece covers."""
        return sum(end - start for start, end in self.ranges or [(self.start, self.end)])


class Split(NamedTuple):
    """The input of one map task."""

    number: int
    pieces: list[Piece]
    mappers: int = 0  # The number of mappers in the step, or 0 if a mapper may get several files.


@dataclass
class Source:
    """An open piece of a file, or a member of an archive, with all that its reader needs."""

    name: str
    stream: IO[bytes]
    piece: Piece
    start: int  # The stream's first byte in the file.
    is_plain: bool  # Neither compressed nor UTF-16.
    decoding: Decoding
    context: Any
    note: Callable[[Any], None]  # Keeps some JSON for the scan, and with the result.
    workbook: containers.Workbook | None = None  # If it is a sheet of one.
    # The line of a record in the latest batch, or 0.
    line_of: Callable[[int], int] = lambda index: 0
    lacks_line_numbers: bool = False  # Whether its keys need `piece.lines_before`, which is None.

    def chunks(self) -> Iterator[text.Chunk]:
        """Yield the source's text in chunks, in UTF-8 with LF."""
        return text.chunks(self.name, self.stream, self.decoding)

    def verbatim_chunks(self, *, breaks_lines: bool = False) -> Iterator[text.Chunk]:
        """Yield the source's text in chunks of UTF-8, with its line ends left as they are."""
        return text.verbatim_chunks(
            self.name, self.stream, self.decoding, breaks_lines=breaks_lines
        )

    def reject(self, line: int, cause: str, record: str) -> None:
        """Fail the job for a bad record, or under `--skip-bad` set the record aside and go on."""
        self.decoding.reject(BadInput(self.name, line, cause, record))


class InputScan:
    """The client's view of a whole input, which decides how its files are cut among map tasks."""

    reason_to_rerun = ""  # What the user is told when `accepts` is false.

    def __init__(self, files: Sequence[SourceFile]) -> None:
        self.files = list(files)  # In the order in which they are read.

    def hint(self, file: SourceFile) -> Any:
        """Return the facts about a file, such as its book ID, to send to the task that reads it."""
        return None

    def continues(self, file: SourceFile) -> bool:
        """Return whether a file continues the one before it, and so must go to the same mapper."""
        return False

    def format_pieces(self, whole: Piece, file: SourceFile) -> list[Piece] | None:
        """Return a file's pieces if its format has its own units, such as Parquet's row groups.

        None means that the file is cut at line ends.
        """
        return None

    def counts_on_whole_file(self, file: SourceFile, head: bytes) -> bool:
        """Return whether a file below 128 MiB must go to one mapper uncut, as it does on Hadoop."""
        return False

    def cut(self, whole: Piece, file: SourceFile, head: bytes, near: list[int]) -> list[Piece]:
        """Return the pieces of a text file, cut near some byte offsets. `head` is its start."""
        return pieces_between(whole, near)

    def was_cut_wrongly(self, bad: BadInput) -> bool:
        """Return whether a task's failure came from a cut inside a record."""
        return False

    def learn(self, notes: Iterable[Any]) -> None:
        """Take what tasks found out about whole files, such as a CSV column's date order.

        The step then runs again, and its tasks are told these facts as hints.
        """

    def accepts(self, metadata: Iterable[Any]) -> bool:
        """Check the tasks' notes against the plan. Return False if the step must run again."""
        return True

    def warnings(self) -> list[str]:
        """Return what the user should be told, once the job has run."""
        return []


def pieces_between(whole: Piece, cuts: Iterable[int]) -> list[Piece]:
    """Return a file's pieces, each of which has the lines that start at its cut or later."""
    starts = sorted({0, *(cut for cut in cuts if cut < whole.end)})
    ends = [*starts[1:], whole.end]
    return [
        whole._replace(start=start, end=end, is_partial=len(starts) > 1)
        for start, end in zip(starts, ends, strict=True)
    ]


class Reader:
    """Turns a file into batches of records.

    A plain mapper gets a batch's records one by one, and a `BlockMapper` several batches joined.
    """

    unpacks = True  # Whether compressed files and archives are opened for it.
    passes_over: re.Pattern[str] = containers.NO_MEMBER  # The names of the archive members to skip.
    decodes = True  # Whether it makes text of the bytes.
    opens_files = False  # Whether it reads from `context.split.filename`, and not from the stream.
    task_per_file = False
    imports = ""  # A slow module that is worth loading before the task starts.

    def enters(self, folder: str) -> bool | None:
        """Return whether to read a subfolder of the input, by its name. None means the default."""
        return None

    def chosen(self, files: Sequence[SourceFile]) -> Sequence[SourceFile]:
        """Return the files of an input that the reader reads.

        It may refuse one before any is uploaded.
        """
        return files

    def partitions(self, files: Sequence[SourceFile]) -> Mapping[str, Partition]:
        """Return the columns that each file gets from folders such as `year=2020`, by file name."""
        return {}

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        """Look at a whole input on the client, and return the object that plans how it is cut."""
        return InputScan(files)

    def declared_encoding(self, head: bytes) -> str | None:
        """Return the encoding that a file's first lines name."""
        return None

    def batches(self, source: Source) -> Iterator[Any]:
        """Read a file or a piece of one in a task, and yield batches for `records` or `join`."""
        raise NotImplementedError

    def survey(self, source: Source) -> None:
        """Scan one piece of a file in a task, and note what the other pieces' tasks need to know.

        That may be the order of day and month. It is called for every piece, after a
        `NeedsReaderSurvey`.
        """

    def records(self, batch: Any) -> Iterable[tuple[Any, Any]]:
        """Return the `(key, value)` of each record in a batch, for a mapper's `map`."""
        return batch

    def glimpse(self, batch: Any, whole: bool = False) -> Iterable[tuple[Any, ...]]:
        """Return a batch's first records for display, or all with `whole`, without consuming it."""
        return ()

    def count(self, batch: Any, records: int) -> int:
        """Return how many input records to count for a batch that took `records` calls of `map`."""
        return records

    def length(self, batch: Any, records: Iterable[Any]) -> int:
        """Return how many records a batch has, for the task's progress, or 0 if that is unknown."""
        return len(batch) if isinstance(batch, list) else operator.length_hint(records)

    def size(self, batch: Any) -> int:
        """Return a batch's bytes, roughly."""
        return len(batch)

    def join(self, batches: list[Any]) -> tuple[Any, Any]:
        """Join batches into the one `context.key` and `context.value` of a `BlockMapper`."""
        pairs = [pair for batch in batches for pair in self.records(batch)]
        return [key for key, _ in pairs], [value for _, value in pairs]

    def keyed_lines(self, batches: list[Any]) -> bytes:
        """Join batches into `ID:line<TAB>text` lines, the input of the built-in word mappers."""
        raise UserError("a GatheringMapper reads text: give its step no reader, or Books()")
