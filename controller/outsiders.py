"""Reacts to flows that are changed from outside the controller, as with ovs-ofctl or dpctl."""

import logging

from . import pipeline, steering, wire
from .tables import FIREWALL_TABLES, FORWARDING_TABLE, GATE_TABLE, TOP_PRIORITY
from .wire import Entry

log = logging.getLogger("misc.firewall")

_REFUSAL_IS_HARMLESS = 0  # An error with this transaction ID goes to POX, not the firewall.


def harms_firewall(flow: Entry) -> bool:
    """Return whether an outside change to this flow could break the firewall's tables.

    That holds for any flow in the tables that the firewall reserves, and for a flow of top priority
    in table 0. The policy must then be loaded again.
    """
    is_as_high_as_gate = (flow.table, flow.priority) == (GATE_TABLE, TOP_PRIORITY)
    return is_as_high_as_gate or flow.table in FIREWALL_TABLES


class Outsiders:
    """Handles the flows that someone adds to a switch or deletes by hand, as with ovs-ofctl.

    An added flow is moved to a table that frames reach only after the policy has allowed them. When
    all flows are deleted, the forwarding component's permanent flows are restored.
    """

    def __init__(self, switch: str) -> None:
        self._switch = switch
        self._added: set[tuple[int, int, bytes]] = set()
        self._tables_in_use: set[int] = set()

    def answer(self, event: int, flow: Entry, during_repair: bool) -> bytes:
        """Return the OpenFlow messages that move or restore a flow that was changed by hand.

        `event` is wire.ADDED, DELETED or MODIFIED. `during_repair` says that the firewall's tables
        were damaged too, which the class Switch repairs.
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
                "frames that the policy allows, unless a flow there with the same or a higher "
                "priority matches them",
                *(self._switch, flow.priority, FORWARDING_TABLE),
            )
        elif flow.table not in self._tables_in_use:
            self._tables_in_use.add(flow.table)
            log.info(
                "%s got a flow for table %d, which frames reach only by way of table %d",
                *(self._switch, flow.table, FORWARDING_TABLE),
            )
