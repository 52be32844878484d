"""The one model that every policy format is read into."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

IPV4, ARP, IPV6 = 0x0800, 0x0806, 0x86DD
VLAN_TAGS = (0x8100, 0x88A8)
ICMP, TCP, UDP, ICMPV6, SCTP = 1, 6, 17, 58, 132
PROTOCOLS_WITH_PORTS = (TCP, UDP, SCTP)
IPV6_EXTENSION_HEADERS = (0, 43, 44, 51, 60)

MAX_RULES = 30_000  # A rule takes two of OpenFlow's 65,536 priorities.
MAX_FLOWS = 200_000


class PolicyError(Exception):
    """A policy cannot be used. The message names the place and the cause."""


class Match(NamedTuple):
    """The frames that agree with every field that is not None."""

    switch: int | None = None
    in_port: int | None = None
    src_mac: int | None = None
    dst_mac: int | None = None
    ethertype: int | None = None
    protocol: int | None = None
    src_ip: range | None = None
    dst_ip: range | None = None
    src_port: range | None = None
    dst_port: range | None = None

    @property
    def has_ports(self) -> bool:
        return self.src_port is not None or self.dst_port is not None

    def reply(self) -> "Match":
        """The same traffic in the other direction."""
        return Match(
            self.switch, self.in_port, self.dst_mac, self.src_mac, self.ethertype, self.protocol,
            self.dst_ip, self.src_ip, self.dst_port, self.src_port,
        )  # fmt: skip


class Rule(NamedTuple):
    """Allows or denies the frames that any of its matches covers."""

    label: str
    allow: bool
    matches: tuple[Match, ...]


class Policy(NamedTuple):
    """The first rule that matches a frame decides, and the default if none does."""

    source: str
    rules: tuple[Rule, ...]
    default_allow: bool

    def summary(self) -> str:
        count = len(self.rules)
        return f"{count:,} rule{'' if count == 1 else 's'}, default {verb(self.default_allow)}"


ASSIGNMENT = Policy(
    "the built-in policy",
    (Rule('rule 1 "h2 to h3"', False, (Match(src_mac=2, dst_mac=3),)),),
    default_allow=True,
)


def verb(allow: bool) -> str:
    return "allow" if allow else "deny"


def rule_label(number: object, line: int | None, name: str = "") -> str:
    """What messages, the log and `explain` call a rule."""
    label = f"rule {number}"
    if name := " ".join(name.split()):
        label += f' "{name if len(name) <= 50 else name[:47] + "..."}"'
    return f"{label} (line {line})" if line else label


def build_policy(source: str, rules: Iterable[Rule], default_allow: bool) -> Policy:
    """Collect the rules, and stop as soon as there are too many."""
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


def expand(fields: Mapping[str, Sequence[Any]], both_ways: bool = False) -> tuple[Match, ...]:
    """One match for each combination of the fields' values, direction and IP version.

    Raises ValueError for fields that a switch could only enforce by ignoring one of them.
    """
    if prod(map(len, fields.values())) > MAX_FLOWS:
        raise ValueError(f"its lists combine into more than {MAX_FLOWS:,} flows")
    if both_ways and "in_port" in fields:
        raise ValueError("in_port holds for one direction only; write a rule for each way")
    matches = [
        versioned
        for values in product(*fields.values())
        for versioned in _for_each_ip_version(Match(**dict(zip(fields, values, strict=True))))
    ]
    if both_ways:
        matches += [match.reply() for match in matches]
    return tuple(dict.fromkeys(matches))


def _for_each_ip_version(match: Match) -> list[Match]:
    if match.has_ports and match.protocol not in PROTOCOLS_WITH_PORTS:
        raise ValueError("a port needs the protocol tcp (6), udp (17) or sctp (132)")
    if match.src_ip is not None or match.dst_ip is not None:
        if match.ethertype not in (None, IPV4):
            raise ValueError("an IP address matches IPv4 only, but the ethertype is another")
        return [match._replace(ethertype=IPV4)]
    if match.protocol is None:
        return [match]
    if match.ethertype not in (None, IPV4, IPV6):
        raise ValueError("a protocol matches IPv4 and IPv6 only, but the ethertype is another")

    versions = []
    if match.ethertype != IPV6:
        versions.append(match._replace(ethertype=IPV4))
    if match.ethertype != IPV4:
        if match.protocol in IPV6_EXTENSION_HEADERS:
            raise ValueError(
                f"protocol {match.protocol} is an extension header in IPv6, which the switch "
                "skips; keep the rule to IPv4 with the source address 0.0.0.0/0"
            )
        protocol = ICMPV6 if match.protocol == ICMP else match.protocol
        versions.append(match._replace(ethertype=IPV6, protocol=protocol))
    return versions
