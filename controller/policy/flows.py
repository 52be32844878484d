"""Compiles a policy into flows with priorities."""

from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import product
from typing import NamedTuple

from .model import MAX_FLOWS, NO_IPV6, Match, Policy, PolicyError, Rule
from .protocols import ICMPV6, IPV4, IPV6, NO_VLAN, VLAN_TAGS

_UNREAD = 0  # Open vSwitch shows a protocol, port or ICMP type that it could not read as 0.
_IPV6_LATER_FRAGMENT = 44


class Fragments(Enum):
    """Lists the IP fragments that a flow can select, as (value, mask) of the ip_frag field."""

    NONE = (0, 1)
    ANY = (1, 1)
    FIRST = (1, 3)
    LATER = (3, 3)
    NOT_LATER = (0, 2)


class Subject(Enum):
    """Says which packet a flow tests: the frame in hand, or its connection's first packet.

    A stateful rule needs both. OPENER flows find the rule that allowed the connection, and that
    rule's ANSWER flow then lets the reply through.
    """

    FRAME = "the frame itself"
    OPENER = "the first packet of the connection that the frame answers"
    ANSWER = "nothing: the flow takes the frames whose opener its rule decides"


class Flow(NamedTuple):
    """Describes one flow-table entry that allows or denies traffic, before it is encoded.

    Each range in the match is one that a single bit mask can express.
    """

    priority: int
    match: Match
    fragments: Fragments | None
    allow: bool
    subject: Subject = Subject.FRAME
    stateful: bool = False  # whether it skips TCP segments outside an allowed connection


