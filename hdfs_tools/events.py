"""What a command reports as it works. `displays.py` shows these to the user."""

from typing import NamedTuple


class Message(NamedTuple):
    """A line of text for the user."""

    text: str


class ProgressMade(NamedTuple):
    """How far some long work has come."""

    title: str
    state: str
    seconds: float
    done: float | None  # From 0 to 1, where that is known.


class ProgressEnded(NamedTuple):
    """Some long work is over, whether or not it succeeded."""

    title: str


class InputsNamed(NamedTuple):
    """A job has been loaded, and takes inputs by these names, or by none."""

    names: list[str]


class RunFailed(NamedTuple):
    """A job has failed on Hadoop, and its report is kept."""

    run: str


class ResultReady(NamedTuple):
    """A job's result is whole, and has its name."""

    path: str


class ResultMade(NamedTuple):
    """A job has given a result, which its caller may or may not tell the user of."""

    path: str


class Failed(NamedTuple):
    """The command ends with an error."""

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
