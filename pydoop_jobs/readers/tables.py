"""Readers whose batches are Arrow tables."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from pydoop_jobs.formats.lazy import pa
from pydoop_jobs.readers.base import Reader

MAX_TITLE_LINES = 20
ROWS_AT_ONCE = 4096


class TableReader(Reader):
    """A plain mapper gets each row as a dict."""

    imports = "pydoop_jobs.columns"

    def records(self, batch: Any) -> Iterator[tuple[None, dict[str, Any]]]:
        return itertools.chain.from_iterable(self._runs_of_rows(batch))

    def _runs_of_rows(self, batch: Any) -> Iterator[Any]:
        names = itertools.repeat(batch.column_names)
        for start in range(0, len(batch), ROWS_AT_ONCE):
            cells = (column.to_pylist() for column in batch.slice(start, ROWS_AT_ONCE).columns)
            yield zip(itertools.repeat(None), map(dict, map(zip, names, zip(*cells, strict=True))))

    def glimpse(self, batch: Any, whole: bool = False) -> Any:
        return zip(batch.slice(0, None if whole else 3).to_pylist(), strict=True)

    def size(self, batch: Any) -> int:
        return batch.nbytes

    def join(self, batches: list[Any]) -> tuple[None, Any]:
        return None, pa.concat_tables(batches, promote_options="permissive")


def is_blank(line: str) -> bool:
    """A spreadsheet writes an empty row as its separators."""
    return not line.replace('""', "").strip(" \t\f\xa0\x1a,;|")


def may_be_title(line: str) -> bool:
    """A damaged record must not be lost as a title. It is mostly digits, or an error value."""
    if re.search(r"#(N/A|REF!|VALUE!|NAME\?|NUM!|DIV/0!|##)", line):
        return False
    digits, letters = sum(map(str.isdigit, line)), sum(map(str.isalpha, line))
    return digits < letters or not digits or re.match(r"\W*[^\W\d]{3}", line) is not None
