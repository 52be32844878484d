"""A network as plain data: its hosts, its switches, and the ways between them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import NamedTuple

NOWHERE = IPv4Address(0)  # the gateway of a route that discards, such as a blackhole

_MAX_PARTIAL_ROUTES = 5_000


class Host(NamedTuple):
    """A host as it really is, once the network is up."""

    name: str
    mac: int
    address: IPv4Interface
    routing_table: tuple[tuple[IPv4Network, IPv4Address | None], ...]  # the longest prefix first
    neighbours: Mapping[int, int] = {}  # its permanent ARP entries, from IP to MAC address
    further_ips: tuple[int, ...] = ()
    forwards: bool = False  # as a router with one interface

    @property
    def ip(self) -> int:
        return int(self.address.ip)

    def next_hop(self, ip: int) -> int | None:
        """The address that it asks ARP for: the destination's, a gateway's, or None."""
        for network, gateway in self.routing_table:
            if IPv4Address(ip) in network:
                return None if gateway == NOWHERE else int(gateway or ip)
        return None

    def has_address(self, ip: int) -> bool:
        """Whether it answers ARP for an address."""
        return ip in (self.ip, *self.further_ips)

    def sends_straight_to(self, other: "Host") -> bool:
        """Whether its packets for another host bear that host's MAC address."""
        hop = self.next_hop(other.ip) or 0
        if hop in self.neighbours:
            return self.neighbours[hop] == other.mac
        return other.has_address(hop)

    def __hash__(self) -> int:
        return hash(self.name)


class Hop(NamedTuple):
    """A packet's way through one switch."""

    switch: int
    in_port: int
    out_port: int


class Link(NamedTuple):
    """A cable, seen from one of its ends."""

    node: str
    port: int
    far_node: str
    far_port: int


Route = tuple[Hop, ...]


class Layout:
    """The wiring of a network, and what follows from it."""

    def __init__(
        self,
        hosts: Sequence[Host],
        switches: Mapping[str, int],
        links: Sequence[Link],
        routers: Iterable[str] = (),
        unaddressed: Sequence[Host] = (),
    ) -> None:
        """The hosts exclude routers, the Linux nodes that forward, and those with no address."""
        self.hosts = hosts
        self.unaddressed = unaddressed
        self.switches = switches
        self.links = links
        self.routers = set(routers)
        self._relays = {*switches, *self.routers}
        self._links_of: dict[str, list[Link]] = defaultdict(list)
        for link in links:
            self._links_of[link.node].append(link)
            self._links_of[link.far_node].append(Link(*link[2:], *link[:2]))
        self._routes: dict[str, dict[str, list[Route]]] = {}

    def switch_name(self, dpid: int) -> str:
        return next(name for name, other in self.switches.items() if other == dpid)

    def has_loops(self) -> bool:
        """Whether a flooded frame could come back to a switch."""
        joined = {name: {name} for name in self.switches}
        for link in self.links:
            if link.node in joined and link.far_node in joined:
                if link.far_node in joined[link.node]:
                    return True
                both = joined[link.node] | joined[link.far_node]
                joined.update(dict.fromkeys(both, both))
        return False

    def routes(self, source: Host, destination: Host) -> list[Route]:
        """The ways between two hosts, shortest first. A dense mesh has more than are listed."""
        if source.name not in self._routes:
            self._routes[source.name] = self._routes_from(source.name)
        return self._routes[source.name][destination.name]

    def can_talk(self, source: Host, destination: Host) -> bool:
        """Whether cables and both routing tables would let them, given a forwarder."""
        return not self.obstacle(source, destination)

    def obstacle(self, source: Host, destination: Host) -> str:
        """Why two hosts could not talk under any controller, or nothing if they could."""
        for host in (source, destination):
            if host in self.unaddressed:
                return f"{host.name} has no IPv4 address"
        if not any(self.routes(source, destination)):
            return "no way through a switch joins them"
        for host, other in ((source, destination), (destination, source)):
            if host.next_hop(other.ip) is None:
                return f"{host.name} has no route to {other.address.ip}"
        return ""

    def _routes_from(self, source: str) -> dict[str, list[Route]]:
        routes: dict[str, list[Route]] = defaultdict(list)
        queue: deque[tuple[Link, Route, frozenset[str]]] = deque(
            (link, (), frozenset()) for link in self._links_of[source]
        )
        reached = set()
        steps = 0
        while queue:
            (_, _, node, in_port), route, passed = queue.popleft()
            if node not in self._relays:
                routes[node].append(route)
            elif node not in passed and (steps < _MAX_PARTIAL_ROUTES or node not in reached):
                reached.add(node)
                steps += 1
                for link in self._links_of[node]:
                    dpid = self.switches.get(node)
                    hop = () if dpid is None else (Hop(dpid, in_port, link.port),)
                    queue.append((link, route + hop, passed | {node}))
        return routes
