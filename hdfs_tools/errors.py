"""Defines the errors that are shown as a message with no traceback, and explains Hadoop's."""

import functools
import re
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Given = ParamSpec("Given")
Returned = TypeVar("Returned")
ARGUMENTS = {
    "--overwrite": "overwrite=True",
    "--encoding": 'encoding="NAME"',
    "--reducers": "reducers=N",
    "--format": 'format="NAME"',
    "--partition-by": "partition_by=[COLUMN]",
    "--set": "settings={NAME: VALUE}",
}

# The ways in which Hadoop and the system say that the disk is full.
FULL_DISK = re.compile(
    "No space left|Out of space|could only be written to 0|Resources are low|valid local directory"
)
# A write that breaks within a block does not tell its client why.
BROKEN_WRITE = "the DataNode has stopped, or its disk is full"
# Patterns of Hadoop's error messages, each with our explanation for the user.
CAUSES = {
    r"Kerberos tgt|GSS initiate failed|cannot authenticate via|Ticket expired": (
        "you have no Kerberos ticket, or it has expired: run kinit"
    ),
    r"(?:DiskSpace|NameSpace) quota .*?of (?:directory )?(\S+) is exceeded": (
        r"the quota of hdfs:\1 is used up: remove some files, or ask for more"
    ),
    r"beyond (?:the 'PHYSICAL'|physical) memory limit.*?Current usage: (\S+ \w+) of (\S+ \w+)": (
        r"YARN killed a container that used \1 of its \2 of memory: raise "
        "mapreduce.map.memory.mb or mapreduce.reduce.memory.mb with --set"
    ),
    "Java heap space": (
        "a task's Java ran out of memory, as a value of hundreds of MB makes it: on YARN, raise "
        "mapreduce.map.memory.mb or mapreduce.reduce.memory.mb with --set"
    ),
    r"unknown queue: (\S+)|[Qq]ueue (\S+) (?:does not|doesn't) exist": (
        r"YARN has no queue \1\2: name yours with --set mapreduce.job.queuename=NAME"
    ),
    r"Unsupported major\.minor version 52": (
        "this Hadoop's Java is older than 8: name a newer one in JAVA_HOME, and for the nodes with "
        "JAVA_HOME=... in yarn.app.mapreduce.am.env, mapreduce.map.env and mapreduce.reduce.env"
    ),
    r"class file versions up to (5[2-9])|Unrecognized option: --add-opens": (
        "the nodes' Java is too old for this Hadoop's jars or options: name a newer one with "
        "JAVA_HOME=... in yarn.app.mapreduce.am.env, mapreduce.map.env and mapreduce.reduce.env"
    ),
    "native zStandard library not available": (
        "this Hadoop has no native library, which ZStandardCodec needs: choose another codec"
    ),
    FULL_DISK.pattern: "the disk is full",
    "All datanodes .* are bad": BROKEN_WRITE,
    r"in safe mode\.\s+It was turned on manually": (
        "HDFS is read-only, since it was put in safe mode: run `hdfs dfsadmin -safemode leave`"
    ),
}


def known_cause(message: str) -> str | None:
    """Return what a message of Hadoop's means and what to do about it, if the message is known."""
    found = ((re.search(pattern, message), meaning) for pattern, meaning in CAUSES.items())
    return next((match.expand(meaning) for match, meaning in found if match), None)


def hadoops_cause(message: str) -> str:
    """Return one line for the user from a Java exception's message."""
    first = message.strip().split("\n")[0]
    bare = re.sub(r"^(?:[\w.$]+(?:Exception|Error)(?:\([\w.]+\))?: )+", "", first)[:1000]
    return known_cause(message) or bare


class UserError(Exception):
    """An error that the user can put right. It is shown as a message, with no traceback."""


class BadInput(UserError):
    """An error for a line of an input file that cannot be read, with its place and cause.

    `line` counts from byte `start`, where the task that found it began to read.
    """

    def __init__(self, file: str, line: int, cause: str, text: str = "", start: int = 0) -> None:
        super().__init__(file, line, cause, text, start)
        self.file, self.line, self.cause, self.text, self.start = file, line, cause, text, start

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.file, self.line, self.cause, self.text, self.start)

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file

    def __str__(self) -> str:
        excerpt = self.text if len(self.text) <= 200 else f"{self.text[:200]}…"
        return f"{self.place}: {self.cause}" + (f": {excerpt!r}" if excerpt else "")


class BadHeader(BadInput):
    """An error in a table's header. Its line counts from the start of the whole file."""


class NeedsSurvey(BadInput):
    """Raised by a task that cannot read its piece of a large file without facts about the rest.

    The client then runs a survey, a job whose tasks count each piece's lines and test its encoding.
    After that it runs the step again.
    """

    def __init__(self, file: str, *_: object) -> None:
        super().__init__(file, 0, "its pieces have not been surveyed")


class NeedsReaderSurvey(NeedsSurvey):
    """Raised by a task whose piece of a file leaves a format in doubt, such as a date's order.

    The client then has tasks look through all the pieces, and runs the step again.
    """


# Each kind of bad input by its name, with which a task reports it to the client.
BAD_INPUTS = {kind.__name__: kind for kind in (BadInput, BadHeader, NeedsSurvey, NeedsReaderSurvey)}


def for_python_callers(function: Callable[Given, Returned]) -> Callable[Given, Returned]:
    """Decorate a public function, so that its `UserError` suits a caller in Python.

    The traceback loses our frames, and a note gives the argument for each flag that the message
    names.
    """

    @functools.wraps(function)
    def called(*arguments: Given.args, **named: Given.kwargs) -> Returned:
        try:
            return function(*arguments, **named)
        except UserError as mistake:
            for flag in (flag for flag in ARGUMENTS if flag in str(mistake)):
                mistake.add_note(f"From Python, {flag} is {ARGUMENTS[flag]}.")
            raise mistake.with_traceback(None) from None

    return called
