"""Defines the interface of a style of job, such as classes or Streaming scripts.

The runner and the worker know a style through `Program` and `Translation` alone.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hdfs_tools.errors import UserError
from pydoop_jobs.formats.printing import Printer, print_pair
from pydoop_jobs.job import Job

if TYPE_CHECKING:
    from pydoop_jobs.loading.bundle import Bundle

_PACKAGE = Path(__file__).parents[1]
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"  # A clone's.


class Stage(StrEnum):
    """How much of a job is run: all of it, or only up to or from the shuffle."""

    WHOLE = "whole"
    MAP_ONLY = "map-only"  # Its pairs are kept as text that can be edited.
    GROUPED = "grouped"  # Up to the end of the shuffle.
    REDUCE_ONLY = "reduce-only"  # From what MAP_ONLY wrote.
    NO_REDUCER = "no-reducer"  # As Hadoop runs a job with zero reducers.

    @property
    def shuffles(self) -> bool:
        """Return whether this part of a job includes grouping the mapper's pairs by key."""
        return self not in (Stage.MAP_ONLY, Stage.NO_REDUCER)

    @property
    def reduces(self) -> bool:
        """Return whether this part of a job includes the user's combiner and reducer."""
        return self in (Stage.WHOLE, Stage.REDUCE_ONLY)


def as_it_is(key: Any, value: Any) -> Iterable[tuple[Any, Any]]:
    """Return a list of just this pair. It is the default for `Translation.user_pairs`."""
    return [(key, value)]


@dataclass(frozen=True)
class Translation:
    """A user's program of any style, converted to a `Job`, with that style's conventions."""

    job: Job
    takes_any_setting: bool = False  # A program that reads `job_conf` declares none.
    is_foreign: bool = False  # Whether it was written for Pydoop's or Streaming's own runner.
    plain_part_names: bool = False  # `part-00000`, and not `part-r-00000`.
    java: Mapping[str, str] = field(default_factory=dict)  # Classes that do some work, by role.
    java_settings: Mapping[str, str] = field(default_factory=dict)  # What those classes need.
    make_printer: Callable[[str], Printer] | None = None  # From the output's separator.
    # Converts one of the worker's internal pairs to the pairs that the user's code deals in.
    user_pairs: Callable[[Any, Any], Iterable[tuple[Any, Any]]] = as_it_is

    @property
    def java_reads(self) -> bool:
        """Return whether a Java InputFormat, and not our Python, splits and reads the input."""
        return "inputformat" in self.java

    @property
    def java_counts(self) -> bool:
        """Return whether Java classes handle every record, so that Hadoop's counters are right."""
        return "mapper" in self.java

    def printer(self, separator: str) -> Printer:
        """Return the function that makes the result's lines, with a separator after each key."""
        if self.make_printer:
            return self.make_printer(separator)
        if separator == "\t":
            return self.job.printer
        if self.job.printer is not print_pair:
            raise UserError("this job prints its own lines, so it takes no other separator")
        return functools.partial(print_pair, separator=separator)

    def all_user_pairs(self, held: Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        """Convert internal pairs to the keys and values that the user's code deals in.

        For a Streaming script, an internal pair is a whole line, which this cuts at its tab.
        """
        return [pair for each in held for pair in self.user_pairs(*each)]

    def user_key(self, key: Any) -> Any:
        """Convert an internal key to the key that the user's code sees, to show it to the user."""
        return next(iter(self.user_pairs(key, None)))[0]


Use = Callable[[Translation], None]


@dataclass(frozen=True, kw_only=True)
class Program:
    """The base class for a user's job in one style, such as a Python file or Streaming scripts.

    It is pickled and sent to each task, which converts it to the same `Job` again.
    """

    name: str
    stage: Stage = Stage.WHOLE
    origins: Mapping[str, str] = field(default_factory=dict)  # The user's path of each file.
    merges_results: bool = True  # Whether a result that is sent along becomes one file.

    is_all_text: ClassVar[bool] = True  # Whether `trace` may show keys and values without quotes.
    imports: ClassVar[Sequence[str]] = ()  # Modules that are worth loading before a task starts.

    @property
    def sample(self) -> Path:
        """Return the path of the sample input, which is used when the user names no input."""
        return DATA / "books"

    @property
    def job_in_memory(self) -> Job | None:
        """Return the job if the caller gave it as an object, and None if it is in files."""
        return None

    def with_job(self, job: Job) -> "Program":
        """Return a copy of the program that holds the `Job` which a task has just unpickled."""
        raise NotImplementedError

    def packed(self, bundle: "Bundle", settings: dict[str, Any]) -> "Program":
        """Copy the program's files into the folder sent to tasks, and return the program to send.

        Any settings that the program obeys itself are removed from `settings`.
        """
        return self

    def requirements(self) -> Sequence[str]:
        """Return the packages that pip must install for the program."""
        return ()

    def environment(self) -> Mapping[str, str]:
        """Return the environment variables for the program's tasks."""
        return {}

    def code_files(self) -> set[str]:
        """Return the user's files that hold the program's code, which no output may replace."""
        return {path for name, path in self.origins.items() if name.endswith(".py")}

    def main_files(self) -> list[str]:
        """Return the names of the program's files that are run, and not merely imported."""
        return []

    def in_style_terms(self, report: str) -> str:
        """Reword a failure with this style's names, such as `Wmr.emit` for `context.emit`."""
        return report

    def folder_here(self, bundle: Path) -> Path:
        """Return the folder from which the client imports the program. Tasks use `bundle`."""
        return bundle

    def get_ready_to_load(self, folder: Path) -> None:
        """Compile the program without running it, so that forked processes need not each do so."""

    def load(self, folder: Path, use: Use) -> None:
        """Import the program from a folder, convert it to a job, and call `use` with the result.

        It takes a function because a Pydoop program must stay inside its call to `run_task`.
        """
        sys.path.insert(0, str(folder))
        use(self.translate(folder))

    def translate(self, folder: Path) -> Translation:
        """Convert the program in a folder to a job. A subclass defines either this or `load`."""
        raise NotImplementedError

    def translation(self, folder: Path) -> Translation:
        """Load the program from a folder without processing any data, and return it as a job."""
        made: list[Translation] = []
        self.load(folder, made.append)
        return made[0]
