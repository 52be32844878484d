"""The record of a run that is kept with its result, and what each task adds to that record.

Both are stored as JSON. Every field has a default, since older results have fewer.
"""

import json
from typing import Any

import msgspec

from pydoop_jobs.formats.samples import Followed, Hot

CounterRows = list[tuple[str, str, int]]  # Each counter's group, name and amount.


def _spaced(name: str) -> str:
    return name.replace("_", " ")


class Stored(msgspec.Struct, rename=_spaced, omit_defaults=True):
    """A record whose stored names have spaces where its attributes have underscores."""


class TaskNotes(Stored):
    """What one task records for the job's report: its times, counters and sample data."""

    name: str = ""  # Such as m-00003.
    attempt: int = 0
    started: float = 0.0
    ended: float = 0.0
    counters: CounterRows = []
    profile: list[tuple[str, int, str, str, float]] = []  # As `profiling.Sampler.stop` gives it.
    files: list[str] = []  # The first few files that the task read.
    unsplit: list[str] = []  # Large files that could not be cut.
    input: list[list[str]] = []  # The fields of the task's first input records.
    output: list[list[str]] = []  # The fields of the first lines that it wrote.
    reduced: list[list[str]] = []  # The same for a reducer, each after the code of its key.
    followed_mapped: list[Followed] = []
    followed_combined: list[Followed] = []
    followed_grouped: list[Followed] = []
    hottest: list[tuple[str, int]] = []  # A reducer's keys with the most values.
    hottest_mapped: list[Hot] = []  # The same for a mapper, before the combiner.
    # Older results have each of these four in a list.
    file_count: int | list[int] = 0
    cut_counts: int | list[int] = 0  # How many of the lists behind `hottest_mapped` were cut.
    uncombined_bytes: int | list[int] = 0  # What it would have shuffled with no combiner.
    sorts_values: bool | list[bool] = False

    def followed(self, stage: str) -> list[Followed]:
        """Return the sample keys and values at a stage: `mapped`, `combined` or `grouped`."""
        return getattr(self, f"followed_{stage}")


def total(number: int | list[int]) -> int:
    """Return a count from a task's notes, which older results stored as a list of one number."""
    return sum(number) if isinstance(number, list) else number


class StepRecord(Stored):
    """The record of one step of a job: its counters, its times, and its tasks' notes."""

    counters: CounterRows = []
    tasks: list[TaskNotes] = []
    started: float = 0.0
    ended: float = 0.0
    failed_attempts: list[tuple[str, float]] = []  # Each ID, with when the client heard of it.


class InputRecord(Stored):
    """One file of a job's input, as it was when the job ran."""

    name: str
    path: str
    local: bool
    stamp: str  # It changes when the file does.


class Manifest(Stored):
    """The metadata stored with a result: its job, input, settings, steps and counters.

    The manifest of a result that another program wrote is empty.
    """

    format: int = 0
    run: str = ""  # The run's ID.
    job: str = ""
    input: str = ""  # A description for people.
    inputs: list[InputRecord] = []
    engine: str = ""
    output: str = ""
    started: float = 0.0
    settings: dict[str, str] = {}
    job_code: dict[str, str] = {}  # The text of each of the job's files.
    code: dict[str, str] = {}  # Older results have this instead, with unrelated files too.
    step_count: int = 0  # It includes the steps that a failure kept from running.
    steps: list[StepRecord] | None = None  # None in a result from before steps were recorded.
    counters: CounterRows = []
    failure: str = ""
    notes: dict[str, list[Any]] = {}  # What readers and writers of parts need, by subject.
    encoding: str | None = None
    columns: list[str] = []
    column_types: str = ""  # As `schemas.schema_as_text` gives them.
    table: dict[str, Any] | None = None  # The fields of a `StoredTable`.
    chart: str | None = None  # The name of a built-in chart.
    separator: str = "\t"
    classes: dict[str, str] = {}  # As `user_classes` keeps them.
    written_by_java: bool = msgspec.field(default=False, name="written by Java")

    @classmethod
    def decode(cls, data: bytes) -> "Manifest":
        """Return the manifest in some JSON."""
        return msgspec.convert(json.loads(data), cls, strict=False)

    def encode(self) -> bytes:
        """Return the manifest as JSON, by Python's encoder, which accepts any file name."""
        return json.dumps(msgspec.to_builtins(self)).encode()
