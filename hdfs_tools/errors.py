"""Failures that get a message and no traceback."""

import re

# The ways in which Hadoop and the system say so.
FULL_DISK = re.compile(
    "No space left|Out of space|could only be written to 0|Resources are low|valid local directory"
)


class UserError(Exception):
    """Something that the user can put right."""


class BadInput(UserError):
    """A place in an input file that cannot be read.

    `line` counts from byte `start`, where the task that found it began to read.
    """

    def __init__(self, file: str, line: int, cause: str, text: str = "", start: int = 0) -> None:
        super().__init__(file, line, cause, text, start)
        self.file, self.line, self.cause, self.text, self.start = file, line, cause, text, start

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file

    def __str__(self) -> str:
        excerpt = self.text[:200] + "…" * (len(self.text) > 200)
        return f"{self.place}: {self.cause}" + (f": {excerpt!r}" if excerpt else "")


class BadHeader(BadInput):
    """Its line counts from the start of the file, wherever the task began."""
