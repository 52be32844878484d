"""Tells whether a frame that a POX component sends came from a host or from the component."""

from collections import OrderedDict
from collections.abc import Hashable

from .policy.protocols import ARP, IPV4, IPV6, LLDP, VLAN_TAGS

_REMEMBERED = 50_000
_ARP_REQUEST = b"\0\1"


class Origins:
    """Remembers the latest frames that components have received, and the probes that they sent."""

    def __init__(self) -> None:
        self._facts: OrderedDict[Hashable, None] = OrderedDict()

    def passed_policy(self, frame: bytes) -> None:
        """Remember a host's frame that the policy allowed, on its way to the components."""
        self._note("passed", hash(frame))
        self._note("host", frame[6:12])
        if packet := _packet_identity(frame):
            self._note("packet", packet)

    def admits_as_probe(self, frame: bytes) -> bool:
        """Return whether a frame is a component's LLDP probe, or answers its ARP request."""
        is_reply = _ethertype(frame) == ARP and self._knows("asker", frame[:6])
        if is_reply and not self._knows("host", frame[:6]):
            self._note("unjudged", hash(frame))
            return True
        return self._knows("probe", hash(frame))

    def must_judge(self, frame: bytes) -> bool:
        """Return whether a frame that a component sends must still meet the policy.

        It must if it is a host's frame that the component has rewritten, or that no rule has seen.
        A frame that the component made up is remembered if it may be a probe.
        """
        if self._knows("unjudged", hash(frame)):
            return True
        if self._knows("passed", hash(frame)):
            return False
        if _ethertype(frame) == LLDP:
            self._note("probe", hash(frame))
        elif _ethertype(frame) == ARP and frame[20:22] == _ARP_REQUEST:
            self._note("asker", frame[6:12])
        return self._knows("packet", _packet_identity(frame))

    def _knows(self, *fact: Hashable) -> bool:
        return fact in self._facts

    def _note(self, *fact: Hashable) -> None:
        self._facts[fact] = None
        self._facts.move_to_end(fact)
        if len(self._facts) > _REMEMBERED:
            self._facts.popitem(last=False)


def _ethertype(frame: bytes) -> int:
    return int.from_bytes(frame[12:14])


def _packet_identity(frame: bytes) -> bytes | None:
    """Return the bytes of an IP header that no router or address translator changes."""
    if _ethertype(frame) in VLAN_TAGS:
        frame = frame[4:]
    if _ethertype(frame) == IPV4:
        return frame[16:20] + frame[23:24]  # length, ID and protocol
    return frame[15:21] if _ethertype(frame) == IPV6 else None  # flow label, length and protocol
