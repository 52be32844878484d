"""Prints what got through a firewall, next to what its policy says."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

from ...policy.protocols import ARP, ICMP
from ..experiments.calls import Event
from ..experiments.checks import Check
from ..experiments.rounds import Round, differences, round_to_show
from ..network.flow_table import Flow
from ..submissions.controllers import Controller
from .text import show_some

Pair = tuple[str, str]

_MOST_HOSTS_IN_A_TABLE = 16
_KINDS_IN_A_LINE, _PAIRS_IN_A_LINE = 6, 6
_ROUTINE = ("POX 0.", "INFO:core:", "WARNING:version:", "DEBUG:openflow.", "lab: ")


def reach(checks: Sequence[Check]) -> dict[Pair, str]:
    """Map each (source, destination) to "ok", "partly" or "BLOCKED", by what requests arrived."""
    requests = _by_pair(c for c in checks if not c.is_reply and c.packet.ethertype != ARP)
    arrivals = {pair: {check.arrived for check in of} for pair, of in requests.items()}
    return {
        pair: "partly" if len(arrived) > 1 else "ok" if True in arrived else "BLOCKED"
        for pair, arrived in arrivals.items()
    }


def show_rounds(hosts: Sequence[str], rounds: Sequence[Round]) -> None:
    """Print which hosts reached which, as `pingall` output and as a table of directions.

    `rounds` holds the passes of test traffic. One pass is printed, after a list of the packets that
    fared differently in the others.
    """
    shown = round_to_show(rounds)
    by_fate: dict[tuple[Pair, str], list[Check]] = defaultdict(list)
    for check, arrived_in, blocked_in in differences(rounds):
        fates = sorted([(arrived_in, "arrived"), (blocked_in, "blocked")])
        fate = ", but ".join(f"{what} in {_round_numbers(numbers)}" for numbers, what in fates)
        by_fate[check.pair, fate].append(check)
    if by_fate:
        print("The lab sent its traffic in rounds:")
        show_some([f"round {number}: {one.name}" for number, one in enumerate(rounds, 1)])
        print("The rounds differ:")
        lines = (
            f"{' to '.join(pair)} ({_kinds(checks)}): {fate}"
            for (pair, fate), checks in by_fate.items()
        )
        show_some(list(lines), 6)
        number = next(number for number, one in enumerate(rounds, 1) if one is shown)
        print(f"\nThis is what round {number} showed.\n")
    _show_traffic(hosts, shown)


def _round_numbers(numbers: Sequence[int]) -> str:
    *others, last = map(str, numbers)
    return f"rounds {', '.join(others)} and {last}" if others else f"round {last}"


def _show_traffic(hosts: Sequence[str], shown: Round) -> None:
    """Print one test pass as `pingall` output and a table, and explain each failed ping."""
    failures = _ping_failures(shown)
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
        _show_matrix(hosts, shown.checks)
    if lost:
        print("A ping needs both directions, so pingall cannot show which of them is blocked:")
        show_some([f"{a} cannot ping {b}: {why}" for (a, b), why in failures.items() if why], 6)
        print()


def show_faults(heading: str, faults: Iterable[Check]) -> None:
    """Print a heading and the failed packets, grouped by pair of hosts, if any failed."""
    lines = [f"{a} to {b}: {_kinds(checks)}" for (a, b), checks in _by_pair(faults).items()]
    if lines:
        print(heading)
        show_some(lines)


def show_causes(causes: Sequence[str]) -> None:
    """Print the first few likely causes of a failed test, if there are any."""
    if causes:
        print("Likely causes:" if len(causes) > 1 else "Likely cause:")
        show_some(causes, 6)


def show_evidence(controller: Controller, flows: Sequence[Flow], log: str | None = None) -> None:
    """Print the switches' flows, if the controller is a student's, and the end of its log.

    `log` replaces the controller's current log, which starts afresh when the lab restarts it.
    """
    if controller.student:
        sent = [f"{flow.switch}: {flow.text}" for flow in flows if not flow.is_learnt]
        learnt = len(flows) - len(sent)
        left_out = f", without {learnt:,} learnt flows" if learnt else ""
        print(f"\nThe flow table{left_out}:")
        show_some(sent or ["(empty)"], 25)
    lines = (controller.process.log() if log is None else log).splitlines()
    lines = [line[:200] for line in lines if not line.startswith(_ROUTINE)]
    lines = [line for line in lines if not line.endswith("] connected")]
    heading = f"\n{controller.process.title}'s log"
    print(f"{heading} ends:" if len(lines) > 15 else f"{heading}:")
    show_some(lines[-15:] or ["(nothing unusual)"], 15)


def _kinds(checks: Iterable[Check]) -> str:
    kinds = list(dict.fromkeys(check.kind for check in checks))
    more = len(kinds) - _KINDS_IN_A_LINE
    if more > 0:
        kinds[_KINDS_IN_A_LINE:] = [f"and {more} more"]
    return ", ".join(kinds)


def _ping_failures(shown: Round) -> dict[Pair, str]:
    """Return for each pair of hosts in a test pass why its ping failed, or "" if it worked."""
    pings: dict[Pair, Set[Event]] = {}
    arp: dict[Pair, Set[Event]] = {}
    for trial, events in shown.calls.items():
        pair = trial.source.name, trial.destination.name
        if trial.has_first_addresses and trial.packet.ethertype == ARP:
            arp[pair] = events
        elif trial.has_first_addresses and trial.packet.protocol == ICMP:
            pings[pair] = events
    leaked = {c.pair for c in shown.checks if c.leaked and c.kind == "ping"}
    # Hosts that need no ARP have no ARP call.
    return {
        pair: _why_ping_fails(pair, events, arp.get(pair, {Event.ANSWERED}), pair in leaked)
        for pair, events in pings.items()
    }


def _why_ping_fails(pair: Pair, ping: Set[Event], arp: Set[Event], is_leak: bool) -> str:
    there, back = " to ".join(pair), " to ".join(pair[::-1])
    if Event.ANSWERED in ping:
        if Event.ANSWERED in arp:
            return ""
        return "its ARP request gets no reply, though a ping passes once the MAC address is known"
    if Event.REQUESTED in ping:
        request = "arrives, against the policy" if is_leak else "is allowed"
        return f"its request {request}, but the reply, {back}, is blocked"
    if not arp:
        return "its ARP broadcast is blocked"
    if Event.ANSWERED not in arp:  # The host may then never have sent the ping.
        return f"neither its request, {there}, nor the reply to its ARP request, {back}, arrives"
    return f"its request, {there}, is blocked"


def _show_matrix(hosts: Sequence[str], checks: Sequence[Check]) -> None:
    cells = reach(checks)
    print("What passes one way, from each row to each column:")
    rows = [["", *hosts]]
    rows += ([source, *(cells.get((source, host), "-") for host in hosts)] for source in hosts)
    width = max(8, 1 + max(map(len, hosts)))
    for row in rows:
        print("  " + "".join(cell.ljust(width) for cell in row).rstrip())
    if faulty := [" to ".join(pair) for pair in _by_pair(c for c in checks if c.is_fault)]:
        more = f" and {len(faulty) - _PAIRS_IN_A_LINE} more" if faulty[_PAIRS_IN_A_LINE:] else ""
        print(f"  Not as it should be: {', '.join(faulty[:_PAIRS_IN_A_LINE])}{more}")
    print()


def _by_pair(checks: Iterable[Check]) -> dict[Pair, list[Check]]:
    by_pair = defaultdict(list)
    for check in checks:
        by_pair[check.pair].append(check)
    return by_pair
