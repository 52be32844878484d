"""Gathers the words of many blocks, so that a `KeyedLinesMapper` emits each word once."""

from collections.abc import Callable
from typing import Any

import pydoop_jobs_native as native

from hdfs_tools.gutenberg.ids import id_order
from pydoop_jobs.locations import PackedLocations
from pydoop_jobs.words import spell

MEMORY = 128 << 20  # Past this, what was gathered is emitted, and the gathering starts again.


class Gathering:
    def __init__(self, start: Callable[[], Any], emit: Callable[[str, Any], None]) -> None:
        self._start, self._emit = start, emit
        self._add, self._each = start()

    def add(self, lines: bytes) -> None:
        if self._add(lines) > MEMORY:
            self.flush()

    def flush(self) -> None:
        self._each(self._emit)
        self._add, self._each = self._start()


def word_locations(emit: Callable[[str, Any], None]) -> Gathering:
    """Emits each word, with a list of the keys of the lines that hold it."""

    def emit_list(word: str, locations: str | bytes) -> None:
        emit(word, PackedLocations(locations) if isinstance(locations, bytes) else locations)

    return Gathering(lambda: native.index(spell, id_order), emit_list)


def word_counts(emit: Callable[[str, int], None]) -> Gathering:
    """Emits each word, with how often it occurs."""
    return Gathering(lambda: native.counts(spell, True), emit)


def token_counts(emit: Callable[[str, int], None]) -> Gathering:
    """Emits each token between whitespace, with how often it occurs."""
    return Gathering(lambda: native.counts(_split, False), emit)


def _split(token: bytes) -> bytes:
    return " ".join(token.decode().split()).encode()
