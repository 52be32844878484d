"""Stores pairs with their Python types, one pair to a line, as `native/typed_lines.h` has it.

A step writes these for the next. The last one prints its pairs, and also writes these in a `_pairs`
file, from the first pair that its printed line would not give back.
"""

import functools
import itertools
import pickle
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

import pydoop_jobs_native as native
from pydoop_jobs.formats.line_pairs import LinePairs

Pair = tuple[Any, Any]
Loads = Callable[[bytes], Any]
PARSERS: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "NoneType": lambda _: None,
}
BLOCK = 256 << 10
dumps = functools.partial(pickle.dumps, protocol=5)


class Prefix(NamedTuple):
    """Describes the start of a `part` file, where the keys share a type and so do the values."""

    suffix: str
    size: int
    key_type: str
    value_type: str

    def pairs(self, lines: bytes) -> Iterator[Pair]:
        """Parse some of these lines of text back into pairs of the original types."""
        parse_key, parse_value = PARSERS[self.key_type], PARSERS[self.value_type]
        return itertools.chain.from_iterable(
            zip(map(parse_key, keys), map(parse_value, values), strict=True)
            for keys, values in LinePairs(lines).columns()
        )


def print_typed(key: Any, value: Any, pickler: Callable[[Any], bytes] = dumps) -> bytes:
    """Return a pair as one line that keeps its types. `pickler` is for all but plain values."""
    return native.print_typed(key, value, pickler)


def pairs_in(lines: bytes, loads: Loads = pickle.loads) -> Iterator[Pair]:
    """Return the pairs in some whole lines that `print_typed` wrote."""
    (next_pair,) = native.typed_reader(lines, loads)
    return iter(next_pair, None)


def whole_lines(file: IO[bytes]) -> Iterator[bytes]:
    """Return a file in blocks that end with a line."""
    return iter(lambda: file.read(BLOCK) + file.readline(), b"")


def read_typed(file: IO[bytes], loads: Loads = pickle.loads) -> Iterator[Pair]:
    """Yield the pairs in a file of lines that `print_typed` wrote."""
    return itertools.chain.from_iterable(pairs_in(block, loads) for block in whole_lines(file))
