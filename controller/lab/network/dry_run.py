"""Runs a topology script against a Mininet that builds nothing, and records what it asks for.

This patches Mininet and the standard library permanently, so it needs a separate process. It keeps
a well-meant script from cleaning up, starting programs and writing files. It is not a sandbox.
"""

import builtins
import io
import os
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NoReturn

import mininet.clean
import mininet.link
import mininet.util
from mininet.cli import CLI
from mininet.link import Link
from mininet.net import Mininet
from mininet.node import Controller, CPULimitedHost, Host, Node, OVSSwitch, RemoteController

from ...checkout import SetupError
from .blueprint import Blueprint, CableEnd, HostSpec
from .host_commands import last_addresses, setting_up

_MOST_SLEEPS = 1000  # A script that sleeps more often than this is taken to idle for ever.
_CHANGES_THE_MACHINE = (
    *("remove", "unlink", "rmdir", "rename", "replace", "mkdir", "chmod", "chown", "symlink"),
    *("link", "truncate", "kill", "killpg", "system"),
)
_REFUSED_EVENTS = ("os.exec", "os.fork", "os.forkpty", "socket.connect", "socket.sendto")


class Finished(BaseException):
    """Is raised to stop a topology script at its Mininet prompt or its clean-up.

    By then the script has described its whole network.
    """


class Recording:
    """Records the hosts, cables and host commands of the first network that a script creates."""

    def __init__(self) -> None:
        self.network: Any = None
        self.is_finished = False
        self.sleeps = 0
        self.commands: dict[Any, list[str]] = defaultdict(list)  # by node
        self.cables: list[tuple[CableEnd, CableEnd]] = []
        self.has_given_mac: set[str] = set()

    def finish(self) -> NoReturn:
        """Stop recording, and raise Finished to end the topology script."""
        self.is_finished = True
        raise Finished

    def blueprint(self) -> Blueprint:
        """Return the network that has been recorded so far."""
        hosts = {}
        for host in self.network.hosts:
            commands = self.commands[host]
            interface = host.defaultIntf().name if host.intfList() else None
            addresses = last_addresses(commands, interface) if interface else []
            hosts[host.name] = HostSpec(interface, addresses, commands)
        switches = {switch.name: int(switch.dpid, 16) for switch in self.network.switches}
        nodes = hosts.keys() | switches.keys()
        cables = [cable for cable in self.cables if all(end.node in nodes for end in cable)]
        return Blueprint(hosts, switches, cables)


