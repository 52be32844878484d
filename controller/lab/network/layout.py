"""Describes a running network as plain data, and finds the paths between its hosts."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from itertools import chain, islice, product
from typing import NamedTuple

from ...policy.decide import Packet
from .frames import BROADCAST

NOWHERE = IPv4Address(0)  # the gateway of a route that discards, such as a blackhole

_MAX_PARTIAL_ROUTES, _MAX_ROUTERS = 5_000, 16

# Each network with its gateway, or with None if it is on the link. The longest prefix is first.
RoutingTable = tuple[tuple[IPv4Network, IPv4Address | None], ...]


class Host(NamedTuple):
    """Describes a running host: its name, addresses, routing table and static ARP entries."""

    name: str
    mac: int
    address: IPv4Interface
    routing_table: RoutingTable
    neighbours: Mapping[int, int] = {}  # its permanent ARP entries, from IP to MAC address
    further_ips: tuple[int, ...] = ()
    forwards: bool = False  # as a router with one interface

    @property
    def ip(self) -> int:
        """Return the host's first IPv4 address, as a number."""
        return int(self.address.ip)

    def next_hop(self, ip: int) -> int | None:
        """Return the next hop to an address: that address, a gateway, or None with no route."""
        return _next_hop(self.routing_table, ip)

    def has_address(self, ip: int) -> bool:
        """Return whether an address is one of this host's, so that it answers ARP for it."""
        return ip in (self.ip, *self.further_ips)

    def sends_straight_to(self, other: "Host") -> bool:
        """Return whether this host addresses its packets for `other` to `other`'s MAC address.

        It does not if they go by way of a router, or if a static ARP entry is wrong.
        """
        hop = self.next_hop(other.ip) or 0
        if hop in self.neighbours:
            return self.neighbours[hop] == other.mac
        return other.has_address(hop)

    def __hash__(self) -> int:
        return hash(self.name)


class Hop(NamedTuple):
    """Describes one step of a path: a switch, and the ports by which a packet enters and leaves."""

    switch: int
    in_port: int
    out_port: int
    # These replace the packet's fields, where a router or a VLAN interface has set them.
    src_mac: int | None = None
    dst_mac: int | None = None
    vlan: int | None = None

    def entering(self, packet: Packet) -> Packet:
        """Return the packet with the switch, input port, MACs and VLAN that it has at this hop."""
        is_broadcast = packet.dst_mac == BROADCAST
        return packet._replace(
            switch=self.switch,
            in_port=self.in_port,
            src_mac=self.src_mac or packet.src_mac,
            dst_mac=packet.dst_mac if is_broadcast else self.dst_mac or packet.dst_mac,
            vlan=self.vlan or packet.vlan,
        )

    def reversed(self) -> "Hop":
        """Return the hop that a packet makes in the other direction."""
        return Hop(self.switch, self.out_port, self.in_port, self.dst_mac, self.src_mac, self.vlan)


class Interface(NamedTuple):
    """Describes one IPv4 address of a host or a router, and the interface that has it."""

    node: str
    port: int  # the node's port, which several VLAN interfaces may share
    mac: int
    address: IPv4Interface
    vlan: int | None


class Link(NamedTuple):
    """Describes a cable, as seen from one of its ends."""

    node: str
    port: int
    far_node: str
    far_port: int


Route = tuple[Hop, ...]


