"""Tells the hosts' frames from the frames that POX components create.

The policy applies only to hosts' frames. A component that explores the network must also get its
"probes" back under any policy: the LLDP frames that it sent, and replies to its ARP requests.
"""

from collections import OrderedDict
from collections.abc import Hashable

from .policy.protocols import ARP, IPV4, IPV6, LLDP, VLAN_TAGS

_REMEMBERED = 50_000
_ARP_REQUEST = b"\0\1"


class Origins:
    """Remembers recent packet-ins and packet-outs, to tell who created a frame."""

    def __init__(self) -> None:
        self._facts: OrderedDict[Hashable, None] = OrderedDict()

    def passed_policy(self, frame: bytes) -> None:
        """Record that a host's frame passed the policy and is being given to POX's components."""
        self._note("passed", hash(frame))
        self._note("host", frame[6:12])
        if packet := _packet_identity(frame):
            self._note("packet", packet)

    def admits_as_probe(self, frame: bytes) -> bool:
        """Return whether a packet-in is discovery traffic that POX must get under any policy.

        That is an LLDP frame that a component sent, or a reply to a component's ARP request.
        """
        is_reply = _ethertype(frame) == ARP and self._knows("asker", frame[:6])
        if is_reply and not self._knows("host", frame[:6]):
            self._note("unjudged", hash(frame))
            return True
        return self._knows("probe", hash(frame))

    def must_judge(self, frame: bytes) -> bool:
        """Return whether the frame in a packet-out must be checked against the policy.

        A host's frame must be, if a component has rewritten it or it has not been checked yet. A
        frame that the component created need not be. If that frame is LLDP or an ARP request, it is
        recorded, so that `admits_as_probe` recognises what comes back.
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
    """Return bytes that identify an IP packet even after routing or NAT, or None if not IP."""
    if _ethertype(frame) in VLAN_TAGS:
        frame = frame[4:]
    if _ethertype(frame) == IPV4:
        return frame[16:20] + frame[23:24]  # length, ID and protocol
    return frame[15:21] if _ethertype(frame) == IPV6 else None  # flow label, length and protocol
