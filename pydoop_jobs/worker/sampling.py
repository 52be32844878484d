"""Samples a task's data for the job's report: a few keys at each stage, and the busiest keys.

Each task follows the keys that sort first among its own. The first few of the whole step are then
followed by every task that meets them, though the tasks never confer.
"""

import itertools
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pydoop_jobs.formats.manifest import TaskNotes, total
from pydoop_jobs.formats.printing import StandsForText
from pydoop_jobs.formats.samples import FOLLOWED_KEYS, SHOWN_VALUES, Followed, Hot
from pydoop_jobs.programs.program import Translation, as_it_is
from pydoop_jobs.worker.groups import Groups, ValueOrder, frames

RECORDS, HOT_KEYS, WIDTH, VALUE_WIDTH = 3, 20, 120, 32
FIRST_MESSAGES = 8  # How many of a reducer's messages are held while its first keys are sampled.
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60


def brief(item: Any) -> str:
    """Return a short text for an item in a report, at little cost however large the item is."""
    text = str(item) if isinstance(item, str | StandsForText) else _BRIEF.repr(item)
    return text if len(text) <= WIDTH else f"{text[:WIDTH]}…"


def _brief_value(value: Any) -> str:
    """Return a short text for a value in a report.

    Text with a comma gets quotes, so that it is not taken for several values.
    """
    text = brief(value)
    text = text if len(text) <= VALUE_WIDTH else f"{text[:VALUE_WIDTH]}…"
    return f"'{text}'" if "," in text and isinstance(value, str | StandsForText) else text


class Sampler:
    """Records sample records, keys and values in a task's notes, for the job's HTML report."""

    def __init__(self, notes: TaskNotes, translation: Translation) -> None:
        self.notes, self.translation = notes, translation
        self.mapper_combines = False  # Whether what it emits has been added up already.

    def note_records(
        self, noted: list[list[str]], records: Callable[[], Iterable[Sequence[Any]]]
    ) -> None:
        """Fill an empty list with short texts of the first records that a task read or wrote."""
        if not noted:
            noted += (list(map(brief, fields)) for fields in itertools.islice(records(), RECORDS))

    def follow(self, stage: str, code: bytes, key: Any, values: Iterable[Any], count: int) -> None:
        """Record a key and its first values at one stage. `count` is 0 if the total is unknown."""
        noted = self.notes.followed(stage)
        shown = list(map(_brief_value, itertools.islice(values, SHOWN_VALUES)))
        noted[:] = Followed.merged([*noted, Followed(code.hex(), brief(key), shown, count)])

    def following(self, stage: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Pass on a map task's sorted blocks of pairs, and sample the keys that sort first."""
        noted = self.notes.followed(stage)
        for block in blocks:
            for frame in frames(block):
                last = bytes.fromhex(noted[-1].code) if len(noted) == FOLLOWED_KEYS else b""
                if frame.sorted_by[: len(last)] <= last:
                    self._follow_first(stage, Groups([frame.whole]))
            yield block

    def following_groups(self, blocks: Iterable[bytes], order: ValueOrder) -> Iterator[bytes]:
        """Pass on a reducer's sorted blocks of pairs, and sample the values of its first keys."""
        blocks = iter(blocks)
        first = list(itertools.islice(blocks, FIRST_MESSAGES))
        self._follow_first("grouped", Groups(first, order))
        while first:
            yield first.pop(0)
        yield from blocks

    def _follow_first(self, stage: str, groups: Groups) -> None:
        user_pairs, keys = self.translation.user_pairs, groups.codes_and_keys()
        coming = next(keys, None)
        for _ in range(FOLLOWED_KEYS):
            if coming is None:
                return
            (code, key), before = coming, groups.totals()[1]
            pairs = (pair for value in groups.values() for pair in user_pairs(key, value))
            first = list(itertools.islice(pairs, SHOWN_VALUES))
            coming = next(keys, None)
            count = groups.totals()[1] - before if user_pairs is as_it_is else 0
            self.follow(stage, code, first[0][0], (value for _, value in first), count)

    def note_hottest(self, counts: Sequence[tuple[Any, int]], *, are_exact: bool = True) -> None:
        """Record the keys that the mapper emitted most often, from their `(key, count)` pairs."""
        is_cut = len(counts) >= HOT_KEYS or not are_exact
        self.notes.cut_counts = total(self.notes.cut_counts) + is_cut
        some = [Hot(brief(key), count, int(is_cut and are_exact)) for key, count in counts]
        self.notes.hottest_mapped = Hot.merged([*self.notes.hottest_mapped, *some])[:HOT_KEYS]
