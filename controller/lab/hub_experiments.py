"""What every host sees on a hub."""

import select
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent
from typing import Any

from ..checkout import SetupError
from .account import as_caller
from .network import Network
from .plan import CAPTURES, Plan
from .pox import Pox


def run_hub_experiments(network: Network, plan: Plan) -> bool:
    """Whether both went as a hub should have them go."""
    pox = Pox(Path(plan.pox), ["misc.hub"])
    network.connect()
    pox.wait_for("floods by a flow", "set up the hub", times=len(network.switches))
    time.sleep(0.1)  # The hub does not wait for the switch to confirm its flow.
    target, bystander, sender = network.hosts[:3]

    print(f"== 1. Hub: {sender} pings {target} ==\n")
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
    address = network.add_unplugged_host()
    print(f"\n== 2. Hub: {sender} pings {address}, a host that is unplugged ==\n")
    unanswered = _ping_and_capture(sender, address, [target, bystander])
    at_target, at_bystander = map(_decode, unanswered)
    _show(target, at_target)
    _show(bystander, at_bystander)
    only_asked = bool(at_target) and all("who-has" in line for line in at_target + at_bystander)
    if only_asked:
        print(f"{sender} needs the MAC address of {address} before it can send any ICMP. It")
        print(f"broadcast {len(at_target)} ARP requests, a second apart. Nothing answered, so the")
        print(f'ping never left {sender}: "Destination Host Unreachable" is its own report.')
    else:
        print("FAILED: the captures should show ARP requests, and nothing else.")

    pox.stop()
    network.reset()
    if plan.pcap:
        _keep(Path(plan.pcap), answered + unanswered)
    return flooded and only_asked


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
    with as_caller():
        folder.mkdir(parents=True, exist_ok=True)
        for name, capture in zip(CAPTURES, captures, strict=True):
            with open(folder / name, "xb") as file:
                file.write(capture)
    print(f"\nThe captures are in {folder}: {', '.join(CAPTURES)}")
