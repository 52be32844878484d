"""Defines Check, which compares the policy's verdict on a test packet with whether it arrived."""

from typing import NamedTuple

from ...policy.decide import Packet
from ...policy.protocols import ARP, ECHO_REPLY, ECHO_REQUEST, IPV4, IPV6
from ...policy.values import PROTOCOLS, show_ip
from ..network.layout import Host
from .expectations import Expected
from .trials import CLIENT_PORTS

_PROTOCOL_NAMES = {number: name.upper().replace("V6", "v6") for name, number in PROTOCOLS.items()}


class Check(NamedTuple):
    """Records one test packet, whether the policy allows it, and whether it arrived."""

    source: Host
    destination: Host
    packet: Packet
    expected: Expected
    arrived: bool
    is_reply: bool = False
    is_required: bool = True  # whether it is a fault to drop the packet if it is allowed
    disguise: str = ""  # how the packet differs from an ordinary one, such as "in a VLAN"

    @property
    def leaked(self) -> bool:
        """Return whether the packet arrived though the policy denies it."""
        return self.arrived and not self.expected.allow

    @property
    def blocked(self) -> bool:
        """Return whether the packet was lost though the policy allows it and it must arrive."""
        return self.expected.allow and self.is_required and not self.arrived

    @property
    def is_fault(self) -> bool:
        """Return whether the packet arrived though denied, or was lost though it must arrive."""
        return self.leaked or self.blocked

    @property
    def pair(self) -> tuple[str, str]:
        """Return the names of the packet's source host and destination host."""
        return self.source.name, self.destination.name

    @property
    def kind(self) -> str:
        """Return a short description of the packet for reports, such as "TCP to port 80"."""
        packet = self.packet
        words = ["IPv6", _name(packet)] if packet.ethertype == IPV6 else [_name(packet)]
        if self.is_reply:
            words.append("reply")
        if source := self._unusual(self.source, packet.src_ip, packet.src_port):
            words += ["from", *source]
        if destination := self._unusual(self.destination, packet.dst_ip, packet.dst_port):
            words += ["to", *destination]
        if self.disguise or packet.vlan:
            words.append(self.disguise or f"in VLAN {packet.vlan}")
        return " ".join(words)

    def _unusual(self, host: Host, address: int | None, port: int | None) -> list[str]:
        """Return the words that name one end's IP address and port in a report, if they matter.

        The host's main address and an arbitrary client port are left out.
        """
        words = []
        if self.packet.ethertype == IPV4 and address != host.ip:
            words.append(show_ip(address or 0))
        if port is not None and port not in CLIENT_PORTS:
            words.append(f"port {port}")
        return words


def _name(packet: Packet) -> str:
    if packet.ethertype == ARP:
        return "ARP"
    if packet.protocol is None:
        return f"EtherType {packet.ethertype:#06x}"
    name = _PROTOCOL_NAMES.get(packet.protocol, f"protocol {packet.protocol}")
    if packet.icmp_type is None:
        return name
    is_ping = packet.icmp_type in (ECHO_REQUEST[packet.protocol], ECHO_REPLY[packet.protocol])
    return "ping" if is_ping else f"{name} type {packet.icmp_type}"
