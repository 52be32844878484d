"""The first verdict: ordinary traffic, on a network that has settled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set

from ...policy.decide import Packet, Shape
from ...policy.protocols import ARP, ECHO_REPLY, ECHO_REQUEST, LLDP, VLAN_TAGS
from ...policy.values import show_ip, show_mac
from ..network.emulation import Network
from ..network.frames import Probe
from ..network.layout import Host
from ..network.traffic import arriving
from .calls import Calls, Event
from .checks import Check
from .expectations import Expectations, Expected
from .trials import Trial


class OrdinaryTraffic:
    """Carries out the trials, as real calls where the hosts can make them."""

    def __init__(
        self,
        network: Network,
        expectations: Expectations,
        trials: Sequence[Trial],
        forwards_any_frame: bool,
    ) -> None:
        self._network = network
        self._forwards_any_frame = forwards_any_frame
        self._calls: dict[Trial, tuple[Expected, Expected | None]] = {}
        self._frames: dict[Trial, Expected] = {}
        for trial in trials:
            source, destination, packet = trial
            request = expectations.of(*trial)
            if request and trial.is_call:
                opener = None if packet.ethertype == ARP else packet
                reply = expectations.of(destination, source, _reply_to(trial), opener)
                self._calls[trial] = request, reply if request.allow else None
            elif request:
                self._frames[trial] = request
        self._talking = {
            frozenset(trial[:2])
            for trial, (request, _) in self._calls.items()
            if request.allow and trial.packet.ethertype != ARP
        }
        self._set_up_hosts()

    def send(self) -> list[Check]:
        """Try everything, the denied first: a flow that drops it may drop too much."""
        denied = [trial for trial, (request, _) in self._calls.items() if not request.allow]
        first, seen = self._make(denied), self._make(list(self._calls))
        for trial, events in first.items():
            seen[trial] |= events
        # Frames go last, as a forwarder's flows for them could be wider than they should be.
        return self._checks_of(seen) + send_frames(self._network, self._frame_checks())

    def leaks_after_allowed(self) -> list[Check]:
        """For a fresh controller, the allowed first: a flow that carries it may carry too much."""
        allowed = [trial for trial, (request, _) in self._calls.items() if request.allow]
        # A denied reply is denied traffic too, and may cause the drop flow that hides a leak.
        one_way = {t: None for t, (_, reply) in self._calls.items() if reply and not reply.allow}
        first = self._make([trial for trial in allowed if trial not in one_way])
        first |= self._make(list(one_way))
        # Again pair by pair, each right behind its allowed calls, as their flows may soon expire.
        groups: dict[frozenset[Host], list[Trial]] = {
            frozenset(trial[:2]): [] for trial in self._calls if trial not in first
        }
        for trial in dict.fromkeys([*allowed, *self._calls]):
            groups.get(frozenset(trial[:2]), []).append(trial)
        second = self._make([trial for group in groups.values() for trial in group])
        frames = sorted(self._frame_checks(), key=lambda check: not check.expected.allow)
        checks = self._checks_of(first) + self._checks_of(second)
        return [check for check in checks + send_frames(self._network, frames) if check.leaked]

    def _make(self, trials: Sequence[Trial]) -> dict[Trial, set[Event]]:
        if not trials:
            return {}
        return Calls(self._network, {trial: self._awaited(trial) for trial in trials}).make()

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
        return self._forwards_any_frame or trial.has_own_addresses

    def _must_carry(self, trial: Trial) -> bool:
        # l2_learning keeps LLDP to itself, and POX cannot read an ICMP error.
        pings = (None, *ECHO_REQUEST.values(), *ECHO_REPLY.values())
        if trial.packet.ethertype == LLDP or trial.packet.icmp_type not in pings:
            return False
        return self._forwards_any_frame

    def _awaited(self, trial: Trial) -> set[Event]:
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
        """Give them their further addresses, and the ARP entries that the policy keeps from them.

        Without those entries, a rule against ARP would hide what becomes of everything else.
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
    """The same checks, each with whether its packet arrives as a hand-made frame."""
    arrived = arriving(network, list(map(as_probe, checks)))
    return [check._replace(arrived=as_probe(check) in arrived) for check in checks]


def as_probe(check: Check) -> Probe:
    """A check's packet as a hand-made frame."""
    tags: tuple[int, ...] = VLAN_TAGS[:1] if check.packet.vlan else ()
    if check.packet.shape is Shape.STACKED_VLANS:
        tags = VLAN_TAGS[:1] * 2
    return Probe(*check.pair, check.kind, check.packet, tags)


def _reply_to(trial: Trial) -> Packet:
    return trial.packet.turned()._replace(src_mac=trial.destination.mac)
