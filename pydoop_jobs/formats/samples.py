"""Defines the sample keys that tasks record for a job's report, and merges those of many tasks."""

from collections.abc import Iterable
from typing import NamedTuple

FOLLOWED_KEYS, SHOWN_VALUES, HOTTEST = 3, 4, 5  # How many of each a report shows.


class Followed(NamedTuple):
    """A sample key at one stage of a job, with its first few values, for the job's report."""

    code: str  # In hex. Keys sort by it.
    key: str
    values: list[str]  # The first few.
    total: int  # The number of its values, or 0 if that is not known.

    @staticmethod
    def merged(notes: Iterable["Followed"]) -> list["Followed"]:
        """Merge several tasks' samples of the same keys, and return the keys that sort first."""
        by_code: dict[str, Followed] = {}
        for note in notes:
            if known := by_code.get(note.code):
                total = known.total and note.total and known.total + note.total
                values = (known.values + note.values)[:SHOWN_VALUES]
                by_code[note.code] = known._replace(values=values, total=total)
            else:
                by_code[note.code] = note
        return sorted(by_code.values())[:FOLLOWED_KEYS]


class Hot(NamedTuple):
    """A key with many values, and their count, for the report's list of the busiest keys.

    A task counts its pairs in batches, and keeps only each batch's top keys.
    """

    key: str
    total: int
    lists: int  # How many batches' top lists it is in. If it is in all, `total` is exact.

    @staticmethod
    def merged(notes: Iterable["Hot"]) -> list["Hot"]:
        """Add up several tasks' counts for each key, and return the keys by falling count."""
        by_key: dict[str, Hot] = {}
        for key, total, lists in notes:
            known = by_key.get(key, Hot(key, 0, 0))
            by_key[key] = Hot(key, known.total + total, known.lists + lists)
        return sorted(by_key.values(), key=lambda hot: -hot.total)
