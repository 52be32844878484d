"""Builds the OpenFlow messages that set up the firewall's tables, and start and stop traffic.

The "gate" is the only flow in table 0, which every frame meets first. When open, it sends frames to
the policy's tables. When shut, it drops them. `tables.py` lists all the tables.
"""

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
    """Return the OpenFlow messages that initialise a newly connected switch.

    They delete all its flows, make it drop every frame until a policy is loaded, and ask it to
    report the flows that anyone else changes.
    """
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
    """Return the messages that clear the firewall's tables and add their fixed flows.

    The fixed flows are those that do not depend on the policy. `zone` is the conntrack zone that
    keeps this switch's connections apart from those of other switches on the machine.
    """
    flows = (entry._replace(match=wire.ETHERNET + entry.match) for entry in _fixed_flows(zone))
    return b"".join([*map(clear, FIREWALL_TABLES), *(entry.message() for entry in flows)])


def open_gate(side: Side) -> bytes:
    """Return the flow-mod that makes table 0 send all frames to the policy tables `side`.

    This one message puts a newly loaded policy in force.
    """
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
    """Return the messages that replace table 0's flows with one that drops every frame.

    They work on any OpenFlow switch. The delete comes first, as a switch may refuse to add a flow.
    """
    return clear(GATE_TABLE) + wire.match_all(GATE_TABLE, wire.ADD, TOP_PRIORITY)


def clear(table: int) -> bytes:
    """Return the message that deletes all of a table's flows."""
    return wire.match_all(table, wire.DELETE)


def output_if_allowed(port: int) -> bytes:
    """Return actions that check a frame against the policy, and output it to `port` if allowed.

    They replace a plain output action where a forwarding component has rewritten the frame.
    """
    return nicira.load(WAY_OUT, port) + _judge_and_leave()


def output_to_field_if_allowed(header: int, first_bit: int, bits: int) -> bytes:
    """Return actions that output a frame, if the policy allows it, to a port stored in a field.

    The port's number is `bits` bits, from `first_bit` on, of the field whose `Field.header` is
    `header`.
    """
    port = nicira.move(header, min(bits, 16), WAY_OUT, from_bit=first_bit)
    return nicira.load(WAY_OUT, 0) + port + _judge_and_leave()


def _judge_and_leave() -> bytes:
    # A frame with new addresses belongs to another connection, to which the replies come back.
    return nicira.untrack() + nicira.load(STAGE, LEAVING) + nicira.resubmit(GATE_TABLE)


def _fixed_flows(zone: int) -> Iterator[Entry]:
    """Yield the flows of the firewall's tables that are the same for every policy."""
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
