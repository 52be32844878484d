"""Chooses the test packets, or "trials", that exercise a policy's rules on a network."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from typing import Any, NamedTuple

from ...policy.decide import Packet
from ...policy.model import Match, Rule
from ...policy.protocols import (
    ARP,
    ECHO_REQUEST,
    ICMP,
    ICMPV6,
    IPV4,
    IPV6,
    IPV6_BIT,
    PROTOCOLS_WITH_PORTS,
    TCP,
    UDP,
)
from ..network.frames import BROADCAST
from ..network.layout import Host, Layout
from .expectations import Expectations, ordinary_matches

CLIENT_PORTS = range(41000, 61000)  # the source ports, where a rule names none
SERVER_PORT = 5001  # the destination port, where a rule names none

_COMMON = (ICMP, TCP, UDP)
_EVERY_PAIR_UP_TO = 26  # hosts. Linux keeps only 1,024 ARP entries for all of them together.
_PAIRS_PER_MATCH, _NEIGHBOURS = 12, 6
_EVERY_VALUE_UP_TO = 16
_WORK = 250_000  # the limit on (matches tested) * (matches in the policy), to bound the time
_LINK_LOCAL = IPV6_BIT | 0xFE80 << 112

Pair = tuple[Host, Host]


class Trial(NamedTuple):
    """Describes a test packet to send from one host to another."""

    source: Host
    destination: Host
    packet: Packet

    @property
    def is_call(self) -> bool:
        """Return whether this is untagged IPv4 ping, TCP or UDP, or ARP, which hosts answer.

        Such a packet is sent as a real exchange. Any other is sent as a raw frame that gets no
        reply.
        """
        packet = self.packet
        is_ping = (packet.protocol, packet.icmp_type) == (ICMP, ECHO_REQUEST[ICMP])
        is_usual = packet.ethertype == IPV4 and (is_ping or packet.protocol in (TCP, UDP))
        return not packet.vlan and (is_usual or packet.dst_mac == BROADCAST)

    @property
    def has_first_addresses(self) -> bool:
        """Return whether the packet uses both hosts' main IP addresses, not extra ones."""
        return (self.packet.src_ip, self.packet.dst_ip) == (self.source.ip, self.destination.ip)


