"""Decides in plain Python whether a policy allows a packet.

This is the reference for what a policy means. The compiled flows are tested against it.
"""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from .model import MAX_CROSSINGS, Match, Policy, Rule
from .protocols import ECHO_REPLY, ECHO_REQUEST, ICMP, ICMPV6, IPV6, NO_VLAN, TCP


class Shape(Enum):
    """Lists the forms of a frame, such as a fragment, that can hide headers from a switch."""

    WHOLE = "whole"  # also a frame with one VLAN tag
    FIRST_FRAGMENT = "first-fragment"  # with all its headers
    LATER_FRAGMENT = "later-fragment"
    TINY_FRAGMENT = "tiny-fragment"  # a first fragment that ends inside the transport header
    CUT_IPV6 = "cut-ipv6"  # a first fragment that ends inside IPv6's extension headers
    STACKED_VLANS = "stacked-vlans"


class Packet(NamedTuple):
    """Holds the header fields of one packet, and the switch and port at which it arrives.

    The fields are those of Match. None means that a field is absent or unknown.
    """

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
        """Return the fields that fragmentation or a second VLAN tag hides from a switch."""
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
        """Return the packet for the opposite direction, with addresses and ports swapped.

        An echo request becomes an echo reply, and the reverse. `in_port` becomes None.
        """
        kind = self.icmp_type
        if self.protocol in (ICMP, ICMPV6):
            request, reply = ECHO_REQUEST[self.protocol], ECHO_REPLY[self.protocol]
            kind = {request: reply, reply: request}.get(kind) if kind is not None else None
        return self._replace(
            in_port=None, src_mac=self.dst_mac, dst_mac=self.src_mac, src_ip=self.dst_ip,
            dst_ip=self.src_ip, src_port=self.dst_port, dst_port=self.src_port, icmp_type=kind,
        )  # fmt: skip


class Verdict(NamedTuple):
    """Says whether a policy allows a packet, and which rule decided."""

    allow: bool
    rule: Rule | None  # None where the default decides
    unseen: bool = False  # the rule names a field that the frame hides
    answer: bool = False  # a stateful rule allows the packet as a reply


def decide(
    policy: Policy, packet: Packet, opener: Packet | None = None, *further_crossings: Packet
) -> Verdict:
    """Return whether a policy allows a packet at one switch, and which rule decides.

    If `packet` is a reply, `opener` is the first packet of its connection. That first packet may
    have passed through the same switch again, on its way back from a router. `further_crossings`
    then holds its headers at each later pass.
    """
    crossings = [opener, *further_crossings][:MAX_CROSSINGS] if opener else []
    openings = [_opening(policy, crossing, packet) for crossing in crossings]
    # A stateful rule allows a TCP segment only if the segment opens a connection, or belongs to an
    # allowed one. Any other segment is "midstream".
    is_denied = not any(opening.allow for opening in openings)
    may_be_midstream = is_denied if openings else packet.shape is Shape.TINY_FRAGMENT
    is_midstream = packet.protocol == TCP and may_be_midstream
    unread = (packet.src_port, packet.dst_port) == (0, 0)
    unread |= (packet.protocol, packet.icmp_type) == (ICMPV6, 0)
    # A switch shows a cut-off header as zeros, so it treats a header of zeros as cut off too.
    if unread and packet.shape is Shape.FIRST_FRAGMENT:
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
    """Return the policy's verdict on `opener`, the first packet of a connection.

    `answer` is a reply in that connection. A stateful rule that names MAC addresses or a VLAN
    applies only if the reply has those addresses swapped, and is in the opener's VLAN.
    """
    for rule in policy.rules:
        for match in rule.matches:
            # A later fragment does not show its connection's ports. Ignoring them is safe, as the
            # fragment is useless without the first fragment.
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
    """Return a rule's verdict on a packet that matches it in every field that a switch can read.

    `hidden` names the fields that the switch cannot read, such as the ports of a later fragment. If
    the match needs one of them, the packet's `shape` decides whether the rule allows the packet,
    denies it, or is skipped. None means skipped.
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
    """Yield the name of each field in which a packet fails to satisfy a match."""
    for field, wanted, value in zip(Match._fields, match, packet, strict=False):
        if wanted is None:
            continue
        if value is None or not (value in wanted if isinstance(wanted, range) else value == wanted):
            yield field
