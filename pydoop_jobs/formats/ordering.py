"""Writes and reads `_order-r-N`, the file with the sort key of each line of a reducer's output.

The file is frames, an empty frame, a JSON list, and the offset of that list in 8 bytes. For each
frame the list has its first key in hex, its offset in the part, and its offset in `_pairs`, which
0.2.0 left out. A frame is a count, the keys' lengths, the lines' lengths and the keys. Numbers are
8 bytes, little-endian.
"""

import bisect
import heapq
import itertools
import json
import struct
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import IO, NamedTuple

NUMBER = struct.Struct("<Q")


class Seeking(NamedTuple):
    """Says whether a key can be looked up in a reducer's output file without reading it all."""

    is_by_own_keys: bool  # Whether the reducer emitted each line under its input key.
    are_simple: bool  # Whether the keys are all numbers or text.


class Span(NamedTuple):
    """The byte ranges that some consecutive pairs take in a `part` file and its `_pairs` file."""

    lines: tuple[int, int | None]
    typed: tuple[int, int | None]


class Writer:
    """Writes the `_order` file, which holds the sort key of each line of a `part` file."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self.write = write
        self.starts: list[tuple[str, int, int]] = []
        self.written = self.covered = self.typed = 0

    def add(
        self, key_sizes: bytes, line_sizes: bytes, keys: bytes, covered: int, typed: int
    ) -> None:
        """Append the sort keys and lengths of a batch of output lines.

        The batch takes `covered` bytes of the `part` file, and `typed` bytes of the `_pairs` file.
        """
        if key_sizes:
            frame = NUMBER.pack(len(key_sizes) // NUMBER.size) + key_sizes + line_sizes + keys
            self.write(frame)
            (first_size,) = NUMBER.unpack_from(key_sizes)
            self.starts.append((keys[:first_size].hex(), self.covered, self.typed))
            self.written += len(frame)
            self.covered += covered
            self.typed += typed

    def close(self) -> None:
        """End the file with an index of each batch's first key, for finding a key quickly."""
        starts = json.dumps(self.starts).encode()
        self.write(NUMBER.pack(0) + starts + NUMBER.pack(self.written + NUMBER.size))


def _frames(order: IO[bytes]) -> Iterator[tuple[list[bytes], tuple[int, ...]]]:
    while count := NUMBER.unpack(order.read(NUMBER.size))[0]:
        numbers = struct.unpack(f"<{2 * count}Q", order.read(2 * count * NUMBER.size))
        yield list(map(order.read, numbers[:count])), numbers[count:]


def keys_in(order: IO[bytes]) -> Iterator[bytes]:
    """Return an iterator of the sort key of each line of a `part` file, from its `_order` file."""
    return itertools.chain.from_iterable(keys for keys, _ in _frames(order))


def _keyed_lines(order: IO[bytes], part: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    for keys, lengths in _frames(order):
        yield from zip(keys, map(part.read, lengths), strict=True)
    yield b"\xff", part.read()  # What a job's own record writer wrote has no keys.


def merge(parts: Iterable[tuple[IO[bytes], IO[bytes]]]) -> Iterator[bytes]:
    """Yield the lines of several `part` files in key order, given `(order file, part)` streams."""
    streams = itertools.starmap(_keyed_lines, parts)
    return filter(None, map(itemgetter(1), heapq.merge(*streams, key=itemgetter(0))))


def span_of(key: bytes, read: Callable[[int, int], bytes], size: int) -> Span:
    """Return the byte ranges of a reducer's output that hold all the lines of a sort key.

    `read(start, end)` reads the output's `_order` file, which has `size` bytes.
    """
    (offset,) = NUMBER.unpack(read(size - NUMBER.size, size))
    starts = json.loads(read(offset, size - NUMBER.size))
    after = bisect.bisect_right(starts, key.hex(), key=itemgetter(0))
    if after == 0:
        return Span((0, 0), (0, 0))
    first = starts[max(0, bisect.bisect_left(starts, key.hex(), key=itemgetter(0)) - 1)]
    end = starts[after] if after < len(starts) else [None, None]
    return Span((first[1], end[1]), (first[-1], end[-1]))
