"""Judges whether a component is a learning switch, which delivers each frame to one host."""

from collections import Counter
from collections.abc import Sequence
from itertools import permutations

from ...policy.model import Policy
from ...policy.protocols import ARP
from ..network.emulation import Network
from ..network.traffic import Traffic
from ..plan import Outcome
from ..report import findings
from ..report.causes import Diagnosis, component_causes
from ..report.text import printable, show_some, yes_or_no
from ..submissions.controllers import Controller
from .checks import Check
from .expectations import Expectations
from .ordinary import OrdinaryTraffic, as_probe
from .trials import Trials

_ALLOW_ALL = Policy("a switch", (), default_allow=True)


def run_switch_experiments(network: Network, controller: Controller) -> Outcome:
    """Test whether a controller acts as a learning switch, print a report, and return the outcome.

    All hosts must reach each other. After that, no host may see frames meant for another.
    """
    layout = network.layout
    controller.start()
    controller.announce(f"Switch: {controller.name}")
    expectations = Expectations(_ALLOW_ALL, layout)
    traffic = OrdinaryTraffic(network, expectations, Trials(layout, expectations).choose())
    controller.connect()
    controller.wait_until_settled()
    sent_once = traffic.send_all("all the traffic")
    checks = sent_once.checks
    findings.show_rounds([host.name for host in layout.hosts], [sent_once])

    lost = [check for check in checks if check.blocked]
    diagnosis = Diagnosis(controller, network)
    causes = diagnosis.causes(lost)
    for source, destination in permutations([*layout.hosts, *layout.unaddressed], 2):
        if obstacle := layout.obstacle(source, destination):
            causes.append(f"{source.name} to {destination.name} could not be tried: {obstacle}")
    print(f"All hosts reach each other: {yes_or_no(not causes)}.")
    findings.show_faults("LOST:", lost)

    sent, overheard = _overheard(network, checks)
    if sent:
        print(f"Frames between learnt hosts reach no third host: {yes_or_no(not overheard)}.")
        show_some(overheard)
    if overheard:
        causes.append(
            "it floods frames for a host that it has heard from: note the port of each source "
            "address, on each switch, and install no flow that floods"
        )
    print(f"\n{printable(controller.name)} is a learning switch: {yes_or_no(not causes)}")
    if causes:
        findings.show_causes([*component_causes(controller), *causes])
        findings.show_evidence(controller, diagnosis.flows)
    return Outcome(meets=not causes, cause=next(iter(causes), ""))


def _overheard(network: Network, checks: Sequence[Check]) -> tuple[int, list[str]]:
    """Send frames between hosts that have already talked, to see whether a third host gets them.

    Returns how many frames were sent, and a message for each host that got another's frames.
    """
    arrived = [check for check in checks if check.arrived and check.packet.ethertype != ARP]
    talking = {check.pair for check in arrived}
    requests = [check for check in arrived if not check.is_reply and check.pair[::-1] in talking]
    # An ARP request is a broadcast, but its reply is for one host.
    replies = [check for check in checks if check.is_reply and check.packet.ethertype == ARP]
    probes = [as_probe(check) for check in requests + replies if check.pair in talking]
    hosts = [host.name for host in network.layout.hosts]
    for _ in range(2):  # The first pass only reminds a switch that has forgotten a host.
        with Traffic(network, probes, listeners=hosts) as traffic:
            for probe in probes:
                traffic.send(probe)
            traffic.settle()
    counts = Counter((host, *probe[:2]) for host, probe in traffic.overheard)
    return len(probes), [
        f"{host} got {count} of {source}'s frames for {destination}"
        for (host, source, destination), count in sorted(counts.items())
    ]
