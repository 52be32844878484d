"""A Mininet network on a private Open vSwitch. It has no teardown: the namespaces end it."""

import ctypes
import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, cycle
from typing import Any, NamedTuple

from mininet.net import Mininet
from mininet.node import Host, OVSSwitch
from mininet.topo import LinearTopo, SingleSwitchReversedTopo, SingleSwitchTopo
from mininet.topolib import TreeTopo

from ..checkout import SetupError
from .seal import SCRATCH
from .topology import parse_topology

_TOPOLOGIES = {
    "single": SingleSwitchTopo,
    "reversed": SingleSwitchReversedTopo,
    "linear": LinearTopo,
    "tree": TreeTopo,
}
# One address, spelled twice. Given the other, a switch keeps its flows and reconnects at once,
# where it would otherwise wait for up to 8 seconds.
_CONTROLLER_SPELLINGS = ("tcp:127.0.0.1:6633", "tcp:127.0.0.1:06633")
_ETH_P_ALL, _SO_RCVBUFFORCE = 3, 33
_SOL_PACKET, _PACKET_IGNORE_OUTGOING = 263, 23


class Hop(NamedTuple):
    switch: int
    in_port: int


def run(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        raise SetupError(f"{command[0]} did not finish in a minute.") from None
    if done.returncode:
        raise SetupError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


class Network:
    def __init__(self, topo: str) -> None:
        _start_open_vswitch()
        kind, parameters = parse_topology(topo)
        Mininet.inited = True  # Or it raises limits for the whole machine.
        self.mininet = Mininet(
            _TOPOLOGIES[kind](**parameters),
            switch=lambda name, **options: OVSSwitch(name, datapath="user", **options),
            controller=None,
            autoSetMacs=True,
        )
        self.mininet.start()
        self._controllers = cycle(_CONTROLLER_SPELLINGS)
        self.hosts: list[Any] = self.mininet.hosts
        self.switches: list[Any] = self.mininet.switches
        for host in self.hosts:
            # The userspace switch does not finish checksums that a host left to the hardware.
            host.pexec(["ethtool", "-K", host.defaultIntf().name, "tx", "off"])

    def connect(self) -> None:
        """Connect the switches to POX, or reconnect them. They forward nothing before that."""
        controller = next(self._controllers)
        commands = [("--", "set-controller", switch.name, controller) for switch in self.switches]
        run("ovs-vsctl", *chain(*commands))
        run("ovs-appctl", "version")  # An idle switch may sleep half a second before it says hello.

    def reset(self) -> None:
        """Forget the controller, the flows and the hosts' ARP tables."""
        for switch in self.switches:
            run("ovs-vsctl", "del-controller", switch.name)
            run("ovs-ofctl", "del-flows", switch.name)
            run("ovs-ofctl", "set-frags", switch.name, "normal")
        run("ovs-appctl", "revalidator/purge")
        self.forget_neighbours()

    def forget_neighbours(self) -> None:
        for host in self.hosts:
            host.pexec(["ip", "neighbour", "flush", "all"])

    def add_unplugged_host(self) -> str:
        """Returns its address, 10.0.0.9 unless a host has that. Its cable leads nowhere."""
        address = f"10.0.0.{max(9, len(self.hosts) + 1)}"
        self._unplugged = Host("unplugged")
        self._unplugged.pexec(["ip", "link", "add", "eth0", "type", "veth", "peer", "name", "end"])
        self._unplugged.pexec(["ip", "address", "add", f"{address}/8", "dev", "eth0"])
        return address

    def route(self, source: Any, destination: Any) -> list[Hop]:
        """The switches between two hosts. There is one way only, as there are no loops."""
        paths: list[tuple[Any, Any, list[Hop]]] = [(source, None, [])]
        while True:
            node, previous, hops = paths.pop()
            for interface in node.intfList():
                if interface.link is None:
                    continue
                link = interface.link
                far = link.intf2 if link.intf1 is interface else link.intf1
                if far.node is destination:
                    return hops
                if far.node is not previous and far.node in self.switches:
                    hop = Hop(int(far.node.dpid, 16), far.node.ports[far])
                    paths.append((far.node, node, [*hops, hop]))


def raw_socket(host: Any) -> socket.socket:
    """Sends whole frames from the host, and receives those that arrive there."""
    with _inside(host):
        raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        raw.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 2**24)
        raw.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
        raw.bind((host.defaultIntf().name, _ETH_P_ALL))
    return raw


@contextmanager
def _inside(host: Any) -> Iterator[None]:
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
    if not os.path.exists("/dev/net/tun"):
        raise SetupError("Open vSwitch needs /dev/net/tun, which is missing: sudo modprobe tun")
    database = str(SCRATCH / "conf.db")
    daemon = ("--detach", "--pidfile", "--log-file", "-vsyslog:off")
    run("ovsdb-tool", "create", database)
    run("ovsdb-server", database, f"--remote=punix:{SCRATCH}/db.sock", *daemon)
    run("ovs-vsctl", "--no-wait", "init")
    run("ovs-vswitchd", "--disable-system", *daemon)
