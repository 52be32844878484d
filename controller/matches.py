"""Encodes a policy's Match objects in Open vSwitch's wire format, the Nicira Extended Match."""

from . import nicira
from .nicira import Field, State
from .policy.flows import Fragments
from .policy.model import Match
from .policy.protocols import ICMPV6, IPV6, SCTP, TCP, UDP

_PORTS = {
    TCP: (Field(0, 9, 2), Field(0, 10, 2)),
    UDP: (Field(0, 11, 2), Field(0, 12, 2)),
    SCTP: (Field(0x8000, 17, 2), Field(0x8000, 18, 2)),
}
_IPV4, _IPV6 = (Field(0, 7, 4), Field(0, 8, 4)), (Field(1, 19, 16), Field(1, 20, 16))
_ICMP_TYPE, _ICMPV6_TYPE = Field(0, 13, 1), Field(1, 21, 1)

_CT_IPV4, _CT_IPV6 = (Field(1, 120, 4), Field(1, 121, 4)), (Field(1, 122, 16), Field(1, 123, 16))
_CT_SRC_PORT, _CT_DST_PORT = Field(1, 124, 2), Field(1, 125, 2)


def of_frame(match: Match, fragments: Fragments | None = None) -> bytes:
    """Encode a Match as bytes that make a flow test the headers of the frame itself.

    `fragments` limits the flow to some kinds of IP fragment. The order of the fields matters: the
    switch wants a prerequisite, such as the EtherType, before the fields that need it.
    """
    source, destination = _IPV6 if match.ethertype == IPV6 else _IPV4
    fields = [
        nicira.IN_PORT.equals(match.in_port),
        nicira.DST_MAC.equals(match.dst_mac),
        nicira.SRC_MAC.equals(match.src_mac),
        nicira.ETHERTYPE.equals(match.ethertype),
        nicira.PROTOCOL.equals(match.protocol),
        source.equals(match.src_ip),
        destination.equals(match.dst_ip),
    ]
    if match.vlan is not None:
        fields.append(nicira.VLAN_TCI.masked(match.vlan.start, (1 << 12) - len(match.vlan)))
    if fragments:
        fields.append(of_fragments(fragments))
    if match.protocol in _PORTS:
        source, destination = _PORTS[match.protocol]
        fields += source.equals(match.src_port), destination.equals(match.dst_port)
    elif match.icmp_type is not None:
        kind = _ICMPV6_TYPE if match.protocol == ICMPV6 else _ICMP_TYPE
        fields.append(kind.equals(match.icmp_type))
    return b"".join(fields)


def of_connection(match: Match, fragments: Fragments | None) -> bytes:
    """Encode a Match as bytes that make a flow test the first packet of a frame's connection.

    The connection tracker supplies that packet's addresses, protocol and ports, so the flow also
    matches replies.
    """
    source, destination = _CT_IPV6 if match.ethertype == IPV6 else _CT_IPV4
    return b"".join(
        [
            nicira.ETHERTYPE.equals(match.ethertype),
            of_fragments(fragments) if fragments else b"",
            nicira.in_state(State.TRACKED, lacks=State.INVALID),
            nicira.CT_PROTOCOL.equals(match.protocol),
            source.equals(match.src_ip),
            destination.equals(match.dst_ip),
            _CT_SRC_PORT.equals(match.src_port if match.icmp_type is None else match.icmp_type),
            _CT_DST_PORT.equals(match.dst_port),
        ]
    )


def of_fragments(which: Fragments) -> bytes:
    """Encode a match on whether a packet is whole, a first fragment or a later fragment."""
    return nicira.FRAGMENT.masked(*which.value)
