"""The record of a run that is kept with its result, and what each task adds to that record.

Both are stored as JSON. Every field has a default, since older results have fewer.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec

from pydoop_jobs.formats.ordering import Seeking
from pydoop_jobs.formats.samples import Followed, Hot

CounterRows = list[tuple[str, str, int]]  # Each counter's group, name and amount.
# A task's schema as text, and where in a pair each column comes from.
WrittenTable = tuple[str, Mapping[str, Sequence[str | int]]]


def _spaced(name: str) -> str:
    return name.replace("_", " ")


class Stored(msgspec.Struct, rename=_spaced, omit_defaults=True):
    """A record whose stored names have spaces where its attributes have underscores."""

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Return the record in some JSON."""
        return msgspec.convert(json.loads(data), cls, strict=False)

    def encode(self) -> bytes:
        """Return the record as JSON, by Python's encoder, which accepts any file name."""
        return json.dumps(msgspec.to_builtins(self)).encode()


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


class TaskMetadata(Stored):
    """What tasks tell the client beside their output. Several tasks' lists are simply joined."""

    tasks: list[TaskNotes] = []
    warnings: list[str] = []
    types: list[tuple[str, int, str, str]] = []  # The `typed.Prefix` of each part.
    seeking: list[Seeking] = []
    tables: list[WrittenTable] = []
    classes: list[Mapping[str, str]] = []  # As `user_classes` stores them.
    surveyed: list[Any] = []  # The fields of a `TextNote` for each piece of a file.
    watched: list[Any] = []  # What the simulator's watcher saw in each process.
    # Each reader chooses the form of its notes. Those of a named input come with that name.
    reader: list[Any] = []
    named_readers: list[tuple[str, Any]] = []

    def add_reader_note(self, input_name: str | None, note: Any) -> None:
        """Keep a note that the reader of an input made."""
        if input_name:
            self.named_readers.append((input_name, note))
        else:
            self.reader.append(note)

    def reader_notes(self, input_name: str | None) -> list[Any]:
        """Return the notes that the reader of an input made."""
        if input_name:
            return [note for name, note in self.named_readers if name == input_name]
        return self.reader

    def extend(self, others: Iterable["TaskMetadata"]) -> None:
        """Add the entries of other tasks or processes to these lists."""
        for other in others:
            for field in self.__struct_fields__:
                getattr(self, field).extend(getattr(other, field))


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
    # The part of the tasks' metadata that is needed to read the result.
    notes: TaskMetadata = msgspec.field(default_factory=TaskMetadata)
    encoding: str | None = None
    columns: list[str] = []
    column_types: str = ""  # As `schemas.schema_as_text` gives them.
    table: dict[str, Any] | None = None  # The fields of a `StoredTable`.
    chart: str | None = None  # The name of a built-in chart.
    separator: str = "\t"
    classes: dict[str, str] = {}  # As `user_classes` keeps them.
    written_by_java: bool = msgspec.field(default=False, name="written by Java")
