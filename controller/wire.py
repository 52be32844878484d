"""Encodes and decodes the messages of OpenFlow 1.0 and of Open vSwitch's Nicira extensions.

POX's message classes are too slow for a large policy, and fail on some replies.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from . import nicira

HELLO, ERROR, ECHO_REQUEST, ECHO_REPLY, VENDOR, SET_CONFIG = 0, 1, 2, 3, 4, 9
PACKET_OUT, FLOW_MOD, STATS_REQUEST, STATS_REPLY, BARRIER, BARRIER_REPLY = 13, 14, 16, 17, 18, 19
ADD, DELETE, DELETE_STRICT = 0, 3, 4
NX_FLOW_MOD, NX_TABLE_IDS, NX_MONITOR_PAUSED, NX_MONITOR_RESUMED = 13, 15, 22, 23
FLOW_COUNTS, TOTAL_COUNT, CHANGES = 0, 1, 2  # Nicira's kinds of statistics
ADDED, DELETED, MODIFIED = 0, 1, 2
MATCH_FIRST_FRAGMENTS = 3  # By default a switch reads the ports of every fragment as 0.
ALL_TABLES = 0xFF

# POX counts its transaction IDs up to 2**31, so the replies above that are the firewall's.
FIREWALL_XID = 1 << 31

# POX deletes "all" flows whenever a switch connects, and Open vSwitch reads that as all Ethernet
# flows. If table 0's flow and the default matched every packet type, they would survive while the
# deny flows were deleted, and traffic would leak. So every flow of the firewall matches Ethernet.
_EVERY_PACKET = (1 << 22) - 1
_EVERY_ETHERNET_FRAME = LINK_WILDCARDS = 0b11111 | 1 << 20
ETHERNET = nicira.PACKET_TYPE.equals(0)

_NICIRA_STATISTICS = struct.pack("!I", nicira.VENDOR_ID)
_ERROR_TYPES = {1: "bad request", 2: "bad action", 3: "flow refused"}
_ERRORS = {
    (1, 1): "message type not supported",
    (1, 3): "Nicira extensions not supported",
    (1, 4): "Nicira extension not supported",
    (3, 0): "flow table full",
    (3, 2): "flow not permitted",
}


class Entry(NamedTuple):
    """Describes one flow-table entry, with its match and actions already encoded as bytes."""

    table: int
    priority: int
    match: bytes
    actions: bytes = b""
    cookie: int = 0
    idle_timeout: int = 0
    hard_timeout: int = 0

    def message(self, command: int = ADD, xid: int = FIREWALL_XID) -> bytes:
        """Encode the flow-mod that adds this flow, or that applies another command to it."""
        body = struct.pack(
            "!IIQBBHHHIHHH6x",
            nicira.VENDOR_ID, NX_FLOW_MOD, self.cookie, self.table, command, self.idle_timeout,
            self.hard_timeout, self.priority, 0xFFFFFFFF, 0xFFFF, 0, len(self.match),
        )  # fmt: skip
        return message(VENDOR, body + _padded(self.match) + self.actions, xid)


def message(kind: int, body: bytes = b"", xid: int = FIREWALL_XID) -> bytes:
    """Encode an OpenFlow message: the header for its kind, and then the body."""
    return struct.pack("!BBHI", 1, kind, 8 + len(body), xid) + body


def split(data: bytes) -> Iterator[bytes]:
    """Yield each OpenFlow message in a buffer."""
    start = 0
    while start < len(data):
        length = max(8, int.from_bytes(data[start + 2 : start + 4]))
        yield data[start : start + length]
        start += length


def xid_of(data: bytes) -> int:
    """Return a message's transaction ID, which its reply repeats."""
    return int.from_bytes(data[4:8])


def nicira_type(data: bytes) -> int | None:
    """Return the subtype of a Nicira message, or None for any other message."""
    is_nicira = data[1] == VENDOR and int.from_bytes(data[8:12]) == nicira.VENDOR_ID
    return int.from_bytes(data[12:16]) if is_nicira else None


def statistics_type(data: bytes) -> int | None:
    """Return which of Nicira's statistics a reply holds, or None for any other message."""
    is_nicira = (data[1], data[8:10], data[12:16]) == (STATS_REPLY, b"\xff\xff", _NICIRA_STATISTICS)
    return int.from_bytes(data[16:20]) if is_nicira else None


