"""Finds why a test packet leaked or was lost, from the switches' flows and the logs."""

import re
from collections.abc import Collection, Iterator, Sequence

from ...policy.decide import Packet
from ...policy.model import Match
from ...policy.protocols import ARP, IPV6
from ...policy.values import show_ip
from ..experiments import hardening
from ..experiments.checks import Check
from ..experiments.ordinary import LARGE
from ..network.emulation import Network
from ..network.flow_table import Flow
from ..network.layout import Hop
from ..network.namespaces import SCRATCH
from ..submissions.controllers import Controller
from ..submissions.pox import last_exception

_FAULTS_LOOKED_INTO = 300
_FIELD_NAMES = {
    **{"src_mac": "dl_src", "dst_mac": "dl_dst", "ethertype": "dl_type", "vlan": "dl_vlan"},
    **{"src_ip": "nw_src", "dst_ip": "nw_dst", "protocol": "nw_proto"},
    **{"src_port": "tp_src", "dst_port": "tp_dst"},
}
_SWITCH_ERRORS = {
    "BAD_OUT_PORT": "an output action names a port that cannot exist",
    "OVERLAP": "the flow overlaps another of its priority, and asked for that check",
    "BUFFER_UNKNOWN": "Open vSwitch keeps no buffers, so send the frame with data=event.ofp",
    "BAD_PORT": "its in_port is not a port",
    "BAD_PACKET": "the frame to send is missing or too short; give data=event.ofp",
    "BAD_COMMAND": "its command is not one of OpenFlow's",
    "MATCH_INCONSISTENT": "an action changes a field that the match does not ensure",
    "TABLE_FULL": "the flow table is full, or it was an emergency flow",
}
_DISGUISES = {
    hardening.IN_VLAN: "a drop flow names dl_vlan, or a handler does not look behind a VLAN tag",
    hardening.IN_TWO_VLANS: "a second VLAN tag hides the IP header: drop dl_type 0x8100 and 0x88a8",
    hardening.IN_FRAGMENT: "the switch reads the ports of every fragment as 0: drop port 0 too, "
    "or send ofp_set_config(flags=3)",
    hardening.IN_TINY_FRAGMENT: "a tiny fragment hides its ports, which read as 0: drop port 0 too",
}
_OVER_IPV6 = "every host has an IPv6 address too, which no IPv4 flow matches: drop dl_type 0x86dd"
_HALT_ADVICE = "listen for PacketIn at a higher priority than the forwarder, and return EventHalt"


def component_causes(controller: Controller) -> Iterator[str]:
    """Yield the problems that the controller's and the switch's logs show, such as an exception."""
    log = controller.process.log()
    if "lab: the component has no launch()" in log:
        yield "the file has no launch(), which POX calls to start a component"
    folder = controller.student.top if controller.student else ""
    if exception := folder and last_exception(log, in_file=folder + "/"):
        yield f"your component raised {exception}"
    if controller.process.has_ended:
        yield f"{controller.process.title} ended during the test"
    refusals = r"sending (\w+) error reply to (\w+)"
    for error, message in dict.fromkeys(re.findall(refusals, _switch_log())):
        meaning = next((text for end, text in _SWITCH_ERRORS.items() if error.endswith(end)), "")
        what = message.partition("_")[2].lower()
        refusal = f"the switch refused a {what} with {error}"
        yield f"{refusal}: {meaning}" if meaning and controller.is_pox else refusal
    if ignored := re.search(r"Fields ignored due to unspecified prerequisites: ([\w ]+)", log):
        yield (
            f"POX left {ignored[1]} out of a match, which made the flow wider: an address needs "
            "dl_type=0x800, and a port needs nw_proto too"
        )


def race_cause(controller: Controller) -> str:
    """Return a message that explains a leak while a switch connects, and how to prevent it."""
    if not controller.is_pox:
        return "a switch that connects forwards before its drop flows are in place"
    if "forwarding.hub" in controller.forwarder or "misc.hub" in controller.forwarder:
        return (
            "the hub floods before your drop flow is in place: listen for ConnectionUp at a "
            f"higher priority than the hub; for a reactive one, {_HALT_ADVICE}"
        )
    return f"frames reach the controller before your drop flow reaches the switch: {_HALT_ADVICE}"


