"""Reads one step's output: its `part` files, and the metadata files beside them."""

import functools
import heapq
import itertools
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import IO, Any

from hdfs_tools import codecs
from hdfs_tools.errors import UserError
from hdfs_tools.sources import PIECE, SourceFile
from hdfs_tools.streams import Ranges, as_file, stretch_of
from pydoop_jobs.formats import ordering, unpickling, user_classes
from pydoop_jobs.formats.lazy import typed
from pydoop_jobs.formats.manifest import TaskMetadata, TaskNotes
from pydoop_jobs.formats.printing import print_pair
from pydoop_jobs.tables.stored import StoredTable

SIDE_FOLDER = "_side"  # Where a task puts the files whose names start with `_`.
WHOLE = ordering.Span((0, None), (0, None))
Pair = tuple[Any, Any]


def task_of(file: SourceFile) -> str:
    """Return the task, such as `r-00003`, that wrote a part or a file beside it."""
    return posixpath.basename(file.path).partition("-")[2].partition(".")[0]


def plain_lines(part: SourceFile, start: int = 0, end: int | None = None) -> IO[bytes]:
    """Return a part's text between two offsets, whether or not it is compressed."""
    if codecs.is_compressed(part.path):
        return stretch_of(codecs.decompressed(part.path, part.open()), start, end)
    return part.open(start, end)


