"""What a policy does with one packet: the reference that the compiled flows are tested against."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from .model import IPV6, Match, Policy, Rule


class Shape(Enum):
    """How much of its headers a frame shows to the switch."""

    WHOLE = "whole"  # also a first fragment with all its headers, and a frame with one VLAN tag
    LATER_FRAGMENT = "later-fragment"
    TINY_FRAGMENT = "tiny-fragment"  # a first fragment that ends inside the TCP or UDP header
    CUT_IPV6 = "cut-ipv6"  # a first fragment that ends inside IPv6's extension headers
    STACKED_VLANS = "stacked-vlans"


class Packet(NamedTuple):
    """The fields of Match, for one packet. None is a field that it lacks, or that is not known."""

    switch: int | None = None
    in_port: int | None = None
    src_mac: int | None = None
    dst_mac: int | None = None
    ethertype: int | None = None
    protocol: int | None = None
    src_ip: int | None = None
    dst_ip: int | None = None
    src_port: int | None = None
    dst_port: int | None = None
    shape: Shape = Shape.WHOLE

    def hidden_fields(self) -> tuple[str, ...]:
        ports = ("src_port", "dst_port")
        if self.shape is Shape.WHOLE:
            return ()
        if self.shape is Shape.STACKED_VLANS:
            return ("ethertype", "protocol", "src_ip", "dst_ip", *ports)
        if self.ethertype == IPV6 and self.shape is not Shape.TINY_FRAGMENT:
            return ("protocol", *ports)
        return ports


class Verdict(NamedTuple):
    allow: bool
    rule: Rule | None  # None where the default decides
    unseen: bool = False  # the rule names a field that the frame hides


def decide(policy: Policy, packet: Packet) -> Verdict:
    hidden = set(packet.hidden_fields())
    for rule in policy.rules:
        for match in rule.matches:
            if not hidden.issuperset(unmet_fields(match, packet)):
                continue
            if all(getattr(match, field) is None for field in hidden):
                return Verdict(rule.allow, rule)
            if packet.shape is Shape.LATER_FRAGMENT:
                # Useless without the first fragment, which was judged by its headers.
                if rule.allow:
                    return Verdict(True, rule, unseen=True)
            elif packet.shape is Shape.TINY_FRAGMENT or not rule.allow:
                return Verdict(False, rule, unseen=True)
    return Verdict(policy.default_allow, None)


def unmet_fields(match: Match, packet: Packet) -> Iterator[str]:
    """The fields in which the packet does not have what the match asks for."""
    for field, wanted, value in zip(Match._fields, match, packet, strict=False):
        if wanted is None:
            continue
        if value is None or not (value in wanted if isinstance(wanted, range) else value == wanted):
            yield field
