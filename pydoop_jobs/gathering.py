"""Provides a mapper that counts or indexes the words of many lines in C++, and emits each once."""

import heapq
import itertools
import sys
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from pydoop.mapreduce.api import Context

import pydoop_jobs_native as native
from hdfs_tools.gutenberg.ids import id_order
from pydoop_jobs.blocks import BlockMapper
from pydoop_jobs.formats import keys
from pydoop_jobs.formats.samples import FOLLOWED_KEYS, HOTTEST, SHOWN_VALUES
from pydoop_jobs.locations import SEPARATOR, PackedLocations
from pydoop_jobs.words import spell
from pydoop_jobs.worker.map_runners import BlockMapRunner, has_two_forms
from pydoop_jobs.worker.sampling import HOT_KEYS, Sampler
from pydoop_jobs.worker.task import Emit, MappingContext

MEMORY = 128 << 20  # Past this, what was gathered is emitted, and the gathering starts again.


class GatheringMapRunner(BlockMapRunner):
    """Calls a `GatheringMapper` with blocks of lines as bytes, and flushes its words at the end."""

    imports = ""

    def joined(self) -> tuple[None, bytes]:
        return None, self.reader.keyed_lines(self.block)

    def count(self) -> int:
        return self.context.value.count(b"\n")

    def finish(self) -> None:
        super().finish()
        self.mapper.emit_gathered(self.context)


class _Words:
    """Emits counted or indexed words, and keeps the first and the commonest for the report."""

    def __init__(self, emit: Emit) -> None:
        self.emit, self.emitted = emit, 0
        self.first: list[tuple[str, Any]] = []  # In order.
        self.hottest: list[tuple[int, str, Any]] = []  # A heap.
        self.last, self.coolest = chr(sys.maxunicode), 0  # What a word must beat to join those.

    def found(self, word: str, value: int | str | bytes) -> None:
        """Emit a word with its value: a count, a text of locations, or packed locations."""
        self.emitted += 1
        held: Any = value
        if isinstance(value, int):
            heat = value
        elif isinstance(value, str):
            heat = len(value)
        else:
            heat, held = MEMORY + len(value), PackedLocations(value)
        if word < self.last:
            self.first = sorted([*self.first, (word, held)])[:FOLLOWED_KEYS]
            self.last = self.first[-1][0] if len(self.first) == FOLLOWED_KEYS else self.last
        if heat > self.coolest:
            heapq.heappush(self.hottest, (heat, word, held))
            if len(self.hottest) > HOT_KEYS:
                self.coolest = heapq.heappop(self.hottest)[0]
        self.emit(word, held)

    def tell(self, sampler: Sampler) -> None:
        """Add the alphabetically first words and the commonest words to the report's samples."""
        for word, value in self.first:
            if isinstance(value, int):
                sampler.follow("mapped", keys.encode(word), word, itertools.repeat(1, value), value)
            else:
                places = str(value).split(SEPARATOR, SHOWN_VALUES)
                sampler.follow("mapped", keys.encode(word), word, places, 0)
        hottest = [(word, value) for _, word, value in sorted(self.hottest, reverse=True)]
        if all(isinstance(value, int) for _, value in hottest):
            sampler.note_hottest(hottest)
        else:
            lines = [(word, str(value).count(SEPARATOR) + 1) for word, value in hottest[:HOTTEST]]
            sampler.note_hottest(lines, are_exact=False)


class GatheringMapper(BlockMapper):
    """A mapper that counts or indexes words in C++, over blocks of `ID:line<TAB>text` lines."""

    block_size = 64 << 10
    _map_runner = GatheringMapRunner

    def count_tokens(self, context: Context) -> None:
        """Count the whitespace-separated tokens in `context.value`, to be emitted later."""
        self._gather(context, native.counts, _split, False)

    def count_words(self, context: Context) -> None:
        """Count the lower-case words in `context.value`, to be emitted later."""
        self._gather(context, native.counts, spell, True)

    def locate_words(self, context: Context) -> None:
        """Note the `ID:line` of each word in `context.value`, to be emitted later as a list.

        The list is text such as `1:2, 1:5`, or `PackedLocations` if it is long.
        """
        self._gather(context, native.index, spell, id_order)

    def gathered(self, context: Context, word: str, value: Any) -> None:
        """Emit one word with its count or locations. Override this to filter or change pairs."""
        context.emit(word, value)

    def emit_gathered(self, context: MappingContext) -> None:
        """Emit all the words counted or indexed so far. The worker calls this before `close`."""
        has_plain_form = has_two_forms(self)
        is_unchanged = has_plain_form and type(self).gathered is GatheringMapper.gathered
        # Each word comes once, which leaves a combiner nothing to do.
        past_combiner = context.emit_combined if is_unchanged else None
        emit = past_combiner or partial(self.gathered, context)
        while self._gatherings:
            _, (_, each) = self._gatherings.popitem()
            words = _Words(emit)
            met = each(words.found)
            if has_plain_form:
                context.stand_for(met if past_combiner else met - words.emitted)
            if is_unchanged:
                words.tell(context.task.sampler)

    @cached_property
    def _gatherings(self) -> dict[object, Any]:
        return {}

    def _gather(self, context: Context, start: Callable[..., Any], *arguments: object) -> None:
        if arguments not in self._gatherings:
            self._gatherings[arguments] = start(*arguments)
        add, _ = self._gatherings[arguments]
        if add(context.value) > MEMORY:
            self.emit_gathered(context)


def _split(token: bytes) -> bytes:
    return " ".join(token.decode().split()).encode()
