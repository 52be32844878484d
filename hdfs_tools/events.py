"""Defines the events that a command reports as it works. `displays.py` shows them to the user."""

from typing import NamedTuple


class Message(NamedTuple):
    """The event of a line of text for the user."""

    text: str


class ProgressMade(NamedTuple):
    """The event that tells how far some long work has come."""

    title: str
    state: str
    seconds: float
    done: float | None  # From 0 to 1, where that is known.


class ProgressEnded(NamedTuple):
    """The event that some long work is over, whether or not it succeeded."""

    title: str


class InputsNamed(NamedTuple):
    """The event that a job has been loaded, with the names of the inputs that it takes."""

    names: list[str]


class RunFailed(NamedTuple):
    """The event that a job has failed on Hadoop, with the ID under which its report is kept."""

    run: str


class ResultReady(NamedTuple):
    """The event that tells the user the path of a job's finished result."""

    path: str


class ResultMade(NamedTuple):
    """The event that a job has stored a result. It is not shown, but the workbench notes it."""

    path: str


class Failed(NamedTuple):
    """The event that the command is ending with an error."""

    text: str
    places: list[tuple[str, int]]  # The files and lines of the user's code that it names.


Event = (
    Message
    | ProgressMade
    | ProgressEnded
    | InputsNamed
    | RunFailed
    | ResultMade
    | ResultReady
    | Failed
)