class Trials:
    """Chooses test packets: some for each rule of a policy, and ping, TCP and UDP between hosts."""

    def __init__(self, layout: Layout, expectations: Expectations) -> None:
        self._layout = layout
        self._expectations = expectations
        self._chosen: dict[Trial, None] = {}
        self._owners = {host.ip: host for host in layout.hosts}
        self.left_out: list[Rule] = []  # the rules not tried because the policy is too large

    def choose(self) -> list[Trial]:
        """Return the test packets to send, with no duplicates.

        Rules that are skipped because the policy is too large go into `left_out`, so call this
        once.
        """
        rules = self._expectations.policy.written_rules
        room = max(8, _WORK // max(1, sum(len(rule.matches) for rule in rules)))
        for rule in rules:
            for match in ordinary_matches(rule):
                pairs = self._expectations.pairs_for(match)
                if room and (fitting := list(pairs)):
                    room -= 1
                    self._aim_at(rule, match, fitting)
                elif any(pairs):
                    self.left_out.append(rule)
                    break
        aimed_at = [trial[:2] for trial in self._chosen]
        for pair in dict.fromkeys([*aimed_at, *_spread(self._layout.hosts)]):
            for protocol in _COMMON:
                self._add(*pair, packet_between(*pair, protocol))
        return list(self._with_client_ports())

    def _add(self, source: Host, destination: Host, packet: Packet) -> None:
        if source is destination or not self._layout.can_talk(source, destination):
            return
        is_on_link = source.next_hop(destination.ip) == destination.ip
        if is_on_link and destination.ip not in source.neighbours:
            asking = Packet(
                None, None, source.mac, BROADCAST, 0, ARP, None, source.ip, destination.ip
            )
            self._chosen[Trial(source, destination, asking)] = None
        if packet.ethertype != ARP or packet.vlan:
            self._chosen[Trial(source, destination, packet)] = None

    def _aim_at(self, rule: Rule, match: Match, pairs: list[Pair]) -> None:
        """Add test packets for one match of a rule: some that fit it, and some that just miss it.

        `pairs` holds the (source, destination) hosts that the match covers.
        """

        def decides(pair: Pair) -> bool:
            trials = (Trial(*pair, packet) for packet in _inside(match, *pair))
            expected = (self._expectations.of(*trial, is_call=trial.is_call) for trial in trials)
            return any(one and any(other is rule for other in one.rules) for one in expected)

        source, destination = next(filter(decides, islice(pairs, 100)), pairs[0])
        for pair in ((source, destination), *_covering(pairs)):
            for packet in _inside(match, *pair):
                self._add(*pair, packet)

        for packet in _inside(match, source, destination):
            for changed in _at_edges(match, packet):
                self._add(source, destination, changed)
            self._at_ends_of_prefixes(match, source, destination, packet)
            # Try the other direction: to the same port, and from that port as if in reply.
            back = _moved(packet, destination, source)
            self._add(destination, source, back)
            swapped = back._replace(src_port=back.dst_port, dst_port=back.src_port or SERVER_PORT)
            if match.has_ports:
                self._add(destination, source, swapped)
            if match.protocol in (TCP, UDP):
                other_protocol = UDP if match.protocol == TCP else TCP
                self._add(source, destination, packet._replace(protocol=other_protocol))
            for other in self._nearest(source, match.src_mac, match.src_ip):
                self._add(other, destination, _moved(packet, other, destination))
            for other in self._nearest(destination, match.dst_mac, match.dst_ip):
                self._add(source, other, _moved(packet, source, other))

    def _nearest(self, host: Host, mac: int | None, prefix: range | None) -> list[Host]:
        """Return the hosts closest to `host` by IP address that do not fit `mac` and `prefix`.

        A flow that is wider than its rule would catch these hosts first.
        """
        outside = [
            other
            for other in self._layout.hosts
            if mac not in (None, other.mac) or (prefix is not None and other.ip not in prefix)
        ]
        return sorted(outside, key=lambda other: other.ip ^ host.ip)[:_NEIGHBOURS]

    def _at_ends_of_prefixes(
        self, match: Match, source: Host, destination: Host, packet: Packet
    ) -> None:
        """Add test packets with IP addresses at, and just past, the ends of a match's prefixes."""
        for field, host in (("src_ip", source), ("dst_ip", destination)):
            prefix = getattr(match, field)
            if prefix is None or prefix.start + 1 == prefix.stop:
                continue
            subnet = host.address.network
            lowest, highest = int(subnet[0]) + 1, int(subnet[-1]) - 1
            if match.ethertype == IPV6:
                lowest, highest = IPV6_BIT + 2, IPV6_BIT + (0xFF << 120) - 1
            gateways = {int(gateway) for _, gateway in host.routing_table if gateway}
            inside = range(max(prefix.start, lowest), min(prefix.stop, highest + 1))
            for address in _edges(inside, lowest, highest, every_up_to=0):
                if address not in gateways and self._owners.setdefault(address, host) is host:
                    self._add(source, destination, _with(packet, field, address))

    def _with_client_ports(self) -> Iterator[Trial]:
        """Yield the chosen test packets, with source ports that make each a separate connection."""
        used: Counter[Host] = Counter()
        taken = set()
        is_stateful = self._expectations.policy.is_stateful
        for source, destination, packet in self._chosen:
            if packet.protocol in PROTOCOLS_WITH_PORTS:
                if packet.src_port is None:
                    used[source] += 1
                    packet = packet._replace(
                        src_port=CLIENT_PORTS[used[source] % len(CLIENT_PORTS)]
                    )
                if packet in taken or (is_stateful and packet.turned() in taken):
                    continue
                taken.add(packet)
            yield Trial(source, destination, packet)


def packet_between(source: Host, destination: Host, protocol: int | None) -> Packet:
    """Return an IPv4 test packet between two hosts: a ping, or a packet to SERVER_PORT."""
    packet = Packet(
        None, None, source.mac, destination.mac, 0, IPV4, protocol, source.ip, destination.ip
    )
    if protocol in PROTOCOLS_WITH_PORTS:
        return packet._replace(dst_port=SERVER_PORT)
    return packet._replace(icmp_type=ECHO_REQUEST.get(protocol or 0))


def in_ipv6(packet: Packet) -> Packet:
    """Convert a packet to IPv6, with link-local addresses derived from its MAC addresses."""

    def address(mac: int) -> int:
        return _LINK_LOCAL | (mac >> 24 ^ 0x20000) << 40 | 0xFFFE << 24 | mac & 0xFFFFFF

    source, destination = address(packet.src_mac or 0), address(packet.dst_mac or 0)
    packet = packet._replace(ethertype=IPV6, src_ip=source, dst_ip=destination)
    if packet.protocol in (ICMP, ICMPV6):
        return packet._replace(protocol=ICMPV6, icmp_type=ECHO_REQUEST[ICMPV6])
    return packet


def _inside(match: Match, source: Host, destination: Host) -> Iterator[Packet]:
    """Yield test packets between two hosts that fit a match.

    If the match names no protocol, there is one packet each for ping, TCP and UDP.
    """
    is_ip = match.ethertype in (None, IPV4, IPV6)
    for protocol in _COMMON if is_ip and match.protocol is None else (match.protocol,):
        packet = packet_between(source, destination, protocol)
        packet = in_ipv6(packet) if match.ethertype == IPV6 else packet
        for field in ("vlan", "src_ip", "dst_ip", "src_port", "dst_port"):
            wanted, value = getattr(match, field), getattr(packet, field)
            if wanted is not None and (value is None or value not in wanted):
                packet = _with(packet, field, (wanted.start + wanted.stop) // 2)
        if match.icmp_type is not None:
            packet = packet._replace(icmp_type=match.icmp_type)
        if 0 not in (packet.src_port, packet.dst_port):  # No socket has that port.
            yield packet._replace(ethertype=match.ethertype or IPV4)


def _at_edges(match: Match, packet: Packet) -> Iterator[Packet]:
    for field, lowest, highest in (
        ("src_port", 1, 65535),
        ("dst_port", 1, 65535),
        ("vlan", 0, 4094),
    ):
        if (values := getattr(match, field)) is not None:
            for value in _edges(values, lowest, highest, _EVERY_VALUE_UP_TO):
                yield _with(packet, field, value)


def _edges(values: range, lowest: int, highest: int, every_up_to: int) -> list[int]:
    """Return both ends of a range, the values just outside it, and some values between."""
    first, last = max(values.start, lowest), min(values.stop - 1, highest)
    steps = max(1, last - first) if last - first < every_up_to else 5
    between = [first + (last - first) * step // steps for step in range(steps + 1)]
    chosen = dict.fromkeys([*between, first - 1, last + 1]) if first <= last else {}
    return [value for value in chosen if lowest <= value <= highest]


def _with(packet: Packet, field: str, value: Any) -> Packet:
    return packet._replace(**{field: value})


def _moved(packet: Packet, source: Host, destination: Host) -> Packet:
    packet = packet._replace(src_mac=source.mac, dst_mac=destination.mac)
    if packet.ethertype == IPV6:
        return in_ipv6(packet)._replace(icmp_type=packet.icmp_type)
    return packet._replace(src_ip=source.ip, dst_ip=destination.ip)


def _covering(pairs: list[Pair]) -> list[Pair]:
    """Pick from (source, destination) pairs just enough that each host sends and receives.

    A short list is returned whole.
    """
    if len(pairs) <= _PAIRS_PER_MATCH:
        return pairs
    chosen = []
    sources, destinations = set(), set()
    for least_new_ends in (2, 1):
        for source, destination in pairs:
            are_new = [source not in sources, destination not in destinations]
            if are_new.count(True) >= least_new_ends:
                chosen.append((source, destination))
                sources.add(source)
                destinations.add(destination)
    return chosen


def _spread(hosts: Sequence[Host]) -> list[Pair]:
    """Return the host pairs to test: all of them, or four for each host in a large network."""
    count = len(hosts)
    if count <= _EVERY_PAIR_UP_TO:
        return list(permutations(hosts, 2))
    return [
        (host, hosts[(number + step) % count])
        for number, host in enumerate(hosts)
        for step in (1, -1, count // 3, -(count // 3))
    ]
