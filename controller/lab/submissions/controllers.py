"""Manages the controller that the lab puts to the test, which is built in or a student's."""

import json
import re
import time
from collections.abc import Mapping
from pathlib import Path

from ..network.emulation import Network
from ..network.flow_table import Flow, read_flows
from ..network.ports import clients_of
from ..plan import Plan
from ..report.text import printable
from .finder import FIREWALL
from .other_controller import OtherController
from .pox import Pox, Process, StudentsPox
from .python_files import source_of

_SPANNING_TREE = ("openflow.discovery", "openflow.spanning_tree", "--no-flood", "--hold-down")
_HOLD_DOWN_SECONDS = 6.5
_FORWARDS_ANY_FRAME = re.compile(r"(?:forwarding|misc)\.(?:hub|l2_learning|l2_pairs)")
_QUIET_SECONDS, _MOST_SECONDS_TO_SETTLE = 1, 10


class Controller:
    """Starts a controller, connects the switches to it, and reads the flows that it gives them."""

    process: Process

    def __init__(self, plan: Plan, network: Network, names: Mapping[str, object]) -> None:
        self.student = student = plan.student
        self.is_pox = not plan.command
        self.name = student.name if student else f"misc.{plan.part}"
        if student and student.component not in ("", student.path):  # It came from a folder.
            self.name = str(Path(self.name, Path(student.component).relative_to(student.path)))
        self.forwarder = list(plan.forwarder) if plan.part == FIREWALL else []
        forwards_itself = plan.command or (plan.part == FIREWALL and not self.forwarder)
        has_tree = any("spanning" in word for word in self.forwarder)
        if network.layout.has_loops() and not (has_tree or forwards_itself):
            self.forwarder[:0] = _SPANNING_TREE
        self.timed_flows: set[Flow] = set()  # each flow with a timeout, even if it has expired
        self._plan = plan
        self._network = network
        self._names = names
        self._connections = 0

    @property
    def has_plain_forwarder(self) -> bool:
        """Return whether a hub, l2_learning or l2_pairs forwards, all of which carry any frame."""
        return any(map(_FORWARDS_ANY_FRAME.fullmatch, self.forwarder))

    @property
    def forwards_any_frame(self) -> bool:
        """Return whether the network should deliver every kind of allowed frame, not only IPv4.

        That needs a hub or a stock learning switch as the forwarder, and no Linux router.
        """
        return self.has_plain_forwarder and not self._network.layout.routers

    @property
    def may_renew_flows(self) -> bool:
        """Return whether the controller may have a timer that renews a flow before it expires."""
        source = source_of(self.student.component) if self.student else ""
        return not self.is_pox or bool(re.search(r"\b(?:Timer|call_?[dD]elayed|Thread)\b", source))

    def start(self, is_slow: bool = False) -> None:
        """Start the controller's process.

        `is_slow` delays the first flows of a student's POX component, to expose leaks at
        connection.
        """
        plan = self._plan
        if self.student and plan.command:
            self.process = OtherController(self.student, plan)
        elif self.student:
            self.process = StudentsPox(self.student, plan, self.forwarder, is_slow)
        else:
            components = [*self.forwarder, f"misc.{plan.part}"]
            if plan.policy and plan.part == FIREWALL:
                components += f"--policy={plan.policy}", f"--lab-names={json.dumps(self._names)}"
            self.process = Pox(Path(plan.pox), components)
        self._connections = 0

    def announce(self, heading: str) -> None:
        """Print a report's heading, and any note on how the controller was started."""
        print(printable(f"== {heading} ==\n"))
        if self.process.note:
            print(self.process.note, end="\n\n")

    def restart(self, is_slow: bool = False) -> None:
        """Start the controller afresh, after emptying the flow tables and the ARP tables."""
        self.process.stop()
        self._network.reset()
        self.start(is_slow)

    def connect(self) -> None:
        """Connect or reconnect the switches, and wait until the controller has accepted them."""
        port, switches = self.process.port, len(self._network.switches)
        earlier = clients_of(port)
        self._network.connect(port)
        self._connections += switches
        if self.student:  # A student's log may say anything, so watch the sockets.
            goal = "accept the switches"
            self.process.wait_until(lambda: len(clients_of(port) - earlier) >= switches, goal)
        elif self._plan.part == FIREWALL:
            self.process.wait_for(" enforces ", "put the policy in force", self._connections, 120)
        else:
            self.process.wait_for(r"\] connected", "accept the switches", self._connections)

    def wait_until_settled(self) -> None:
        """Wait until the controller has finished installing its initial flows on the switches."""
        discovers = any("discovery" in word for word in self.forwarder)
        if discovers or self._network.layout.has_loops():
            time.sleep(_HOLD_DOWN_SECONDS)
        if not self.student:
            time.sleep(0.2)
            return
        # A student's component does not say when its flows are in place.
        started = changed = time.monotonic()
        seen: set[Flow] = set()
        while time.monotonic() < min(changed + _QUIET_SECONDS, started + _MOST_SECONDS_TO_SETTLE):
            if new := set(self.flows()) - seen:
                seen, changed = seen | new, time.monotonic()
            time.sleep(0.1)

    def flows(self) -> list[Flow]:
        """Return the current flows of all the switches, and remember those that have a timeout."""
        flows = [flow for name in self._network.layout.switches for flow in read_flows(name)]
        self.timed_flows.update(flow for flow in flows if flow.timeout and not flow.is_learnt)
        return flows
