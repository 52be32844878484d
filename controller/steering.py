"""Rewrites other POX components' OpenFlow messages, so that they cannot bypass the policy.

A component such as l2_learning believes that it writes to table 0. Its flows really go to the
forwarding table, which a frame reaches only once the policy has allowed it.
"""

import struct
from collections.abc import Callable

from . import nicira, pipeline, tables, wire

_TO_TABLE = nicira.output(nicira.PORT_TABLE)[:6]
_INTERNAL_PORTS = (nicira.PORT_TABLE, nicira.PORT_CONTROLLER)


def steer(data: bytes, must_judge: Callable[[bytes], bool]) -> bytes:
    """Rewrite another POX component's OpenFlow messages so that they cannot bypass the policy.

    Its flows for table 0 move to a table that comes after the policy. A frame that it modifies is
    checked again before output. `must_judge` says whether the frame in a packet-out needs that
    check in any case.
    """
    steered = []
    flow_mod = None
    for message in wire.split(data):
        if message[1] == wire.FLOW_MOD or wire.nicira_type(message) == wire.NX_FLOW_MOD:
            steered.append(_steer_flow_mod(message))
            flow_mod = message
        elif message[1] == wire.PACKET_OUT:
            steered.append(_steer_packet_out(message, flow_mod, must_judge))
        elif message[1] == wire.SET_CONFIG:
            steered.append(message[:8] + wire.MATCH_FIRST_FRAGMENTS.to_bytes(2) + message[10:])
        elif wire.nicira_type(message) != wire.NX_TABLE_IDS:  # Table IDs must stay on.
            steered.append(message)
    return b"".join(steered)


def without_forwarding(data: bytes) -> bytes:
    """Return the OpenFlow messages in `data` without flow-mods, packet-outs and extensions.

    What remains cannot make a switch send a frame.
    """
    return b"".join(
        message
        for message in wire.split(data)
        if message[1] not in (wire.FLOW_MOD, wire.PACKET_OUT, wire.VENDOR)
    )


def judging_rewrites(actions: bytes, rewritten: bool = False) -> bytes:
    """Rewrite a list of actions so that a modified frame is checked against the policy again.

    Each output action that follows a change to the frame becomes "output if the policy allows it".
    `rewritten` says that the frame may have been modified before these actions.
    """
    judging = []
    for action in nicira.split_actions(actions):
        kind, _, port, subtype = struct.unpack("!HHH2xH", action[:10].ljust(10))
        if kind in (nicira.OUTPUT, nicira.ENQUEUE):
            if rewritten and port not in _INTERNAL_PORTS:
                leave = pipeline.output_if_allowed(port)
                queue = int.from_bytes(action[12:])
                action = leave if kind == nicira.OUTPUT else nicira.in_queue(queue, leave)
        elif (kind, subtype) == (nicira.VENDOR_ACTION, nicira.OUTPUT_REGISTER):
            if rewritten:
                bits, field = int.from_bytes(action[10:12]), int.from_bytes(action[12:16])
                action = pipeline.output_to_field_if_allowed(field, bits >> 6, bits % 64 + 1)
        else:
            rewritten = True
        judging.append(action)
    return b"".join(judging)


def _steer_flow_mod(message: bytes) -> bytes:
    is_plain = message[1] == wire.FLOW_MOD
    at = 56 if is_plain else 24
    table, command, priority = struct.unpack_from("!BB4xH", message, at)
    is_further_table = tables.GATE_TABLE < table < tables.FORWARDING_TABLE
    table = table if is_further_table else tables.FORWARDING_TABLE
    start = _actions_start(message)
    # A frame may have been rewritten on its way to a further table.
    actions = judging_rewrites(message[start:], rewritten=is_further_table)
    body = message[8:at] + bytes([table]) + message[at + 1 : start] + actions
    steered = wire.message(message[1], body, wire.xid_of(message))
    matches_all = _is_all_wildcards(message) if is_plain else message[40:42] == b"\0\0"
    deletes = command == wire.DELETE or (command, priority) == (wire.DELETE_STRICT, 0)
    if matches_all and deletes and not is_further_table:
        steered += pipeline.TO_CONTROLLER.message()  # The delete removes this flow too.
    return steered


def _is_all_wildcards(flow_mod: bytes) -> bool:
    # Without an EtherType the higher fields are ignored, and POX leaves their bits unset.
    return int.from_bytes(flow_mod[8:12]) & wire.LINK_WILDCARDS == wire.LINK_WILDCARDS


def _actions_start(flow_mod: bytes) -> int:
    if flow_mod[1] == wire.FLOW_MOD:
        return 72
    return 48 + (int.from_bytes(flow_mod[40:42]) + 7) // 8 * 8


def _steer_packet_out(
    message: bytes, flow_mod: bytes | None, must_judge: Callable[[bytes], bool]
) -> bytes:
    end = 16 + int.from_bytes(message[14:16])
    actions, frame = message[16:end], message[end:]
    # POX sends the frame that caused a flow-mod back to table 0, in the same buffer. It would count
    # twice there, and loop for ever if the new flow misses it, as l2_learning's do with a frame
    # that POX cannot parse.
    if flow_mod and len(actions) == 8 and actions.startswith(_TO_TABLE):
        actions = flow_mod[_actions_start(flow_mod) :]
    actions = judging_rewrites(actions, rewritten=must_judge(frame))
    body = message[8:14] + len(actions).to_bytes(2) + actions + frame
    return wire.message(wire.PACKET_OUT, body, wire.xid_of(message))
