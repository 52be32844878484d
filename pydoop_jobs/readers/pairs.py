"""Pairs that a job wrote earlier."""

from collections.abc import Callable, Iterator
from typing import Any

from hdfs_tools import text
from hdfs_tools.errors import BadInput
from pydoop_jobs.formats.printing import read_editable, read_pickled
from pydoop_jobs.readers.base import Reader, Source


class PickledPairs(Reader):
    """What the step before emitted."""

    def batches(self, source: Source) -> Iterator[list[bytes]]:
        while lines := source.stream.readlines(text.CHUNK):
            yield lines

    def records(self, batch: list[bytes]) -> Iterator[tuple[Any, Any]]:
        return map(read_pickled, batch)

    def size(self, batch: list[bytes]) -> int:
        return sum(map(len, batch))


class EditablePairs(Reader):
    """What `--map-only` wrote, and the user may have edited."""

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
                    source.reject(BadInput(source.name, number, str(mistake), line))
            yield batch

    def _pair(self, line: str) -> tuple[Any, Any]:
        key, tab, value = line.partition("\t")
        if not tab:
            raise ValueError("no tab follows the key")
        pair = read_editable(key.strip()), read_editable(value.strip())
        return self.tidy(*pair) if self.tidy else pair
