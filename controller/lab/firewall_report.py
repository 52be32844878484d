"""Prints what got through a firewall, next to what its policy says."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

from .frames import Probe
from .probes import ARP_KIND, ICMP_KIND

Pair = tuple[str, str]

_MAX_LINES = 12


def show_pingall(hosts: Sequence[str], answered: Mapping[Pair, bool]) -> None:
    print("mininet> pingall")
    for source in hosts:
        others = (host if answered[source, host] else "X" for host in hosts if host != source)
        print(f"  {source} -> {' '.join(others)}")
    sent, received = len(answered), sum(answered.values())
    print(
        f"  *** Results: {100 * (sent - received) // sent}% dropped ({received}/{sent} received)\n"
    )


def show_matrix(hosts: Sequence[str], probes: Iterable[Probe], arrived: Set[Probe]) -> None:
    by_pair = _by_pair(probes)
    cells = {}
    partly = []
    for pair, sent in by_pair.items():
        passed = [probe for probe in sent if probe in arrived]
        stopped = [probe for probe in sent if probe not in arrived]
        cells[pair] = "partly" if passed and stopped else "ok" if passed else "BLOCKED"
        if passed and stopped and len(passed) < len(stopped):
            partly.append(f"{_name(pair)} passes only: {_kinds(passed)}")
        elif passed and stopped:
            partly.append(f"{_name(pair)} blocks only: {_kinds(stopped)}")

    print("One-way frames (ARP, ICMP, TCP, UDP, IPv6, VLANs), from each row to each column:")
    rows = [["", *hosts]]
    rows += ([source, *(cells.get((source, host), "-") for host in hosts)] for source in hosts)
    for row in rows:
        print("  " + "".join(cell.ljust(8) for cell in row).rstrip())
    _show_some(partly)
    print()


def explain_pings(
    answered: Mapping[Pair, bool], probes: Iterable[Probe], arrived: Set[Probe]
) -> None:
    stopped = {probe[:3] for probe in probes if probe not in arrived}

    def cause(source: str, destination: str) -> str:
        if (source, destination, ICMP_KIND) in stopped:
            return f"its request, {source} to {destination}, is blocked"
        if (destination, source, ICMP_KIND) in stopped:
            return f"its request is allowed, but the reply, {destination} to {source}, is blocked"
        if {(source, destination, ARP_KIND), (destination, source, ARP_KIND)} & stopped:
            return "ARP is blocked, so the hosts cannot learn each other's MAC address"
        return "ICMP passes both ways, so the ARP broadcast was blocked or the reply came late"

    if failed := [pair for pair, success in answered.items() if not success]:
        print("A ping needs both directions, so pingall cannot show which of them is blocked:")
        _show_some([f"{pair[0]} cannot ping {pair[1]}: {cause(*pair)}" for pair in failed])
        print()


def show_faults(
    policy_allows: Mapping[Probe, bool], arrived: Set[Probe], streamed: int, early: Counter[Probe]
) -> bool:
    """Returns whether there are none."""
    leaked = [probe for probe in policy_allows if probe in arrived and not policy_allows[probe]]
    lost = [probe for probe in policy_allows if probe not in arrived and policy_allows[probe]]
    if streamed:
        print(
            f"Of {streamed:,} denied frames sent while the switches connected and reconnected, "
            f"{early.total():,} leaked."
        )
    for heading, probes in (
        ("LEAKED while connecting:", early),
        ("LEAKED once connected, though the policy denies them:", leaked),
        ("BLOCKED, though the policy allows them:", lost),
    ):
        if probes:
            print(heading)
            _show_some([f"{_name(pair)}: {_kinds(of)}" for pair, of in _by_pair(probes).items()])
    faultless = not (early or leaked or lost)
    if faultless:
        print(f"All {len(policy_allows):,} one-way frames did what the policy says.")
    return faultless


def _by_pair(probes: Iterable[Probe]) -> dict[Pair, list[Probe]]:
    by_pair = defaultdict(list)
    for probe in probes:
        by_pair[probe.source, probe.destination].append(probe)
    return by_pair


def _name(pair: Pair) -> str:
    return " to ".join(pair)


def _kinds(probes: Iterable[Probe]) -> str:
    return ", ".join(probe.kind for probe in probes)


def _show_some(lines: Sequence[str]) -> None:
    for line in lines[:_MAX_LINES]:
        print(f"  {line}")
    if len(lines) > _MAX_LINES:
        print(f"  and {len(lines) - _MAX_LINES} more")
