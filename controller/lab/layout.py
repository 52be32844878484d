"""A network as plain data: its hosts, its switches, and the ways between them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import NamedTuple

_MAX_PARTIAL_ROUTES = 5_000


class Host(NamedTuple):
    name: str
    mac: int
    address: IPv4Interface
    routing_table: tuple[tuple[IPv4Network, IPv4Address | None], ...]  # the longest prefix first

    @property
    def ip(self) -> int:
        return int(self.address.ip)

    def next_hop(self, ip: int) -> int | None:
        """The address that it asks ARP for: the destination's, a gateway's, or None."""
        for network, gateway in self.routing_table:
            if IPv4Address(ip) in network:
                return int(gateway or ip)
        return None

    def __hash__(self) -> int:
        return hash(self.name)


class Hop(NamedTuple):
    switch: int
    in_port: int
    out_port: int


class Link(NamedTuple):
    node: str
    port: int
    far_node: str
    far_port: int


Route = tuple[Hop, ...]


class Layout:
    def __init__(
        self,
        hosts: Sequence[Host],
        switches: Mapping[str, int],
        links: Sequence[Link],
        routers: Iterable[str] = (),
    ) -> None:
        """Routers are the Linux nodes that forward. They are not among the hosts."""
        self.hosts = hosts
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
        ways = source.next_hop(destination.ip), destination.next_hop(source.ip)
        return None not in ways and any(self.routes(source, destination))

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
