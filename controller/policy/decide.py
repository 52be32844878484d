"""Decides what a policy does with one packet. The compiled flows are tested against this."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from .model import MAX_CROSSINGS, Match, Policy, Rule
from .protocols import ECHO_REPLY, ECHO_REQUEST, ICMP, ICMPV6, IPV6, NO_VLAN, TCP


class Shape(Enum):
    """Says how much of its headers a frame shows to the switch."""

    WHOLE = "whole"  # also a frame with one VLAN tag
    FIRST_FRAGMENT = "first-fragment"  # with all its headers
    LATER_FRAGMENT = "later-fragment"
    TINY_FRAGMENT = "tiny-fragment"  # a first fragment that ends inside the transport header
    CUT_IPV6 = "cut-ipv6"  # a first fragment that ends inside IPv6's extension headers
    STACKED_VLANS = "stacked-vlans"


class Packet(NamedTuple):
    """Holds one packet's value for each field of Match, or None if that is absent or unknown."""

    switch: int | None = None
    in_port: int | None = None
    src_mac: int | None = None
    dst_mac: int | None = None
    vlan: int | None = NO_VLAN  # of the outer tag
    ethertype: int | None = None
    protocol: int | None = None
    src_ip: int | None = None
    dst_ip: int | None = None
    src_port: int | None = None
    dst_port: int | None = None
    icmp_type: int | None = None
    shape: Shape = Shape.WHOLE

    def hidden_fields(self) -> tuple[str, ...]:
        """Return the names of the fields that a switch cannot read in a frame of this shape."""
        transport = ("src_port", "dst_port", "icmp_type")
        if self.shape in (Shape.WHOLE, Shape.FIRST_FRAGMENT):
            return ()
        if self.shape is Shape.STACKED_VLANS:
            # A host skips a tag with no VLAN ID, and goes by the one behind it.
            vlan = ("vlan",) if self.vlan == NO_VLAN else ()
            return (*vlan, "ethertype", "protocol", "src_ip", "dst_ip", *transport)
        if self.ethertype == IPV6 and self.shape is not Shape.TINY_FRAGMENT:
            return ("protocol", *transport)
        return transport

    def turned(self) -> "Packet":
        """Return the reply to this request, or the request behind this reply, with no in_port."""
        kind = self.icmp_type
        if self.protocol in (ICMP, ICMPV6):
            request, reply = ECHO_REQUEST[self.protocol], ECHO_REPLY[self.protocol]
            kind = {request: reply, reply: request}.get(kind) if kind is not None else None
        return self._replace(
            in_port=None, src_mac=self.dst_mac, dst_mac=self.src_mac, src_ip=self.dst_ip,
            dst_ip=self.src_ip, src_port=self.dst_port, dst_port=self.src_port, icmp_type=kind,
        )  # fmt: skip


class Verdict(NamedTuple):
    """Says what a policy does with a packet, and why."""

    allow: bool
    rule: Rule | None  # None where the default decides
    unseen: bool = False  # the rule names a field that the frame hides
    answer: bool = False  # the rule allows the packet as part of a connection


def decide(
    policy: Policy, packet: Packet, opener: Packet | None = None, *further_crossings: Packet
) -> Verdict:
    """Return the policy's verdict on a packet at one switch.

    If the packet answers a connection, `opener` is the packet that began the connection. If that
    packet crossed the switch again, by way of a router, `further_crossings` holds its later forms.
    """
    crossings = [opener, *further_crossings][:MAX_CROSSINGS] if opener else []
    openings = [_opening(policy, crossing, packet) for crossing in crossings]
    # A stateful rule takes TCP only if it opens a connection, or belongs to one that is allowed.
    is_denied = not any(opening.allow for opening in openings)
    may_be_midstream = is_denied if openings else packet.shape is Shape.TINY_FRAGMENT
    is_midstream = packet.protocol == TCP and may_be_midstream
    unread = (packet.src_port, packet.dst_port) == (0, 0)
    unread |= (packet.protocol, packet.icmp_type) == (ICMPV6, 0)
    if unread and packet.shape is Shape.FIRST_FRAGMENT:  # A switch cannot tell the two apart.
        packet = packet._replace(shape=Shape.TINY_FRAGMENT)
    hidden = set(packet.hidden_fields())
    for rule in policy.rules:
        if rule.stateful and any(opening.rule is rule for opening in openings):
            return Verdict(True, rule, answer=True)
        verdicts = [
            verdict
            for match in rule.matches
            if hidden.issuperset(unmet_fields(match, packet))
            and (verdict := _apply(rule, match, packet.shape, hidden))
        ]
        if rule.stateful and is_midstream:
            verdicts = [verdict for verdict in verdicts if not verdict.allow]
        if verdicts:
            return min(verdicts, key=lambda verdict: (verdict.allow, verdict.unseen))
    return Verdict(policy.default_allow, None)


def _opening(policy: Policy, opener: Packet, answer: Packet) -> Verdict:
    """Return the verdict on the packet that opened the connection that `answer` belongs to.

    A stateful rule counts only if the answer mirrors the MAC addresses and the VLAN that it names.
    """
    for rule in policy.rules:
        for match in rule.matches:
            # A later fragment shows no ports of its connection, and is useless without the first.
            if answer.shape is Shape.LATER_FRAGMENT and match.reads_transport:
                if not rule.stateful:
                    continue
                match = match._replace(src_port=None, dst_port=None, icmp_type=None)
            if any(unmet_fields(match, opener)):
                continue
            has_macs = match.src_mac in (None, answer.dst_mac)
            has_macs &= match.dst_mac in (None, answer.src_mac)
            has_vlan = match.vlan is None or answer.vlan == opener.vlan
            if not rule.stateful or (has_macs and has_vlan):
                return Verdict(rule.allow, rule)
    return Verdict(policy.default_allow, None)


def _apply(rule: Rule, match: Match, shape: Shape, hidden: set[str]) -> Verdict | None:
    """Return a rule's verdict on a packet whose visible fields all agree with one of its matches.

    Returns None if the rule is skipped because the packet hides a field that the match names.
    """
    unseen = {field for field in hidden if getattr(match, field) is not None}
    if not unseen:
        return Verdict(rule.allow, rule)
    if shape is Shape.LATER_FRAGMENT:
        # A later fragment is useless without the first, which was judged by its headers.
        return Verdict(True, rule, unseen=True) if rule.allow else None
    if shape is Shape.TINY_FRAGMENT or "vlan" in unseen or not rule.allow:
        return Verdict(False, rule, unseen=True)
    return None


def unmet_fields(match: Match, packet: Packet) -> Iterator[str]:
    """Yield the names of the fields in which the packet does not have what the match asks for."""
    for field, wanted, value in zip(Match._fields, match, packet, strict=False):
        if wanted is None:
            continue
        if value is None or not (value in wanted if isinstance(wanted, range) else value == wanted):
            yield field
