"""Messages and progress. They go to standard error, which leaves standard output to results."""

import contextvars
import os
import shutil
import sys
import threading
import time

is_called = contextvars.ContextVar("is_called", default=False)
BAR = 20


def say(message: str) -> None:
    # In one write, so that the lines of two threads do not run together.
    sys.stderr.write("\r\033[K" * sys.stderr.isatty() + message + "\n")
    sys.stderr.flush()


def tell(message: str) -> None:
    """Of a command's routine, which a call from Python leaves out."""
    if not is_called.get():
        say(message)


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
    """One line that is rewritten on a terminal or in a notebook, and repeated in a log."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.started = self.shown = time.monotonic()
        self.is_rewritten = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.width = 0

    def show(self, state: str, done: float | None = None) -> None:
        now = time.monotonic()
        if threading.current_thread() is not threading.main_thread():  # It has the line.
            return
        if now - self.shown < (0.1 if self.is_rewritten else 5):
            return
        self.shown = now
        line = f"{state} ({now - self.started:.0f} s)"
        if not self.is_rewritten:
            say(f"{self.title}: {line}")
            return
        bar = "" if done is None else ("█" * round(BAR * done)).ljust(BAR, "░") + " "
        self._rewrite(f"{self.title}: {bar}{line}"[: shutil.get_terminal_size().columns - 1])

    def _rewrite(self, line: str, end: str = "") -> None:
        print(f"\r{line:{self.width}}", end=end, file=sys.stderr, flush=True)
        self.width = len(line)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.width:
            self._rewrite("", "\r")
