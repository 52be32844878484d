"""Builds the flows that let stateful rules admit replies, with Open vSwitch's connection tracker.

These terms are used here:

    call          a packet from the host that opened the connection; the opposite of a reply
    opener        the first packet of a connection
    link fields   a frame's MAC addresses, VLAN and input port
    label         128 bits that the tracker stores with a connection (ct_label)
    zone          a separate table of connections in the tracker (ct_zone)
    crossing      one pass of a packet through the switch

The tracker knows a connection only by its IP addresses and ports, but a rule may also name link
fields. So the call's link fields are stored in the connection's label.

A call that goes to a router and back crosses the switch twice, with different link fields. A label
has room for one crossing, so each further crossing is recorded in a further zone. Every frame of
the connection is looked up in all those zones, which keeps their states alike, and collects the
labels on the switch's per-packet stack. The verdict comes only after the last lookup, because the
tracker gives all the fragments of a datagram the registers of the last fragment.
"""

from collections.abc import Iterable, Iterator

from . import matches, nicira
from .nicira import CT_LABEL, Field, State
from .policy.flows import Flow, Fragments
from .policy.model import MAX_CROSSINGS
from .policy.protocols import IPV4, IPV6, TCP, UDP
from .tables import (
    ALLOWED_TABLE,
    CALL_LINK,
    CROSSING_TABLE,
    FINDINGS,
    FRAME_LINK,
    FRESH,
    GATE_TABLE,
    JUDGED_AGAIN,
    LEAVING,
    MIDSTREAM_TABLE,
    MIRROR_TABLE,
    OTHER_OPENERS,
    RECORDED,
    STAGE,
    TOP_PRIORITY,
    VLAN_TABLE,
    Side,
)
from .wire import Entry

LAST_ZONE = 0xFFFF // MAX_CROSSINGS  # The zones above this one are for further crossings.

# The table and the cookie of the flows that count the datagrams that the tracker refuses.
REFUSED_FRAGMENTS = MIRROR_TABLE, 0xF2 << 56

# The layout of a label, and of the registers CALL_LINK and FRAME_LINK.
_LINK_FIELDS = (  # the name in Match, the field, its bits, and where they start
    ("src_mac", nicira.SRC_MAC, 48, 0),
    ("dst_mac", nicira.DST_MAC, 48, 48),
    ("in_port", nicira.IN_PORT, 16, 96),
    ("vlan", nicira.VLAN_TCI, 12, 112),
)
_MAC_BITS, _VLAN_BITS, _VLAN_START, _LINK_BITS = 48, 12, 112, 124
_IS_RECORDED, _HAS_NEXT = 124, 125  # label bits: this crossing is recorded; a further one is too
_OTHER_VLAN = 124  # a bit of FRAME_LINK: the reply is not in its call's VLAN

# For each crossing, where to store the priority of the rule that allowed the call: a register, and
# the first bit in it.
_OPENER_SLOTS = (FINDINGS, 0), (OTHER_OPENERS, 0), (OTHER_OPENERS, 16)
_SLOT_BITS = 16
_OPENING_ALLOWED, _KNOWN_CROSSING, _MIDSTREAM, _EXAMINED = range(16, 20)  # bits of FINDINGS
_STACKED_START, _STACKED_BITS = 3, 2  # where STAGE counts the labels on the stack

_SYN, _ACK = 0x02, 0x10
_OPENS_TCP = nicira.TCP_FLAGS.masked(_SYN, _SYN | _ACK)
_IP_VERSIONS = nicira.ETHERTYPE.equals(IPV4), nicira.ETHERTYPE.equals(IPV6)
_NOT_A_CALL = State.REPLY | State.RELATED | State.INVALID

NOT_MIDSTREAM = FINDINGS.bit(_MIDSTREAM, False)
FORGET_FINDINGS = nicira.load(FINDINGS, 0) + nicira.load(OTHER_OPENERS, 0)


