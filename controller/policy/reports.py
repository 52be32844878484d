"""Writes the output of `firewall.check` and `firewall.explain`."""

from collections.abc import Iterator

from .decide import Packet, Shape, Verdict, decide, unmet_fields
from .flows import compile_policy
from .model import Policy, Rule, verb
from .protocols import ARP, IPV4, IPV6
from .shadows import denied_answers, shadowed_rules

_UNSEEN = {
    Shape.FIRST_FRAGMENT: "a transport header of zeros looks like one that is cut off",
    Shape.LATER_FRAGMENT: "a later fragment passes wherever its first fragment might have",
    Shape.TINY_FRAGMENT: "the fragment hides its transport header from this rule",
    Shape.CUT_IPV6: "the fragment hides its protocol from this rule",
    Shape.STACKED_VLANS: "the second VLAN tag hides the frame's contents from this rule",
}


def check(policy: Policy) -> Iterator[str]:
    """Yield the lines of `firewall.check`: the policy's size, and warnings about its rules."""
    yield f"{policy.source}: valid; {policy.summary()}, flows: {len(compile_policy(policy)):,}"
    yield from policy.notes
    for rule, covering in shadowed_rules(policy):
        yield f"{rule.label} can never match: all its packets go to {_some(covering)}"
    for rule, denying in denied_answers(policy):
        yield f"{rule.label} is stateful, but all its replies go first to {_some(denying)}"
    allows_arp = any(
        rule.allow and match.ethertype in (None, ARP)
        for rule in policy.rules
        for match in rule.matches
    )
    if not (policy.default_allow or allows_arp):
        yield 'no rule allows ARP, so hosts cannot find each other: allow ethertype = "arp"'


def explain(policy: Policy, packet: Packet, opener: Packet | None = None) -> Iterator[str]:
    """Yield the lines of `firewall.explain`: the verdict on a packet, and the deciding rule.

    Further lines say what could change the verdict. If the packet is a reply, `opener` is the first
    packet of its connection.
    """
    verdict = decide(policy, packet, opener)
    detail = f"; {_UNSEEN[packet.shape]}" if verdict.unseen else ""
    detail = "; it answers a connection that this rule allows" if verdict.answer else detail
    yield f"{verb(verdict.allow)}: {_reason(verdict)}{detail}"
    yield from _warn_of_missing_fields(policy, packet, verdict)
    if opener and verdict.answer:
        yield from _warn_of_missing_fields(policy, opener, verdict, "the connection")
    elif opener and not verdict.allow:
        opening = decide(policy, opener)
        if not (opening.rule and opening.rule.stateful):
            yield f"No stateful rule allows its connection: {_reason(opening)}."
    elif not verdict.allow and packet.ethertype in (IPV4, IPV6) and packet.shape is Shape.WHOLE:
        as_reply = decide(policy, packet, packet.turned())
        if as_reply.answer:
            yield f"As a reply it would pass, by {_reason(as_reply)}: give --state reply."


def _some(rules: list[Rule]) -> str:
    more = f" and {len(rules) - 3:,} more" if len(rules) > 3 else ""
    return ", ".join(rule.label for rule in rules[:3]) + more


def _reason(verdict: Verdict) -> str:
    return verdict.rule.label if verdict.rule else "no rule matches, so the default decides"


def _warn_of_missing_fields(
    policy: Policy, packet: Packet, verdict: Verdict, what: str = "it"
) -> Iterator[str]:
    """Yield a warning if the verdict could change with a field that the user did not give.

    That is so if an earlier rule with the opposite action might match. `what` is the warning's word
    for the packet.
    """
    for rule in policy.rules:
        if rule is verdict.rule:
            break
        if rule.allow != verdict.allow and (missing := _missing_fields(rule, packet)):
            if what == "it":
                flags = " and ".join(f"--{field.replace('_', '-')}" for field in missing)
                advice = f"give {flags} to be sure"
            else:
                advice = f"that depends on its first packet's {' and '.join(missing)}"
            yield f"But {rule.label} may {verb(rule.allow)} {what} first: {advice}."
            break


def _missing_fields(rule: Rule, packet: Packet) -> list[str]:
    """Return the fields that a packet leaves unset, if nothing else stops a rule matching it."""
    hidden = packet.hidden_fields()
    for match in rule.matches:
        unmet = [field for field in unmet_fields(match, packet) if field not in hidden]
        if unmet and all(getattr(packet, field) is None for field in unmet):
            return unmet
    return []
