"""Shows events in a log, a terminal, a notebook or the workbench. Standard output is not used."""

import json
import os
import shutil
import sys

from hdfs_tools.events import Event, Failed, Message, ProgressEnded, ProgressMade, ResultReady

EVENTS_VARIABLE = "PYDOOP_JOBS_EVENTS"  # The workbench's process, and the descriptor of its pipe.
BAR = 20


def progress_line(event: ProgressMade, *, with_bar: bool) -> str:
    """Return a progress event as one line of text."""
    bar = ""
    if with_bar and event.done is not None:
        bar = ("█" * round(BAR * event.done)).ljust(BAR, "░") + " "
    return f"{event.title}: {bar}{event.state} ({event.seconds:.0f} s)"


class Log:
    """Shows events when standard error is a file or a pipe. Progress gets a line every 5 s."""

    seconds_between_progress = 5.0
    way_to_stop = "Ctrl-C"

    def show(self, event: Event) -> None:
        match event:
            case Message(text):
                self._write_line(text)
            case ResultReady(path):
                self._write_line(f"Result: {path}")
            case Failed(text):
                self._write_line(f"error: {text}")
            case ProgressMade():
                self._write_line(progress_line(event, with_bar=False))

    def _write_line(self, text: str) -> None:
        # In one write, so that the lines of two threads do not run together.
        sys.stderr.write(f"{text}\n")
        sys.stderr.flush()


class Notebook(Log):
    """Shows events in a Jupyter notebook, where progress is one line that is written over."""

    seconds_between_progress = 0.1
    way_to_stop = "interrupting the kernel"
    width = 0  # The length of the line of progress.

    def show(self, event: Event) -> None:
        match event:
            case ProgressMade():
                line = progress_line(event, with_bar=True)
                self._rewrite(line[: shutil.get_terminal_size().columns - 1])
            case ProgressEnded() if self.width:
                self._rewrite("", end="\r")
            case _:
                super().show(event)

    def _rewrite(self, line: str, end: str = "") -> None:
        print(f"\r{line:{self.width}}", end=end, file=sys.stderr, flush=True)
        self.width = len(line)


class Terminal(Notebook):
    """Shows events in a terminal, where a message first wipes the line of progress."""

    way_to_stop = Log.way_to_stop

    def _write_line(self, text: str) -> None:
        super()._write_line(f"\r\033[K{text}")


class Workbench(Log):
    """Shows events in the workbench, our web interface, which runs commands as child processes.

    Text goes to standard error. Every event but a plain message also goes down a pipe, as JSON.
    """

    seconds_between_progress = 0.1
    way_to_stop = "Cancel"

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def show(self, event: Event) -> None:
        if not isinstance(event, ProgressMade):
            super().show(event)
        if not isinstance(event, Message):
            os.write(self.descriptor, f"{json.dumps([type(event).__name__, *event])}\n".encode())


def _workbench() -> Workbench | None:
    """Return the workbench's display if the workbench started this process, or else None.

    A command's own children inherit the variable, and not the pipe.
    """
    workbench, _, descriptor = os.environ.get(EVENTS_VARIABLE, "").partition(" ")
    return Workbench(int(descriptor)) if workbench == str(os.getppid()) else None


_WORKBENCH, _TERMINAL, _NOTEBOOK, _LOG = _workbench(), Terminal(), Notebook(), Log()


def _has_width() -> bool:
    """Return whether standard error is a terminal with a width.

    A program that only logs what we print, as mrjob does, gives its pseudo-terminal no size.
    """
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns > 0
    except (OSError, ValueError):
        return False


def current() -> Log:
    """Return the display for where standard error goes: workbench, terminal, notebook or log."""
    if _WORKBENCH:
        return _WORKBENCH
    if sys.stderr.isatty() and _has_width():
        return _TERMINAL
    return _NOTEBOOK if "ipykernel" in sys.modules else _LOG