def lookup_flows(side: Side, zone: int, tracked: Iterable[bytes]) -> Iterator[Entry]:
    """Yield the flows that look a frame up in the connection tracker before any rule applies.

    They go in the policy tables `side`, above the rules' priorities. `zone` is the switch's first
    conntrack zone, and `tracked` holds the encoded matches of the traffic to track.
    """
    for match in tracked:
        untracked = match + nicira.in_state(lacks=State.TRACKED | State.INVALID)
        yield Entry(side.frames, TOP_PRIORITY, untracked, nicira.track(zone, GATE_TABLE))

    zones = _zones(zone)
    unexamined = FINDINGS.bit(_EXAMINED, False)
    for stacked, this_zone in enumerate(zones):
        in_zone = nicira.CT_ZONE.equals(this_zone) + unexamined
        here = in_zone + STAGE.masked(FRESH | stacked << _STACKED_START, 0xFF & ~LEAVING)
        if this_zone != zones[-1]:
            has_next = nicira.in_state(State.TRACKED, State.INVALID) + CT_LABEL.bit(_HAS_NEXT, True)
            go_on = nicira.push(CT_LABEL) + _count_stacked(stacked + 1)
            go_on += nicira.track(zones[stacked + 1], GATE_TABLE)
            for version in _IP_VERSIONS:
                yield Entry(side.frames, TOP_PRIORITY, version + has_next + here, go_on)
        if stacked:
            is_last = nicira.in_state(State.TRACKED) + here
            yield Entry(side.frames, TOP_PRIORITY - 1, is_last, _examine(side, stacked))
        has_one_label = nicira.in_state(State.TRACKED) + in_zone
        yield Entry(side.frames, TOP_PRIORITY - 2, has_one_label, _examine(side, 0))
    # The userspace switch lets fragments that it has held out with any frame that it tracks, as if
    # they had come in by that frame's switch and port. A learning switch would then learn a wrong
    # port. So drop the fragments whose time ran out, and those of another switch.
    yield Entry(side.frames, TOP_PRIORITY, nicira.in_state(State.INVALID, lacks=State.TRACKED))
    yield Entry(side.frames, TOP_PRIORITY - 3, nicira.in_state(State.TRACKED) + unexamined)
    yield Entry(side.openers, TOP_PRIORITY, nicira.in_state(lacks=State.REPLY | State.RELATED))


def opener_entry(flow: Flow, side: Side) -> Entry:
    """Return the table entry that applies a rule to the first packet of a reply's connection.

    If the rule allows that packet, the entry stores the rule's priority in a register, where
    `answer_matches` tests it. For a stateful rule that names MAC addresses or a VLAN, the reply
    must also have those addresses swapped, and be in the request's VLAN.
    """
    value = mask = 0
    for name, _, bits, start in _LINK_FIELDS:
        if (wanted := getattr(flow.match, name)) is not None:
            block = wanted if isinstance(wanted, range) else range(wanted, wanted + 1)
            value |= block.start << start
            mask |= ((1 << bits) - len(block)) << start
    match = matches.of_connection(flow.match, flow.fragments) + CALL_LINK.masked(value, mask)
    if flow.stateful:
        macs = mask % (1 << 2 * _MAC_BITS)
        same_vlan = 0 if flow.match.vlan is None else 1 << _OTHER_VLAN
        match += FRAME_LINK.masked(value & macs, macs | same_vlan)
    verdict = 1 << _OPENING_ALLOWED | flow.priority
    note = nicira.load(FINDINGS, verdict, bits=_OPENING_ALLOWED + 1)
    return Entry(side.openers, flow.priority, match, note if flow.allow else b"")


def answer_matches(priority: int) -> Iterator[bytes]:
    """Yield matches for replies in the connections that the rule with this priority allowed.

    There is one match for each recorded pass of the connection through the switch.
    """
    for register, start in _OPENER_SLOTS:
        yield register.masked(priority << start, (1 << _SLOT_BITS) - 1 << start)


