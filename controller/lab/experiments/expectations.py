"""Works out what a policy says should become of a packet on its way between two hosts."""

from collections.abc import Iterator
from itertools import permutations, product
from typing import NamedTuple

from ...policy.decide import Packet, decide, unmet_fields
from ...policy.model import Match, Policy, Rule
from ...policy.protocols import IPV6
from ...policy.values import show_ip
from ..network.layout import Hop, Host, Layout, Route

_ANYWHERE: list[Route] = [(Hop(0, 0, 0),)]


class Expected(NamedTuple):
    """Says whether a policy allows a packet at every switch on its path, and by which rules."""

    allow: bool
    rules: tuple[Rule, ...]  # the rules that decide on the way; the default is not listed


class Expectations:
    """Predicts which packets a policy lets through between the hosts of one network."""

    def __init__(self, policy: Policy, layout: Layout) -> None:
        self._layout = layout
        self._is_placed = any(
            match.switch is not None or match.in_port is not None
            for rule in policy.rules
            for match in rule.matches
        )
        self.policy = policy
        self._known: dict[tuple[Packet, ...], tuple[bool, Rule | None]] = {}

    def of(
        self,
        source: Host,
        destination: Host,
        packet: Packet,
        opener: Packet | None = None,
        is_call: bool = False,
    ) -> Expected | None:
        """Return whether the policy lets a packet reach `destination`, or None if that is unclear.

        If the packet is a reply, `opener` is the first packet of its connection. `is_call` says
        that the host's network stack sends and routes the packet; otherwise it is a raw frame.

        The result is unclear if it depends on which way round a loop the packet goes, or if a VLAN
        interface would add a tag to a raw frame.
        """
        layout = self._layout
        if not is_call and (layout.is_in_vlan(source) or layout.is_in_vlan(destination)):
            return None
        routes = layout.call_routes(source, destination) if is_call else []
        routes = routes or (layout.routes(source, destination) if self._is_placed else _ANYWHERE)
        first, *others = (self._along(route, packet, opener) for route in routes if route)
        return first if all(other.allow == first.allow for other in others) else None

    def pairs_for(self, match: Match) -> Iterator[tuple[Host, Host]]:
        """Yield the (source, destination) hosts that fit a match and can reach each other."""
        return (pair for pair in self._covered(match) if self._layout.can_talk(*pair))

    def untried(self) -> Iterator[str]:
        """Yield a message for each host pair or address that a rule covers but is untestable."""
        layout = self._layout
        pairs = permutations([*layout.hosts, *layout.unaddressed], 2)
        obstacles = {pair: obstacle for pair in pairs if (obstacle := layout.obstacle(*pair))}
        further = [(host, ip) for host in layout.hosts for ip in host.further_ips]
        default = () if self.policy.default_allow else (Rule("the default", False, (Match(),)),)
        for rule in (*self.policy.written_rules, *default):
            for match in ordinary_matches(rule):
                for source, target in self._covered(match) if obstacles else ():
                    if obstacle := obstacles.pop((source, target), ""):
                        pair = f"{source.name} to {target.name}"
                        yield f"{pair}, which {rule.label} covers: {obstacle}"
                prefixes = [one for one in (match.src_ip, match.dst_ip) if one is not None]
                for host, ip in list(further):
                    if any(ip in prefix and host.ip not in prefix for prefix in prefixes):
                        further.remove((host, ip))
                        yield (
                            f"{host.name} at {show_ip(ip)}, which {rule.label} covers: the lab "
                            f"tries only a host's first address, here {host.address.ip}"
                        )

    def _covered(self, match: Match) -> Iterator[tuple[Host, Host]]:
        hosts = [*self._layout.hosts, *self._layout.unaddressed]
        sources = [host for host in hosts if _fits(host, match, match.src_mac, match.src_ip)]
        targets = [host for host in hosts if _fits(host, match, match.dst_mac, match.dst_ip)]
        place = Match(match.switch, match.in_port)
        for source, target in product(sources, targets):
            hops = (hop for route in self._layout.routes(source, target) for hop in route)
            passes_place = (not any(unmet_fields(place, Packet(*hop[:2]))) for hop in hops)
            if source is not target and (place == Match() or any(passes_place)):
                yield source, target

    def _along(self, route: Route, packet: Packet, opener: Packet | None) -> Expected:
        rules = []
        for hop in route:
            crossings = [other.reversed() for other in route[::-1] if other.switch == hop.switch]
            openers = [crossing.entering(opener) for crossing in crossings] if opener else []
            here = hop.entering(packet), *openers
            if here not in self._known:
                self._known[here] = decide(self.policy, *here)[:2]
            allow, rule = self._known[here]
            if not allow:
                return Expected(False, (rule,) if rule else ())
            rules += [rule] if rule else []
        return Expected(True, tuple(rules))


def ordinary_matches(rule: Rule) -> list[Match]:
    """Return a rule's matches, without those for IPv6 unless the rule names IPv6 explicitly.

    A rule that names only a protocol holds for IPv6 too, but the hardening tests cover that.
    """
    return [match for match in rule.matches if match.ethertype != IPV6 or rule.names_ipv6]


def _fits(host: Host, match: Match, mac: int | None, prefix: range | None) -> bool:
    # The topology gives hosts no IPv6 address, so a raw test frame may carry any address.
    has_address = prefix is None or match.ethertype == IPV6 or host.ip in prefix
    return has_address and mac in (None, host.mac)
