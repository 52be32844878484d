"""Runs a user's Streaming script or command as a child process of a task."""

import collections
import contextlib
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from hdfs_tools.errors import UserError
from hdfs_tools.text import with_line_feeds
from hdfs_tools.toolchain import tools
from pydoop_jobs.loading.bundle import PYTHON_2, Bundle, requirements
from pydoop_jobs.programs.program import Program
from pydoop_jobs.worker.hints import hint_for

if TYPE_CHECKING:
    from pydoop_jobs.worker.task import Context

BATCH = 16 << 20
LONGEST_VARIABLE = 64 << 10
SHOWN_LINES = 5
ROLES = ("mapper", "combiner", "reducer")
Command = tuple[str, ...]
CAT = ("cat",)
INPUT_FILE = {"mapreduce_map_input_file", "map_input_file"}
AUTHORS_PYTHON = re.compile(r"^python3\.\d+$|\bpython3?\.exe$", re.IGNORECASE)
UPLOADED = re.compile(r"^.*?/\.pydoop-jobs/uploads/\w+")  # Before a local file's own path.


class MissingProgram(UserError):
    """An error for a script whose interpreter, or a command whose program, is not installed."""


class ScriptFailed(UserError):
    """An error for a script that exited with a status other than 0."""

    def __init__(self, report: str, status: int = 1, printed: Sequence[str] = ()) -> None:
        """Keep the report, the exit status, and in `printed` the last lines of standard error."""
        super().__init__(report)
        self.status, self.printed = status, list(printed)


class Commands(NamedTuple):
    """The command lines of a job's mapper, combiner and reducer scripts, with their environment."""

    by_role: Mapping[str, Command]
    env: Mapping[str, str]
    requirements: Sequence[str]
    callers_python: bool  # Whether `python3` is the one on PATH, and not the job's.
    python2: str | None  # This machine's, if a script asks for one.
    folder: str | None  # The user's, whose files a script finds as under Apache's local runner.

    @classmethod
    def in_bundle(
        cls,
        bundle: Bundle,
        by_role: Mapping[str, Command],
        env: Mapping[str, str] | None,
        folder: str | None,
    ) -> "Commands":
        """Describe a job's script commands, and find the packages and Python 2 that they need."""
        names = sorted({word for command in by_role.values() for word in command})
        files = [bundle.folder / name for name in names if name.endswith(".py")]
        wanted = [each for file in files if file.is_file() for each in requirements(file)]
        programs = [_with_interpreter(each, bundle.folder)[0] for each in by_role.values() if each]
        needs_python2 = any(PYTHON_2.fullmatch(os.path.basename(each)) for each in programs)
        python2 = tools.python2() if needs_python2 else None
        return cls(by_role, env or {}, wanted, env is not None and not wanted, python2, folder)

    def of(self, role: str) -> Command:
        """Return the command line of the `mapper`, `combiner` or `reducer`, or () for none."""
        return self.by_role[role]


@dataclass(frozen=True, kw_only=True)
class ScriptProgram(Program):
    """The base for the styles of job whose mapper and reducer are commands or script files."""

    commands: Commands

    def requirements(self) -> Sequence[str]:
        return self.commands.requirements

    def main_files(self) -> list[str]:
        words = (word.removeprefix("./") for role in ROLES for word in self.commands.of(role))
        return [word for word in words if word in self.origins]

    def code_files(self) -> set[str]:
        return super().code_files() | {self.origins[name] for name in self.main_files()}


def _with_interpreter(command: Command, folder: Path) -> list[str]:
    """Return the command with its script's interpreter spelled out, so that it needs no run bit."""
    words = list(command)
    if (folder / words[0]).is_file():
        with open(folder / words[0], "rb") as script:
            first = script.readline(256)
        words[0] = os.path.join(".", words[0])
        if first.startswith(b"#!") and (interpreter := os.fsdecode(first[2:]).split()):
            if os.path.basename(interpreter[0]) == "env":
                interpreter = [word for word in interpreter[1:] if word != "-S"]
            words = interpreter + words
        elif not first.startswith(b"\x7fELF"):
            words.insert(0, "python" if words[0].endswith(".py") else "sh")
    return words


