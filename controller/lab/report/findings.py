"""Prints what got through a firewall, next to what its policy says."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...policy.protocols import ARP, ECHO_REPLY, ECHO_REQUEST, ICMP, IPV4
from ..experiments.checks import Check
from ..network.flow_table import Flow
from ..submissions.controllers import Controller
from .text import show_some

Pair = tuple[str, str]

_MOST_HOSTS_IN_A_TABLE = 16
_KINDS_IN_A_LINE = 6
_ROUTINE = ("POX 0.", "INFO:core:", "WARNING:version:", "DEBUG:openflow.", "lab: ")


def reach(checks: Sequence[Check]) -> dict[Pair, str]:
    """How much passes one way between each two hosts."""
    requests = _by_pair(c for c in checks if not c.is_reply and c.packet.ethertype != ARP)
    arrivals = {pair: {check.arrived for check in of} for pair, of in requests.items()}
    return {
        pair: "partly" if len(arrived) > 1 else "ok" if True in arrived else "BLOCKED"
        for pair, arrived in arrivals.items()
    }


def show_traffic(hosts: Sequence[str], checks: Sequence[Check]) -> None:
    """Print the pings as `pingall` would, what passes each way, and why the two differ."""
    failures = _ping_failures(checks)
    if not failures:
        return
    is_small = len(hosts) <= _MOST_HOSTS_IN_A_TABLE
    is_all = len(failures) == len(hosts) * (len(hosts) - 1)
    print("mininet> pingall" if is_all else f"Pings between {len(failures):,} pairs of hosts:")
    for source in hosts if is_small else ():
        tried = (host for host in hosts if (source, host) in failures)
        print(f"  {source} -> {' '.join('X' if failures[source, h] else h for h in tried)}")
    sent, lost = len(failures), sum(map(bool, failures.values()))
    print(f"  *** Results: {100 * lost // sent}% dropped ({sent - lost}/{sent} received)\n")
    if is_small:
        _show_matrix(hosts, reach(checks))
    if lost:
        print("A ping needs both directions, so pingall cannot show which of them is blocked:")
        show_some([f"{a} cannot ping {b}: {why}" for (a, b), why in failures.items() if why], 6)
        print()


def show_faults(heading: str, faults: Iterable[Check]) -> None:
    """Print a line for each pair of hosts, under the heading. With no faults, print nothing."""
    lines = []
    for (source, destination), checks in _by_pair(faults).items():
        kinds = list(dict.fromkeys(check.kind for check in checks))
        more = len(kinds) - _KINDS_IN_A_LINE
        if more > 0:
            kinds[_KINDS_IN_A_LINE:] = [f"and {more} more"]
        lines.append(f"{source} to {destination}: {', '.join(kinds)}")
    if lines:
        print(heading)
        show_some(lines)


def show_causes(causes: Sequence[str]) -> None:
    """Print the first few causes, if there are any."""
    if causes:
        print("Likely causes:" if len(causes) > 1 else "Likely cause:")
        show_some(causes, 6)


def show_evidence(controller: Controller, flows: Sequence[Flow], log: str | None = None) -> None:
    """Print a student's flows, and the end of the controller's log or of the one given."""
    if controller.student:
        own = [f"{flow.switch}: {flow.text}" for flow in flows if not flow.is_learnt]
        learnt = len(flows) - len(own)
        left_out = f", without {learnt:,} learnt flows" if learnt else ""
        print(f"\nThe flow table{left_out}:")
        show_some(own or ["(empty)"], 25)
    lines = (controller.process.log() if log is None else log).splitlines()
    lines = [line[:200] for line in lines if not line.startswith(_ROUTINE)]
    lines = [line for line in lines if not line.endswith("] connected")]
    heading = f"\n{controller.process.title}'s log"
    print(f"{heading} ends:" if len(lines) > 15 else f"{heading}:")
    show_some(lines[-15:] or ["(nothing unusual)"], 15)


def _ping_failures(checks: Sequence[Check]) -> dict[Pair, str]:
    """For each ping why it failed, or "" if it did not."""
    arrived = {}
    for check in checks:
        packet, source, destination = check.packet, check.source, check.destination
        kinds = ECHO_REPLY if check.is_reply else ECHO_REQUEST
        is_ping = (packet.protocol, packet.icmp_type) == (ICMP, kinds[ICMP])
        is_own = (packet.src_ip, packet.dst_ip, packet.vlan) == (source.ip, destination.ip, 0)
        if is_own and (is_ping or packet.ethertype == ARP):
            caller = check.pair[::-1] if check.is_reply else check.pair
            arrived[caller, packet.ethertype, check.is_reply] = check.arrived

    def why(pair: Pair) -> str:
        if not arrived[pair, IPV4, False] and not arrived.get((pair, ARP, False), True):
            return "its ARP broadcast is blocked"
        if not arrived[pair, IPV4, False]:
            return f"its request, {pair[0]} to {pair[1]}, is blocked"
        if not arrived.get((pair, IPV4, True)):
            return f"its request is allowed, but the reply, {pair[1]} to {pair[0]}, is blocked"
        if (pair, ARP, False) in arrived and not arrived.get((pair, ARP, True)):
            return "ARP is blocked, so the hosts cannot learn each other's MAC address"
        return ""

    return {
        pair: why(pair) for pair, kind, is_reply in arrived if (kind, is_reply) == (IPV4, False)
    }


def _show_matrix(hosts: Sequence[str], cells: dict[Pair, str]) -> None:
    print("What passes one way, from each row to each column:")
    rows = [["", *hosts]]
    rows += ([source, *(cells.get((source, host), "-") for host in hosts)] for source in hosts)
    width = max(8, 1 + max(map(len, hosts)))
    for row in rows:
        print("  " + "".join(cell.ljust(width) for cell in row).rstrip())
    print()


def _by_pair(checks: Iterable[Check]) -> dict[Pair, list[Check]]:
    by_pair = defaultdict(list)
    for check in checks:
        by_pair[check.pair].append(check)
    return by_pair
