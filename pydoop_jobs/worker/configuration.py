"""Defines what the client tells every task of a job."""

from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from pydoop_jobs.programs.program import Program

if TYPE_CHECKING:
    from pydoop_jobs.loading.unpacking import Packed
    from pydoop_jobs.tables.writer import TableDesign

FILE = ".configuration"  # The name of the pickled `TaskConfiguration`, among the job's files.
SCHEMA = "pydoop.jobs.schema"  # The name of the setting that holds the step's Arrow schema.
SURVEY = "pydoop.jobs.survey"  # The name of the setting that holds a step's `Survey`, if any.


class Survey(StrEnum):
    """The kinds of preliminary pass over a large file, in which tasks scan it and map nothing."""

    TEXT = "text"  # They count lines, and look for signs of the encoding.
    READER = "reader"  # They call the reader's `survey`.


class TaskConfiguration(NamedTuple):
    """What each task gets from the client: the job's program, its settings and its options."""

    program: Program
    plain_settings: Mapping[str, Any]  # The job's settings, if they are all simple values.
    packed: "Packed | None"  # None if the job is all in its files.
    conf: dict[str, str]  # Hadoop's XML loses empty values, and cannot hold control characters.
    skip_bad: bool
    encoding: str | None
    profiles: bool
    table: "TableDesign | None"  # None if the result is text.

    @property
    def input_classes(self) -> Mapping[str, str]:
        """Return the user's classes stored with an input result, except those defined already."""
        return self.packed.input_classes if self.packed else {}