class DryRun:
    """Patches Mininet and Python so that a topology script is recorded, and builds nothing.

    Call `start` before each run of a script.
    """

    def __init__(self) -> None:
        self._recording = Recording()
        self._replace_nodes()
        self._replace_network()
        self._replace_waiting()
        _replace_system()

    def start(self) -> Recording:
        """Begin a new Recording, and return it."""
        self._recording = Recording()
        return self._recording

    def _finish(self, *_arguments: object, **_options: object) -> NoReturn:
        self._recording.finish()

    def _replace_nodes(self) -> None:
        make_link = Link.__init__

        def run(node: Any, *words: Any, **_options: object) -> str:
            if len(words) == 1 and isinstance(words[0], list):
                words = tuple(words[0])
            if not self._recording.is_finished:
                self._recording.commands[node] += setting_up(" ".join(map(str, words)))
            return ""

        def popen(node: Any, *words: Any, **_options: object) -> Any:
            run(node, *words)
            return subprocess.Popen([], stdout=subprocess.PIPE, stderr=subprocess.PIPE)

        def link(link: Any, *arguments: Any, **options: Any) -> None:
            make_link(link, *arguments, **options)
            near, far = (
                CableEnd(end.node.name, end.node.ports[end], end.name, end.mac)
                for end in (link.intf1, link.intf2)
            )
            self._recording.cables.append((near, far))

        def start_shell(node: Any, *_arguments: object) -> None:
            node.pid = 0

        Node.cmd = Node.sendCmd = run
        Node.startShell = start_shell
        Node.popen = CPULimitedHost.popen = popen
        Link.__init__ = link
        CPULimitedHost.__init__, CPULimitedHost.config = Host.__init__, Host.config
        _skip(CPULimitedHost, "setCPUFrac", "setCPUs")
        _skip(Node, "checkSetup", "terminate", "sendInt", "waitOutput", result="")
        _skip(Controller, "checkListening", "start")
        _skip(RemoteController, "checkListening")
        _skip(OVSSwitch, "start", "batchStartup", "isOldOVS", result=())
        _skip(OVSSwitch, "connected", result=True)
        _skip(mininet.link, "makeIntfPair")

    def _replace_network(self) -> None:
        make, build = Mininet.__init__, Mininet.build
        add_host, add_switch, add_link = Mininet.addHost, Mininet.addSwitch, Mininet.addLink
        add_controller = Mininet.addController

        def network(net: Any, *arguments: Any, **options: Any) -> None:
            if self._recording.network is not None:
                self._recording.finish()
            self._recording.network = net
            make(net, *arguments, **options)

        def host(net: Any, name: str, cls: Any = None, **options: Any) -> Any:
            net.autoSetMacs = True  # as `mn --mac`, so that a policy can name the addresses
            if options.get("mac"):
                self._recording.has_given_mac.add(name)
            return add_host(net, name, cls, **options)

        def switch(net: Any, name: str, cls: Any = None, dpid: Any = None, **_options: Any) -> Any:
            if not (dpid or re.search(r"\d", name)):
                raise SetupError(
                    f"the switch {name} needs a number in its name, or a dpid such as '0a'."
                )
            return add_switch(net, name, OVSSwitch, dpid=dpid and str(dpid))

        def link(net: Any, node1: Any, node2: Any, *arguments: Any, **options: Any) -> Any:
            for node, mac in ((node1, options.get("addr1")), (node2, options.get("addr2"))):
                name = str(node)
                if name not in net:
                    raise SetupError(f"a link ends at {name}, which is not a host or a switch.")
                if mac and not net[name].intfs and name not in self._recording.has_given_mac:
                    net[name].params["mac"] = mac  # Otherwise `mn --mac` would replace it.
            return add_link(net, node1, node2, *arguments, **options)

        def controller(net: Any, name: Any = "c0", *_arguments: Any, **_options: Any) -> Any:
            return add_controller(net, str(name), RemoteController)

        def build_without_extras(net: Any) -> None:
            net.inNamespace = net.xterms = False
            build(net)

        Mininet.__init__, Mininet.build = network, build_without_extras
        Mininet.addHost, Mininet.addSwitch, Mininet.addLink = host, switch, link
        Mininet.addController = controller
        Mininet.stop = CLI.__init__ = self._finish
        _skip(Mininet, "init", "startTerms")
        _skip(Mininet, "waitConnected", result=True)
        _skip(Mininet, "ping", result=0.0)
        _skip(Mininet, "pingFull", result=())
        _skip(Mininet, "iperf", result=("0 Mbits/sec", "0 Mbits/sec"))
        _skip(mininet.util, "waitListening", result=True)
        _skip(mininet.clean, "cleanup")

    def _replace_waiting(self) -> None:
        def sleep(_seconds: float) -> None:
            self._recording.sleeps += 1
            if self._recording.sleeps > _MOST_SLEEPS:
                self._recording.finish()

        for owner, name, replacement in (
            (time, "sleep", sleep),
            (builtins, "input", self._finish),
            (signal, "pause", self._finish),
        ):
            setattr(owner, name, replacement)


def _skip(owner: Any, *names: str, result: object = None) -> None:
    """Replace the named functions of a class or module with stubs that return `result`."""

    def nothing(*_arguments: object, **_options: object) -> object:
        return result

    for name in names:
        setattr(owner, name, nothing)


def _replace_system() -> None:
    start_program: Callable[..., None] = subprocess.Popen.__init__
    open_file: Callable[..., Any] = builtins.open

    def start_nothing(process: Any, *_arguments: object, **options: Any) -> None:
        kept = ("stdin", "stdout", "stderr", "text", "universal_newlines", "encoding")
        start_program(process, ["true"], **{key: options[key] for key in kept if key in options})

    def open_to_read(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if set(mode) & set("wax+") and not isinstance(file, int):
            file, mode = os.devnull, mode.replace("x", "w")
        return open_file(file, mode, *arguments, **options)

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes and (isinstance(arguments[0], int) or arguments[0] == os.devnull):
            return
        if writes or event in _REFUSED_EVENTS:
            raise PermissionError(f"the lab does not let a topology do this ({event})")

    for owner, name, replacement in (
        (subprocess.Popen, "__init__", start_nothing),
        (builtins, "open", open_to_read),
        (io, "open", open_to_read),
    ):
        setattr(owner, name, replacement)
    _skip(os, *_CHANGES_THE_MACHINE, result=0)
    _skip(os, "getuid", "geteuid", result=0)  # Many scripts refuse to run for anyone but root.
    sys.addaudithook(refuse)
