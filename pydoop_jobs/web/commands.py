"""The tasks that pages start. Each is a process of its own, so that it can be stopped."""

import contextlib
import os
import re
import secrets
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hdfs_tools.errors import UserError
from pydoop_jobs.web.folder import Folder

ROLES = ("job", "mapper", "combiner", "reducer")
KEPT_OUTPUT, KEPT_COMMANDS, PATIENCE = 40_000, 50, 8
ESCAPES = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


def typed_input(fields: Mapping[str, str]) -> str:
    """The file that holds what is typed as a job's input."""
    return str(Path(fields.get("job") or fields.get("mapper") or "").with_name("input.txt"))


def job_arguments(folder: Folder, fields: Mapping[str, str]) -> list[str]:
    def local(name: str) -> str:
        if not folder.path(name).exists():
            raise UserError(f"{name} is not in the folder; a path in HDFS starts with hdfs:")
        return str(folder.path(name).relative_to(folder.root))

    def place(spec: str) -> str:
        name, path = re.fullmatch(r"(?s)(\w+=)?(.*)", spec).groups("")  # type: ignore[union-attr]
        return name + (path if path.startswith("hdfs:") else f"file:{local(path)}")

    def words(field: str) -> list[str]:
        try:
            return shlex.split(fields.get(field, ""))
        except ValueError:
            raise UserError(f"{fields[field]}: a quotation mark is not closed") from None

    if not fields.get("input") and not folder.read(typed_input(fields)).text:
        raise UserError("there is no input: type some lines, upload a file, or name one in HDFS")
    arguments = []
    for role in filter(fields.get, ROLES):
        file = f"./{local(fields[role])}"
        arguments.append(f"--{role}={file if role == 'job' else shlex.quote(file)}")
    arguments += [f"--input={place(spec)}" for spec in words("input") or [typed_input(fields)]]
    arguments += [f"--file={place(spec)}" for spec in words("file")]
    arguments += [f"--set={setting}" for setting in words("set")]
    return arguments + [
        f"--{name}={fields[name]}" for name in ("reducers", "sort") if fields.get(name)
    ]


class Command:
    def __init__(self, folder: Path, arguments: list[str], saves: bool) -> None:
        self.arguments, self.output = arguments, b""
        self.scratch = tempfile.TemporaryDirectory()
        self.saved = Path(self.scratch.name, "saved")
        self.was_stopped = False
        reading, writing = os.openpty()  # On a terminal, a task shows its progress.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pydoop_jobs", *arguments]
            + [f"--save={self.saved}"] * saves,
            cwd=folder,
            env={**os.environ, "COLUMNS": "200", "PYTHONBREAKPOINT": "0"},
            stdin=subprocess.DEVNULL,
            stdout=writing,
            stderr=writing,
            start_new_session=True,
        )
        os.close(writing)
        self.reader = threading.Thread(target=self._read, args=[reading], daemon=True)
        self.reader.start()

    def _read(self, terminal: int) -> None:
        with contextlib.suppress(OSError), open(terminal, "rb", buffering=0) as file:
            while piece := file.read(1 << 16):
                self.output = (self.output + piece)[-KEPT_OUTPUT:]

    def state(self, wait: float) -> dict[str, Any]:
        self.reader.join(wait)
        status = self.process.poll() if self.reader.is_alive() else self.process.wait()
        text = ESCAPES.sub("", self.output.decode(errors="replace"))
        lines = (line.rstrip("\r").rpartition("\r")[2].rstrip() for line in text.split("\n"))
        output = "\n".join(lines).strip()
        result = re.findall(r"^Result: (.*)", output, re.M) if status == 0 else []
        places = re.findall(r'(?:File "|error: )([^"\n]+\.py)"?, line (\d+)', output)
        return {
            "status": status,
            "stopped": self.was_stopped,
            "command": shlex.join(["pydoop-jobs", *self.arguments]),
            "output": output,
            "result": result[-1] if result else None,
            "places": places if status else [],
        }

    def stop(self) -> None:
        """As Ctrl-C does. A job may ignore that."""
        self.was_stopped = True
        for ending in (signal.SIGTERM, signal.SIGKILL):
            if self.process.poll() is None:
                os.killpg(self.process.pid, ending)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(PATIENCE)


class Commands(dict[str, Command]):
    def start(self, folder: Path, arguments: list[str], *, saves: bool = False) -> str:
        for name in list(self)[:-KEPT_COMMANDS]:
            if self[name].process.poll() is not None:
                self.pop(name).scratch.cleanup()
        self[name := secrets.token_hex(8)] = Command(folder, arguments, saves)
        return name

    def close(self) -> None:
        for command in self.values():
            command.stop()
            command.scratch.cleanup()
