"""Match fields and actions, as Open vSwitch's Nicira extensions write them."""

import struct
from collections.abc import Iterator
from enum import IntFlag
from typing import NamedTuple

from .policy.model import size

VENDOR_ID = 0x2320
OUTPUT, ENQUEUE, VENDOR_ACTION = 0, 11, 0xFFFF
RESUBMIT, RESUBMIT_TABLE, OUTPUT_REGISTER = 1, 14, 15
PORT_IN, PORT_TABLE, PORT_CONTROLLER = 0xFFF8, 0xFFF9, 0xFFFD


class Field(NamedTuple):
    family: int
    number: int
    width: int  # in bytes

    @property
    def header(self) -> int:
        return self.family << 16 | self.number << 9 | self.width

    def equals(self, wanted: int | range | None) -> bytes:
        """A range must be an aligned power of two. None matches anything."""
        if wanted is None:
            return b""
        if isinstance(wanted, int):
            return self.header.to_bytes(4) + wanted.to_bytes(self.width)
        values = 1 << 8 * self.width
        return self.masked(wanted.start % values, values - size(wanted))

    def masked(self, value: int, mask: int) -> bytes:
        if not mask:
            return b""
        header = self.header + (1 << 8) + self.width
        return header.to_bytes(4) + value.to_bytes(self.width) + mask.to_bytes(self.width)


PACKET_TYPE, COOKIE = Field(0x8000, 44, 4), Field(1, 30, 8)
IN_PORT, DST_MAC, SRC_MAC = Field(0, 0, 2), Field(0, 1, 6), Field(0, 2, 6)
ETHERTYPE, VLAN_TCI, ARP_OPERATION = Field(0, 3, 2), Field(0, 4, 2), Field(0, 15, 2)
PROTOCOL, FRAGMENT = Field(0, 6, 1), Field(1, 26, 1)
CT_STATE, CT_LABEL, CT_PROTOCOL = Field(1, 105, 4), Field(1, 108, 16), Field(1, 119, 1)


class State(IntFlag):
    """The bits of CT_STATE."""

    NEW = 1
    RELATED = 4
    REPLY = 8
    INVALID = 16
    TRACKED = 32


def register(number: int) -> Field:
    return Field(1, number, 4)


def in_state(has: int = 0, lacks: int = 0) -> bytes:
    return CT_STATE.masked(has, has | lacks)


def split_actions(actions: bytes) -> Iterator[bytes]:
    while actions:
        length = max(8, int.from_bytes(actions[2:4]))
        yield actions[:length]
        actions = actions[length:]


def output(port: int) -> bytes:
    return struct.pack("!HHHH", OUTPUT, 8, port, 0xFFFF)


def output_to(field: Field) -> bytes:
    """To the port that the field's low 16 bits hold."""
    return _action(OUTPUT_REGISTER, struct.pack("!HIH", 15, field.header, 0xFFFF))


def to_controller_as_miss() -> bytes:
    return _action(20, struct.pack("!HHBx", 0xFFFF, 0, 0))


def in_queue(queue: int, actions: bytes) -> bytes:
    return _action(4, struct.pack("!2xI", queue)) + actions + _action(5, b"")


def resubmit(table: int) -> bytes:
    return _action(RESUBMIT_TABLE, struct.pack("!HB", PORT_IN, table))


def load(field: Field, value: int) -> bytes:
    return _action(7, struct.pack("!HIQ", 8 * field.width - 1, field.header, value))


def move(source: int, bits: int, target: Field, to_bit: int = 0, from_bit: int = 0) -> bytes:
    """The source is a field's header."""
    return _action(6, struct.pack("!HHHII", bits, from_bit, to_bit, source, target.header))


def track(zone: int, table: int, on_commit: bytes = b"", turn_round: bool = False) -> bytes:
    """Look the frame's connection up and go on in the table. With actions, also record it."""
    flags = bool(on_commit) | turn_round << 1
    return _action(35, struct.pack("!HIHB5x", flags, 0, zone, table) + on_commit)


def _action(subtype: int, body: bytes) -> bytes:
    body += bytes(-(10 + len(body)) % 8)
    return struct.pack("!HHIH", VENDOR_ACTION, 10 + len(body), VENDOR_ID, subtype) + body