def is_for_firewall(data: bytes) -> bool:
    """Return whether a message from a switch is for the firewall, and not for POX.

    The firewall takes replies to its requests, and reports of changed flows. The first 24 bytes of
    the message are enough to tell.
    """
    return (
        (xid_of(data) >= FIREWALL_XID and data[1] != VENDOR)
        or statistics_type(data) == CHANGES
        or nicira_type(data) in (NX_MONITOR_PAUSED, NX_MONITOR_RESUMED)
    )


def enable_table_ids() -> bytes:
    """Encode the message that lets flow-mods name a table, in the high byte of their command."""
    return message(VENDOR, struct.pack("!IIB7x", nicira.VENDOR_ID, NX_TABLE_IDS, 1))


def match_first_fragments() -> bytes:
    """Encode the message that makes a switch read the ports of a datagram's first fragment."""
    return message(SET_CONFIG, struct.pack("!HH", MATCH_FIRST_FRAGMENTS, 0xFFFF))


def match_all(table: int, command: int, priority: int = 0, actions: bytes = b"") -> bytes:
    """Encode a flow-mod with an all-wildcard match, such as one to delete all of a table's flows.

    For table 0 the message is plain OpenFlow 1.0, which any switch accepts.
    """
    wildcards = _EVERY_ETHERNET_FRAME if command == ADD else _EVERY_PACKET
    body = struct.pack(
        "!I36xQBBHHHIHH", wildcards, 0, table, command, 0, 0, priority, 0xFFFFFFFF, 0xFFFF, 0
    )
    return message(FLOW_MOD, body + actions)


def delete_by_cookie(cookie: int) -> bytes:
    """Encode the message that deletes the flows that have a cookie, from every table."""
    return Entry(ALL_TABLES, 0, nicira.COOKIE.equals(cookie)).message(DELETE)


def request_counts(kind: int, table: int, cookie: int) -> bytes:
    """Encode a request for the packet counts of a table's flows that have this cookie.

    `kind` is FLOW_COUNTS for a count for each flow, or TOTAL_COUNT for their sum.
    """
    match = nicira.COOKIE.equals(cookie)
    return _request(kind, struct.pack("!HHB3x", 0xFFFF, len(match), table) + _padded(match))


def read_total_count(reply: bytes) -> int:
    """Return the packet count in a switch's reply to an aggregate flow statistics request."""
    return int.from_bytes(reply[24:32])


def read_flow_counts(reply: bytes) -> Counter[int]:
    """Parse a switch's flow statistics reply into packet counts by flow priority."""
    packets_by_priority: Counter[int] = Counter()
    start = 24
    while start < len(reply):
        length, priority, packets = struct.unpack_from("!H10xH18xQ", reply, start)
        packets_by_priority[priority] += packets
        start += max(48, length)
    return packets_by_priority


def request_changes() -> bytes:
    """Encode a flow monitor request, so that the switch reports flows that others change."""
    return _request(CHANGES, struct.pack("!IHHHB5x", 1, 0b11110, 0xFFFF, 0, ALL_TABLES))


def read_changes(reply: bytes) -> Iterator[tuple[int, Entry]]:
    """Parse a flow monitor report, and yield (ADDED, DELETED or MODIFIED, flow) for each change."""
    start = 24
    while start < len(reply):
        length, event = struct.unpack_from("!HH", reply, start)
        if event in (ADDED, DELETED, MODIFIED):  # Other events are the firewall's changes.
            priority, idle, hard, size, table, cookie = struct.unpack_from(
                "!6xHHHHBxQ", reply, start
            )
            rest = reply[start + 24 : start + length]
            match, actions = rest[:size], rest[size + -size % 8 :]
            yield event, Entry(table, priority, match, actions, cookie, idle, hard)
        start += max(8, length)


def describe_error(reply: bytes) -> str:
    """Return a readable description of an OpenFlow error message from a switch."""
    kind, code = struct.unpack_from("!HH", reply, 8)
    cause = _ERRORS.get((kind, code)) or _ERROR_TYPES.get(kind, "refused")
    return f"{cause} (OpenFlow error {kind}, code {code})"


def _request(kind: int, body: bytes) -> bytes:
    return message(STATS_REQUEST, struct.pack("!HHII4x", 0xFFFF, 0, nicira.VENDOR_ID, kind) + body)


def _padded(match: bytes) -> bytes:
    return match + bytes(-len(match) % 8)
