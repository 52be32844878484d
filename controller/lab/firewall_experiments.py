"""Runs a firewall, and gives the two verdicts on it."""

import time
from collections import Counter
from collections.abc import Sequence

from ..policy.model import Policy, Rule
from . import firewall_report as report
from .causes import Diagnosis, component_causes, race_cause
from .checks import Check
from .controllers import Controller
from .expectations import Expectations
from .flow_table import expire_in_a_second
from .hardening import send_disguised, stream_while_connecting
from .network import Network
from .ordinary import OrdinaryTraffic
from .plan import Outcome, Picture
from .pox import PoxError
from .text import printable, show_some, yes_or_no
from .trials import Trials

_LONGEST_TIMEOUT_WAITED_OUT = 60
_SECONDS_TO_EXPIRE = 1.2  # after its timeout, until the switch has removed a flow


def run_firewall_experiments(network: Network, policy: Policy, controller: Controller) -> Outcome:
    controller.start()
    behind = f" with {' '.join(controller.forwarder)}" if controller.forwarder else ""
    print(printable(f"== Firewall: {controller.name}{behind} ==\n"))
    print(f"The policy is {policy.source}: {policy.summary()}.", *policy.notes, "", sep="\n")

    expectations = Expectations(policy, network.layout)
    trials = Trials(network.layout, expectations, network.static_arp)
    traffic = OrdinaryTraffic(network, expectations, trials.choose(), controller.forwards_any_frame)
    controller.connect()
    controller.wait_until_settled()
    checks = traffic.send()
    if not any(check.is_fault for check in checks) and _let_flows_expire(controller):
        checks = traffic.send()

    report.show_traffic([host.name for host in network.layout.hosts], checks)
    diagnosis = Diagnosis(controller, network)
    unexercised = _show_unexercised(policy, checks, trials.left_out)
    causes = _judge_ordinary(network, controller, policy, checks, diagnosis, unexercised)
    log = controller.pox.log()
    weaknesses = _judge_hardening(network, controller, expectations, checks, meets=not causes)
    if any(check.is_fault for check in checks) or weaknesses:
        report.show_evidence(controller, diagnosis.flows, log)
    return Outcome(
        meets=not causes,
        hardened=not (causes or weaknesses),
        cause=next(iter(causes + weaknesses), ""),
        checks=len(checks),
        leaked=sum(check.leaked for check in checks),
        blocked=sum(check.blocked for check in checks),
        rules_not_exercised=unexercised,
        picture=_picture(network, checks),
    )


def _let_flows_expire(controller: Controller) -> bool:
    """Whether the student's component has any flows that do."""
    flows = controller.flows() if controller.student else []
    timed = [flow for flow in flows if flow in controller.timed_flows]
    seconds = max((flow.timeout for flow in timed), default=0)
    if timed and not (controller.may_renew_flows and seconds <= _LONGEST_TIMEOUT_WAITED_OUT):
        expire_in_a_second(timed)
        seconds = 1
    if controller.timed_flows:
        time.sleep(seconds + _SECONDS_TO_EXPIRE)
    return bool(controller.timed_flows)


def _show_unexercised(policy: Policy, checks: Sequence[Check], left_out: Sequence[Rule]) -> int:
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
    return len(others)


def _judge_ordinary(
    network: Network,
    controller: Controller,
    policy: Policy,
    checks: Sequence[Check],
    diagnosis: Diagnosis,
    unexercised: int,
) -> list[str]:
    """The reasons why it does not meet the policy."""
    faults = sum(check.is_fault for check in checks)
    causes = [*component_causes(controller), *diagnosis.causes(checks)] if faults else []
    if network.layout.has_loops() and network.is_in_storm():
        causes.insert(0, "frames go round a loop for ever: this network needs a spanning tree")
    if policy.written_rules and unexercised == len(policy.written_rules):
        causes.insert(0, "no rule of the policy can be exercised on this network")
    elif all(check.expected.allow for check in checks):
        causes.insert(0, "the policy denies nothing on this network, so it tests no firewall")
    count = f"{len(checks) - faults:,} of {len(checks):,} requests and replies did as it says"
    print(f"Meets the policy: {yes_or_no(not causes)}. {count}.")
    _show_faults(checks)
    report.show_causes(causes)
    return causes


def _judge_hardening(
    network: Network,
    controller: Controller,
    expectations: Expectations,
    ordinary: Sequence[Check],
    meets: bool,
) -> list[str]:
    """The further reasons why it is not hardened."""
    held = [check for check in ordinary if not check.is_fault]
    checks = send_disguised(network, expectations, held, controller.forwards_any_frame)
    causes = Diagnosis(controller, network).causes(checks)
    try:
        streamed, leaks = stream_while_connecting(network, controller, held)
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
    report.show_faults("LEAKED while connecting:", leaks)
    _show_faults(checks)
    report.show_causes(causes)
    return causes


def _show_faults(checks: Sequence[Check]) -> None:
    report.show_faults("LEAKED, though the policy denies them:", (c for c in checks if c.leaked))
    report.show_faults("BLOCKED, though the policy allows them:", (c for c in checks if c.blocked))


def _picture(network: Network, checks: Sequence[Check]) -> Picture:
    faulty = {check.pair for check in checks if check.is_fault}
    return Picture(
        [host.name for host in network.layout.hosts],
        [(link.node, link.far_node) for link in network.layout.links],
        [(*pair, passes, pair in faulty) for pair, passes in report.reach(checks).items()],
    )
