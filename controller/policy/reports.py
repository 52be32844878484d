"""The text of `firewall.check` and `firewall.explain`."""

from collections.abc import Iterator, Mapping
from typing import Any

from .decide import Packet, Shape, decide, unmet_fields
from .flows import compile_policy
from .model import ARP, ICMP, ICMPV6, IPV4, IPV6, PROTOCOLS_WITH_PORTS, Policy, Rule, expand, verb
from .shadows import shadowed_rules
from .values import parse, quote

_UNSEEN = {
    Shape.LATER_FRAGMENT: "a later fragment passes wherever its first fragment might have",
    Shape.TINY_FRAGMENT: "the fragment hides its ports from this rule",
    Shape.CUT_IPV6: "the fragment hides its protocol from this rule",
    Shape.STACKED_VLANS: "the second VLAN tag hides the frame's contents from this rule",
}


def check(policy: Policy) -> Iterator[str]:
    yield f"{policy.source}: valid; {policy.summary()}, flows: {len(compile_policy(policy)):,}"
    for rule, covering in shadowed_rules(policy):
        others = ", ".join(other.label for other in covering[:3])
        more = f" and {len(covering) - 3:,} more" if len(covering) > 3 else ""
        yield f"{rule.label} can never match: all its packets go to {others}{more}"
    allows_arp = any(
        rule.allow and match.ethertype in (None, ARP)
        for rule in policy.rules
        for match in rule.matches
    )
    if not (policy.default_allow or allows_arp):
        yield 'no rule allows ARP, so hosts cannot find each other: allow ethertype = "arp"'


def explain(policy: Policy, packet: Packet) -> Iterator[str]:
    verdict = decide(policy, packet)
    reason = verdict.rule.label if verdict.rule else "no rule matches, so the default decides"
    detail = f"; {_UNSEEN[packet.shape]}" if verdict.unseen else ""
    yield f"{verb(verdict.allow)}: {reason}{detail}"
    for rule in policy.rules:
        if rule is verdict.rule:
            break
        if rule.allow != verdict.allow and (missing := _missing_fields(rule, packet)):
            flags = " and ".join(f"--{field.replace('_', '-')}" for field in missing)
            yield f"But {rule.label} may {verb(rule.allow)} it first: give {flags} to be sure."
            break


def parse_packet(written: Mapping[str, str], shape: str) -> Packet:
    """Raises ValueError for fields that no packet has."""
    fields: dict[str, Any] = {field: parse(field, text) for field, text in written.items()}
    if "ethertype" not in fields and fields.keys() & {"src_ip", "dst_ip", "protocol"}:
        fields["ethertype"] = IPV6 if fields.get("protocol") == ICMPV6 else IPV4
    if fields.get("ethertype") == ARP:  # it has addresses, but no rule reads them
        fields = {field: fields[field] for field in fields.keys() - {"src_ip", "dst_ip"}}
    expand({field: [value] for field, value in fields.items()})  # refuses fields that clash
    for field, value in fields.items():
        if isinstance(value, range):
            if len(value) > 1:
                raise ValueError(f"{field} {quote(written[field])} is more than one packet has")
            fields[field] = value.start
    if (fields.get("ethertype"), fields.get("protocol")) == (IPV6, ICMP):
        fields["protocol"] = ICMPV6
    return _with_shape(Packet(**fields), shape)


def _with_shape(packet: Packet, written: str) -> Packet:
    shapes = {shape.value: shape for shape in Shape}
    shape = shapes.get(written.lower())
    if shape is None:
        raise ValueError(f"shape {quote(written)} is not one of {', '.join(shapes)}")
    if shape is Shape.LATER_FRAGMENT and packet.ethertype not in (IPV4, IPV6):
        raise ValueError("a later fragment needs an IP address, a protocol or an IP ethertype")
    if shape is Shape.TINY_FRAGMENT and packet.protocol not in PROTOCOLS_WITH_PORTS:
        raise ValueError("a tiny fragment needs the protocol tcp, udp or sctp")
    if shape is Shape.CUT_IPV6 and packet.ethertype != IPV6:
        raise ValueError("the shape cut-ipv6 needs the ethertype ipv6")
    return packet._replace(shape=shape)


def _missing_fields(rule: Rule, packet: Packet) -> list[str]:
    """Fields that were left out, if they are all that keeps the rule from matching."""
    hidden = packet.hidden_fields()
    for match in rule.matches:
        unmet = [field for field in unmet_fields(match, packet) if field not in hidden]
        if unmet and all(getattr(packet, field) is None for field in unmet):
            return unmet
    return []
