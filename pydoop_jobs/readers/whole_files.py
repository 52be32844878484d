"""Reads each file as one record, for pictures, web pages or XML."""

from collections.abc import Iterator, Sequence
from typing import Any

from hdfs_tools.console import size_in_words
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.sources import SourceFile
from hdfs_tools.text import MAX_RECORD
from pydoop_jobs.readers.base import InputScan, Piece, Reader, Source

Batch = list[tuple[str, bytes]]


class _Uncut(InputScan):
    def format_pieces(self, whole: Piece, file: SourceFile) -> list[Piece]:
        path = file.path if file.hdfs else file.name
        return [whole._replace(ranges=((0, file.size),), hint=path)]


class WholeFiles(Reader):
    """Reads each file as one record: its path, and its bytes as they are stored.

    It has no arguments. A file of more than 64 MiB is refused before the job starts.

    Example:
        >>> from pydoop_jobs import Step, testing
        >>> from pydoop_jobs.programs.stages import PassOn
        >>> testing.run(Step(PassOn, reader=WholeFiles()), ["<p>", "</p>"]).pairs
        [('input', b'<p>\\n</p>\\n')]
    """

    unpacks = decodes = False

    def chosen(self, files: Sequence[SourceFile]) -> Sequence[SourceFile]:
        for file in files:
            if file.size > MAX_RECORD:
                limit = f"WholeFiles() takes files of up to {size_in_words(MAX_RECORD)}"
                raise BadInput(file.name, 0, f"it has {size_in_words(file.size)}, and {limit}")
        return files

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return _Uncut(files)

    def batches(self, source: Source) -> Iterator[Batch]:
        yield [(source.piece.hint, source.stream.read())]

    def glimpse(self, batch: Batch, whole: bool = False) -> Any:
        return [(path, data if whole else data[:100]) for path, data in batch]

    def size(self, batch: Batch) -> int:
        return len(batch[0][1])
