"""Arrow arrays over bytes and NumPy arrays, with no copy.

Arrow's own conversions import pandas wherever it is installed, which takes longer than a small job.
"""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

EPOCH, MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


def to_arrow(numbers: NDArray[Any]) -> pa.Array:
    """Return an Arrow array over the memory of a NumPy array of numbers."""
    kind = pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers)])


def from_values(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Return an Arrow array of a given type, from values of that type and Nones."""
    present = [value for value in values if value is not None]
    if kind == pa.string():
        texts = [value.encode() for value in present]
        array = strings(b"".join(texts), np.cumsum([0, *map(len, texts)]))
    elif kind == pa.date32():
        days = np.array(list(map(date.toordinal, present)), np.int32) - EPOCH.toordinal()
        array = to_arrow(days).cast(kind)
    elif kind == pa.timestamp("us"):
        counts = [(moment - EPOCH) // MICROSECOND for moment in present]
        array = to_arrow(np.array(counts, np.int64)).cast(kind)
    elif kind in (pa.int64(), pa.float64()):
        array = to_arrow(np.array(present, np.int64 if kind == pa.int64() else np.float64))
    else:
        return pa.array(values, kind)
    if len(present) == len(values):
        return array
    places = np.cumsum([value is not None for value in values]) - 1
    places[[value is None for value in values]] = len(present)
    return pa.concat_arrays([array, pa.nulls(1, kind)]).take(to_arrow(places))


def to_numpy(numbers: pa.Array) -> NDArray[Any]:
    """Return an Arrow array of signed integers with no nulls as a NumPy array."""
    whole = np.frombuffer(numbers.buffers()[1] or b"", f"i{numbers.type.byte_width}")
    return whole[numbers.offset : numbers.offset + len(numbers)]


def truths(booleans: pa.Array) -> NDArray[np.bool_]:
    """Return an Arrow array of booleans with no nulls as a NumPy array. This makes a copy."""
    return to_numpy(booleans.cast(pa.int8())).view(bool)


def in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    """Return a table's column as one array, which is a copy only if the column has several."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def strings(data: bytes, cuts: NDArray[Any]) -> pa.Array:
    """Return an Arrow array of the UTF-8 strings between each offset and the next."""
    offsets = pa.py_buffer(cuts.astype(np.int32, copy=False))
    return pa.Array.from_buffers(pa.string(), len(cuts) - 1, [None, offsets, pa.py_buffer(data)])


def line_starts(data: bytes) -> NDArray[np.int32]:
    """Return the offset at which each line starts, and at which the last one ends."""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return np.concatenate([[0], ends + 1], dtype=np.int32, casting="unsafe")


def joined(texts: pa.Array) -> pa.Buffer:
    """Return the bytes of all the strings in an Arrow array as one buffer, with no copy."""
    _, offsets, data = texts.buffers()
    cuts = np.frombuffer(offsets, np.int32)
    return data[int(cuts[texts.offset]) : int(cuts[texts.offset + len(texts)])]
