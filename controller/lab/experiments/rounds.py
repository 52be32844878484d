"""Compares the results of the several passes, or "rounds", in which the lab sends its traffic.

A firewall may treat one packet differently in each round, as its flows come and go.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from .calls import Event
from .checks import Check
from .trials import Trial


class Round(NamedTuple):
    """Holds the results of one pass of test traffic: which packets were sent, and which arrived."""

    name: str  # what was sent, and when
    checks: list[Check]
    calls: Mapping[Trial, Set[Event]]  # how far each call got
    is_complete: bool = True  # whether every trial was sent

    @property
    def has_fault(self) -> bool:
        """Return whether any packet in this pass of test traffic leaked or was wrongly blocked."""
        return any(check.is_fault for check in self.checks)


class Difference(NamedTuple):
    """Describes a packet that arrived in some passes of the test traffic, but not in others."""

    check: Check  # from a round in which it was a fault
    arrived_in: tuple[int, ...]  # the numbers of the rounds, which count from 1
    blocked_in: tuple[int, ...]


def worst_checks(rounds: Sequence[Round]) -> list[Check]:
    """Merge several passes of test traffic into one result for each packet.

    That is the packet's first result that went against the policy, if any, or else its first.
    """
    return [_worst(checks) for checks in _by_packet(rounds)]


def round_to_show(rounds: Sequence[Round]) -> Round:
    """Choose the pass of test traffic to print: the first that failed, or else the first.

    Only passes that sent all the test packets are considered.
    """
    complete = [one for one in rounds if one.is_complete]
    return next((one for one in complete if one.has_fault), complete[0])


def differences(rounds: Sequence[Round]) -> list[Difference]:
    """Return the packets that arrived in one pass of test traffic but were blocked in another.

    Only packets that went against the policy in some pass are listed.
    """
    found = []
    for checks in _by_packet(rounds):
        arrived = tuple(number for number, check in checks.items() if check.arrived)
        blocked = tuple(number for number, check in checks.items() if not check.arrived)
        if arrived and blocked and _worst(checks).is_fault:
            found.append(Difference(_worst(checks), arrived, blocked))
    return found


def _by_packet(rounds: Sequence[Round]) -> list[dict[int, Check]]:
    """Group the results of several test passes by packet, each as {pass number: result}."""
    by_packet: dict[object, dict[int, Check]] = defaultdict(dict)
    for number, one in enumerate(rounds, 1):
        for check in one.checks:
            by_packet[check.pair, check.packet, check.is_reply, check.disguise][number] = check
    return list(by_packet.values())


def _worst(checks: Mapping[int, Check]) -> Check:
    return max(checks.values(), key=lambda check: check.is_fault)
