"""The messages that set up the firewall's tables on a switch, and that open and shut its gate."""

import random
from collections.abc import Iterator

from . import nicira, tracking, wire
from .policy.protocols import ARP, LLDP
from .tables import (
    ALLOWED_TABLE,
    ENTERING,
    FINDINGS,
    FIREWALL_TABLES,
    FORWARDING_TABLE,
    FRESH,
    GATE_TABLE,
    LEAVING,
    PROBE_TABLE,
    STAGE,
    TOP_PRIORITY,
    WAY_OUT,
    Side,
)
from .wire import Entry

_ARP_REPLY = 2

TO_CONTROLLER = Entry(
    FORWARDING_TABLE, 0, wire.ETHERNET, nicira.output(nicira.PORT_CONTROLLER), cookie=0xF1 << 56
)


def prepare() -> bytes:
    """Return the messages that empty a switch that has just connected, and shut its gate."""
    return b"".join(
        [
            wire.enable_table_ids(),
            clear(wire.ALL_TABLES),
            wire.match_all(GATE_TABLE, wire.ADD, TOP_PRIORITY),
            wire.match_first_fragments(),
            TO_CONTROLLER.message(),
            wire.request_changes(),
        ]
    )


def reset_firewall_tables(zone: int) -> bytes:
    """Return the messages that leave the firewall's tables with only the flows of every policy.

    The tracker's `zone` keeps this switch's connections apart from other switches' on the machine.
    """
    flows = (entry._replace(match=wire.ETHERNET + entry.match) for entry in _fixed_flows(zone))
    return b"".join([*map(clear, FIREWALL_TABLES), *(entry.message() for entry in flows)])


def open_gate(side: Side) -> bytes:
    """Return the OpenFlow message that switches traffic to one of the two sets of policy tables."""
    # Each new gate reads other bits of the packet's mark, which makes the switch delete the flows
    # that it has cached under the last policy. It would otherwise modify them, and before version
    # 3.1.3 it may modify the wrong one, which leaves an old verdict in force.
    bits = random.sample(range(32), 16)
    actions = b"".join(
        nicira.move(nicira.PACKET_MARK.header, 1, FINDINGS, from_bit=b) for b in bits
    )
    actions += (
        tracking.FORGET_FINDINGS + nicira.resubmit(PROBE_TABLE) + nicira.resubmit(side.frames)
    )
    return wire.match_all(GATE_TABLE, wire.ADD, TOP_PRIORITY, actions)


def shut_gate() -> bytes:
    """Return the messages that make any OpenFlow switch drop every frame.

    The delete comes first, as a switch may refuse to add a flow.
    """
    return clear(GATE_TABLE) + wire.match_all(GATE_TABLE, wire.ADD, TOP_PRIORITY)


def clear(table: int) -> bytes:
    """Return the message that deletes all of a table's flows."""
    return wire.match_all(table, wire.DELETE)


def output_if_allowed(port: int) -> bytes:
    """Return the actions that judge a rewritten frame, and send it out of a port if it passes."""
    return nicira.load(WAY_OUT, port) + _judge_and_leave()


def output_to_field_if_allowed(header: int, first_bit: int, bits: int) -> bytes:
    """Return the actions of `output_if_allowed`, for the port that some bits of a field hold."""
    port = nicira.move(header, min(bits, 16), WAY_OUT, from_bit=first_bit)
    return nicira.load(WAY_OUT, 0) + port + _judge_and_leave()


def _judge_and_leave() -> bytes:
    # A frame with new addresses belongs to another connection, to which the replies come back.
    return nicira.untrack() + nicira.load(STAGE, LEAVING) + nicira.resubmit(GATE_TABLE)


def _fixed_flows(zone: int) -> Iterator[Entry]:
    for way, onward in (
        (ENTERING, nicira.resubmit(FORWARDING_TABLE)),
        (LEAVING, nicira.output_to(WAY_OUT)),
    ):
        yield Entry(ALLOWED_TABLE, 0, STAGE.masked(way, LEAVING), onward)
        yield from tracking.recording_flows(zone, way, onward)
    yield from tracking.examining_flows()
    arp_reply = nicira.ETHERTYPE.equals(ARP) + nicira.ARP_OPERATION.equals(_ARP_REPLY)
    for probe in (nicira.ETHERTYPE.equals(LLDP), arp_reply):
        yield Entry(PROBE_TABLE, 1, probe + STAGE.equals(FRESH), nicira.to_controller_as_miss())
