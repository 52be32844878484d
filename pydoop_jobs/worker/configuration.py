"""What the client tells every task of a job."""

from collections.abc import Mapping
from typing import NamedTuple

from pydoop_jobs.formats.stored_table import TableFormat
from pydoop_jobs.programs.program import Program

FILE = ".configuration"  # Its pickle, in the bundle.
SCHEMA = "pydoop.jobs.schema"  # The setting that has a `PlannedStep`'s.


class TaskConfiguration(NamedTuple):
    """The job's program and its options."""

    program: Program
    settings: bytes  # The job's own. They are pickled apart, since their classes may be the job's.
    has_plain_settings: bool  # Whether they are text and numbers, and so bring no code.
    conf: dict[str, str]  # Hadoop's XML loses empty values, and cannot hold control characters.
    skip_bad: bool
    encoding: str | None
    profiles: bool
    input_classes: Mapping[str, str]  # Of the results that it reads, as `own_classes` keeps them.
    table: TableFormat | None  # None if the result is text.
