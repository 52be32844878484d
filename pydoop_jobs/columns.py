"""Counts and filters Arrow columns for a `BlockMapper`, so that Python never loops over rows."""

from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pydoop_jobs.formats.arrays import to_arrow, to_numpy


def count_values(column: pa.Array | pa.ChunkedArray) -> Iterator[tuple[Any, int]]:
    """Return an iterator of `(value, count)` for each distinct value in an Arrow column."""
    values, counts = pc.value_counts(column).flatten()
    return zip(values.to_pylist(), to_numpy(counts).tolist(), strict=True)


def count_rows(table: pa.Table, first: str, second: str) -> Iterator[tuple[Any, Any, int]]:
    """Return an iterator of `(first value, second value, count)` for two columns of a table."""
    one, other = (
        table[name].combine_chunks().dictionary_encode("encode") for name in (first, second)
    )
    ones, others = one.dictionary.to_pylist(), other.dictionary.to_pylist()
    codes = to_numpy(one.indices).astype(np.int64) * len(others) + to_numpy(other.indices)
    pairs, counts = np.unique(codes, return_counts=True)
    rows, places = np.divmod(pairs, len(others) or 1)
    firsts, seconds = map(ones.__getitem__, rows.tolist()), map(others.__getitem__, places.tolist())
    return zip(firsts, seconds, counts.tolist(), strict=True)


def rows_where(table: pa.Table, column: str, among: Sequence[Any]) -> pa.Table:
    """Return the rows of an Arrow table whose value in `column` is one of those in `among`."""
    kind = table[column].type
    values = to_arrow(np.asarray(among)) if isinstance(among, array) else pa.array(among, kind)
    return table.filter(pc.is_in(table[column], values))
