"""Tells Java which input a task is reading, and how many bytes the job's code has finished with.

Java knows only what it has sent, and several MiB of that may be waiting in buffers.
"""

import functools
import os
from collections.abc import Callable
from pathlib import Path


def _nothing() -> float:
    return 0


class InputProgress:
    """Tracks a task's place in its input, and writes it to files in `folder` that Java polls."""

    def __init__(self, folder: Path) -> None:
        self._descriptor = functools.cache(
            lambda name: os.open(folder / name, os.O_WRONLY | os.O_CREAT)
        )
        self.bytes_read: Callable[[], float] = _nothing
        self.finished = 0.0  # The bytes of the batches that are done.
        self.share_of_batch: Callable[[], float] = _nothing  # Of the bytes read since then.

    def note_reading(self, name: str) -> None:
        """Write the current input's name, so that Java can name it if the task is killed."""
        os.pwrite(self._descriptor("input"), os.fsencode(name) + b"\0", 0)

    def finish_batch(self) -> None:
        """Record that the job is done with all the input that has been read."""
        self.share_of_batch = _nothing
        self.finished = self.bytes_read()
        self.report()

    def report(self) -> None:
        """Write the number of finished bytes, with the finished share of the present batch."""
        done = self.finished + (self.bytes_read() - self.finished) * self.share_of_batch()
        if done:
            # One write of a fixed width, so that Java never sees half a number.
            os.pwrite(self._descriptor("finished"), b"%020d" % done, 0)
