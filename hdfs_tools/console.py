"""Messages and progress. They go to standard error, which leaves standard output to results."""

import os
import shutil
import sys
import threading
import time


def say(message: str) -> None:
    # In one write, so that the lines of two threads do not run together.
    sys.stderr.write("\r\033[K" * sys.stderr.isatty() + message + "\n")
    sys.stderr.flush()


def unsaid(_message: str) -> None:
    """In place of `say`, for a second reading of something."""


def command() -> str:
    """What the user types to run a task."""
    if os.path.basename(sys.argv[0]) in ("pydoop-jobs", "insert_gn"):
        return "pydoop-jobs"
    return os.environ.get("PYDOOP_JOBS_COMMAND", "invoke")


def size_in_words(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Progress:
    """One line that is rewritten on a terminal, and repeated every few seconds in a log."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.started = self.shown = time.monotonic()
        self.terminal = sys.stderr.isatty()

    def show(self, state: str) -> None:
        now = time.monotonic()
        if threading.current_thread() is not threading.main_thread():  # It has the line.
            return
        if now - self.shown < (0.1 if self.terminal else 5):
            return
        self.shown = now
        line = f"{self.title}: {state} ({now - self.started:.0f} s)"
        if self.terminal:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\033[K{line[:width]}", end="", file=sys.stderr, flush=True)
        else:
            say(line)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
