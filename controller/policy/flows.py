"""From a policy to the prioritised flows of one switch table."""

from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import product
from typing import NamedTuple

from .model import IPV6, MAX_FLOWS, VLAN_TAGS, Match, Policy, PolicyError

_UNREAD_PORT = range(1)  # Open vSwitch shows a port or protocol that it could not read as 0.
_UNREAD_PROTOCOL = 0
_IPV6_LATER_FRAGMENT = 44


class Fragments(Enum):
    """The value and mask of Open vSwitch's ip_frag field."""

    FIRST = (1, 3)
    LATER = (3, 3)
    NOT_LATER = (0, 2)


class Flow(NamedTuple):
    """Every range in its match is an aligned power of two, so that a mask can express it."""

    priority: int
    match: Match
    fragments: Fragments | None
    allow: bool
    rule: int  # counted from 1; 0 is the default
    guard: bool = False  # drops frames that hide a field from the rule


def compile_policy(policy: Policy) -> list[Flow]:
    flows: list[Flow] = []
    taken = set()
    repeats = 0  # They count towards the limit, or they could take any time.
    for number, rule in enumerate(policy.rules, 1):
        priority = 2 * (len(policy.rules) - number) + 1
        for match in rule.matches:
            for flow in _flows(match, rule.allow, number, priority):
                # Many rules need the same guard, and only the first could ever be hit.
                if (flow.match, flow.fragments) not in taken:
                    taken.add((flow.match, flow.fragments))
                    flows.append(flow)
                elif not flow.guard:
                    repeats += 1
            if len(flows) + repeats > MAX_FLOWS:
                raise PolicyError(
                    f"{policy.source}: {rule.label}: the policy needs more than {MAX_FLOWS:,} flows"
                )
    return [*flows, Flow(0, Match(), None, policy.default_allow, rule=0)]


def maskable(match: Match) -> list[Match]:
    """Split the port ranges of a match into blocks that one mask each can express."""
    if len(match.src_port or ()) <= 1 and len(match.dst_port or ()) <= 1:
        return [match]
    return [
        match._replace(src_port=sources, dst_port=destinations)
        for sources, destinations in product(_blocks(match.src_port), _blocks(match.dst_port))
    ]


def _flows(match: Match, allow: bool, rule: int, priority: int) -> Iterator[Flow]:
    def guard(hiding: Match, fragments: Fragments | None = None) -> Flow:
        return Flow(priority + 1, hiding, fragments, False, rule, guard=True)

    # A later fragment's ports read as 0, which a range may hold.
    with_headers = Fragments.NOT_LATER if match.has_ports else None
    for block in maskable(match):
        yield Flow(priority, block, with_headers, allow, rule)

    link = match[:4]  # switch, in_port and the MACs: no frame can hide these
    if match.has_ports:
        yield guard(match._replace(src_port=_UNREAD_PORT, dst_port=_UNREAD_PORT), Fragments.FIRST)
    if not allow and match.ethertype is not None:
        for tag in VLAN_TAGS:
            yield guard(Match(*link, ethertype=tag))
    if match.ethertype == IPV6 and match.protocol is not None:
        if allow:
            later = Match(*link, ethertype=IPV6, protocol=_IPV6_LATER_FRAGMENT)
            yield Flow(priority, later, Fragments.LATER, True, rule)
        else:
            yield guard(Match(*link, ethertype=IPV6, protocol=_UNREAD_PROTOCOL))
    elif allow and match.has_ports:
        later = match._replace(src_port=None, dst_port=None)
        yield Flow(priority, later, Fragments.LATER, True, rule)


def _blocks(ports: range | None) -> Sequence[range | None]:
    if ports is None:
        return [None]
    blocks = []
    start = ports.start
    while start < ports.stop:
        size = start & -start or 1 << 16
        while start + size > ports.stop:
            size >>= 1
        blocks.append(range(start, start + size))
        start += size
    return blocks
