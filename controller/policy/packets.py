"""Builds the packet that the flags of `firewall.explain` describe. A bad flag raises ValueError."""

from collections.abc import Mapping
from typing import Any

from .decide import Packet, Shape
from .model import size
from .names import NO_NAMES, Names
from .protocols import ARP, ECHO_REPLY, ICMP, ICMPV6, IPV4, IPV6, PROTOCOLS_WITH_PORTS
from .rules import expand
from .values import ICMP_TYPES, quote

_ADDRESSES = ("src_ip", "dst_ip")


def parse_packet(written: Mapping[str, str], shape: str, names: Names = NO_NAMES) -> Packet:
    """Build a Packet from fields given as text, such as {"protocol": "tcp", "dst_port": "80"}.

    `shape` is the value of a Shape, such as "whole". Raises ValueError if the fields contradict
    each other, or describe more than one packet.
    """
    choices = {field: names.values(field, text) for field, text in written.items()}
    if choices.get("ethertype") == [ARP]:  # ARP has IP addresses, but no rule reads them.
        choices = {field: choices[field] for field in choices.keys() - set(_ADDRESSES)}
    matches = expand(choices)  # This refuses fields that clash.
    # The packet is IPv4, unless a field says otherwise.
    version = IPV6 if choices.get("protocol") == [ICMPV6] else IPV4
    matches = [match for match in matches if match.ethertype == version] or matches

    fields: dict[str, Any] = {}
    for field, value in matches[0]._asdict().items():
        several = any(getattr(match, field) != value for match in matches)
        if several or (isinstance(value, range) and size(value) > 1):
            raise ValueError(
                f"{field} {quote(written[field])} covers several values; give a single value"
            )
        if value is not None:
            fields[field] = value.start if isinstance(value, range) else value
    # A host's name gives its MAC address too.
    for side in ("src", "dst"):
        hosts = names.hosts.get(written.get(f"{side}_ip", "").strip().lower(), ())
        if len(hosts) == 1 and len(hosts[0].macs) == 1:
            fields.setdefault(f"{side}_mac", hosts[0].macs[0])
    return _with_shape(Packet(**fields), shape)


def in_state(packet: Packet, state: str) -> tuple[Packet, Packet | None]:
    """Apply `firewall.explain --state` to a packet, and return (packet, opener).

    The opener is the first packet of the connection. For "new" it is None. For "reply" it is the
    packet reversed. For "related" it is the same, but the packet to judge becomes an ICMP
    "unreachable" error.
    """
    state = state.lower()
    if state == "new":
        return packet, None
    if state not in ("reply", "related"):
        raise ValueError(f"state {quote(state)} is not new, reply or related")
    if packet.protocol is None or packet.shape is not Shape.WHOLE:
        raise ValueError(f"the state {state} needs a whole packet with a protocol")
    if packet.protocol in (ICMP, ICMPV6):
        if packet.icmp_type not in (None, ECHO_REPLY[packet.protocol]):
            raise ValueError(
                "with this --state, describe the reply: give --icmp-type echo-reply, or omit it"
            )
        packet = packet._replace(icmp_type=ECHO_REPLY[packet.protocol])
    if state == "reply":
        return packet, packet.turned()
    is_ipv6 = packet.ethertype == IPV6
    in_ipv4, in_ipv6 = ICMP_TYPES["unreachable"]
    error = packet._replace(
        protocol=ICMPV6 if is_ipv6 else ICMP,
        icmp_type=in_ipv6 if is_ipv6 else in_ipv4,
        src_port=None,
        dst_port=None,
    )
    return error, packet.turned()


def _with_shape(packet: Packet, written: str) -> Packet:
    shapes = {shape.value: shape for shape in Shape}
    shape = shapes.get(written.lower())
    if shape is None:
        raise ValueError(f"shape {quote(written)} is not one of {', '.join(shapes)}")
    is_fragment = shape in (Shape.FIRST_FRAGMENT, Shape.LATER_FRAGMENT)
    if is_fragment and packet.ethertype not in (IPV4, IPV6):
        raise ValueError("a fragment needs an IP address, a protocol or an IP ethertype")
    is_icmpv6 = (packet.ethertype, packet.protocol) == (IPV6, ICMPV6)
    if shape is Shape.TINY_FRAGMENT and not (packet.protocol in PROTOCOLS_WITH_PORTS or is_icmpv6):
        raise ValueError("a tiny fragment needs the protocol tcp, udp, sctp or icmpv6")
    if shape is Shape.CUT_IPV6 and packet.ethertype != IPV6:
        raise ValueError("the shape cut-ipv6 needs the ethertype ipv6")
    return packet._replace(shape=shape)
