"""Builds a Mininet network on a private Open vSwitch. Both end when the lab's namespaces do."""

import ctypes
import json
import os
import resource
import shlex
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from itertools import chain, cycle
from pathlib import Path
from typing import Any

from mininet.net import Mininet
from mininet.node import Host as Node
from mininet.node import OVSSwitch

from ...checkout import SetupError
from .blueprint import Blueprint, HostSpec
from .commands import run
from .layout import NOWHERE, Host, Interface, Layout, Link, RoutingTable
from .namespaces import SCRATCH
from .ports import POX_PORT

# These are two spellings of one address. When the spelling changes, a switch keeps its flows and
# reconnects at once, where it would otherwise wait for up to 8 seconds.
_CONTROLLER_SPELLINGS = ("tcp:127.0.0.1:{}", "tcp:127.0.0.1:0{}")
_ETH_P_ALL, _SO_RCVBUFFORCE = 3, 33
_SOL_PACKET, _PACKET_IGNORE_OUTGOING = 263, 23
_STORM_FRAMES_PER_SECOND = 2000


class _UserspaceSwitch(OVSSwitch):
    """Runs a Mininet switch on Open vSwitch's "dummy" userspace datapath.

    That datapath needs neither a kernel module nor /dev/net/tun.
    """

    def bridgeOpts(self) -> str:
        """Return Mininet's options for a new bridge, with the type of datapath added."""
        return f"{super().bridgeOpts()} datapath_type=dummy"


