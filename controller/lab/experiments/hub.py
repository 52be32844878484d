"""Shows what every host sees on a hub, and judges whether a controller is a hub."""

import select
import signal
import subprocess
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from textwrap import indent
from typing import Any

from ...account import keep_file
from ...checkout import SetupError
from ...policy.protocols import UDP
from ..network.emulation import Network
from ..network.frames import BROADCAST, Probe
from ..network.traffic import Traffic
from ..plan import CAPTURES, Outcome, Plan
from ..report.causes import component_causes
from ..report.findings import show_causes, show_evidence
from ..report.text import printable, show_some, yes_or_no
from ..submissions.controllers import Controller
from .trials import packet_between

_REPEATS = 2


def run_hub_experiments(network: Network, plan: Plan, controller: Controller) -> Outcome:
    """Show two pings as the hosts capture them, and judge whether the controller is a hub."""
    controller.start()
    controller.connect()
    controller.wait_until_settled()
    target, bystander, sender = (network.mininet[host.name] for host in network.layout.hosts[:3])

    controller.announce(f"1. Hub: {sender} pings {target}")
    answered = _ping_and_capture(sender, target.IP(), [target, bystander])
    at_target, at_bystander = map(_decode, answered)
    _show(target, at_target)
    _show(bystander, at_bystander)
    flooded = at_target == at_bystander and any("echo reply" in line for line in at_target)
    if flooded:
        print(f"{bystander} saw the same {len(at_target)} frames as {target}, even those that")
        print("were not for it: a hub sends a frame out of every port but the one it came in on.")
    else:
        print("FAILED: under a hub, both captures should show the request and the reply.")

    network.forget_neighbours()
    address = network.add_unplugged_host(near=network.layout.hosts[2])
    print(f"\n== 2. Hub: {sender} pings {address}, a host that is unplugged ==\n")
    unanswered = _ping_and_capture(sender, address, [target, bystander])
    at_target, at_bystander = map(_decode, unanswered)
    _show(target, at_target)
    _show(bystander, at_bystander)
    only_asked = bool(at_target) and all("who-has" in line for line in at_target + at_bystander)
    if only_asked:
        print(f"{sender} needs the MAC address of {address} before it can send any ICMP. It")
        print(f"broadcast {len(at_target)} ARP requests, a second apart. Nothing answered, so the")
        print(f'ping never left {sender}: it printed "Destination Host Unreachable" itself.')
    else:
        print("FAILED: the captures should show ARP requests, and nothing else.")

    if plan.pcap:
        _keep(Path(plan.pcap), answered + unanswered)
    if not controller.student:
        return Outcome(flooded and only_asked)
    faults = _flooding_faults(network)
    is_hub = flooded and only_asked and not faults
    print(f"\n{printable(controller.name)} is a hub: {yes_or_no(is_hub)}")
    causes = [] if is_hub else [*component_causes(controller), *faults]
    if not is_hub:
        show_some([fault for of_kind in faults.values() for fault in of_kind])
        show_causes(causes)
        show_evidence(controller, controller.flows())
    return Outcome(is_hub, cause=next(iter(causes), ""))


def _flooding_faults(network: Network) -> dict[str, list[str]]:
    """Test that the network floods like a hub, and return its failures by likely cause.

    Each frame must reach every other host once, and must not come back to its sender.
    """
    hosts = network.layout.hosts
    probes = [
        Probe(sender.name, observer.name, kind, packet._replace(dst_mac=mac))
        for sender, target in pairwise([*hosts[:3], hosts[0]])
        for packet in [packet_between(sender, target, UDP)._replace(src_port=40000, dst_port=9)]
        for kind, mac in ((f"frames for {target.name}", target.mac), ("broadcasts", BROADCAST))
        for observer in hosts
    ]
    with Traffic(network, probes) as traffic:
        for _ in range(_REPEATS):  # A switch floods too, until it has learnt.
            for probe in probes:
                traffic.send(probe)
            traffic.settle()
    faults: dict[str, list[str]] = {}
    for probe in probes:
        count, is_sender = traffic.arrived[probe], probe.source == probe.destination
        if count == (0 if is_sender else _REPEATS):
            continue
        if is_sender:
            cause = "it sends a frame back out of the port that it came in on: set in_port"
        elif count > _REPEATS:
            cause = "it sends a frame more than once"
        elif traffic.arrived:
            cause = "it does not send every frame to every port, as of.OFPP_FLOOD does"
        else:
            cause = "it forwards nothing: it needs an output action to of.OFPP_FLOOD"
        fault = f"{probe.destination} got {count} of {probe.source}'s {_REPEATS} {probe.kind}"
        faults.setdefault(cause, []).append(fault)
    return faults


def _ping_and_capture(sender: Any, address: str, listeners: Sequence[Any]) -> list[bytes]:
    captures = [_start_capture(host) for host in listeners]
    command = ["ping", "-n", "-c", "1", "-W", "5", address]
    output, _, _ = sender.pexec(command)
    print(f"{sender}> ping -c 1 {address}")
    print(indent("\n".join(line for line in output.splitlines() if line), "  "), end="\n\n")
    time.sleep(0.2)
    for capture in captures:
        capture.send_signal(signal.SIGINT)
    return [capture.communicate(timeout=10)[0] for capture in captures]


def _start_capture(host: Any) -> "subprocess.Popen[bytes]":
    interface = host.defaultIntf().name
    capture: subprocess.Popen[bytes] = host.popen(
        ["tcpdump", "--immediate-mode", "-i", interface, "-w", "-", "arp or icmp"]
    )
    assert capture.stderr
    ready, _, _ = select.select([capture.stderr], [], [], 10)
    greeting = capture.stderr.readline().decode(errors="replace") if ready else "no answer"
    if "listening on" not in greeting:
        raise SetupError(f"tcpdump did not start on {interface}: {greeting.strip()}")
    return capture


def _decode(capture: bytes) -> list[str]:
    decoded = subprocess.run(
        ["tcpdump", "-nt", "-r", "-"], input=capture, capture_output=True, check=True, timeout=10
    )
    return decoded.stdout.decode().splitlines()


def _show(host: Any, lines: list[str]) -> None:
    print(f"{host}> tcpdump -nt arp or icmp")
    print(indent("\n".join(lines) or "(nothing)", "  "), end="\n\n")


def _keep(folder: Path, captures: Sequence[bytes]) -> None:
    for name, capture in zip(CAPTURES, captures, strict=True):
        keep_file(folder / name, capture)
    print(f"\nThe captures are in {folder}: {', '.join(CAPTURES)}")
