"""Runs a firewall, and measures what gets through it."""

import re
import subprocess
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ..policy.model import ASSIGNMENT
from ..policy.reader import read_policy
from . import firewall_report as report
from .frames import Probe
from .network import Network
from .plan import Plan
from .pox import Pox
from .probes import choose_probes
from .traffic import Traffic

_STREAMED_PROBES = 64
_ROUNDS = 3


def start_firewall(plan: Plan) -> Pox:
    policy = [f"--policy={plan.policy}"] if plan.policy and not plan.firewall else []
    return Pox(Path(plan.pox), [*plan.forwarder, "misc.firewall", *policy], plan.firewall)


def wait_until_ready(network: Network, plan: Plan, pox: Pox, connection: int = 1) -> None:
    times = connection * len(network.switches)
    if plan.firewall:
        pox.wait_for(r"\] connected", "accept the switches", times)
        time.sleep(1)  # A student's component does not say when its flows are in place.
    else:
        pox.wait_for(" enforces ", "put the policy in force", times, seconds=120)


def run_firewall_experiments(network: Network, plan: Plan, pox: Pox) -> bool:
    """Whether the firewall did exactly what the policy says."""
    policy = read_policy(Path(plan.policy)) if plan.policy else ASSIGNMENT
    policy_allows = choose_probes(network, policy)
    behind = f" with {' '.join(plan.forwarder)}" if plan.forwarder else ""
    print(f"== 3. Firewall: {plan.firewall or 'misc.firewall'}{behind} ==\n")
    print(f"The policy is {policy.source}: {policy.summary()}.\n")

    streamed, early_leaks = _stream_while_connecting(network, plan, pox, policy_allows)
    network.forget_neighbours()
    answered = _ping_all(network)
    arrived = _send_each(network, policy_allows)

    names = [host.name for host in network.hosts]
    report.show_pingall(names, answered)
    report.show_matrix(names, policy_allows, arrived)
    report.explain_pings(answered, policy_allows, arrived)
    _show_first_error(pox)
    return report.show_faults(policy_allows, arrived, streamed, early_leaks)


def _stream_while_connecting(
    network: Network, plan: Plan, pox: Pox, policy_allows: Mapping[Probe, bool]
) -> tuple[int, Counter[Probe]]:
    """How many denied frames were sent, and those that arrived. Most firewalls leak just here."""
    denied = [probe for probe, allowed in policy_allows.items() if not allowed]
    denied = denied[:: len(denied) // _STREAMED_PROBES + 1]
    # A learning switch installs a flow only once it has heard from the destination.
    receivers = {probe.destination for probe in denied}
    greetings = {
        probe.source: probe
        for probe, allowed in policy_allows.items()
        if allowed and probe.source in receivers
    }
    stream = [*denied, *greetings.values()]
    with Traffic(network.hosts, stream) as traffic, traffic.streaming(stream):
        network.connect()
        wait_until_ready(network, plan, pox)
        network.connect()
        wait_until_ready(network, plan, pox, connection=2)
        time.sleep(0.2)
    leaks = Counter({probe: traffic.arrived[probe] for probe in denied})
    return sum(traffic.sent[probe] for probe in denied), +leaks


def _ping_all(network: Network) -> dict[tuple[str, str], bool]:
    """Mininet's pingall, but for a host's pings running side by side."""
    answered = {}
    for source in network.hosts:
        pings = {
            destination.name: source.popen(
                ["ping", "-c", "1", "-W", "2", destination.IP()],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            for destination in network.hosts
            if destination is not source
        }
        for name, ping in pings.items():
            answered[source.name, name] = ping.wait(timeout=20) == 0
    return answered


def _send_each(network: Network, policy_allows: Mapping[Probe, bool]) -> set[Probe]:
    """The probes that arrive. Repeats find what leaks only by a flow, and outlast a busy POX."""
    with Traffic(network.hosts, list(policy_allows)) as traffic:
        for _ in range(_ROUNDS):
            for probe in policy_allows:
                if not traffic.arrived[probe]:
                    traffic.send(probe)
            traffic.settle()
    return set(+traffic.arrived)


def _show_first_error(pox: Pox) -> None:
    if error := re.search(r"^Traceback .*\n(?: .*\n)*?((?: .*\n){1,3}\S.*)", pox.log(), re.M):
        print(f"POX logged an exception, which ends:\n{error[1]}\n")