def recording_flows(zone: int, way: int, onward: bytes) -> Iterator[Entry]:
    """Yield the flows that commit an allowed connection to the connection tracker.

    They store the request's MAC addresses, input port and VLAN in the connection's label. `zone` is
    the switch's first conntrack zone. `way` is ENTERING, or LEAVING for a rewritten frame that is
    checked again before output. `onward` holds the actions that then forward the frame.
    """
    zones = _zones(zone)
    write_label = _copy_link(CT_LABEL) + nicira.load(CT_LABEL, 1, _IS_RECORDED, bits=2)

    def record(in_zone: int, replace: bool = False) -> bytes:
        commit = nicira.track(in_zone, ALLOWED_TABLE, write_label, turn_round=replace)
        return nicira.load(STAGE, way + RECORDED) + commit

    recordings = []
    for this_zone, next_zone in zip(zones, [*zones[1:], None], strict=True):
        here = nicira.CT_ZONE.equals(this_zone)
        recordings.append((here + CT_LABEL.bit(_IS_RECORDED, False), record(this_zone)))
        if next_zone:
            is_further = CT_LABEL.bit(_IS_RECORDED, True) + FINDINGS.bit(_KNOWN_CROSSING, False)
            link = nicira.track(this_zone, on_commit=nicira.load(CT_LABEL, 1, _HAS_NEXT, bits=1))
            recordings.append((here + is_further, link + record(next_zone, replace=True)))

    # The tracker holds a fragment until it has the rest, so no match may tell fragments apart.
    for version in _IP_VERSIONS:
        fresh = version + STAGE.equals(way + FRESH)
        call = fresh + nicira.in_state(State.TRACKED, lacks=_NOT_A_CALL)
        # Record TCP only at a SYN. The tracker would take any segment as opening a connection, even
        # a segment from the server.
        yield Entry(ALLOWED_TABLE, 2, call + nicira.CT_PROTOCOL.equals(TCP), onward)
        syn = fresh + nicira.in_state(State.TRACKED | State.NEW) + _whole(TCP) + _OPENS_TCP
        for match, actions in recordings:
            yield Entry(ALLOWED_TABLE, 1, call + match, actions)
            yield Entry(ALLOWED_TABLE, 3, syn + match, actions)
        # After a reload, the policy may allow only the host that used to reply to open this UDP
        # connection. Record the connection again, in that direction.
        reply = fresh + nicira.in_state(State.TRACKED | State.REPLY, lacks=State.NEW) + _whole(UDP)
        now_calls = reply + FINDINGS.bit(_OPENING_ALLOWED, False)
        yield Entry(ALLOWED_TABLE, 1, now_calls, record(zone, replace=True))
        # A fragment that the tracker releases may belong to another datagram, so judge it again.
        fragment = version + STAGE.equals(way + RECORDED) + matches.of_fragments(Fragments.ANY)
        judge_again = nicira.load(STAGE, way + JUDGED_AGAIN) + nicira.resubmit(GATE_TABLE)
        yield Entry(ALLOWED_TABLE, 1, fragment, judge_again)
        # Drop an invalid fragment: the tracker has given up on it, and it bears another frame's
        # port.
        yield Entry(ALLOWED_TABLE, 2, fragment + nicira.in_state(State.INVALID))


def examining_flows() -> Iterator[Entry]:
    """Yield the fixed flows that compare a frame with the tracker's record of its connection.

    They store their results in registers for the rules to test. The same flows serve every policy.
    """
    yield from _mirror_flows()
    yield from _crossing_flows()
    yield from _midstream_flows()
    table, cookie = REFUSED_FRAGMENTS
    for version in _IP_VERSIONS:
        refused = nicira.in_state(State.TRACKED | State.INVALID)
        yield Entry(
            table, 4, version + refused + matches.of_fragments(Fragments.FIRST), b"", cookie
        )


def _zones(first: int) -> list[int]:
    """Return the conntrack zones of a switch whose first zone is `first`.

    A connection may pass through a switch several times, and each pass is recorded in another zone.
    """
    return [first + crossing * LAST_ZONE for crossing in range(MAX_CROSSINGS)]


def _whole(protocol: int) -> bytes:
    """Encode a match on unfragmented packets of an IP protocol."""
    return nicira.PROTOCOL.equals(protocol) + matches.of_fragments(Fragments.NONE)


def _count_stacked(labels: int) -> bytes:
    return nicira.load(STAGE, labels, _STACKED_START, _STACKED_BITS)


def _copy_link(target: Field) -> bytes:
    """Encode actions that copy the frame's MAC addresses, input port and VLAN into `target`."""
    return b"".join(
        nicira.move(field.header, bits, target, start) for _, field, bits, start in _LINK_FIELDS
    )


