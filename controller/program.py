"""Compiles a policy into batches of OpenFlow messages that install it on a switch."""

from collections.abc import Iterator
from itertools import chain, count, islice

from . import matches, nicira, tracking, wire
from .policy.flows import Flow, Subject, compile_policy, rule_at, tracked_traffic
from .policy.model import Policy, verb
from .tables import ALLOWED_TABLE, Side
from .wire import Entry

# A batch fits a socket's buffer. Past that POX queues data in a thread, which dies if the switch
# then disconnects, and takes every later message to every switch with it. And the userspace switch
# forwards nothing while it adds, counts or deletes flows, so it gets one batch at a time.
_FLOWS_PER_BATCH = 400
_ALLOW = nicira.resubmit(ALLOWED_TABLE)


class Program:
    """Holds a policy and its compiled flows, which all the switches share."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        # Sort the lowest priority first, so that it is deleted first. Whenever Open vSwitch loses
        # its highest priority it searches all flows for the next, which takes seconds in all.
        self._flows = sorted(compile_policy(policy), key=lambda flow: flow.priority)
        self._tracked = [matches.of_frame(*traffic) for traffic in tracked_traffic(policy)]

    def batches(self, switch: int, zone: int, side: Side) -> Iterator[tuple[int, bytes]]:
        """Yield (cookie, flow-mod messages) for each batch that installs the policy on a switch.

        `switch` is the datapath ID, `zone` its conntrack zone, and `side` the tables to fill. The
        flows of a batch share the cookie, by which they are later counted and deleted.
        """
        flows = (flow for flow in self._flows if flow.match.switch in (None, switch))
        entries = chain(
            (entry for flow in flows for entry in _entries(flow, side)),
            tracking.lookup_flows(side, zone, self._tracked) if self._tracked else (),
        )
        for cookie in count(side.frames << 32):
            batch = b"".join(
                # The transaction ID tells which rule an error is about.
                Entry(table, priority, wire.ETHERNET + match, actions, cookie).message(
                    xid=wire.FIREWALL_XID + 1 + priority
                )
                for table, priority, match, actions, *_ in islice(entries, _FLOWS_PER_BATCH)
            )
            if not batch:
                return
            yield cookie, batch

    def has_rule_at(self, priority: int) -> bool:
        """Return whether flows of this priority come from a policy rule or the policy's default.

        Higher priorities are used for connection tracking.
        """
        return priority <= 2 * len(self.policy.rules)

    def describe(self, priority: int) -> str:
        """Return text for the log that names the rule whose flows have this priority.

        An example is 'rule 2 "web" (line 9): allow'.
        """
        if not self.has_rule_at(priority):
            return "connection tracking"
        rule, is_guard = rule_at(self.policy, priority)
        if rule is None:
            return f"the default: {verb(self.policy.default_allow)}"
        return f"{rule.label}: {'deny hidden headers' if is_guard else verb(rule.allow)}"


def _entries(flow: Flow, side: Side) -> list[Entry]:
    if flow.subject is Subject.OPENER:
        return [tracking.opener_entry(flow, side)]
    if flow.subject is Subject.ANSWER:
        answers = tracking.answer_matches(flow.priority)
        return [Entry(side.frames, flow.priority, match, _ALLOW) for match in answers]
    match = matches.of_frame(flow.match, flow.fragments)
    if flow.stateful:
        match += tracking.NOT_MIDSTREAM
    return [Entry(side.frames, flow.priority, match, _ALLOW if flow.allow else b"")]
