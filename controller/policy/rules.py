"""Expands the fields of a rule as written into the matches that a switch can enforce."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from .model import MAX_FLOWS, Match, Rule
from .protocols import ICMP, ICMPV6, IPV4, IPV6, IPV6_BIT, PROTOCOLS_WITH_PORTS, SCTP
from .values import ICMP_TYPES

Fields = Mapping[str, Sequence[Any]]

_IPV6_EXTENSION_HEADERS = (0, 43, 44, 51, 60)
_SAME_TYPE_IN_IPV6 = dict(ICMP_TYPES.values())


def make_rule(
    label: str, allow: bool, fields: Fields, both_ways: bool = False, stateful: bool = False
) -> Rule:
    """Build a Rule from the parsed values of its fields, such as {"protocol": [6, 17]}.

    `both_ways` adds the matches for the opposite direction. Raises ValueError for fields that a
    switch cannot enforce together, such as a port with no protocol.
    """
    if both_ways and "in_port" in fields:
        raise ValueError("in_port holds for one direction only; write a rule for each way")
    matches = expand(fields)
    if both_ways:
        matches += [match.swapped() for match in matches]
    if stateful:
        _check_stateful(allow, matches)
    names_ipv6 = IPV6 in fields.get("ethertype", ()) or any(
        match.ethertype == IPV6 and (match.has_addresses or ICMPV6 in fields.get("protocol", ()))
        for match in matches
    )
    return Rule(label, allow, tuple(dict.fromkeys(matches)), stateful, names_ipv6)


def expand(fields: Fields) -> list[Match]:
    """Return a Match for each combination of a rule's values, in each IP version that fits."""
    if prod(map(len, fields.values())) > MAX_FLOWS:
        raise ValueError(f"its lists combine into more than {MAX_FLOWS:,} flows; shorten them")
    if "icmp_type" in fields:
        fields = {"protocol": [ICMP], **fields}
    matches = [
        versioned
        for values in product(*fields.values())
        for versioned in _for_each_ip_version(Match(**dict(zip(fields, values, strict=True))))
    ]
    if not matches:
        raise ValueError("no packet matches it: some of its fields are IPv4 only, and some IPv6")
    return matches


def _check_stateful(allow: bool, matches: Sequence[Match]) -> None:
    if not allow:
        raise ValueError("stateful is for allow rules; a denied connection never opens")
    if all(match.ethertype not in (None, IPV4, IPV6) for match in matches):
        raise ValueError("stateful needs IP, as nothing else has connections; use both_ways")
    if any(match.protocol == SCTP and match.has_ports for match in matches):
        raise ValueError("Open vSwitch does not track SCTP's ports; use both_ways, not stateful")


def _for_each_ip_version(match: Match) -> list[Match]:
    if match.has_ports and match.protocol not in PROTOCOLS_WITH_PORTS:
        raise ValueError("a port needs the protocol tcp (6), udp (17) or sctp (132)")
    if match.icmp_type is not None and match.protocol not in (ICMP, ICMPV6):
        raise ValueError("icmp_type needs the protocol icmp or icmpv6")
    if match.protocol is None and not match.has_addresses:
        return [match]
    if match.ethertype not in (None, IPV4, IPV6):
        field = "an IP address" if match.has_addresses else "a protocol"
        raise ValueError(f"{field} needs the ethertype ipv4 or ipv6; change or remove ethertype")

    named = {match.ethertype} - {None}
    for prefix in (match.src_ip, match.dst_ip):
        if prefix is not None:
            named.add(IPV6 if prefix.start >= IPV6_BIT else IPV4)
    versions = []
    if IPV6 not in named:
        versions += _in_ipv4(match)
    if IPV4 not in named:
        versions += _in_ipv6(match, only=IPV6 in named or match.protocol == ICMPV6)
    return versions


def _in_ipv4(match: Match) -> list[Match]:
    if match.icmp_type is None:
        return [match._replace(ethertype=IPV4)]
    kind = ICMP_TYPES[match.icmp_type][0] if isinstance(match.icmp_type, str) else match.icmp_type
    if kind is None or match.protocol == ICMPV6:
        return []
    return [match._replace(ethertype=IPV4, icmp_type=kind)]


def _in_ipv6(match: Match, only: bool) -> list[Match]:
    """Return a list with the IPv6 version of a match, or [] if IPv6 has no equivalent.

    A numeric ICMP type is translated from IPv4's numbering, unless `only` says that the rule is for
    IPv6 alone.
    """
    if match.protocol in _IPV6_EXTENSION_HEADERS:
        raise ValueError(
            f"protocol {match.protocol} is an extension header in IPv6, which the switch "
            "skips; keep the rule to IPv4 with the source address 0.0.0.0/0"
        )
    kind = match.icmp_type
    if isinstance(kind, str):
        kind = ICMP_TYPES[kind][1]
    elif kind is not None and not only and (kind := _SAME_TYPE_IN_IPV6.get(kind)) is None:
        return []
    protocol = ICMPV6 if match.protocol == ICMP else match.protocol
    return [match._replace(ethertype=IPV6, protocol=protocol, icmp_type=kind)]
