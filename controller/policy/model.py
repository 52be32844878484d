"""Defines Policy, Rule and Match, which represent a policy whatever its file's format."""

from collections.abc import Iterable
from typing import NamedTuple

from .names import NO_NAMES, Names
from .protocols import IPV4, IPV6

MAX_RULES = 30_000  # A rule takes two of OpenFlow's 65,536 priorities.
MAX_FLOWS = 200_000
# A connection may pass through one switch several times, as when it goes to a router and back. Each
# pass is a "crossing", and this many are recorded. Each costs a frame one connection lookup as it
# enters and, if it is rewritten, another as it leaves. The userspace switch allows six.
MAX_CROSSINGS = 3


class PolicyError(Exception):
    """Reports a policy that cannot be used. The message names the place and the cause."""


class Match(NamedTuple):
    """Selects frames by their header fields. A field that is None matches any value."""

    switch: int | None = None
    in_port: int | None = None
    src_mac: int | None = None
    dst_mac: int | None = None
    vlan: range | None = None
    ethertype: int | None = None
    protocol: int | None = None
    src_ip: range | None = None
    dst_ip: range | None = None
    src_port: range | None = None
    dst_port: range | None = None
    icmp_type: int | None = None

    @property
    def has_ports(self) -> bool:
        """Return whether the match names a source port or a destination port."""
        return self.src_port is not None or self.dst_port is not None

    @property
    def reads_transport(self) -> bool:
        """Return whether the match names a port or an ICMP type, which later fragments lack."""
        return self.has_ports or self.icmp_type is not None

    @property
    def has_addresses(self) -> bool:
        """Return whether the match names a source or a destination IP address."""
        return self.src_ip is not None or self.dst_ip is not None

    def link(self) -> "Match":
        """Return a copy that keeps only the switch, input port, MAC addresses and VLAN."""
        return Match(self.switch, self.in_port, self.src_mac, self.dst_mac, self.vlan)

    def swapped(self) -> "Match":
        """Return the match for the same traffic in the other direction."""
        return Match(
            self.switch, self.in_port, self.dst_mac, self.src_mac, self.vlan, self.ethertype,
            self.protocol, self.dst_ip, self.src_ip, self.dst_port, self.src_port, self.icmp_type,
        )  # fmt: skip


class Rule(NamedTuple):
    """Holds one firewall rule, which allows or denies each frame that fits any of its matches."""

    label: str
    allow: bool
    matches: tuple[Match, ...]
    stateful: bool = False  # whether it also allows the replies in the connections that it allows
    names_ipv6: bool = False  # whether the rule names IPv6, or an address or protocol of IPv6

    @property
    def denies_ipv4_addresses(self) -> bool:
        """Return whether this is a deny rule that names an IPv4 address."""
        return not self.allow and any(
            match.ethertype == IPV4 and match.has_addresses for match in self.matches
        )


# Every host also has an IPv6 address, by which it would get round a rule for its IPv4 address.
NO_IPV6 = Rule("the rule against IPv6", False, (Match(ethertype=IPV6),))


class Policy(NamedTuple):
    """Holds a firewall's rules in order, and its default for a frame that no rule matches.

    The first rule that matches a frame decides.
    """

    source: str
    rules: tuple[Rule, ...]
    default_allow: bool
    notes: tuple[str, ...] = ()  # what the parser assumed, to be shown to the user
    names: Names = NO_NAMES

    @property
    def written_rules(self) -> tuple[Rule, ...]:
        """Return the rules that the user wrote, without the automatic rule that denies IPv6."""
        return self.rules[1:] if self.rules[:1] == (NO_IPV6,) else self.rules

    @property
    def is_stateful(self) -> bool:
        """Return whether any rule is stateful, so that the switch must track connections."""
        return any(rule.stateful for rule in self.rules)

    def summary(self) -> str:
        """Return a description for the log, such as "4 rules, default deny"."""
        count = len(self.written_rules)
        return f"{count:,} rule{'' if count == 1 else 's'}, default {verb(self.default_allow)}"


ASSIGNMENT = Policy(
    "the built-in policy",
    (Rule('rule 1 "h2 to h3"', False, (Match(src_mac=2, dst_mac=3),)),),
    default_allow=True,
)


def verb(allow: bool) -> str:
    """Return "allow" for True and "deny" for False."""
    return "allow" if allow else "deny"


def size(values: range) -> int:
    """Return the length of a range. len() would overflow on an IPv6 prefix."""
    return values.stop - values.start


def rule_label(number: object, line: int | None, name: str = "") -> str:
    """Return the name that messages use for a rule, such as 'rule 2 "web" (line 9)'."""
    label = f"rule {number}"
    if name := " ".join(name.split()):
        label += f' "{name if len(name) <= 50 else name[:47] + "..."}"'
    return f"{label} (line {line})" if line else label


def build_policy(source: str, rules: Iterable[Rule], default_allow: bool) -> Policy:
    """Collect rules into a policy. Raises PolicyError as soon as they are too many."""
    collected: list[Rule] = []
    matches = 0
    for rule in rules:
        collected.append(rule)
        matches += len(rule.matches)
        if len(collected) > MAX_RULES:
            raise PolicyError(f"{rule.label}: a policy holds at most {MAX_RULES:,} rules")
        if matches > MAX_FLOWS:
            raise PolicyError(f"{rule.label}: the policy needs more than {MAX_FLOWS:,} flows")
    return Policy(source, tuple(collected), default_allow)


def settle_ipv6(policy: Policy, allowed: bool | None, how_to_allow: str) -> Policy:
    """Return the policy, with a first rule added that denies all IPv6 if one is needed.

    `allowed` is the file's ipv6 setting, or None if it has none. With no setting, IPv6 is denied if
    a rule denies an IPv4 address, since hosts could bypass that rule over IPv6, unless an allow
    rule names IPv6. A note tells the user of that choice, and quotes `how_to_allow`.
    """
    by_address = next((rule for rule in policy.rules if rule.denies_ipv4_addresses), None)
    if allowed is None and by_address:
        # Only an allow rule counts, or adding a deny rule would let more through.
        opening = next((rule for rule in policy.rules if rule.allow and rule.names_ipv6), None)
        allowed = opening is not None
        if opening:
            note = (
                f"{opening.label} allows IPv6, so IPv6 is left to the rules and the default. "
                f"{by_address.label} does not hold for the hosts' link-local addresses, fe80::/10, "
                "unless it names them"
            )
        else:
            note = (
                f"IPv6 is denied, or hosts could use it to get round {by_address.label}, which "
                f"denies by IPv4 address. To leave IPv6 to the rules, {how_to_allow}"
            )
        policy = policy._replace(notes=(*policy.notes, note))
    if allowed is False:
        policy = policy._replace(rules=(NO_IPV6, *policy.rules))
    return policy
