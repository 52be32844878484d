"""Shows the user messages and progress, and puts numbers into words for them."""

import contextlib
import contextvars
import os
import sys
import threading
import time
from collections.abc import Iterator

from hdfs_tools import displays, events

is_called_from_python = contextvars.ContextVar("is_called_from_python", default=False)


@contextlib.contextmanager
def called_from_python() -> Iterator[None]:
    """Note, within the `with`, that a script or a notebook is calling us, so `tell` is silent."""
    token = is_called_from_python.set(True)
    try:
        yield
    finally:
        is_called_from_python.reset(token)


def show(event: events.Event) -> None:
    """Show an event to the user, in the terminal, the notebook or the workbench's page."""
    displays.current().show(event)


def say(message: str) -> None:
    """Show a message on standard error."""
    show(events.Message(message))


def tell(message: str) -> None:
    """Show a message about a command's progress, unless the job was started from Python."""
    if not is_called_from_python.get():
        say(message)


def unsaid(_message: str) -> None:
    """Discard a message. Pass this in place of `say` to keep a second reading of a file silent."""


def command() -> str:
    """Return the name that the user types to run this program."""
    if os.path.basename(sys.argv[0]) in ("pydoop-jobs", "insert_gn"):
        return "pydoop-jobs"
    return os.environ.get("PYDOOP_JOBS_COMMAND", "invoke")


def size_in_words(size: float) -> str:
    """Return a number of bytes as text such as `1.5 MiB`."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as `1 file` or `1,200 files`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


class Progress:
    """Shows the progress of some long work, and limits how often the display is updated."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.started = self.shown = time.monotonic()

    def show(self, state: str, done: float | None = None) -> None:
        """Show the work's present state. `done` is the fraction finished, if that is known."""
        now, display = time.monotonic(), displays.current()
        has_the_line = threading.current_thread() is threading.main_thread()
        if has_the_line and now - self.shown >= display.seconds_between_progress:
            self.shown = now
            display.show(events.ProgressMade(self.title, state, now - self.started, done))

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.shown > self.started:
            show(events.ProgressEnded(self.title))
