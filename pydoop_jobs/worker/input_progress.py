"""Tells Java how many bytes of a task's input the job's code has finished with.

Java knows only what it has sent, and several MiB of that may be waiting in buffers.
"""

import os
from collections.abc import Callable
from pathlib import Path


def _nothing() -> float:
    return 0


class InputProgress:
    """Tracks a task's finished input, and writes its size to a file that Java polls."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.bytes_read: Callable[[], float] = _nothing
        self.finished = 0.0  # The bytes of the batches that are done.
        self.share_of_batch: Callable[[], float] = _nothing  # Of the bytes read since then.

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
            with open(os.open(self.file, os.O_WRONLY | os.O_CREAT), "wb") as out:
                out.write(b"%020d" % done)
