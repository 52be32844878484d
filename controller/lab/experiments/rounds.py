"""Keeps each round of traffic apart, since a firewall may treat one packet differently in each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from .calls import Event
from .checks import Check
from .trials import Trial


class Round(NamedTuple):
    """Holds what became of the packets that the lab sent in one go."""

    name: str  # what was sent, and when
    checks: list[Check]
    calls: Mapping[Trial, Set[Event]]  # how far each call got
    is_complete: bool = True  # whether every trial was sent

    @property
    def has_fault(self) -> bool:
        """Return whether any packet of the round went against the policy."""
        return any(check.is_fault for check in self.checks)


class Difference(NamedTuple):
    """Describes a packet that went against the policy in some rounds, but not in all."""

    check: Check  # from a round in which it was a fault
    arrived_in: tuple[int, ...]  # the numbers of the rounds, which count from 1
    blocked_in: tuple[int, ...]


def worst_checks(rounds: Sequence[Round]) -> list[Check]:
    """Return one check for each packet: a fault if any round had one, or else the first."""
    return [_worst(checks) for checks in _by_packet(rounds)]


def round_to_show(rounds: Sequence[Round]) -> Round:
    """Return the first complete round that has a fault, or else the first complete round."""
    complete = [one for one in rounds if one.is_complete]
    return next((one for one in complete if one.has_fault), complete[0])


def differences(rounds: Sequence[Round]) -> list[Difference]:
    """Return the faulty packets that arrived in one round and not in another."""
    found = []
    for checks in _by_packet(rounds):
        arrived = tuple(number for number, check in checks.items() if check.arrived)
        blocked = tuple(number for number, check in checks.items() if not check.arrived)
        if arrived and blocked and _worst(checks).is_fault:
            found.append(Difference(_worst(checks), arrived, blocked))
    return found


def _by_packet(rounds: Sequence[Round]) -> list[dict[int, Check]]:
    """Return each packet's checks, by the number of their round."""
    by_packet: dict[object, dict[int, Check]] = defaultdict(dict)
    for number, one in enumerate(rounds, 1):
        for check in one.checks:
            by_packet[check.pair, check.packet, check.is_reply, check.disguise][number] = check
    return list(by_packet.values())


def _worst(checks: Mapping[int, Check]) -> Check:
    return max(checks.values(), key=lambda check: check.is_fault)