class Parts:
    """The output files of one step of a job, which can be read back as text or as typed pairs."""

    table: StoredTable | None = None

    def __init__(self, files: Iterable[SourceFile], metadata: Iterable[bytes] = ()) -> None:
        """Take the output's files. `metadata` is the JSON that tasks sent to the client."""
        self._given_metadata = list(metadata)
        self.all_files = sorted(files, key=lambda file: posixpath.basename(file.path))

    def files(self, prefix: str) -> list[SourceFile]:
        """Return the files whose names start with a prefix, in the order of their names."""
        return [f for f in self.all_files if posixpath.basename(f.path).startswith(prefix)]

    @cached_property
    def metadata_by_task(self) -> list[TaskMetadata]:
        """Return the metadata of each task that wrote this output."""
        stored = (b"".join(file.pieces()) for file in self.files("_metadata-"))
        return list(map(TaskMetadata.decode, [*self._given_metadata, *stored]))

    @cached_property
    def metadata(self) -> TaskMetadata:
        """Return the metadata of all the tasks together."""
        joined = TaskMetadata()
        joined.extend(self.metadata_by_task)
        return joined

    def is_trusted(self, file: SourceFile) -> bool:
        """Return whether this user's job wrote the file, so that its pickles are safe to load."""
        return True

    def classes(self) -> dict[str, str]:
        """Return the stored definitions of the user's classes that occur in the output, by name."""
        return {name: each for task in self.metadata.classes for name, each in task.items()}

    def task_notes(self) -> list[TaskNotes]:
        """Return what each task noted for the report, in the order of the tasks' names."""
        return sorted(self.metadata.tasks, key=lambda task: task.name)

    def ordered_parts(self) -> list[tuple[SourceFile, SourceFile]]:
        """Return each `part` file with its `_order` file of sort keys, or [] if one lacks that."""
        orders = {task_of(file): file for file in self.files("_order-")}
        parts = {task_of(file): file for file in self.files("part-")}
        if not set(parts) <= set(orders) or len(parts) < len(self.files("part-")):
            return []
        return [(orders[name], part) for name, part in parts.items()]

    def typed_files(self) -> list[tuple[SourceFile, Any]]:
        """Return the files from which pairs can be read with their Python types, in order.

        The start of a `part` file comes with the `Prefix` that gives its types, and a `_pairs` file
        with None.
        """
        found: list[tuple[SourceFile, Any]] = []
        parts, rests = (
            {task_of(file): file for file in self.files(start)} for start in ("part-", "_pairs-")
        )
        for prefix in sorted(typed.Prefix(*fields) for fields in self.metadata.types):
            if part := parts.get(prefix.suffix):
                is_whole = codecs.is_compressed(part.path)
                found.append((part if is_whole else replace(part, size=prefix.size), prefix))
            if rest := rests.get(prefix.suffix):
                found.append((rest, None))
        return found

    def pairs(self, *, as_rows: bool = False) -> Iterator[tuple[Any, Any]]:
        """Return an iterator of the output's `(key, value)` pairs, merged in key order.

        A line with no stored types is cut at its first tab. With `as_rows`, a table gives None and
        each row as a dict.
        """
        if self.table:
            table = self.table._replace(paths={}) if as_rows else self.table
            files = sorted(self.files("part-"), key=lambda file: file.path)
            return self._merged([self._rows_of(file, table) for file in files])
        if not (typed_files := self.typed_files()):
            lines = (line.removesuffix(b"\n") for line in as_file(self.pieces()))
            cut = (line.decode(errors="backslashreplace").partition("\t") for line in lines)
            return ((key, value if tab else None) for key, tab, value in cut)
        tasks = dict.fromkeys(task_of(file) for file, _ in typed_files)
        return self._merged([self.pairs_of(task, WHOLE) for task in tasks])

    def _merged(self, parts: list[Iterator[Pair]]) -> Iterator[Pair]:
        if len(parts) == 1 or not (ordered := self.ordered_parts()):
            return itertools.chain(*parts)
        keyed = (
            zip(ordering.keys_in(order.open()), part, strict=True)
            for (order, _), part in zip(ordered, parts, strict=True)
        )
        return map(itemgetter(1), heapq.merge(*keyed, key=itemgetter(0)))

    def _rows_of(self, part: SourceFile, table: StoredTable) -> Iterator[Pair]:
        ranges: Any = Ranges(part.size, lambda start, end: b"".join(part.pieces(start, end)))
        batches = table.pairs_in(part.path, ranges if table.format == "parquet" else part.open())
        return itertools.chain.from_iterable(batches)

    @cached_property
    def _typed_files_by_task(self) -> dict[str, list[tuple[SourceFile, Any]]]:
        by_task = itertools.groupby(self.typed_files(), lambda found: task_of(found[0]))
        return {task: list(files) for task, files in by_task}

    def pairs_of(self, task: str, span: ordering.Span) -> Iterator[Pair]:
        """Return the typed pairs that one task, such as `r-00003`, wrote in a range of bytes."""
        trusted_loads = functools.partial(user_classes.loads, stored=self.classes())

        def batches() -> Iterator[Iterable[Pair]]:
            for file, prefix in self._typed_files_by_task[task]:
                if prefix:
                    start, end = span.lines
                    end = prefix.size if end is None else min(end, prefix.size)
                    yield from map(prefix.pairs, typed.whole_lines(plain_lines(file, start, end)))
                else:
                    loads = trusted_loads if self.is_trusted(file) else unpickling.load
                    yield from _typed_batches(file, span, loads)

        return itertools.chain.from_iterable(batches())

    def pieces(self) -> Iterator[bytes]:
        """Yield the step's whole output as text, merged in the order of its keys."""
        if self.table:
            return _printed(self.pairs(), has_keys=bool(self.table.paths))
        parts = self.files("part-")
        if len(parts) > 1 and (ordered := self.ordered_parts()):
            return ordering.merge((order.open(), plain_lines(part)) for order, part in ordered)
        return itertools.chain.from_iterable(map(self._text_of, parts))

    def _text_of(self, part: SourceFile) -> Iterator[bytes]:
        """Yield a part's text in pieces."""
        return iter(functools.partial(plain_lines(part).read, PIECE), b"")


def _typed_batches(file: SourceFile, span: ordering.Span, loads: Any) -> Iterator[list[Pair]]:
    try:
        for lines in typed.whole_lines(file.open(*span.typed)):
            yield list(typed.pairs_in(lines, loads))
    except ValueError as cause:
        raise UserError(f"cannot read the pairs in {file.name}: {cause}") from None


def _printed(pairs: Iterator[Pair], *, has_keys: bool) -> Iterator[bytes]:
    if has_keys:
        return itertools.starmap(print_pair, pairs)
    return (print_pair(tuple(row.values()), None) for _, row in pairs)
