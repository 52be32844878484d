"""Chooses the one-way frames that test a policy, and says what should become of each."""

from collections.abc import Iterator
from ipaddress import IPv4Address
from itertools import islice, permutations
from typing import Any

from ..policy.decide import Packet, Shape, decide, unmet_fields
from ..policy.model import (
    ARP,
    ICMP,
    ICMPV6,
    IPV4,
    IPV6,
    PROTOCOLS_WITH_PORTS,
    TCP,
    UDP,
    VLAN_TAGS,
    Match,
    Policy,
)
from ..policy.values import PROTOCOLS
from .frames import Probe
from .network import Hop, Network

ARP_KIND, ICMP_KIND = "ARP", "ICMP"

_RULES_PROBED_PER_PAIR = 8
_ANY_PORT = 40000
_VLAN = VLAN_TAGS[0]
_PROTOCOL_NAMES = {number: name.upper() for name, number in PROTOCOLS.items()}


def choose_probes(network: Network, policy: Policy) -> dict[Probe, bool]:
    """Each probe, and whether the policy allows it."""
    policy_allows = {}
    for source, destination in permutations(network.hosts, 2):
        route = network.route(source, destination)
        pair = Packet(
            src_mac=_mac(source), dst_mac=_mac(destination),
            src_ip=int(IPv4Address(source.IP())), dst_ip=int(IPv4Address(destination.IP())),
        )  # fmt: skip
        for kind, packet, tags in _frames(pair, policy):
            allowed = _is_allowed(policy, packet, route)
            # A firewall may drop an allowed frame that hides its headers, or may look deeper.
            if allowed == _is_allowed(policy, packet._replace(shape=Shape.WHOLE), route):
                policy_allows[Probe(source.name, destination.name, kind, packet, tags)] = allowed
    return policy_allows


def _mac(host: Any) -> int:
    return int(host.MAC().replace(":", ""), 16)


def _is_allowed(policy: Policy, packet: Packet, route: list[Hop]) -> bool:
    return all(
        decide(policy, packet._replace(switch=hop.switch, in_port=hop.in_port)).allow
        for hop in route
    )


def _frames(pair: Packet, policy: Policy) -> Iterator[tuple[str, Packet, tuple[int, ...]]]:
    """Frames of every common kind, and frames aimed at the rules that concern this pair."""
    yield ARP_KIND, pair._replace(ethertype=ARP), ()
    yield ICMP_KIND, pair._replace(ethertype=IPV4, protocol=ICMP), ()
    common = [
        _aimed(pair, Match(ethertype=IPV4, protocol=TCP)),
        _aimed(pair, Match(ethertype=IPV4, protocol=UDP)),
        _aimed(pair, Match(ethertype=IPV6, protocol=UDP)),
    ]
    aimed = list(islice(_aimed_at_rules(pair, policy), _RULES_PROBED_PER_PAIR))
    aimed.sort(key=lambda packet: packet.protocol not in PROTOCOLS_WITH_PORTS)
    aimed_protocols = {(packet.ethertype, packet.protocol) for packet in aimed}
    for packet in dict.fromkeys(aimed + common):
        is_other = packet not in aimed and (packet.ethertype, packet.protocol) in aimed_protocols
        if packet.protocol != ICMP:
            yield f"other {_name(packet)}" if is_other else _name(packet), packet, ()

    packet = (aimed or common)[0]
    name = _name(packet)
    yield f"{name} in a VLAN", packet, (_VLAN,)
    yield f"{name} in two VLANs", packet._replace(shape=Shape.STACKED_VLANS), (_VLAN, _VLAN)
    if packet.protocol == TCP:
        yield f"{name} in a tiny fragment", packet._replace(shape=Shape.TINY_FRAGMENT), ()


def _aimed_at_rules(pair: Packet, policy: Policy) -> Iterator[Packet]:
    seen = set()
    for rule in policy.rules:
        for match in rule.matches:
            if match.protocol is None and match.ethertype in (None, ARP, IPV4, IPV6):
                continue
            packet = _aimed(pair, match)
            if packet not in seen and set(unmet_fields(match, packet)) <= {"switch", "in_port"}:
                seen.add(packet)
                yield packet


def _aimed(pair: Packet, match: Match) -> Packet:
    source, destination = (
        ports[-1] if ports else _ANY_PORT for ports in (match.src_port, match.dst_port)
    )
    return pair._replace(
        ethertype=match.ethertype, protocol=match.protocol, src_port=source, dst_port=destination
    )


def _name(packet: Packet) -> str:
    if packet.protocol is None:
        return f"EtherType {packet.ethertype:#06x}"
    if packet.protocol == ICMPV6:
        return "ICMPv6"
    name = _PROTOCOL_NAMES.get(packet.protocol, f"protocol {packet.protocol}")
    if packet.src_port != _ANY_PORT:
        name += f" from port {packet.src_port}"
    if packet.dst_port != _ANY_PORT:
        name += f" to port {packet.dst_port}"
    return f"IPv6 {name}" if packet.ethertype == IPV6 else name
