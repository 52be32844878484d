"""Sends the traffic that tests whether a firewall is hardened.

That is traffic "disguised" in IPv6, VLANs or fragments, and denied frames that are sent while the
switches connect to the controller.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from ...policy.decide import Packet, Shape
from ...policy.protocols import IPV4, TCP, UDP
from ..network.emulation import Network
from ..network.traffic import Traffic
from ..submissions.controllers import Controller
from .checks import Check
from .expectations import Expectations
from .ordinary import as_probe, send_frames
from .trials import in_ipv6

IN_IPV6, IN_VLAN, IN_TWO_VLANS = "", "in a VLAN", "in two VLANs"
IN_FRAGMENT, IN_TINY_FRAGMENT = "in a fragment", "in a tiny fragment"

_SAMPLES_PER_RULE, _MOST_SAMPLES, _MOST_STREAMED = 3, 200, 24
_CONNECTIONS = 3
_VLAN = 5


def send_disguised(
    network: Network, expectations: Expectations, ordinary: Sequence[Check], must_carry: bool
) -> list[Check]:
    """Resend a sample of the tested packets in IPv6, in VLANs and in fragments.

    `ordinary` holds the results for the plain packets. Returns the result for each new frame. If
    `must_carry` is true, dropping an allowed, well-formed frame counts as a failure too.
    """
    checks = []
    for check in _samples(ordinary, allowed=False) + _samples(ordinary, allowed=True):
        for disguise, packet in _disguises(check.packet):
            ends = check.source, check.destination
            expected = expectations.of(*ends, packet)
            plain = expectations.of(*ends, packet._replace(shape=Shape.WHOLE))
            # A firewall may drop what hides its headers, or look deeper; and it need deny IPv6
            # only where that would get round a rule.
            if expected and plain and expected.allow == plain.allow == check.expected.allow:
                is_required = must_carry and packet.shape is Shape.WHOLE and check.arrived
                checks.append(Check(*ends, packet, plain, False, False, is_required, disguise))
    return send_frames(network, [c for c in checks if c.is_required or not c.expected.allow])


def stream_while_connecting(
    network: Network, controller: Controller, expectations: Expectations, ordinary: Sequence[Check]
) -> tuple[int, Counter[Check]]:
    """Restart the controller, and send denied frames while the switches connect to it.

    That is when most firewalls leak. The frames are a sample of the packets in `ordinary` that were
    rightly blocked. Returns how many frames were sent, and how often each packet leaked.
    """
    denied = []
    for check in _samples(ordinary, allowed=False):
        # A raw frame skips the router, and the real packet may have been denied only after it.
        as_frame = expectations.of(check.source, check.destination, check.packet)
        if as_frame and not as_frame.allow and not check.arrived:
            denied.append(check)
    denied = denied[:: len(denied) // _MOST_STREAMED + 1]
    if not denied:
        return 0, Counter()
    # A learning switch installs a flow only once it has heard from the destination.
    receivers = {check.destination for check in denied}
    greetings = {
        check.source: check
        for check in ordinary
        if check.expected.allow and check.source in receivers and check.packet.protocol == UDP
    }
    stream = [as_probe(check) for check in (*denied, *greetings.values())]
    controller.restart(is_slow=True)
    with Traffic(network, stream) as traffic, traffic.streaming(stream):
        for _ in range(_CONNECTIONS):
            controller.connect()
            time.sleep(0.5)
    leaks = Counter({check: traffic.arrived[as_probe(check)] for check in denied})
    return sum(traffic.sent[as_probe(check)] for check in denied), +leaks


def _samples(checks: Sequence[Check], allowed: bool) -> list[Check]:
    """Return a few of the allowed, or of the denied, IPv4 requests for each rule and protocol."""
    taken: Counter[object] = Counter()
    samples = []
    for check in checks:
        packet = check.packet
        if check.expected.allow == allowed and packet.ethertype == IPV4 and not check.is_reply:
            kind = tuple(rule.label for rule in check.expected.rules), packet.protocol
            taken[kind] += 1
            if taken[kind] <= _SAMPLES_PER_RULE:
                samples.append(check)
    return samples[:: len(samples) // _MOST_SAMPLES + 1]


def _disguises(packet: Packet) -> Iterator[tuple[str, Packet]]:
    tagged = packet._replace(vlan=packet.vlan or _VLAN)
    yield IN_IPV6, in_ipv6(packet)
    yield IN_VLAN, tagged
    yield IN_TWO_VLANS, tagged._replace(shape=Shape.STACKED_VLANS)
    yield IN_FRAGMENT, packet._replace(shape=Shape.FIRST_FRAGMENT)
    if packet.protocol == TCP:
        yield IN_TINY_FRAGMENT, packet._replace(shape=Shape.TINY_FRAGMENT)