def _runnable(command: Command, commands: Commands, path: str) -> list[str]:
    """Return a script's command line with an interpreter that exists on this machine."""
    words = _with_interpreter(command, Path())
    # The path is from the author's machine.
    if os.path.isabs(words[0]) and not os.path.exists(words[0]):
        words[0] = os.path.basename(words[0])
    if AUTHORS_PYTHON.search(words[0]) and not shutil.which(words[0], path=path):
        words[0] = "python3"
    if words[0] in ("python", "python3"):
        names = (words[0], "python3") if commands.callers_python else ()
        found = (shutil.which(name, path=path) for name in names)
        words[0] = next(filter(None, found), sys.executable)
    elif PYTHON_2.fullmatch(words[0]) and commands.python2 and os.path.exists(commands.python2):
        words[0] = commands.python2
    return words


def _among_users_files(folder: Path, words: list[str], origins: Mapping[str, str]) -> Path:
    """Return the folder in which to run a script, so that it finds the user's other files.

    That is the user's folder, so that what the script writes stays, unless a file that was sent
    along is not there. Paths in `words` are changed to suit.
    """
    for name in set(os.listdir(folder)) - set(
        os.listdir()
    ):  # For a script that looks beside itself.
        os.symlink(folder / name, name)
    if any(os.path.realpath(folder / name) != origin for name, origin in origins.items()):
        return Path()
    for place, word in enumerate(words):
        if os.path.normpath(word) in origins:  # The task's copy has lost its CRs.
            words[place] = os.path.abspath(word)
    return folder