class Network:
    """Builds and runs a Mininet network, and opens sockets and runs commands on its hosts."""

    def __init__(self, blueprint: Blueprint, static_arp: bool = False) -> None:
        _start_open_vswitch()
        try:
            self.mininet = _build(blueprint)
        except Exception as error:  # Mininet raises no narrower kind.
            raise SetupError(f"Mininet could not build the network: {error}".strip()) from None
        _track_small_fragments()
        for name, host in blueprint.hosts.items():
            self._set_up(self.mininet[name], host)
        if static_arp:
            self.mininet.staticArp()
        # Raise the limit only now, as Mininet cannot wait on a file descriptor with a high number.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._controllers = cycle(_CONTROLLER_SPELLINGS)
        self.switches: list[Any] = self.mininet.switches
        self.layout = self._read_layout(blueprint)

    def connect(self, port: int = POX_PORT) -> None:
        """Connect or reconnect the switches to the controller that listens on a port.

        Until they are first connected, the switches drop every frame.
        """
        controller = next(self._controllers).format(port)
        commands = [("--", "set-controller", switch.name, controller) for switch in self.switches]
        run("ovs-vsctl", *chain(*commands))
        run("ovs-appctl", "version")  # An idle switch may sleep half a second before it says hello.

    def reset(self) -> None:
        """Disconnect the controller, and empty the switches' flows and the hosts' ARP tables."""
        run("ovs-vsctl", *chain(*(("--", "del-controller", name) for name in self.layout.switches)))
        for switch in self.layout.switches:
            run("ovs-ofctl", "del-flows", switch)
            run("ovs-ofctl", "set-frags", switch, "normal")
        run("ovs-appctl", "revalidator/purge")
        self.forget_neighbours()

    def forget_neighbours(self) -> None:
        """Empty the hosts' ARP tables, but for the permanent entries."""
        for host in self.layout.hosts:
            self._run_on(host.name, "ip", "neighbour", "flush", "all")

    def configure(self, host: Host, commands: Sequence[str]) -> None:
        """Run `ip` commands on a host, each with the host's interface as its device."""
        interface = self.mininet[host.name].defaultIntf().name
        script = "".join(f"{command} dev {interface}\n" for command in commands)
        self._run_on(host.name, "ip", "-force", "-batch", "-", script=script)

    def knows_neighbour(self, host: Host, address: int) -> bool:
        """Return whether a host has found the MAC address that goes with an IP address."""
        return "lladdr" in self._run_on(host.name, "ip", "neigh", "show", str(IPv4Address(address)))

    def is_in_storm(self) -> bool:
        """Return whether there is a broadcast storm: heavy traffic while no host is sending."""

        def frames() -> int:
            return sum(int(line.split()[2]) for line in _read("/proc/net/dev").splitlines()[2:])

        before = frames()
        time.sleep(0.2)
        return frames() - before > 0.2 * _STORM_FRAMES_PER_SECOND

    def add_unplugged_host(self, near: Host) -> str:
        """Add an unreachable host in the subnet of the host `near`, and return its IP address."""
        taken = {host.address.ip for host in self.layout.hosts}
        first = near.address.network.network_address + 9
        address = next(first + step for step in range(99) if first + step not in taken)
        self._unplugged = Node("unplugged")
        self._unplugged.pexec(["ip", "link", "add", "eth0", "type", "veth", "peer", "name", "end"])
        self._unplugged.pexec(["ip", "address", "add", str(address), "dev", "eth0"])
        return str(address)

    def ip_socket(
        self, host: str, kind: int, protocol: int = 0, family: int = socket.AF_INET
    ) -> socket.socket:
        """Return a non-blocking socket in a host's network stack."""
        with _inside(self.mininet[host]):
            return socket.socket(family, kind | socket.SOCK_NONBLOCK, protocol)

    def raw_socket(self, host: str, ethertype: int = _ETH_P_ALL) -> socket.socket:
        """Return a socket that sends whole frames from a host, and receives the host's frames."""
        node = self.mininet[host]
        with _inside(node):
            raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            # Only root may exceed the machine's limit.
            buffer_option = _SO_RCVBUFFORCE if os.geteuid() == 0 else socket.SO_RCVBUF
            with suppress(PermissionError):
                raw.setsockopt(socket.SOL_SOCKET, buffer_option, 2**24)
            raw.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
            raw.bind((node.defaultIntf().name, ethertype))
        return raw

    def _set_up(self, node: Any, host: HostSpec) -> None:
        # The userspace switch does not finish checksums that a host left to the hardware.
        offloads = [shlex.join(["ethtool", "-K", name, "tx", "off"]) for name in node.intfNames()]
        self._run_on(node.name, "sh", script="\n".join([*offloads, *host.commands]))
        if host.interface:
            interface = node.defaultIntf()
            interface.name = host.interface  # A VLAN's interface may have taken its place.
            node.nameToIntf[interface.name] = interface
            interface.updateAddr()

    def _run_on(self, host: str, *command: str, script: str = "") -> str:
        with _inside(self.mininet[host]):
            done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=60)
        return done.stdout

    def _read_layout(self, blueprint: Blueprint) -> Layout:
        """Return the running network's Layout, from its nodes' actual addresses and routes."""
        hosts: dict[int, Host] = {}
        routers: dict[str, RoutingTable] = {}
        unaddressed = []
        interfaces: list[Interface] = []
        for node in self.mininet.hosts:
            with _inside(node):
                forwards = _read("/proc/sys/net/ipv4/ip_forward").strip() == "1"
            ports = {e.interface: e.port for e in chain(*blueprint.cables) if e.node == node.name}
            links = {link["ifname"]: link for link in self._query_ip(node, "-details", "address")}
            interfaces += _interfaces(node.name, links, ports)
            if forwards and len(node.intfList()) > 1:
                routers[node.name] = self._routing_table(node)
            elif node.intfList():
                host = self._describe(node, links, forwards)
                if not host.ip:
                    unaddressed.append(host)
                elif hosts.setdefault(host.ip, host) is not host:
                    twins = f"{hosts[host.ip].name} and {host.name}"
                    raise SetupError(
                        f"The hosts {twins} have the same address, {host.address.ip}. "
                        "Give each a different address."
                    )
        cables = [
            Link(near.node.name, near.node.ports[near], far.node.name, far.node.ports[far])
            for near, far in ((link.intf1, link.intf2) for link in self.mininet.links)
        ]
        switches = {switch.name: int(switch.dpid, 16) for switch in self.switches}
        return Layout(list(hosts.values()), switches, cables, routers, unaddressed, interfaces)

    def _query_ip(self, node: Any, *question: str) -> Any:
        return json.loads(self._run_on(node.name, "ip", "-json", *question) or "[]")

    def _routing_table(self, node: Any) -> RoutingTable:
        table = [
            (IPv4Network(route["dst"].replace("default", "0.0.0.0/0")), _gateway(route))
            for route in self._query_ip(node, "-4", "route")
        ]
        return tuple(sorted(table, key=lambda route: -route[0].prefixlen))

    def _describe(self, node: Any, links: dict[str, Any], forwards: bool) -> Host:
        """Return a Host that describes a running Mininet node.

        `links` is the output of `ip address`, by interface, and `forwards` says whether IP
        forwarding is on. A host with no address gets 0.0.0.0.
        """
        interface = node.defaultIntf().name
        if interface not in links:
            raise SetupError(f"The host {node.name} could not set up its interface {interface}.")
        default_link = links[interface]
        others = [link for name, link in links.items() if name not in ("lo", interface)]
        addresses = [address for link in (default_link, *others) for address in _addresses(link)]
        address, *further = addresses if _addresses(default_link) else [IPv4Interface(0)]
        permanent = self._query_ip(node, "-4", "neighbour", "show", "nud", "permanent")
        return Host(
            node.name,
            _mac(default_link["address"]),
            address,
            self._routing_table(node),
            {int(IPv4Address(entry["dst"])): _mac(entry.get("lladdr", "0")) for entry in permanent},
            tuple(int(other.ip) for other in further),
            forwards,
        )


