"""Encodes match fields and actions in the format of Open vSwitch's Nicira extensions."""

import struct
from collections.abc import Iterator
from enum import IntFlag
from typing import NamedTuple

from .policy.model import size

VENDOR_ID = 0x2320
OUTPUT, ENQUEUE, VENDOR_ACTION = 0, 11, 0xFFFF
RESUBMIT, RESUBMIT_TABLE, OUTPUT_REGISTER = 1, 14, 15
PORT_IN, PORT_TABLE, PORT_CONTROLLER = 0xFFF8, 0xFFF9, 0xFFFD
_COMMIT, _FORCE = 1, 2  # the flags of the ct action
_NO_TABLE = 0xFF


class Field(NamedTuple):
    """Identifies a packet header field or an Open vSwitch register that flows can match or set."""

    family: int
    number: int
    width: int  # in bytes

    @property
    def header(self) -> int:
        """Return the 32-bit number by which a match or an action names the field."""
        return self.family << 16 | self.number << 9 | self.width

    def equals(self, wanted: int | range | None) -> bytes:
        """Encode a match that requires this field to have a value, or to lie in a range.

        The range must fit one bit mask, as an IP prefix does. None matches anything.
        """
        if wanted is None:
            return b""
        if isinstance(wanted, int):
            return self.header.to_bytes(4) + wanted.to_bytes(self.width)
        values = 1 << 8 * self.width
        return self.masked(wanted.start % values, values - size(wanted))

    def masked(self, value: int, mask: int) -> bytes:
        """Encode a match on the bits of `value` that are set in `mask`."""
        if not mask:
            return b""
        header = self.header + (1 << 8) + self.width
        return header.to_bytes(4) + value.to_bytes(self.width) + mask.to_bytes(self.width)

    def bit(self, place: int, is_set: bool) -> bytes:
        """Encode a match on one bit of the field. Bit 0 is the lowest."""
        return self.masked(is_set << place, 1 << place)


PACKET_TYPE, COOKIE = Field(0x8000, 44, 4), Field(1, 30, 8)
IN_PORT, DST_MAC, SRC_MAC = Field(0, 0, 2), Field(0, 1, 6), Field(0, 2, 6)
ETHERTYPE, VLAN_TCI, ARP_OPERATION = Field(0, 3, 2), Field(0, 4, 2), Field(0, 15, 2)
PROTOCOL, FRAGMENT, TCP_FLAGS = Field(0, 6, 1), Field(1, 26, 1), Field(1, 34, 2)
CT_STATE, CT_LABEL, CT_PROTOCOL = Field(1, 105, 4), Field(1, 108, 16), Field(1, 119, 1)
CT_ZONE, PACKET_MARK = Field(1, 106, 2), Field(1, 33, 4)


class State(IntFlag):
    """Names the bits of CT_STATE, in which the connection tracker describes a frame."""

    NEW = 1
    RELATED = 4
    REPLY = 8
    INVALID = 16
    TRACKED = 32


def register(number: int) -> Field:
    """Return the Field for one of Open vSwitch's sixteen 32-bit registers.

    A register is scratch space that stays with a frame from table to table.
    """
    return Field(1, number, 4)


def wide_register(number: int) -> Field:
    """Return a 128-bit register, which overlays the four registers from 4 * number on."""
    return Field(1, 111 + number, 16)


def in_state(has: int = 0, lacks: int = 0) -> bytes:
    """Encode a match on connection-tracking state: the bits `has` set, and `lacks` clear."""
    return CT_STATE.masked(has, has | lacks)


def split_actions(actions: bytes) -> Iterator[bytes]:
    """Yield each action in a flow's encoded list of actions."""
    while actions:
        length = max(8, int.from_bytes(actions[2:4]))
        yield actions[:length]
        actions = actions[length:]


def output(port: int) -> bytes:
    """Encode the action that sends a frame out of a port."""
    return struct.pack("!HHHH", OUTPUT, 8, port, 0xFFFF)


def output_to(field: Field) -> bytes:
    """Encode the action that outputs a frame to the port whose number is stored in `field`."""
    return _action(OUTPUT_REGISTER, struct.pack("!HIH", 15, field.header, 0xFFFF))


def to_controller_as_miss() -> bytes:
    """Encode the action that copies a frame to the controller, as if no flow had matched it."""
    return _action(20, struct.pack("!HHBx", 0xFFFF, 0, 0))


def in_queue(queue: int, actions: bytes) -> bytes:
    """Wrap encoded actions so that their output goes into one of the port's queues."""
    return _action(4, struct.pack("!2xI", queue)) + actions + _action(5, b"")


def resubmit(table: int) -> bytes:
    """Encode the action that runs a frame through another flow table, like a subroutine call."""
    return _action(RESUBMIT_TABLE, struct.pack("!HB", PORT_IN, table))


def load(field: Field, value: int, first_bit: int = 0, bits: int | None = None) -> bytes:
    """Encode the action that writes a value into a field, or into some of the field's bits."""
    place = first_bit << 6 | (bits or 8 * field.width) - 1
    return _action(7, struct.pack("!HIQ", place, field.header, value))


def move(source: int, bits: int, target: Field, to_bit: int = 0, from_bit: int = 0) -> bytes:
    """Encode the action that copies `bits` bits from one field or register to another.

    `source` is the `Field.header` of the field to read. The copy starts at `from_bit` there, and at
    `to_bit` in `target`.
    """
    return _action(6, struct.pack("!HHHII", bits, from_bit, to_bit, source, target.header))


def push(field: Field) -> bytes:
    """Encode the action that saves a field's value on Open vSwitch's per-packet stack."""
    return _action(27, struct.pack("!HIH", 0, field.header, 8 * field.width))


def pop(field: Field) -> bytes:
    """Encode the action that pops a value from Open vSwitch's per-packet stack into a field."""
    return _action(28, struct.pack("!HIH", 0, field.header, 8 * field.width))


def track(
    zone: int, table: int = _NO_TABLE, on_commit: bytes = b"", turn_round: bool = False
) -> bytes:
    """Encode the `ct` action, which sends a frame through the connection tracker.

    `zone` selects a separate table of connections, and the frame then continues in the flow table
    `table`. If `on_commit` holds actions, the tracker also records the connection and runs them.
    `turn_round` replaces a recorded connection in which this frame is a reply with one that the
    frame opens.
    """
    flags = _COMMIT if on_commit else 0
    if turn_round:
        flags |= _FORCE
    return _action(35, struct.pack("!HIHB5x", flags, 0, zone, table) + on_commit)


def untrack() -> bytes:
    """Encode the `ct_clear` action, which resets a frame's connection-tracking state."""
    return _action(43, b"")


def _action(subtype: int, body: bytes) -> bytes:
    body += bytes(-(10 + len(body)) % 8)
    return struct.pack("!HHIH", VENDOR_ACTION, 10 + len(body), VENDOR_ID, subtype) + body