class Diagnosis:
    """Explains why packets leaked or were lost, from a snapshot of the switches' flow tables."""

    def __init__(self, controller: Controller, network: Network) -> None:
        self._controller = controller
        self._network = network
        self.flows = controller.flows() if controller.student else []

    def causes(
        self, checks: Sequence[Check], at_first_blocked: Collection[Check] = ()
    ) -> list[str]:
        """Return a likely cause for each kind of leaked or wrongly blocked packet in `checks`.

        `at_first_blocked` holds the leaked packets that an earlier pass of the traffic saw blocked.
        """
        faults = [check for check in checks if check.is_fault]
        lost = {frozenset(c.pair) for c in faults if c.blocked and c.packet.ethertype == ARP}
        faults = [
            fault
            for fault in faults
            if fault.leaked or fault.packet.ethertype == ARP or frozenset(fault.pair) not in lost
        ]
        by_kind: dict[str, str] = {}
        for fault in faults[:: len(faults) // _FAULTS_LOOKED_INTO + 1]:
            is_late = fault in at_first_blocked
            cause = self._of_leak(fault, is_late) if fault.leaked else self._of_loss(fault)
            example = f"{fault.kind}, {' to '.join(fault.pair)}"
            by_kind.setdefault(re.sub(r"\[.*?\] on \S+|\d+", "", cause), f"{cause} ({example})")
        return list(by_kind.values())

    def _along(self, fault: Check) -> Iterator[tuple[Hop, Packet, list[Flow]]]:
        """Yield (hop, packet at that hop, switch's flows) along a failed packet's path."""
        layout, ends = self._network.layout, (fault.source, fault.destination)
        routes = [] if fault.disguise or fault.packet.vlan else layout.call_routes(*ends)
        for hop in (routes or layout.routes(*ends))[0]:
            name = layout.switch_name(hop.switch)
            flows = [flow for flow in self.flows if flow.switch == name]
            yield hop, hop.entering(fault.packet), flows

    def _expired(self, fault: Check) -> str:
        """Return a message if a packet leaked or was lost because a flow expired, or else ""."""
        for _, packet, _ in self._along(fault):
            for flow in sorted(self._controller.timed_flows - set(self.flows), key=str):
                if flow.drops == fault.leaked and not flow.unmet(packet):
                    return f"your flow {flow} expires after {flow.timeout} s, and is not put back"
        return ""

    def _of_leak(self, fault: Check, is_late: bool) -> str:
        """Return the likely reason that a denied packet arrived.

        `is_late` says that the packet was blocked in an earlier pass of the traffic.
        """
        if not self._controller.student:
            return "a fault in misc.firewall; please report it"
        if expired := self._expired(fault):
            return expired
        if is_late:
            return self._of_late_leak(fault)
        if not self._controller.is_pox:
            return "the controller lets through what the policy denies"
        near_misses, too_wide = [], None
        for _, packet, flows in self._along(fault):
            matching = [flow for flow in flows if not flow.unmet(packet)]
            drop = next((flow for flow in matching if flow.drops), None)
            competitor = next((flow for flow in matching if not flow.drops), None)
            if drop and competitor and competitor.priority >= drop.priority:
                if drop.match != Match() or competitor.priority == drop.priority:
                    return self._of_priority_conflict(drop, competitor)
                too_wide = competitor  # The drop flow is for whatever no other flow takes.
            elif drop and not fault.disguise:
                return f"the first frame passed before the drop flow was there: {_HALT_ADVICE}"
            misses = ((flow.unmet(packet), flow) for flow in flows if flow.drops)
            near_misses += [miss for miss in misses if miss[0]]
        if fault.disguise:
            return _DISGUISES[fault.disguise]
        if fault.packet.ethertype == IPV6:
            return _OVER_IPV6
        if too_wide and not near_misses:
            return f"your flow {too_wide} forwards more than the policy allows"
        if not near_misses:
            return f"no switch on the way has a drop flow: send one, or else {_HALT_ADVICE}"
        for _, flow in near_misses:
            if not flow.unmet(fault.packet.turned()):
                return f"your drop flow {flow} is for the other direction only"
        unmet, flow = min(near_misses, key=lambda miss: len(miss[0]))
        fields = " and ".join(_FIELD_NAMES.get(field, field) for field in unmet)
        rule = fault.expected.rules[0].label if fault.expected.rules else "the default"
        return f"no drop flow covers all of {rule}; the nearest, {flow}, asks for another {fields}"

    def _of_late_leak(self, fault: Check) -> str:
        """Return why a denied packet, blocked at first, leaked after allowed traffic had passed."""
        start = "denied traffic passes once allowed traffic has gone before it"
        advice = "match all the fields that the policy names, or drop by a flow from the start"
        for _, packet, flows in self._along(fault):
            matching = [flow for flow in flows if not flow.unmet(packet)]
            drop = next((flow for flow in matching if flow.drops), None)
            competitor = next((flow for flow in matching if flow.forwards), None)
            if (
                drop
                and competitor
                and competitor.priority >= drop.priority
                and drop.match != Match()
            ):
                return f"{start}: {self._of_priority_conflict(drop, competitor)}"
            if competitor and competitor is matching[0] and competitor.match != Match():
                return f"{start}: the flow {competitor} forwards both, so {advice}"
        return f"{start}: {advice}"

    def _of_priority_conflict(self, drop: Flow, competitor: Flow) -> str:
        """Return a message that explains why another flow wins over a student's drop flow."""
        has_hub = any(word.endswith(".hub") for word in self._controller.forwarder)
        other = (
            "the hub's flood"
            if has_hub and competitor.actions == "FLOOD"
            else f"the flow {competitor}"
        )
        start = f"your drop flow has priority {drop.priority}"
        if competitor.is_learnt:
            return f"{start}, and the learning switch's exact flow {competitor} outranks it"
        if competitor.priority == drop.priority:
            return f"{start}, as {other} does, so the switch may take either: give it a higher one"
        return f"{start}, but {other} has {competitor.priority}: give it a higher one"

    def _of_loss(self, fault: Check) -> str:
        """Return the likely reason that an allowed packet did not arrive."""
        gateway = fault.source.next_hop(fault.destination.ip) or 0
        is_routed = gateway != fault.destination.ip
        if is_routed and not self._network.knows_neighbour(fault.source, gateway):
            return f"nothing answers ARP for the gateway {show_ip(gateway)}"
        if fault.disguise == LARGE:
            return "small packets arrive, but the fragments of a large packet do not"
        if not self._controller.student:
            return "the forwarder did not deliver a packet that the policy allows"
        if expired := self._expired(fault):
            return expired
        if not self._controller.is_pox:
            return "the controller does not deliver traffic that the policy allows"
        what = "it, though the policy allows it"
        if fault.packet.ethertype == ARP:
            what = f"ARP's {'reply' if fault.is_reply else 'broadcast'}, which the hosts need"
        for hop, packet, flows in self._along(fault):
            flow = next((flow for flow in flows if not flow.unmet(packet)), None)
            if flow and flow.drops:
                return f"your flow {flow} drops {what}"
            ports = flow and re.fullmatch(r"output:(\d+)", flow.actions)
            if ports and int(ports[1]) != hop.out_port and not self._network.layout.has_loops():
                return f"your flow {flow} sends it out of the wrong port; use port {hop.out_port}"
        if self._controller.forwarder:
            return f"no flow drops it, so a PacketIn handler halts or loses {what}"
        return f"neither a flow nor a PacketIn handler forwards {what}"


def _switch_log() -> str:
    return (SCRATCH / "ovs-vswitchd.log").read_text(errors="replace")