def rule_at(policy: Policy, priority: int) -> tuple[Rule | None, bool]:
    """Return the rule whose flows have this priority, and whether they are its guard flows.

    Each rule has two priorities. The higher is for guard flows, which drop the frames that hide a
    field that the rule names, such as tiny fragments. The rule is None for the policy's default.
    """
    if priority == 0:
        return None, False
    return policy.rules[-((priority + 1) // 2)], priority % 2 == 0


def compile_policy(policy: Policy) -> list[Flow]:
    """Return the flows that enforce a policy. Raises PolicyError if they are too many."""
    flows: list[Flow] = []
    taken = set()
    spent = 0  # Duplicate flows count towards the limit too, to bound the compile time.
    opens = policy.is_stateful
    for number, rule in enumerate(policy.rules):
        priority = 2 * (len(policy.rules) - number) - 1
        if rule.stateful:
            flows.append(Flow(priority, Match(), None, True, Subject.ANSWER))
        for match in rule.matches:
            for flow in _flows(match, rule, priority, opens):
                if rule.stateful and flow.allow:
                    flow = flow._replace(stateful=True)
                # Many rules need the same guard flow, and only the first copy could ever be hit.
                key = flow.match, flow.fragments, flow.subject is Subject.OPENER, flow.stateful
                is_new = key not in taken
                if is_new:
                    taken.add(key)
                    flows.append(flow)
                if rule is not NO_IPV6 and (is_new or flow.priority == priority):
                    spent += 1
            if spent > MAX_FLOWS:
                raise PolicyError(
                    f"{policy.source}: {rule.label}: the policy needs more than {MAX_FLOWS:,} flows"
                )
    if opens:
        flows.append(Flow(0, Match(), None, policy.default_allow, Subject.OPENER))
    return [*flows, Flow(0, Match(), None, policy.default_allow)]


def tracked_traffic(policy: Policy) -> list[tuple[Match, Fragments | None]]:
    """Return matches for the traffic that the switch must send to its connection tracker.

    A policy with no stateful rule tracks nothing. Otherwise every unfragmented IP packet is
    tracked, but fragments only between a stateful rule's addresses, because Open vSwitch's
    userspace tracker loses a datagram whose fragments are small or many.
    """
    if not policy.is_stateful:
        return []
    tracked: dict[tuple[Match, Fragments | None], None] = {
        (Match(ethertype=version), Fragments.NONE): None for version in (IPV4, IPV6)
    }
    for match in (match for rule in policy.rules if rule.stateful for match in rule.matches):
        for version in {IPV4, IPV6} & {match.ethertype or IPV4, match.ethertype or IPV6}:
            protocol = match.protocol if version == IPV4 else None  # IPv6 fragments hide it.
            ends = Match(
                None, None, None, None, None, version, protocol, match.src_ip, match.dst_ip
            )
            tracked[ends, None] = tracked[ends.swapped(), None] = None
    return list(tracked)


def maskable(match: Match) -> list[Match]:
    """Split a match into matches whose port and VLAN ranges each fit one bit mask.

    A switch matches by masks and not by ranges, so ports 80-82 become 80-81 and 82.
    """
    ranges = match.vlan, match.src_port, match.dst_port
    if all(values is None or len(values) == 1 for values in ranges):
        return [match]
    return [
        match._replace(vlan=vlans, src_port=sources, dst_port=destinations)
        for vlans, sources, destinations in product(*map(_blocks, ranges))
    ]


def _flows(match: Match, rule: Rule, priority: int, opens: bool) -> Iterator[Flow]:
    """Yield the flows for one match of a rule. `opens` is true if the policy is stateful."""
    # A switch reads a later fragment's ports and ICMP type as 0, in the frame and in its tracked
    # connection, so a match on those fields must leave later fragments out.
    readable = Fragments.NOT_LATER if match.reads_transport else None
    allow = rule.allow
    for block in maskable(match):
        yield Flow(priority, block, readable, allow)
        if opens and match.ethertype in (None, IPV4, IPV6):
            yield Flow(priority, block, readable, allow, Subject.OPENER)
    if rule.stateful and match.reads_transport:
        for block in maskable(_without_transport(match, match.protocol)):
            yield Flow(priority, block, Fragments.LATER, True, Subject.OPENER)

    for hiding, fragments in _guard_matches(match, allow):
        for block in maskable(hiding):
            yield Flow(priority + 1, block, fragments, False)

    hides_protocol = match.ethertype == IPV6 and match.protocol is not None
    if allow and (match.reads_transport or hides_protocol):
        protocol = _IPV6_LATER_FRAGMENT if hides_protocol else match.protocol
        for block in maskable(_without_transport(match, protocol)):
            yield Flow(priority, block, Fragments.LATER, True)


def _guard_matches(match: Match, allow: bool) -> Iterator[tuple[Match, Fragments | None]]:
    """Yield matches for frames that a rule must drop since the switch cannot check them.

    For example, a rule for a port drops a fragment that ends before its ports.
    """
    if match.has_ports:
        unread = range(_UNREAD, _UNREAD + 1)
        yield match._replace(src_port=unread, dst_port=unread), Fragments.FIRST
    if match.icmp_type is not None and match.protocol == ICMPV6:
        yield match._replace(icmp_type=_UNREAD), Fragments.FIRST
    if match.vlan is not None:
        for tag in VLAN_TAGS:
            yield match.link()._replace(vlan=range(NO_VLAN, NO_VLAN + 1), ethertype=tag), None
    if not allow and match.ethertype is not None:
        for tag in VLAN_TAGS:
            yield match.link()._replace(ethertype=tag), None
    if not allow and match.ethertype == IPV6 and match.protocol is not None:
        yield _without_transport(match, _UNREAD), None


def _without_transport(match: Match, protocol: int | None) -> Match:
    return match._replace(protocol=protocol, src_port=None, dst_port=None, icmp_type=None)


def _blocks(values: range | None) -> Sequence[range | None]:
    """Split a range into aligned blocks whose sizes are powers of two."""
    if values is None:
        return [None]
    blocks = []
    start = values.start
    while start < values.stop:
        lowest_bit = start & -start
        size = lowest_bit or 1 << 16
        while start + size > values.stop:
            size >>= 1
        blocks.append(range(start, start + size))
        start += size
    return blocks
