"""Reads the pairs that an earlier step or an earlier job wrote."""

import functools
import posixpath
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from hdfs_tools import codecs, text
from hdfs_tools.encodings import Decoding
from hdfs_tools.errors import BadInput
from hdfs_tools.sources import SourceFile
from hdfs_tools.streams import stretch_of
from pydoop_jobs.formats import unpickling, user_classes
from pydoop_jobs.formats.lazy import typed
from pydoop_jobs.formats.printing import read_editable
from pydoop_jobs.readers.base import InputScan, Piece, Reader, Source
from pydoop_jobs.tables.stored import StoredTable


class StepPairs(Reader):
    """Reads the pairs that the job's previous step emitted, with their Python types."""

    unpacks = False

    def batches(self, source: Source) -> Iterator[bytes]:
        return typed.whole_lines(source.stream)

    def records(self, batch: bytes) -> Iterator[tuple[Any, Any]]:
        return typed.pairs_in(batch)

    def glimpse(self, batch: bytes, whole: bool = False) -> Any:
        return self.records(batch)


class _PartsWithTheirRest(InputScan):
    def continues(self, file: SourceFile) -> bool:
        return posixpath.basename(file.path).startswith("_pairs-")


class ResultPairs(Reader):
    """Reads the pairs of an earlier job's result, with their Python types, as a job's input."""

    unpacks = False

    def __init__(self, prefixes: Mapping[str, Any], trusted_files: Collection[str]) -> None:
        """Take the types of each `part` file's lines, by its name, and the files to trust.

        Only from `trusted_files`, which this user's jobs wrote, are pickles loaded without limits.
        """
        self.prefixes, self.trusted_files = prefixes, trusted_files

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return _PartsWithTheirRest(files)

    def batches(self, source: Source) -> Iterator[list[tuple[Any, Any]]]:
        prefix = self.prefixes.get(source.name)
        loads = unpickling.load
        if source.name in self.trusted_files:
            loads = functools.partial(user_classes.loads, stored={})  # The task has them by now.
        stream = source.stream
        if prefix and codecs.is_compressed(source.name):
            stream = stretch_of(codecs.decompressed(source.name, stream), 0, prefix.size)
        for lines in typed.whole_lines(stream):
            try:
                pairs = prefix.pairs(lines) if prefix else typed.pairs_in(lines, loads)
                batch = list(pairs)
            except ValueError as mistake:
                raise BadInput(source.name, 0, str(mistake)) from None
            yield batch

    def glimpse(self, batch: Any, whole: bool = False) -> Any:
        return batch

    def size(self, batch: Any) -> int:
        return text.CHUNK


class _PartsWhole(InputScan):
    def format_pieces(self, whole: Piece, file: SourceFile) -> list[Piece]:
        return [whole._replace(ranges=((0, file.size),), hint=file.path)]


class TablePairs(Reader):
    """Reads the pairs of an earlier job's result that was stored as Parquet, CSV or JSON Lines."""

    unpacks = False
    imports = "pyarrow.parquet"

    def __init__(self, table: StoredTable) -> None:
        self.table = table

    def scan(self, files: Sequence[SourceFile], decoding: Decoding) -> InputScan:
        return _PartsWhole(files)

    def batches(self, source: Source) -> Iterator[list[tuple[Any, Any]]]:
        with tempfile.TemporaryFile(dir=source.context.task.folder) as copy:  # Parquet needs seeks.
            shutil.copyfileobj(source.stream, copy)
            copy.seek(0)
            yield from self.table.pairs_in(source.piece.hint, copy)

    def glimpse(self, batch: Any, whole: bool = False) -> Any:
        return batch

    def size(self, batch: Any) -> int:
        return text.CHUNK


class EditablePairs(Reader):
    """Reads the text that `--map-only` wrote, and that the user may have edited, as pairs."""

    def __init__(self, tidy: Callable[[Any, Any], tuple[Any, Any]] | None) -> None:
        self.tidy = tidy

    def batches(self, source: Source) -> Iterator[list[tuple[Any, Any]]]:
        for chunk in source.chunks():
            batch = []
            for number, line in enumerate(chunk.data.decode().split("\n"), chunk.line):
                try:
                    if line.strip():
                        batch.append(self._pair(line))
                except ValueError as mistake:
                    source.reject(number, str(mistake), line)
            yield batch

    def _pair(self, line: str) -> tuple[Any, Any]:
        key, tab, value = line.partition("\t")
        if not tab:
            raise ValueError("no tab follows the key")
        pair = read_editable(key.strip()), read_editable(value.strip())
        return self.tidy(*pair) if self.tidy else pair