def _examine(side: Side, stacked: int) -> bytes:
    """Return actions that compare a frame with its recorded connection, then apply the rules.

    The connection has one conntrack label for each of its passes through the switch. `stacked` is
    the number of labels that earlier lookups pushed on the stack, and `side` holds the policy.
    """
    compare = nicira.resubmit(MIRROR_TABLE) + nicira.resubmit(side.openers)
    compare = nicira.push(FRAME_LINK) + compare + nicira.pop(FRAME_LINK)
    actions = nicira.move(CT_LABEL.header, 128, CALL_LINK) + compare
    for register, start in _OPENER_SLOTS[1 : stacked + 1]:
        actions += nicira.move(FINDINGS.header, _SLOT_BITS, register, start)
        actions += nicira.pop(CALL_LINK) + compare
    actions += _count_stacked(0) + nicira.load(FINDINGS, 1, _EXAMINED, bits=1)
    return actions + nicira.resubmit(MIDSTREAM_TABLE) + nicira.resubmit(side.frames)


def _mirror_flows() -> Iterator[Entry]:
    """Yield the flows that prepare a reply for comparison with the request that it answers.

    They copy the reply's MAC addresses, swapped, into the register FRAME_LINK, and set a bit there
    if its VLAN differs from the request's.
    """
    same_vlan = nicira.load(FRAME_LINK, 0, _OTHER_VLAN, bits=1)
    for priority, state, caller, callee in (
        (1, State.RELATED, nicira.SRC_MAC, nicira.DST_MAC),  # the caller's error about a reply
        (2, State.REPLY, nicira.DST_MAC, nicira.SRC_MAC),
    ):
        answer = nicira.in_state(State.TRACKED | state)
        note = nicira.move(caller.header, _MAC_BITS, FRAME_LINK)
        note += nicira.move(callee.header, _MAC_BITS, FRAME_LINK, _MAC_BITS)
        yield Entry(MIRROR_TABLE, priority, answer, note + same_vlan + nicira.resubmit(VLAN_TABLE))
        # A reply was compared with its call as it entered. Only the forwarder has changed it since.
        as_mirrored = nicira.move(CALL_LINK.header, 2 * _MAC_BITS, FRAME_LINK) + same_vlan
        yield Entry(MIRROR_TABLE, 3, answer + STAGE.masked(LEAVING, LEAVING), as_mirrored)
    for match in _differing(nicira.VLAN_TCI, _VLAN_BITS, _VLAN_START):
        yield Entry(VLAN_TABLE, 1, match, nicira.load(FRAME_LINK, 1, _OTHER_VLAN, bits=1))


def _crossing_flows() -> Iterator[Entry]:
    """Yield the flows that detect whether a request's pass through the switch is already recorded.

    They set a flag if the frame's MAC addresses, input port and VLAN equal those in its
    connection's label. If they differ, the request is passing through again, as from a router.
    """
    call = nicira.in_state(State.TRACKED, lacks=_NOT_A_CALL) + CALL_LINK.bit(_IS_RECORDED, True)
    yield Entry(MIRROR_TABLE, 1, call, _copy_link(FRAME_LINK) + nicira.resubmit(CROSSING_TABLE))
    for match in _differing(FRAME_LINK, _LINK_BITS, 0):
        yield Entry(CROSSING_TABLE, 1, match)
    yield Entry(CROSSING_TABLE, 0, b"", nicira.load(FINDINGS, 1, _KNOWN_CROSSING, bits=1))


def _differing(field: Field, bits: int, start: int) -> Iterator[bytes]:
    """Yield matches that together select the frames whose `field` differs from a stored value.

    The value is `bits` bits of the register CALL_LINK, from bit `start` on. A switch cannot compare
    two fields, so each bit takes two matches.
    """
    for place in range(bits):
        for is_set in (False, True):
            yield field.bit(place, is_set) + CALL_LINK.bit(start + place, not is_set)


def _midstream_flows() -> Iterator[Entry]:
    """Yield the flows that flag a TCP segment that is no SYN and is in no allowed connection."""
    mark = nicira.load(FINDINGS, 1, _MIDSTREAM, bits=1)
    for version in _IP_VERSIONS:
        tcp = version + nicira.PROTOCOL.equals(TCP) + matches.of_fragments(Fragments.NOT_LATER)
        yield Entry(MIDSTREAM_TABLE, 2, tcp + nicira.in_state(State.TRACKED) + _OPENS_TCP)
        for state in (State.NEW, State.INVALID, State.REPLY):
            unknown = nicira.in_state(State.TRACKED | state) + FINDINGS.bit(_OPENING_ALLOWED, False)
            yield Entry(MIDSTREAM_TABLE, 1, tcp + unknown, mark)
