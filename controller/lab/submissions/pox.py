"""Runs POX, or any controller, as a child process. Nothing is written to POX's checkout."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...account import caller
from ...checkout import SetupError
from ...install import component_files
from ..network.namespaces import SCRATCH, SYSTEM_PYTHON, environment
from ..network.ports import POX_PORT, listening_ports
from ..plan import Plan
from .confinement import LAB_FILES, Confinement
from .finder import HUB, Submission

SECONDS_TO_START = 30  # for a student's controller

# POX imports its components in order, so this module can tell it where to look for the others.
# The built-in components come before the checkout's, and a student's modules come after them.
_SEARCH_PATHS = b"""\
import json, os, sys, pox.forwarding, pox.misc
pox.misc.__path__.insert(0, os.path.join(os.path.dirname(__file__), "lab_misc"))
for search_path in (sys.path, pox.misc.__path__, pox.forwarding.__path__):
    search_path += json.loads(os.environ.get("LAB_FOLDERS", "[]"))
"""


class PoxError(SetupError):
    """Reports that a controller ended or timed out unexpectedly, with the end of its log."""

    def __init__(self, what: str, log: str) -> None:
        super().__init__(what, log)  # Unpickling calls __init__ with these arguments.
        self._what = what
        self._lines = [line[:200] for line in log.splitlines()[-15:]]
        said = "".join(line for line in self._lines[-1:] if not line.startswith("POX 0."))
        self.summary = f"{what}: {last_exception(log) or said}".rstrip(": ")

    def __str__(self) -> str:
        return "\n  ".join([f"{self._what}. Its log ends:", *self._lines])


class Process:
    """Runs a controller on the loopback of the lab's network namespace, and keeps its log."""

    title = "POX"
    port = POX_PORT

    def __init__(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        confinement: Confinement | None = None,
        **options: Any,
    ) -> None:
        self._confinement = confinement
        variables = {**environment(), "HOME": os.environ["LAB_HOME"], **variables}
        if confinement:
            command = [*confinement.command(), *command]
            variables = {**variables, "TMPDIR": "/tmp"}
        log, name = tempfile.mkstemp(prefix="controller-", suffix=".log", dir=SCRATCH)
        self.log_path = Path(name)
        self._process = subprocess.Popen(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            **options,
        )
        os.close(log)

    @property
    def has_ended(self) -> bool:
        """Return whether the controller's process has ended."""
        return self._process.poll() is not None

    @property
    def note(self) -> str:
        """Return what the user should know about how the lab started the controller, or ""."""
        return ""

    def log(self) -> str:
        """Return all that the controller has printed so far."""
        return self.log_path.read_text(errors="replace")

    def wait_for(self, pattern: str, goal: str, times: int = 1, seconds: float = 30) -> None:
        """Wait until a regular expression has matched the controller's log `times` times.

        Raises PoxError, saying "POX did not <goal>", if the controller ends or `seconds` pass
        first.
        """
        self.wait_until(lambda: len(re.findall(pattern, self.log())) >= times, goal, seconds)

    def wait_until(self, condition: Callable[[], object], goal: str, seconds: float = 30) -> None:
        """Poll `condition` until it is true, while the controller runs.

        If the controller ends or `seconds` pass first, stop it and raise PoxError, saying "POX did
        not <goal>".
        """
        deadline = time.monotonic() + seconds
        while not condition():
            ended = self.has_ended
            if ended or time.monotonic() > deadline:
                self.stop()
                limit = "" if ended else f" in {seconds:g} s"
                raise PoxError(f"{self.title} did not {goal}{limit}", self.log())
            time.sleep(0.01)

    def stop(self) -> None:
        """Kill the controller, and wait until its port is free for the next controller."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        if self._confinement:
            self._confinement.remove()
            self._confinement = None
        deadline = time.monotonic() + 5  # What bubblewrap started ends a moment after it.
        while self.port in listening_ports() and time.monotonic() < deadline:
            time.sleep(0.01)


class Pox(Process):
    """Runs POX with the built-in components, as the user who gave the command."""

    def __init__(self, checkout: Path, components: Sequence[str]) -> None:
        folder = Path(tempfile.mkdtemp(prefix="pox-", dir=SCRATCH))
        folder.chmod(0o755)
        files = component_files("lab_controller", "lab_misc") | {"lab_paths.py": _SEARCH_PATHS}
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        command = _pox_command(checkout, components)
        options = caller().popen_options()
        super().__init__(command, {"PYTHONPATH": str(folder)}, cwd=checkout, **options)
        self.wait_for("Listening on", "start", seconds=120)


class StudentsPox(Process):
    """Runs POX in a sandbox, with a student's file as misc.firewall, misc.hub or misc.switch."""

    def __init__(
        self, student: Submission, plan: Plan, forwarder: Sequence[str], is_slow: bool
    ) -> None:
        here = Path(__file__)
        files = {
            "lab_paths.py": _SEARCH_PATHS,
            f"lab_misc/{HUB}.py": (here.parents[2] / "hub.py").read_bytes(),
            f"lab_misc/{plan.part}.py": here.with_name("component_loader.py").read_bytes(),
        }
        confinement = Confinement(student, plan, files)
        folders = student.module_folders()
        for module in filter(re.compile(r"\w+(\.\w+)*").fullmatch, forwarder):
            folders += confinement.folders_with(module)
        variables = {
            "PYTHONPATH": str(LAB_FILES),
            "LAB_COMPONENT": student.component,
            "LAB_FOLDERS": json.dumps(list(map(str, folders))),
            "LAB_SLOW": "yes" if is_slow else "",
        }
        components = [*forwarder, f"misc.{plan.part}", *plan.arguments]
        command = _pox_command(student.pox_to_run(Path(plan.pox)), components)
        super().__init__(command, variables, confinement)
        self.wait_until(lambda: POX_PORT in listening_ports(), "start", SECONDS_TO_START)


def last_exception(log: str, in_file: str = "") -> str:
    """Return the last exception in a log, with its file and line, or "" if there is none.

    Only tracebacks that pass through a path that starts with `in_file` count.
    """
    for frames, error in re.findall(r"^Traceback .*\n((?: .*\n)+)(.*)", log, re.MULTILINE)[::-1]:
        places = re.findall(r'File "(.*)", line (\d+)', frames)
        if places := [place for place in places if place[0].startswith(in_file)]:
            return f"{error[:200]} ({os.path.basename(places[-1][0])}, line {places[-1][1]})"
    return ""


def _pox_command(checkout: Path, components: Sequence[str]) -> list[str]:
    return [
        *(SYSTEM_PYTHON, "-Bu", str(checkout / "pox.py"), "lab_paths"),
        *("log.level", "--openflow.of_01=DEBUG"),  # This makes POX log when it listens.
        *("openflow.of_01", "--address=127.0.0.1", *components),
    ]
