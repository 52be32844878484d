"""Runs a --controller command, which starts Ryu, os-ken or any other OpenFlow controller."""

from pathlib import Path

from ..network.namespaces import environment
from ..network.ports import listening_ports, speaks_openflow
from ..plan import Plan
from . import ryu_manager
from .confinement import LAB_FILES, Confinement
from .finder import Submission
from .pox import SECONDS_TO_START, Process

_USUAL_PORTS = {6653, 6633}


class OtherController(Process):
    """Runs a controller's command in a sandbox, and finds the port on which it listens."""

    title = "The controller"

    def __init__(self, student: Submission, plan: Plan) -> None:
        # The lab's ryu-manager comes last in PATH, so it runs only where Ryu is missing.
        fallback = {"ryu-manager": Path(ryu_manager.__file__).read_bytes()}
        variables = {
            "PATH": ":".join([*plan.program_folders, environment()["PATH"], str(LAB_FILES)]),
            "PYTHONPATH": "",
            "PYTHONUNBUFFERED": "1",
        }
        command = ["sh", "-c", f"{plan.command}\nwait"]  # The command may use &.
        super().__init__(command, variables, Confinement(student, plan, fallback))
        self.wait_until(self._find_port, "listen for switches", SECONDS_TO_START)

    @property
    def note(self) -> str:
        """Return a sentence that says that os-ken runs in place of Ryu, or "" if it does not."""
        has_fallen_back = ryu_manager.ANNOUNCEMENT in self.log()
        return ryu_manager.ANNOUNCEMENT.removeprefix("lab: ") if has_fallen_back else ""

    def _find_port(self) -> bool:
        ports = listening_ports()
        found = ports & _USUAL_PORTS or set(filter(speaks_openflow, ports))
        self.port = max(found, default=self.port)
        return bool(found)
