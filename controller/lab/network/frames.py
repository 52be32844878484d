"""Builds raw Ethernet test frames that no host will answer.

An answer would be traffic in the other direction, which would disturb the test. So ARP is a reply
unless it is broadcast, and transport checksums are wrong, which a switch does not look at.
"""

import struct
from typing import NamedTuple

from ...policy.decide import Packet, Shape
from ...policy.protocols import ARP, ECHO_REPLY, IPV4, IPV6, IPV6_BIT, SCTP, TCP, UDP

BROADCAST = 2**48 - 1

_IPV6_FRAGMENT, _IPV6_OPTIONS = 44, 60
_WRONG_CHECKSUM = 0xBAD
_IPV4_FRAGMENTS = {
    Shape.FIRST_FRAGMENT: 0x2000,
    Shape.TINY_FRAGMENT: 0x2000,
    Shape.LATER_FRAGMENT: 100,
}


class Probe(NamedTuple):
    """Describes a raw test frame to send from one host, and to watch for at another."""

    source: str
    destination: str
    kind: str
    packet: Packet
    tags: tuple[int, ...] = ()  # the EtherTypes of its VLAN tags


def build_frame(packet: Packet, payload: bytes = b"", tags: tuple[int, ...] = ()) -> bytes:
    """Return the bytes of an Ethernet frame with a packet's headers, ending in `payload`.

    `tags` holds the EtherType of each VLAN tag to add. A field that the packet lacks is zero.
    """
    header = _bytes(packet.dst_mac, 6) + _bytes(packet.src_mac, 6)
    header += b"".join(struct.pack("!HH", tag, packet.vlan or 0) for tag in tags)
    header += _bytes(packet.ethertype, 2)
    builders = {IPV4: _ipv4, IPV6: _ipv6, ARP: _arp}
    if packet.ethertype in builders:
        return header + builders[packet.ethertype](packet, payload)
    return header + bytes(46) + payload


def _bytes(value: int | None, size: int) -> bytes:
    return (value or 0).to_bytes(size)


def _arp(packet: Packet, payload: bytes) -> bytes:
    is_request = packet.dst_mac == BROADCAST
    sender = _bytes(packet.src_mac, 6) + _bytes(packet.src_ip, 4)
    target = _bytes(0 if is_request else packet.dst_mac, 6) + _bytes(packet.dst_ip, 4)
    return struct.pack("!HHBBH", 1, IPV4, 6, 4, 1 if is_request else 2) + sender + target + payload


def _ipv4(packet: Packet, payload: bytes) -> bytes:
    body, trailer = _transport(packet, payload)
    fragment = _IPV4_FRAGMENTS.get(packet.shape, 0)
    header = struct.pack("!BxHHHBB", 0x45, 20 + len(body), 1, fragment, 64, packet.protocol or 0)
    addresses = _bytes(packet.src_ip, 4) + _bytes(packet.dst_ip, 4)
    checksum = -int.from_bytes(header + addresses) % 0xFFFF
    return header + checksum.to_bytes(2) + addresses + body + trailer


def _ipv6(packet: Packet, payload: bytes) -> bytes:
    body, trailer = _transport(packet, payload)
    protocol = packet.protocol or 0
    if packet.shape is Shape.CUT_IPV6:  # options that claim 16 bytes and have 8
        body, trailer, protocol = struct.pack("!BB6x", protocol, 1), payload, _IPV6_OPTIONS
    if packet.shape not in (Shape.WHOLE, Shape.STACKED_VLANS):
        position = 100 << 3 if packet.shape is Shape.LATER_FRAGMENT else 1
        body, protocol = struct.pack("!BxHI", protocol, position, 1) + body, _IPV6_FRAGMENT
    header = struct.pack("!IHBB", 6 << 28, len(body), protocol, 64)
    for address in (packet.src_ip, packet.dst_ip):
        header += _bytes((address or 0) % IPV6_BIT, 16)
    return header + body + trailer


def _transport(packet: Packet, payload: bytes) -> tuple[bytes, bytes]:
    """Build a packet's transport header and payload, and return (IP body, Ethernet padding).

    A tiny fragment ends inside its transport header, so its payload goes in the padding.
    """
    protocol = packet.protocol or 0
    ports = _bytes(packet.src_port, 2) + _bytes(packet.dst_port, 2)
    if packet.shape is Shape.TINY_FRAGMENT:
        cut_headers = {TCP: ports + bytes(4), SCTP: ports + bytes(4), UDP: ports}
        return cut_headers.get(protocol, b""), payload
    if packet.protocol == TCP:
        header = ports + struct.pack("!8xBBHH2x", 5 << 4, 0x02, 1024, _WRONG_CHECKSUM)
    elif packet.protocol == UDP:
        header = ports + struct.pack("!HH", 8 + len(payload), _WRONG_CHECKSUM)
    elif packet.protocol == SCTP:
        header = ports + bytes(8)
    else:
        kind = ECHO_REPLY.get(protocol, 0) if packet.icmp_type is None else packet.icmp_type
        header = struct.pack("!BxH4x", kind, _WRONG_CHECKSUM)
    return header + payload, b""
