"""Whatever a --controller command starts: Ryu, OS-Ken, or any other OpenFlow controller."""

from ..network.namespaces import environment
from ..network.ports import listening_ports, speaks_openflow
from ..plan import Plan
from .confinement import Confinement
from .finder import Submission
from .pox import SECONDS_TO_START, Process

_USUAL_PORTS = {6653, 6633}


class OtherController(Process):
    """Runs in confinement. The lab knows it only by the port that it listens on."""

    title = "The controller"

    def __init__(self, student: Submission, plan: Plan) -> None:
        variables = {
            "PATH": ":".join([*plan.program_folders, environment()["PATH"]]),
            "PYTHONPATH": "",
            "PYTHONUNBUFFERED": "1",
        }
        command = ["sh", "-c", f"{plan.command}\nwait"]  # It may start programs with &.
        super().__init__(command, variables, Confinement(student, plan, {}))
        self.wait_until(self._find_port, "listen for switches", SECONDS_TO_START)

    def _find_port(self) -> bool:
        ports = listening_ports()
        found = ports & _USUAL_PORTS or set(filter(speaks_openflow, ports))
        self.port = max(found, default=self.port)
        return bool(found)
