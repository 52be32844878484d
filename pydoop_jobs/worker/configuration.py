"""What the client tells every task of a job."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from pydoop_jobs.programs.program import Program

if TYPE_CHECKING:
    from pydoop_jobs.tables.writer import TableDesign

FILE = ".configuration"  # Its pickle, in the bundle.
SCHEMA = "pydoop.jobs.schema"  # The name of the setting that holds the step's Arrow schema.
SURVEY = "pydoop.jobs.survey"  # The name of the setting that makes map tasks survey their input.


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
    table: "TableDesign | None"  # None if the result is text.
