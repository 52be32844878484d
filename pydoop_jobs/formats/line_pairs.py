"""The keys and values of lines of UTF-8, as `native/lines.h` makes them."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from hdfs_tools import text
from pydoop_jobs.formats.lazy import native

Columns = tuple[list[Any], list[str]]


@dataclass
class LinePairs:
    """A block of lines, seen as the `(key, value)` pairs that a mapper gets.

    By default a line is cut at its first tab, and one without a tab is all key.
    """

    lines: bytes
    # What starts each key, which its line's number ends. A function is called in place of making a
    # key, where the lines' numbers are not known. With `int`, a key is its line's offset.
    name: bytes | Callable[[], Any] | None = None
    first_line: int = 0  # The first line's number, or its offset.

    def columns(self) -> Iterator[Columns]:
        """Return an iterator of `(keys, values)` lists, for a few lines at a time."""
        next_columns, _ = native.line_cutter(self.lines, self.name, self.first_line)
        return iter(next_columns, None)

    def __iter__(self) -> Iterator[tuple[Any, str]]:
        return itertools.chain.from_iterable(itertools.starmap(zip, self.columns()))

    def __length_hint__(self) -> int:
        return text.count_lines(self.lines)

    def map(
        self, context: Any, map_record: Callable[[Any], Any], check: Callable[[Any], Any]
    ) -> int:
        """Call a mapper for each line, in C++, and return the number of lines."""
        _, map_lines = native.line_cutter(self.lines, self.name, self.first_line)
        count = map_lines(context, map_record, check)
        text.remember_count(self.lines, count)
        return count
