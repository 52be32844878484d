"""The firewall's tables on a switch, and the messages that fill them.

    table 0           one flow, the gate: drop, or go to the policy table in force
    tables 201, 202   the policy in force, and room to build the next; allow goes to table 200
    table 200         what other components take for table 0, and a flow to the controller

A frame meets the policy before any forwarder's flow, and one change to the gate swaps policies.
The numbers are high to leave tables 1 to 199 to components that use several.
"""

from collections import Counter
from collections.abc import Iterator

from . import wire
from .policy.flows import compile_policy
from .policy.model import Policy, verb

GATE_TABLE, FORWARDING_TABLE, POLICY_TABLES = 0, 200, (201, 202)
_GATE_PRIORITY = 0xFFFF


def prepare() -> bytes:
    """Empty the switch and shut the gate."""
    return b"".join(
        [
            wire.enable_table_ids(),
            wire.match_all(wire.ALL_TABLES, wire.DELETE),
            wire.match_all(GATE_TABLE, wire.ADD, _GATE_PRIORITY),
            wire.match_first_fragments(),
            send_misses_to_controller(),
        ]
    )


def send_misses_to_controller() -> bytes:
    return wire.match_all(FORWARDING_TABLE, wire.ADD, 0, wire.output(wire.PORT_CONTROLLER))


def open_gate(policy_table: int) -> bytes:
    return wire.match_all(GATE_TABLE, wire.ADD, _GATE_PRIORITY, wire.resubmit(policy_table))


def shut_gate() -> bytes:
    """Works on any switch. The delete comes first because the switch may refuse the add."""
    return clear(GATE_TABLE) + wire.match_all(GATE_TABLE, wire.ADD, _GATE_PRIORITY)


def clear(table: int) -> bytes:
    return wire.match_all(table, wire.DELETE)


class Program:
    """A compiled policy. A flow's cookie is 1 for a guard, plus twice (its rule's number + 1)."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._flows = compile_policy(policy)

    def flow_mods(self, switch: int, table: int) -> Iterator[bytes]:
        forward = wire.resubmit(FORWARDING_TABLE)
        for flow in self._flows:
            if flow.match.switch in (None, switch):
                cookie = 2 * (flow.rule + 1) + flow.guard
                yield wire.add_flow(table, flow, cookie, forward if flow.allow else b"")

    def describe(self, cookie: int) -> str:
        """The rule behind a cookie, and what its flows do."""
        number = cookie // 2 - 1
        if number == 0:
            return f"the default: {verb(self.policy.default_allow)}"
        rule = self.policy.rules[number - 1]
        return f"{rule.label}: {'deny hidden headers' if cookie % 2 else verb(rule.allow)}"

    def changed_counts(self, before: Counter[int], now: Counter[int]) -> Iterator[str]:
        for cookie in sorted(now - before):
            yield f"{self.describe(cookie)}, hits: {now[cookie]:,}"
