"""The plain index as WebMapReduce functions."""

from collections.abc import Iterator
from typing import Any

from pydoop_jobs.words import words

Wmr: Any


def mapper(key: str, value: str) -> None:
    for word in words(value):
        Wmr.emit(word, key)  # noqa: F821


def reducer(key: str, locations: Iterator[str]) -> None:
    Wmr.emit(key, ", ".join(dict.fromkeys(locations)))  # noqa: F821
