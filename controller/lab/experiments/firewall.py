"""Tests a firewall, and gives it two verdicts.

It "meets the policy" if the hosts' ordinary traffic passes or is blocked as the policy says. It is
"hardened" if it also leaks nothing in IPv6, VLANs or fragments, or while a switch connects.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from ...policy.model import Policy, Rule
from ...policy.protocols import IPV4
from ...policy.values import show_ip, show_mac
from ..network.emulation import Network
from ..network.flow_table import expire_in_a_second
from ..network.layout import Host
from ..plan import Outcome, Picture
from ..report import findings
from ..report.causes import Diagnosis, component_causes, race_cause
from ..report.text import show_some, yes_or_no
from ..submissions.controllers import Controller
from ..submissions.pox import PoxError
from .checks import Check
from .expectations import Expectations
from .hardening import send_disguised, stream_while_connecting
from .ordinary import OrdinaryTraffic
from .rounds import Round, differences, round_to_show, worst_checks
from .trials import Trial, Trials

_LONGEST_TIMEOUT_WAITED_OUT = 60
_SECONDS_TO_EXPIRE = 1.2  # how long after a flow's timeout the switch has surely removed it


def run_firewall_experiments(network: Network, policy: Policy, controller: Controller) -> Outcome:
    """Test a firewall with real traffic, print a report, and return the outcome."""
    controller.start()
    behind = f" with {' '.join(controller.forwarder)}" if controller.forwarder else ""
    controller.announce(f"Firewall: {controller.name}{behind}")
    print(f"The policy is {policy.source}: {policy.summary()}.", *policy.notes, "", sep="\n")

    expectations = Expectations(policy, network.layout)
    trials = Trials(network.layout, expectations)
    traffic = OrdinaryTraffic(
        network,
        expectations,
        trials.choose(),
        controller.forwards_any_frame,
        forwards_icmp_errors=not controller.student,  # Only misc.firewall patches POX's parser.
    )
    rounds = _send_rounds(controller, traffic)
    checks = worst_checks(rounds)

    findings.show_rounds([host.name for host in network.layout.hosts], rounds)
    diagnosis = Diagnosis(controller, network)
    unexercised = _show_unexercised(policy, checks, trials.left_out)
    causes = _coverage_gaps(network, controller, expectations, checks, unexercised, trials.left_out)
    if any(check.is_fault for check in checks):
        causes += component_causes(controller)
        changed = differences(rounds)
        at_first_blocked = {one.check for one in changed if one.blocked_in[0] < one.arrived_in[0]}
        causes += diagnosis.causes(checks, at_first_blocked)
    _show_verdict(checks, causes)
    log = controller.process.log()
    weaknesses = _judge_hardening(network, controller, expectations, checks, meets=not causes)
    if any(check.is_fault for check in checks) or weaknesses:
        findings.show_evidence(controller, diagnosis.flows, log)
    return Outcome(
        meets=not causes,
        hardened=not (causes or weaknesses),
        cause=next(iter(causes + weaknesses), ""),
        checks=len(checks),
        leaked=sum(check.leaked for check in checks),
        blocked=sum(check.blocked for check in checks),
        rules_not_exercised=len(unexercised),
        picture=_picture(network, round_to_show(rounds).checks, checks),
    )


def _send_rounds(controller: Controller, traffic: OrdinaryTraffic) -> list[Round]:
    """Send the test traffic several times in different orders, and return each pass's results.

    The order matters because a controller installs flows in response to traffic. The later passes
    are skipped once a packet has gone against the policy.
    """

    def is_faultless() -> bool:
        return not any(one.has_fault for one in rounds)

    controller.connect()
    controller.wait_until_settled()
    rounds = [traffic.send_denied("only the denied traffic"), traffic.send_all("all the traffic")]
    if is_faultless() and controller.has_plain_forwarder and not controller.student:
        rounds.append(traffic.send_large("large requests and replies"))
    if is_faultless() and _let_flows_expire(controller):
        rounds.append(traffic.send_denied("only the denied traffic, after the flows' timeouts"))
        rounds.append(traffic.send_all("all the traffic, after the flows' timeouts"))
    if is_faultless():
        controller.restart()
        controller.connect()
        controller.wait_until_settled()
        name = "all the traffic, the allowed first, on a restarted controller"
        rounds.append(traffic.send_allowed_first(name))
    return rounds


def _let_flows_expire(controller: Controller) -> bool:
    """Wait until a student's flows with timeouts have expired. Return whether there were any.

    The timeouts are cut to a second, unless the controller may renew the flows in time and the wait
    is a minute or less.
    """
    flows = controller.flows() if controller.student else []
    timed = [flow for flow in flows if flow in controller.timed_flows]
    seconds = max((flow.timeout for flow in timed), default=0)
    if timed and not (controller.may_renew_flows and seconds <= _LONGEST_TIMEOUT_WAITED_OUT):
        expire_in_a_second(timed)
        seconds = 1
    if controller.timed_flows:
        time.sleep(seconds + _SECONDS_TO_EXPIRE)
    return bool(controller.timed_flows)


def _show_unexercised(
    policy: Policy, checks: Sequence[Check], left_out: Sequence[Rule]
) -> list[Rule]:
    """Print and return the rules that decided none of the packets that the lab sent."""
    exercised = {id(rule) for check in checks for rule in check.expected.rules}
    too_many = set(map(id, left_out))
    others = [rule for rule in policy.written_rules if id(rule) not in exercised]
    for heading, labels in (
        ("This network cannot exercise", [r.label for r in others if id(r) not in too_many]),
        ("The policy is too large for the lab to try all of", [rule.label for rule in left_out]),
    ):
        if labels:
            print(f"{heading}:")
            show_some(labels)
            print()
    return others


def _coverage_gaps(
    network: Network,
    controller: Controller,
    expectations: Expectations,
    checks: Sequence[Check],
    unexercised: Sequence[Rule],
    left_out: Sequence[Rule],
) -> list[str]:
    """Return the reasons why the test was inconclusive, however well the firewall behaved.

    For example, the policy denies nothing on this network. Any host pairs that could not be tested
    are printed too. `unexercised` holds the rules that decided no test packet, and `left_out` those
    that were skipped because the policy is too large.
    """
    rules = expectations.policy.written_rules
    gaps = []
    untried = [*expectations.untried(), *_never_sent(network, controller, checks)]
    if untried:
        print("Could not be tried:")
        show_some(untried)
        print()
        gaps.append(f"the lab could not try {untried[0]}")
    elif rules and len(unexercised) == len(rules):
        gaps.append("no rule of the policy can be exercised on this network")
    elif all(check.expected.allow for check in checks):
        gaps.append("the policy denies nothing on this network, so it tests no firewall")
    if skipped := set(map(id, unexercised)) & set(map(id, left_out)):
        gaps.append(f"the lab could not try {len(skipped):,} rules: judge by a smaller policy")
    if network.layout.has_loops() and network.is_in_storm():
        gaps.append("frames go round a loop for ever: this network needs a spanning tree")
    return gaps


def _never_sent(network: Network, controller: Controller, checks: Sequence[Check]) -> Iterator[str]:
    """Yield a message for each denied pair of hosts that could not talk even with no firewall."""
    if not controller.has_plain_forwarder:  # A student's router may be refusing the traffic.
        return
    has_router = any(map(_was_routed, checks))
    denied = {(check.source, check.destination) for check in checks if not check.expected.allow}
    for source, destination in sorted(denied, key=lambda pair: (pair[0].name, pair[1].name)):
        if obstacle := _why_unreachable(network, source, destination, has_router):
            yield f"{source.name} to {destination.name}, which the policy denies: {obstacle}"


def _was_routed(check: Check) -> bool:
    """Return whether a test packet reached its destination by way of a router."""
    is_call = check.packet.ethertype == IPV4 and Trial(*check[:3]).is_call
    return is_call and check.arrived and not check.source.sends_straight_to(check.destination)


def _why_unreachable(network: Network, source: Host, destination: Host, has_router: bool) -> str:
    """Return why packets between two hosts would be lost even with no firewall, or else "".

    The cause is a wrong static ARP entry, or a gateway that does not answer or route. `has_router`
    says that other traffic was seen to be routed.
    """
    if source.sends_straight_to(destination):
        return ""
    hop = source.next_hop(destination.ip) or 0
    if hop == destination.ip:
        mac = show_mac(source.neighbours[hop])
        return f"its ARP entry for {show_ip(hop)} is {mac}, which is not {destination.name}'s"
    if network.layout.routers:
        return ""
    if not network.knows_neighbour(source, hop):
        return f"nothing answers ARP for the gateway {show_ip(hop)}"
    forwarding = (host for host in network.layout.hosts if host.forwards)
    if has_router or any(host.has_address(hop) for host in forwarding):
        return ""
    return f"nothing routes what it sends to the gateway {show_ip(hop)}"


def _show_verdict(checks: Sequence[Check], causes: Sequence[str]) -> None:
    right = sum(not check.is_fault for check in checks)
    count = f"{right:,} of {len(checks):,} requests and replies did as it says"
    print(f"Meets the policy: {yes_or_no(not causes)}. {count}.")
    _show_faults(checks)
    findings.show_causes(causes)


def _judge_hardening(
    network: Network,
    controller: Controller,
    expectations: Expectations,
    ordinary: Sequence[Check],
    meets: bool,
) -> list[str]:
    """Test for leaks in IPv6, VLANs and fragments, and while switches connect.

    Prints the verdict "Hardened", and returns the likely cause of each weakness. `ordinary` holds
    the results for ordinary traffic, and `meets` says whether the firewall passed that test.
    """
    held = [check for check in ordinary if not check.is_fault]
    checks = send_disguised(network, expectations, held, controller.forwards_any_frame)
    causes = Diagnosis(controller, network).causes(checks)
    try:
        streamed, leaks = stream_while_connecting(network, controller, expectations, held)
    except PoxError as error:
        streamed, leaks = 0, Counter()
        causes.append(f"on a reconnect, {error.summary}")
    if leaks:
        causes.insert(0, race_cause(controller))

    verdict = yes_or_no(not causes) if meets else "no, as it does not meet the policy"
    print(f"\nHardened: {verdict}.")
    if checks:
        right = f"{sum(not check.is_fault for check in checks):,} of {len(checks):,}"
        print(f"  In IPv6, VLANs and fragments, {right} frames did as the policy says.")
    if streamed:
        print(
            f"  Of {streamed:,} denied frames sent while the switches connected and reconnected, "
            f"{leaks.total():,} leaked."
        )
    findings.show_faults("LEAKED while connecting:", leaks)
    _show_faults(checks)
    findings.show_causes(causes)
    return causes


def _show_faults(checks: Sequence[Check]) -> None:
    findings.show_faults("LEAKED, though the policy denies them:", (c for c in checks if c.leaked))
    findings.show_faults(
        "BLOCKED, though the policy allows them:", (c for c in checks if c.blocked)
    )


def _picture(network: Network, shown: Sequence[Check], checks: Sequence[Check]) -> Picture:
    faulty = {check.pair for check in checks if check.is_fault}
    return Picture(
        [host.name for host in network.layout.hosts],
        [(link.node, link.far_node) for link in network.layout.links],
        [(*pair, passes, pair in faulty) for pair, passes in findings.reach(shown).items()],
    )