def _build(blueprint: Blueprint) -> Any:
    """Build and start the Mininet network that a blueprint describes, and return it.

    Links get no bandwidth limit, delay or loss, which would make a test's result a matter of luck.
    """
    Mininet.inited = True  # Otherwise Mininet raises limits for the whole machine.
    mininet = Mininet(switch=_UserspaceSwitch, controller=None)
    for name in blueprint.hosts:
        mininet.addHost(name, ip=None)
    for name, dpid in blueprint.switches.items():
        mininet.addSwitch(name, dpid=f"{dpid:016x}", batch=True)
    for near, far in blueprint.cables:
        names = {"intfName1": near.interface, "intfName2": far.interface}
        macs = {"addr1": near.mac, "addr2": far.mac}
        mininet.addLink(near.node, far.node, near.port, far.port, **names, **macs)
    mininet.start()
    return mininet


def _addresses(link: dict[str, Any]) -> list[IPv4Interface]:
    entries = (entry for entry in link["addr_info"] if entry["family"] == "inet")
    return [IPv4Interface((entry["local"], entry["prefixlen"])) for entry in entries]


def _interfaces(node: str, links: dict[str, Any], ports: dict[str, int]) -> Iterator[Interface]:
    """Yield an Interface for each IPv4 address on a node's cabled or VLAN interfaces.

    `links` is the output of `ip address`, and `ports` holds the port numbers, both by interface.
    """
    for name, link in links.items():
        port = ports.get(name, ports.get(link.get("link")))
        details = link.get("linkinfo", {})
        vlan = details["info_data"]["id"] if details.get("info_kind") == "vlan" else None
        if port is not None:
            for address in _addresses(link):
                yield Interface(node, port, _mac(link["address"]), address, vlan)


def _gateway(route: dict[str, Any]) -> IPv4Address | None:
    if route.get("type", "unicast") != "unicast":
        return NOWHERE
    return IPv4Address(route["gateway"]) if "gateway" in route else None


def _mac(text: str) -> int:
    return int(text.replace(":", ""), 16)


def _read(path: str) -> str:
    return Path(path).read_text()


@contextmanager
def _inside(host: Any) -> Iterator[None]:
    """Run the `with` block in a host's network namespace."""
    libc = ctypes.CDLL(None, use_errno=True)

    def join(namespace: int) -> None:
        if libc.setns(namespace, 0):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{host.pid}/ns/net") as theirs:
        join(theirs.fileno())
        try:
            yield
        finally:
            join(ours.fileno())


def _start_open_vswitch() -> None:
    database = str(SCRATCH / "conf.db")
    daemon = ("--detach", "--pidfile", "--log-file", "-vsyslog:off")
    run("ovsdb-tool", "create", database)
    run("ovsdb-server", database, f"--remote=punix:{SCRATCH}/db.sock", *daemon)
    run("ovs-vsctl", "--no-wait", "init")
    run("ovs-vswitchd", "--disable-system", "--enable-dummy", *daemon)


def _track_small_fragments() -> None:
    # By default the connection tracker refuses fragments under 1,200 bytes. 400 is its least.
    for version in ("v4", "v6"):
        run("ovs-appctl", "dpctl/ipf-set-min-frag", version, "400")