class Layout:
    """Holds a network's hosts, switches and cables, and finds the paths between hosts."""

    def __init__(
        self,
        hosts: Sequence[Host],
        switches: Mapping[str, int],
        links: Sequence[Link],
        routers: Mapping[str, RoutingTable] = {},
        unaddressed: Sequence[Host] = (),
        interfaces: Sequence[Interface] = (),
    ) -> None:
        """Index the wiring. `hosts` leaves out the Linux routers, and hosts with no address."""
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
        self._call_routes: dict[tuple[str, str], list[Route]] = {}
        self._interfaces = interfaces
        self._routing_tables = {host.name: host.routing_table for host in hosts} | dict(routers)
        self._forwarding = {*routers, *(host.name for host in hosts if host.forwards)}

    def switch_name(self, dpid: int) -> str:
        """Return the name of the switch that has a datapath ID."""
        return next(name for name, other in self.switches.items() if other == dpid)

    def has_loops(self) -> bool:
        """Return whether a flooded frame could come back to a switch."""
        joined = {name: {name} for name in self.switches}
        for link in self.links:
            if link.node in joined and link.far_node in joined:
                if link.far_node in joined[link.node]:
                    return True
                both = joined[link.node] | joined[link.far_node]
                joined.update(dict.fromkeys(both, both))
        return False

    def routes(self, source: Host, destination: Host) -> list[Route]:
        """Return the cabled paths between two hosts, shortest first, each as its switch hops.

        The search is bounded, so a dense mesh has more paths than are listed.
        """
        if source.name not in self._routes:
            routes = self._routes[source.name] = defaultdict(list)
            for node, _, route in self._walk(self._links_of[source.name], self._relays):
                routes[node].append(route)
        return self._routes[source.name][destination.name]

    def call_routes(self, source: Host, destination: Host) -> list[Route]:
        """Return the paths of an IP packet that follows the hosts' and routers' routing tables.

        Each hop has the MAC addresses and the VLAN that the packet bears there, and a path by way
        of a router may pass through a switch twice. The list is empty if no Linux router or VLAN
        interface changes the packet's headers. `routes` then gives its paths.
        """
        pair = source.name, destination.name
        if pair not in self._call_routes:
            legs = self._legs(source, destination)
            # A node with several interfaces need not send from the MAC address that it is known by.
            is_changed = len(legs) > 1 or any(
                near.vlan or (near.mac, far.mac) != (source.mac, destination.mac)
                for near, far in legs
            )
            changed = legs if is_changed else []
            choices = [self._routes_of_leg(*leg) for leg in changed]
            routes = (tuple(chain(*parts)) for parts in product(*choices))
            self._call_routes[pair] = list(filter(None, islice(routes, _MAX_PARTIAL_ROUTES)))
        return self._call_routes[pair]

    def is_in_vlan(self, host: Host) -> bool:
        """Return whether a host talks through a VLAN interface, which tags all that it sends."""
        return any(one.vlan and one.address == host.address for one in self._interfaces)

    def can_talk(self, source: Host, destination: Host) -> bool:
        """Return whether the cables and both routing tables would let two hosts talk."""
        return not self.obstacle(source, destination)

    def obstacle(self, source: Host, destination: Host) -> str:
        """Return why two hosts could not talk under any controller, or "" if they could."""
        for host in (source, destination):
            if host in self.unaddressed:
                return f"{host.name} has no IPv4 address"
        if not any(self.routes(source, destination)):
            return "no way through a switch joins them"
        for host, other in ((source, destination), (destination, source)):
            if host.next_hop(other.ip) is None:
                return f"{host.name} has no route to {other.address.ip}"
        return ""

    def _legs(self, source: Host, destination: Host) -> list[tuple[Interface, Interface]]:
        """Return the (sending, receiving) interfaces for each IP hop from one host to another.

        The list is empty if a route is missing, or leads to a gateway that is not a Linux router.
        """
        legs: list[tuple[Interface, Interface]] = []
        node = source.name
        while node != destination.name:
            hop = IPv4Address(_next_hop(self._routing_tables.get(node, ()), destination.ip) or 0)
            of_node = [one for one in self._interfaces if one.node == node]
            near = [one for one in of_node if hop in one.address.network] or of_node
            far = [one for one in self._interfaces if one.address.ip == hop]
            is_dead_end = bool(legs) and node not in self._forwarding
            if not (near and far) or is_dead_end or len(legs) > _MAX_ROUTERS:
                return []
            legs.append((near[0], far[0]))
            node = far[0].node
        return legs

    def _routes_of_leg(self, near: Interface, far: Interface) -> list[Route]:
        cables = [link for link in self._links_of[near.node] if link.port == near.port]
        return [
            tuple(
                Hop(hop.switch, hop.in_port, hop.out_port, near.mac, far.mac, near.vlan)
                for hop in route
            )
            for node, port, route in self._walk(cables, self.switches)
            if (node, port) == (far.node, far.port)
        ]

    def _walk(
        self, cables: Iterable[Link], relays: Container[str]
    ) -> Iterator[tuple[str, int, Route]]:
        """Search breadth first from some cables, and yield (node, port, path) for each end reached.

        The search passes through the nodes named in `relays`, and ends at any other node.
        """
        queue: deque[tuple[Link, Route, frozenset[str]]] = deque(
            (link, (), frozenset()) for link in cables
        )
        reached = set()
        steps = 0
        while queue:
            (_, _, node, in_port), route, passed = queue.popleft()
            if node not in relays:
                yield node, in_port, route
            elif node not in passed and (steps < _MAX_PARTIAL_ROUTES or node not in reached):
                reached.add(node)
                steps += 1
                for link in self._links_of[node]:
                    dpid = self.switches.get(node)
                    hop = () if dpid is None else (Hop(dpid, in_port, link.port),)
                    queue.append((link, route + hop, passed | {node}))


def _next_hop(table: RoutingTable, ip: int) -> int | None:
    for network, gateway in table:
        if IPv4Address(ip) in network:
            return None if gateway == NOWHERE else int(gateway or ip)
    return None
