"""Readers whose batches are Arrow tables."""

import itertools
from collections.abc import Iterator
from typing import Any

from pydoop_jobs.formats.lazy import pa
from pydoop_jobs.readers.base import Reader

MAX_TITLE_LINES = 20


class TableReader(Reader):
    """A plain mapper gets each row as a dict."""

    def records(self, batch: Any) -> Iterator[tuple[None, dict[str, Any]]]:
        return zip(itertools.repeat(None), batch.to_pylist())

    def size(self, batch: Any) -> int:
        return batch.nbytes

    def join(self, batches: list[Any]) -> tuple[None, Any]:
        return None, pa.concat_tables(batches)


def is_blank(line: str) -> bool:
    """A spreadsheet writes an empty row as its separators."""
    return not line.replace('""', "").strip(" \t\f\xa0\x1a,;|")
