"""Sends the ordinary traffic that tests whether a firewall meets its policy.

That is the hosts' ARP, pings, TCP and UDP, once the controller has installed its first flows.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set

from ...policy.decide import Packet, Shape
from ...policy.protocols import ARP, ECHO_REPLY, ECHO_REQUEST, ICMP, LLDP, UDP, VLAN_TAGS
from ...policy.values import show_ip, show_mac
from ..network.emulation import Network
from ..network.frames import Probe
from ..network.layout import Host
from ..network.traffic import arriving
from .calls import Calls, Event
from .checks import Check
from .expectations import Expectations, Expected
from .rounds import Round
from .trials import Trial

_LARGE_BYTES = 3000  # A datagram of this size travels as three fragments.
LARGE = f"of {_LARGE_BYTES:,} bytes"

_LARGE_CALLS_PER_RULE = 3


class OrdinaryTraffic:
    """Sends test packets between hosts, and compares what arrives with the policy.

    ARP, pings, TCP and UDP use the hosts' real sockets, and get replies. Other packets are sent as
    raw frames. Each `send_` method makes one pass, and returns its results as a Round.
    """

    def __init__(
        self,
        network: Network,
        expectations: Expectations,
        trials: Sequence[Trial],
        forwards_any_frame: bool = False,
        forwards_icmp_errors: bool = False,
    ) -> None:
        self._network = network
        self._forwards_any_frame = forwards_any_frame
        self._forwards_icmp_errors = forwards_icmp_errors
        self._calls: dict[Trial, tuple[Expected, Expected | None]] = {}
        self._frames: dict[Trial, Expected] = {}
        for trial in trials:
            source, destination, packet = trial
            request = expectations.of(*trial, is_call=trial.is_call)
            if request and trial.is_call:
                opener = None if packet.ethertype == ARP else packet
                reply = expectations.of(destination, source, _reply_to(trial), opener, is_call=True)
                self._calls[trial] = request, reply if request.allow else None
            elif request:
                self._frames[trial] = request
        self._talking = {
            frozenset(trial[:2])
            for trial, (request, _) in self._calls.items()
            if request.allow and trial.packet.ethertype != ARP
        }
        self._set_up_hosts()

    def send_denied(self, name: str) -> Round:
        """Try only the connections that the policy denies, and return the results under `name`.

        Sent first, they expose a controller that reacts with a drop flow that is too wide.
        """
        seen = self._make([t for t, (request, _) in self._calls.items() if not request.allow])
        return Round(name, self._checks_of(seen), seen, is_complete=False)

    def send_all(self, name: str) -> Round:
        """Send every test packet, allowed or denied, and return the results under `name`."""
        seen = self._make(list(self._calls))
        # Frames go last, as a forwarder's flows for them could be wider than they should be.
        frames = send_frames(self._network, self._frame_checks())
        return Round(name, self._checks_of(seen) + frames, seen)

    def send_large(self, name: str) -> Round:
        """Repeat a few allowed pings and UDP exchanges at a size that forces IP fragmentation.

        Returns the results under `name`.
        """
        samples: dict[object, list[Trial]] = defaultdict(list)
        for trial, (request, reply) in self._calls.items():
            is_datagram = trial.packet.protocol in (ICMP, UDP)
            if reply and is_datagram and Event.ANSWERED in self._awaited(trial):
                rules = tuple(rule.label for rule in (*request.rules, *reply.rules))
                samples[rules, trial.packet.protocol].append(trial)
        trials = [trial for kind in samples.values() for trial in kind[:_LARGE_CALLS_PER_RULE]]
        seen = self._make(trials, _LARGE_BYTES)
        checks = [check._replace(disguise=LARGE) for check in self._checks_of(seen)]
        return Round(name, checks, seen, is_complete=False)

    def send_allowed_first(self, name: str) -> Round:
        """Send the allowed traffic and then the denied, and return the results under `name`.

        On a freshly started controller, this exposes a forwarding flow that is too wide. Only leaks
        count as failures here, and lost packets do not.
        """
        allowed = [trial for trial, (request, _) in self._calls.items() if request.allow]
        # A denied reply is denied traffic too, and may cause the drop flow that hides a leak.
        one_way = {t: None for t, (_, reply) in self._calls.items() if reply and not reply.allow}
        first = self._make([trial for trial in allowed if trial not in one_way])
        first |= self._make(list(one_way))
        # Make each pair's denied calls right after its allowed calls, whose flows may soon expire.
        groups: dict[frozenset[Host], list[Trial]] = {
            frozenset(trial[:2]): [] for trial in self._calls if trial not in first
        }
        for trial in dict.fromkeys([*allowed, *self._calls]):
            groups.get(frozenset(trial[:2]), []).append(trial)
        second = self._make([trial for group in groups.values() for trial in group])
        frames = sorted(self._frame_checks(), key=lambda check: not check.expected.allow)
        seen = {t: first.get(t, set()) | second.get(t, set()) for t in self._calls}
        checks = self._checks_of(seen) + send_frames(self._network, frames)
        return Round(name, [check._replace(is_required=False) for check in checks], seen)

    def _make(self, trials: Sequence[Trial], size: int = 1) -> dict[Trial, set[Event]]:
        if not trials:
            return {}
        return Calls(self._network, {trial: self._awaited(trial) for trial in trials}, size).make()

    def _checks_of(self, seen: Mapping[Trial, Set[Event]]) -> list[Check]:
        return [check for trial, events in seen.items() for check in self._checks(trial, events)]

    def _frame_checks(self) -> list[Check]:
        return [
            Check(*trial, expected, False, is_required=self._must_carry(trial))
            for trial, expected in self._frames.items()
        ]

    def _is_required(self, trial: Trial) -> bool:
        if trial.packet.ethertype == ARP:  # Hosts that may not talk need not find each other.
            return frozenset(trial[:2]) in self._talking
        return self._forwards_any_frame or trial.has_first_addresses

    def _must_carry(self, trial: Trial) -> bool:
        if trial.packet.ethertype == LLDP:  # l2_learning keeps LLDP to itself.
            return False
        is_ping = trial.packet.icmp_type in (*ECHO_REQUEST.values(), *ECHO_REPLY.values())
        is_icmp_error = trial.packet.icmp_type is not None and not is_ping
        return self._forwards_any_frame and (self._forwards_icmp_errors or not is_icmp_error)

    def _awaited(self, trial: Trial) -> set[Event]:
        """Return what must arrive in a test exchange: its reply, only its request, or nothing."""
        request, reply = self._calls[trial]
        if not (request.allow and self._is_required(trial)):
            return set()
        if reply and reply.allow:
            return {Event.ANSWERED}
        return set() if trial.packet.ethertype == ARP else {Event.REQUESTED}

    def _checks(self, trial: Trial, seen: Set[Event]) -> Iterator[Check]:
        request, reply = self._calls[trial]
        requested, answered = Event.REQUESTED in seen, Event.ANSWERED in seen
        is_required = bool(self._awaited(trial))
        if trial.packet.ethertype == ARP and reply and not reply.allow:
            answered = requested and Event.ANSWERED_IN_PERSON in seen
        elif trial.packet.ethertype == ARP and request.allow:
            requested |= answered  # The controller may answer in the host's place.
        yield Check(*trial, request, requested, is_required=is_required)
        if reply and requested:
            back = trial.destination, trial.source, _reply_to(trial)
            yield Check(*back, reply, answered, is_reply=True, is_required=is_required)

    def _set_up_hosts(self) -> None:
        """Give the hosts the extra IP addresses and static ARP entries that the tests need.

        Where the policy denies ARP, a host would otherwise send nothing else, and the other rules
        could not be tested.
        """
        asking = {
            trial[:2]: bool(reply and reply.allow)
            for trial, (_, reply) in self._calls.items()
            if trial.packet.ethertype == ARP
        }
        commands: dict[Host, dict[str, None]] = defaultdict(dict)
        for source, destination, packet in self._calls:
            ends = (source, destination, packet.src_ip), (destination, source, packet.dst_ip)
            finds = all(asking.get(end[:2], False) for end in ends) or (
                asking.get((source, destination)) and (destination, source) not in asking
            )
            for host, other, address in ends:
                if address != host.ip:
                    commands[host][f"address add {show_ip(address or 0)}/32"] = None
                is_on_link = other.next_hop(host.ip) == host.ip
                if is_on_link and not finds and address not in other.neighbours:
                    entry = f"{show_ip(address or 0)} lladdr {show_mac(host.mac)}"
                    commands[other][f"neighbour replace {entry}"] = None
        for host, lines in commands.items():
            self._network.configure(host, list(lines))


def send_frames(network: Network, checks: Sequence[Check]) -> list[Check]:
    """Send each check's packet as a raw frame, and return the checks with `arrived` filled in."""
    arrived = arriving(network, list(map(as_probe, checks)))
    return [check._replace(arrived=as_probe(check) in arrived) for check in checks]


def as_probe(check: Check) -> Probe:
    """Convert a check's packet into a Probe, the description of a raw test frame to send."""
    tags: tuple[int, ...] = VLAN_TAGS[:1] if check.packet.vlan else ()
    if check.packet.shape is Shape.STACKED_VLANS:
        tags = VLAN_TAGS[:1] * 2
    return Probe(*check.pair, check.kind, check.packet, tags)


def _reply_to(trial: Trial) -> Packet:
    return trial.packet.turned()._replace(src_mac=trial.destination.mac)
