"""What a policy says should become of a packet on its way between two hosts."""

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
    """The policy's verdict on a packet, over its whole way."""

    allow: bool
    rules: tuple[Rule, ...]  # those that decide, at each switch; none where the default does


class Expectations:
    """A policy, applied to one network."""

    def __init__(self, policy: Policy, layout: Layout) -> None:
        self._layout = layout
        self._is_placed = any(
            match.switch is not None or match.in_port is not None
            for rule in policy.rules
            for match in rule.matches
        )
        self.policy = policy
        self._known: dict[tuple[Packet, Packet | None], tuple[bool, Rule | None]] = {}

    def of(
        self, source: Host, destination: Host, packet: Packet, opener: Packet | None = None
    ) -> Expected | None:
        """What should become of a packet. None if that depends on its way round a loop."""
        routes = self._layout.routes(source, destination) if self._is_placed else _ANYWHERE
        first, *others = (self._along(route, packet, opener) for route in routes if route)
        return first if all(other.allow == first.allow for other in others) else None

    def pairs_for(self, match: Match) -> Iterator[tuple[Host, Host]]:
        """The hosts between which a packet could meet it."""
        return (pair for pair in self._covered(match) if self._layout.can_talk(*pair))

    def untried(self) -> Iterator[str]:
        """Each pair of hosts that a rule covers, but that the network gives no way to try."""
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
            here = (
                packet._replace(switch=hop.switch, in_port=hop.in_port),
                opener and opener._replace(switch=hop.switch, in_port=hop.out_port),
            )
            if here not in self._known:
                self._known[here] = decide(self.policy, *here)[:2]
            allow, rule = self._known[here]
            if not allow:
                return Expected(False, (rule,) if rule else ())
            rules += [rule] if rule else []
        return Expected(True, tuple(rules))


def ordinary_matches(rule: Rule) -> list[Match]:
    """A rule that names only a protocol holds for IPv6 too, but trying that is hardening."""
    return [match for match in rule.matches if match.ethertype != IPV6 or rule.names_ipv6]


def _fits(host: Host, match: Match, mac: int | None, prefix: range | None) -> bool:
    # Hosts have no IPv6 address of the network's, so a hand-made frame may carry any.
    has_address = prefix is None or match.ethertype == IPV6 or host.ip in prefix
    return has_address and mac in (None, host.mac)
