"""OpenFlow 1.0 and Open vSwitch's Nicira extensions, as bytes.

POX's message classes are too slow for a large policy, and fail on some replies.
"""

import struct
from collections import Counter
from collections.abc import Iterator

from .policy.flows import Flow
from .policy.model import SCTP, TCP, UDP

ERROR, ECHO_REQUEST, ECHO_REPLY, VENDOR, SET_CONFIG = 1, 2, 3, 4, 9
PACKET_OUT, FLOW_MOD, STATS_REQUEST, STATS_REPLY, BARRIER, BARRIER_REPLY = 13, 14, 16, 17, 18, 19
ADD, DELETE, DELETE_STRICT = 0, 3, 4
NICIRA, NX_FLOW_MOD, NX_TABLE_IDS = 0x2320, 13, 15
PORT_TABLE, PORT_CONTROLLER = 0xFFF9, 0xFFFD
MATCH_FIRST_FRAGMENTS = 3  # By default a switch reads the ports of every fragment as 0.
ALL_TABLES = 0xFF

# POX counts its transaction IDs up to 2**31, so the replies above that are the firewall's.
OWN_XID = 1 << 31

# Open vSwitch reads POX's "match all" as "all Ethernet frames". So POX's delete at each connect
# would take a deny flow, and spare a gate and a default that match every packet: a leak.
# Every flow that we add is therefore for Ethernet only.
_EVERY_PACKET = (1 << 22) - 1
_EVERY_ETHERNET_FRAME = LINK_WILDCARDS = 0b11111 | 1 << 20
_ETHERNET = 0

_PORT_FIELDS = {TCP: (0, 9), UDP: (0, 11), SCTP: (0x8000, 17)}  # class and number of the source
_ERROR_TYPES = {1: "bad request", 2: "bad action", 3: "flow refused"}
_ERRORS = {
    (1, 1): "message type not supported",
    (1, 3): "Nicira extensions not supported",
    (1, 4): "Nicira extension not supported",
    (3, 0): "flow table full",
    (3, 2): "flow not permitted",
}


def message(kind: int, body: bytes = b"", xid: int = OWN_XID) -> bytes:
    return struct.pack("!BBHI", 1, kind, 8 + len(body), xid) + body


def split(data: bytes) -> Iterator[bytes]:
    """The messages in a buffer."""
    start = 0
    while start < len(data):
        length = max(8, int.from_bytes(data[start + 2 : start + 4]))
        yield data[start : start + length]
        start += length


def xid_of(data: bytes) -> int:
    return int.from_bytes(data[4:8])


def enable_table_ids() -> bytes:
    """From here on, the high byte of a flow-mod's command is its table."""
    return message(VENDOR, struct.pack("!IIB7x", NICIRA, NX_TABLE_IDS, 1))


def match_first_fragments() -> bytes:
    return message(SET_CONFIG, struct.pack("!HH", MATCH_FIRST_FRAGMENTS, 0xFFFF))


def output(port: int) -> bytes:
    return struct.pack("!HHHH", 0, 8, port, 0xFFFF)


def resubmit(table: int) -> bytes:
    return struct.pack("!HHIHHB3x", 0xFFFF, 16, NICIRA, 14, 0xFFF8, table)


def match_all(table: int, command: int, priority: int = 0, actions: bytes = b"") -> bytes:
    """A flow-mod for every frame. For table 0 it is plain OpenFlow, which any switch takes."""
    wildcards = _EVERY_ETHERNET_FRAME if command == ADD else _EVERY_PACKET
    body = struct.pack(
        "!I36xQBBHHHIHH", wildcards, 0, table, command, 0, 0, priority, 0xFFFFFFFF, 0xFFFF, 0
    )
    return message(FLOW_MOD, body + actions)


def add_flow(table: int, flow: Flow, cookie: int, actions: bytes) -> bytes:
    """The transaction ID repeats the cookie, so that an error tells which flow it is about."""
    match = _match(flow)
    body = struct.pack(
        "!IIQBBHHHIHHH6x",
        NICIRA, NX_FLOW_MOD, cookie, table, ADD, 0, 0, flow.priority, 0xFFFFFFFF, 0xFFFF, 0,
        len(match),
    )  # fmt: skip
    return message(VENDOR, body + match + bytes(-len(match) % 8) + actions, OWN_XID | cookie)


def request_counts(table: int) -> bytes:
    body = struct.pack("!HHII4xHHB3x", 0xFFFF, 0, NICIRA, 0, 0xFFFF, 0, table)
    return message(STATS_REQUEST, body)


def read_counts(reply: bytes, packets_by_cookie: Counter[int]) -> None:
    """Add up one part of the answer to request_counts."""
    start = 24
    while start < len(reply):
        length, cookie, packets = struct.unpack_from("!H22xQQ", reply, start)
        packets_by_cookie[cookie] += packets
        start += max(48, length)


def describe_error(reply: bytes) -> str:
    kind, code = struct.unpack_from("!HH", reply, 8)
    cause = _ERRORS.get((kind, code)) or _ERROR_TYPES.get(kind, "refused")
    return f"{cause} (OpenFlow error {kind}, code {code})"


def _match(flow: Flow) -> bytes:
    """In Nicira's format, where each field follows those that it depends on."""
    match = flow.match
    fields = [
        _field(0x8000, 44, 4, _ETHERNET),
        _field(0, 0, 2, match.in_port),
        _field(0, 1, 6, match.dst_mac),
        _field(0, 2, 6, match.src_mac),
        _field(0, 3, 2, match.ethertype),
        _field(0, 6, 1, match.protocol),
        _field(0, 7, 4, match.src_ip),
        _field(0, 8, 4, match.dst_ip),
    ]
    if flow.fragments:
        fields.append(struct.pack("!HBBBB", 1, 26 << 1 | 1, 2, *flow.fragments.value))
    if match.protocol in _PORT_FIELDS:
        family, source = _PORT_FIELDS[match.protocol]
        fields.append(_field(family, source, 2, match.src_port))
        fields.append(_field(family, source + 1, 2, match.dst_port))
    return b"".join(fields)


def _field(family: int, number: int, size: int, wanted: int | range | None) -> bytes:
    if wanted is None:
        return b""
    if isinstance(wanted, int):
        return struct.pack("!HBB", family, number << 1, size) + wanted.to_bytes(size)
    mask = (1 << 8 * size) - len(wanted)
    header = struct.pack("!HBB", family, number << 1 | 1, 2 * size)
    return header + wanted.start.to_bytes(size) + mask.to_bytes(size)