class Script:
    """A running script. Its output goes to a file, so it can never block while we write to it."""

    def __init__(
        self, role: str, program: ScriptProgram, context: "Context", command: Command = ()
    ) -> None:
        """Start the job's script for a role such as `mapper`, or else `command` in its place."""
        self.role, self.program, self.context = role, program, context
        self.command = command or program.commands.of(role) or CAT
        self.output, self.errors = self._watched_file(), self._watched_file()
        self.opening = b""
        self.process: subprocess.Popen[bytes] | None = None
        self.input = self._open()

    def _watched_file(self) -> IO[bytes]:
        """Return a temporary file for a script's output.

        Java takes the growth of such a file for progress, as Apache does a script's output.
        """
        return tempfile.NamedTemporaryFile(prefix="printed-", dir=self.context.task.folder)

    def _open(self) -> IO[bytes]:
        self.process = self._start(subprocess.PIPE, self.output)
        assert self.process.stdin
        return self.process.stdin

    def _start(self, stdin: int, stdout: IO[bytes], *arguments: Path) -> subprocess.Popen[bytes]:
        commands = self.program.commands
        env = {
            re.sub(r"\W", "_", name, flags=re.ASCII): value
            for name, value in self.context.job_conf.items()
            if len(value) < LONGEST_VARIABLE and "\0" not in value and "pydoop.jobs." not in name
        }
        # Its output is read only at the end, and a write for each line would triple its time.
        env = {**os.environ, "PYTHONUNBUFFERED": "", **env, **commands.env}
        words = _runnable(self.command, commands, env.get("PATH", os.defpath))
        if not shutil.which(words[0], path=env.get("PATH")):
            raise MissingProgram(f"cannot run {self._name}: there is no program {words[0]}")
        if words[0] == sys.executable:  # What was shipped for it would break another Python.
            path = (env.get(name) for name in ("PYDOOP_JOBS_PATH", "PYTHONPATH"))
            packages = (entry for entry in sys.path if "/packages-" in entry)
            env["PYTHONPATH"] = ":".join(filter(None, [*path, *packages]))
        folder = Path()
        if commands.folder and os.path.isdir(commands.folder):
            folder = _among_users_files(Path(commands.folder), words, self.program.origins)
            for name in env.keys() & INPUT_FILE:
                env[name] = UPLOADED.sub("file:", env[name])
        return subprocess.Popen(
            [*words, *arguments],
            bufsize=1 << 16,
            stdin=stdin,
            stdout=stdout,
            stderr=self.errors,
            env=env,
            cwd=folder,
        )

    @property
    def _name(self) -> str:
        words = (self.program.origins.get(word.removeprefix("./"), word) for word in self.command)
        return f"the {self.role} `{shlex.join(words)}`"

    def write(self, data: bytes) -> None:
        """Add some bytes to the script's standard input."""
        if len(self.opening) < 1000:
            self.opening += data[:1000]
        with contextlib.suppress(BrokenPipeError):  # `head` may stop reading.
            self.input.write(data)
        if self.process and self.process.poll() and self._must_succeed:
            self._wait()

    @property
    def _must_succeed(self) -> bool:
        return self.context.job_conf.get("stream.non.zero.exit.is.failure", "").lower() != "false"

    def blocks(self) -> Iterator[bytes]:
        """Close the script's input, wait for it, and yield its output in blocks of whole lines."""
        with contextlib.suppress(BrokenPipeError):
            self.input.close()
        self._wait()
        self.output.seek(0)
        with self.output:
            while block := self.output.read(BATCH) + self.output.readline():
                yield with_line_feeds(block)

    def lines(self) -> Iterator[list[bytes]]:
        """End the script's input, and return its output as lists of lines without their ends."""
        return (block[:-1].split(b"\n") for block in self.blocks())

    def _wait(self) -> None:
        assert self.process
        status = self.process.wait()
        latest = collections.deque(self._messages(), maxlen=40)
        if status and self._must_succeed:
            ending = f"exited with status {status}" if status > 0 else f"got signal {-status}"
            given = self.opening.decode(errors="replace").splitlines()[:SHOWN_LINES]
            report = [f"{self._name} {ending}", *latest]
            report += ["The input that it was given began:" if given else "It was given no input."]
            report += [f"    {line!r:.200}" for line in given]
            raise ScriptFailed("\n".join(report) + hint_for("\n".join(latest)), status, latest)

    def _messages(self) -> Iterator[str]:
        """Yield the lines of the script's standard error, and apply `reporter:counter` lines."""
        prefix = re.escape(self.context.job_conf.get("stream.stderr.reporter.prefix", "reporter:"))
        report = re.compile(rf"{prefix}(?:status:.*|counter:([^,]*),(.*),\s*(-?\d+)\s*)")
        file = re.compile(r'(?<=File ")[^"]+')

        def user_path(found: re.Match[str]) -> str:
            name = os.path.basename(found[0])
            is_our_copy = os.path.realpath(found[0]) == os.path.realpath(name)
            return self.program.origins.get(name, found[0]) if is_our_copy else found[0]

        with self.errors:
            self.errors.seek(0)
            for line in (raw.decode(errors="replace").rstrip("\n") for raw in self.errors):
                if not (reported := report.fullmatch(line)):
                    print(line := file.sub(user_path, line), file=sys.stderr)
                    yield line
                elif reported[3]:
                    counter = self.context.get_counter(reported[1], reported[2])
                    self.context.increment_counter(counter, int(reported[3]))


class ShowsGroups(Script):
    """Replaces a reducer script under `--grouped`, and prints each key with its values."""

    def __init__(self, program: ScriptProgram, context: "Context", separator: bytes) -> None:
        super().__init__("reducer", program, context, CAT)
        self.separator = separator.decode()

    def blocks(self) -> Iterator[bytes]:
        from pydoop_jobs.programs.stages import group_fields

        texts = (block[:-1].decode(errors="replace") for block in super().blocks())
        pairs = (line.partition(self.separator) for text in texts for line in text.split("\n"))
        for key, group in itertools.groupby(pairs, itemgetter(0)):
            fields = group_fields(self.context.get_task_partition(), key, map(itemgetter(2), group))
            yield "\t".join(fields).encode() + b"\n"
