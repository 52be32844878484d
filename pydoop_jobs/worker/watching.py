"""Notices that a task is stuck on one record, and finds the line of the user's code it is at."""

import contextlib
import linecache
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType

from pydoop_jobs.loading.user_code import is_user_file

LONG = 10  # Seconds on one record, after which the user is told.
TASKS = tuple(f"{Path(__file__).parent}/{name}.py" for name in ("mapping", "reducing"))


def user_line(frame: FrameType | None) -> str:
    """Return `file, line N: code` for the innermost frame of the user's code in a stack.

    Return "" if there is none, or if a debugger is running.
    """
    while frame and (file := frame.f_code.co_filename) not in TASKS and "/bdb.py" not in file:
        if is_user_file(file):
            text = linecache.getline(file, frame.f_lineno or 0).strip()
            return f"{os.path.basename(file)}, line {frame.f_lineno}: {text:.200}"
        frame = frame.f_back
    return ""


def described(seconds: int, where: str) -> str:
    """Return the warning for a task that has stayed at one record for a long time."""
    return f"For {seconds} s a task has been {where}"


@contextlib.contextmanager
def watched(
    doing: Callable[[], str], tell: Callable[[int, str], None], tick: Callable[[], None]
) -> Iterator[None]:
    """Run a thread, within the `with`, that notices when the task is stuck on one record.

    Each second, `tell` gets the seconds and the place, and 0 once the task moves on. `tick` is
    called every second, whether or not the task is stuck.
    """
    task, parent, ended = threading.get_ident(), os.getppid(), threading.Event()

    def watch() -> None:
        before, seconds = "", 0
        while not ended.wait(1):
            if os.getppid() != parent:  # Nobody is left to want the task's answer, or to end it.
                os._exit(1)
            with contextlib.suppress(Exception):  # The task changes what `doing` reads.
                line, now = user_line(sys._current_frames()[task]), doing()
                was, seconds = seconds, seconds + 1 if line and now == before else 0
                before = now
                if seconds or was:
                    tell(seconds, f"{now}\n  {line}")
                tick()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
