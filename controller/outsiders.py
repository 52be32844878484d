"""Reacts to flows that someone other than the controller adds, modifies or deletes."""

import logging

from . import pipeline, steering, wire
from .tables import FIREWALL_TABLES, FORWARDING_TABLE, GATE_TABLE, TOP_PRIORITY
from .wire import Entry

log = logging.getLogger("misc.firewall")

_REFUSAL_IS_HARMLESS = 0  # a transaction ID that leaves an error to POX


def harms_firewall(flow: Entry) -> bool:
    """Return whether a change to this flow means that the policy must be loaded again."""
    is_as_high_as_gate = (flow.table, flow.priority) == (GATE_TABLE, TOP_PRIORITY)
    return is_as_high_as_gate or flow.table in FIREWALL_TABLES


class Outsiders:
    """Moves flows added by hand behind the policy, and restores the forwarder's after a wipe."""

    def __init__(self, switch: str) -> None:
        self._switch = switch
        self._added: set[tuple[int, int, bytes]] = set()
        self._tables_in_use: set[int] = set()

    def answer(self, event: int, flow: Entry, during_repair: bool) -> bytes:
        """Return the messages to send to the switch after someone has changed a flow.

        Repairing the firewall's tables is left to the Switch.
        """
        if flow.table > FORWARDING_TABLE or (event, flow.table) == (wire.MODIFIED, GATE_TABLE):
            return b""
        if event == wire.DELETED:
            return self._deleted(flow, during_repair)
        judging = flow._replace(
            table=flow.table or FORWARDING_TABLE, actions=steering.judging_rewrites(flow.actions)
        )
        if event == wire.ADDED:
            self._added.add(judging[:3])
            self._announce(flow)
        answer = judging.message(xid=_REFUSAL_IS_HARMLESS) if judging != flow else b""
        if flow.table == GATE_TABLE and not harms_firewall(flow):
            for match in {flow.match, wire.ETHERNET + flow.match.removeprefix(wire.ETHERNET)}:
                removal = Entry(GATE_TABLE, flow.priority, match)
                answer += removal.message(wire.DELETE_STRICT, _REFUSAL_IS_HARMLESS)
        return answer

    def _deleted(self, flow: Entry, during_repair: bool) -> bytes:
        if flow[:3] in self._added:
            self._added.remove(flow[:3])
            if flow.priority or flow.match not in (b"", wire.ETHERNET):
                return b""
            return pipeline.TO_CONTROLLER.message()  # The deleted flow had replaced this one.
        if flow.cookie == pipeline.TO_CONTROLLER.cookie:
            if not during_repair:
                log.warning("%s lost its flow to the controller; restoring it", self._switch)
            return pipeline.TO_CONTROLLER.message()
        # A hub sends its flow only once, when the switch connects.
        is_permanent = not (flow.idle_timeout or flow.hard_timeout)
        if during_repair and is_permanent and flow.table != GATE_TABLE:
            return flow.message(xid=_REFUSAL_IS_HARMLESS)
        return b""

    def _announce(self, flow: Entry) -> None:
        if flow.table in (GATE_TABLE, FORWARDING_TABLE):
            log.info(
                "%s got a flow of priority %d from someone else. It works in table %d: on the "
                "frames that the policy allows, unless a flow there has its priority or a higher",
                *(self._switch, flow.priority, FORWARDING_TABLE),
            )
        elif flow.table not in self._tables_in_use:
            self._tables_in_use.add(flow.table)
            log.info(
                "%s got a flow for table %d, which frames reach only by way of table %d",
                *(self._switch, flow.table, FORWARDING_TABLE),
            )
