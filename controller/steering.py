"""Rewrites what other components send, so that they run unmodified behind the policy."""

import struct

from . import pipeline, wire

_NICIRA_FLOW_MOD = struct.pack("!II", wire.NICIRA, wire.NX_FLOW_MOD)
_NICIRA_TABLE_IDS = struct.pack("!II", wire.NICIRA, wire.NX_TABLE_IDS)
_ONE_OUTPUT_ACTION = struct.pack("!HHH", 8, 0, 8)
_PORT_TABLE = wire.PORT_TABLE.to_bytes(2)


def steer(data: bytes) -> bytes:
    steered = []
    flow_mod = None
    for message in wire.split(data):
        if _is_flow_mod(message):
            steered.append(_steer_flow_mod(message))
            flow_mod = message
        elif message[1] == wire.PACKET_OUT and flow_mod:
            steered.append(_with_actions_of(flow_mod, message))
        elif message[1] == wire.SET_CONFIG:
            steered.append(message[:8] + wire.MATCH_FIRST_FRAGMENTS.to_bytes(2) + message[10:])
        elif message[1] == wire.VENDOR and message[8:16] == _NICIRA_TABLE_IDS:
            continue  # They are on, and must stay on.
        else:
            steered.append(message)
    return b"".join(steered)


def without_forwarding(data: bytes) -> bytes:
    """Only the messages that cannot make a switch send a frame."""
    return b"".join(
        message
        for message in wire.split(data)
        if message[1] not in (wire.FLOW_MOD, wire.PACKET_OUT, wire.VENDOR)
    )


def _is_flow_mod(message: bytes) -> bool:
    kind = message[1]
    return kind == wire.FLOW_MOD or (kind == wire.VENDOR and message[8:16] == _NICIRA_FLOW_MOD)


def _steer_flow_mod(message: bytes) -> bytes:
    is_plain = message[1] == wire.FLOW_MOD
    at = 56 if is_plain else 24
    table, command, priority = struct.unpack_from("!BB4xH", message, at)
    if pipeline.GATE_TABLE < table < pipeline.FORWARDING_TABLE:
        return message
    steered = message[:at] + bytes([pipeline.FORWARDING_TABLE]) + message[at + 1 :]
    matches_all = _is_all_wildcards(message) if is_plain else message[40:42] == b"\0\0"
    if matches_all and (command == wire.DELETE or (command, priority) == (wire.DELETE_STRICT, 0)):
        steered += pipeline.send_misses_to_controller()  # The delete takes that flow too.
    return steered


def _is_all_wildcards(flow_mod: bytes) -> bool:
    # Without an EtherType the higher fields are ignored, and POX leaves their bits unset.
    return int.from_bytes(flow_mod[8:12]) & wire.LINK_WILDCARDS == wire.LINK_WILDCARDS


def _with_actions_of(flow_mod: bytes, packet_out: bytes) -> bytes:
    """POX sends the frame that caused a flow-mod back to table 0, in the same buffer.

    It would count twice there, and loop for ever if the new flow misses it, as l2_learning's do
    with a frame that POX cannot parse.
    """
    if packet_out[14:20] != _ONE_OUTPUT_ACTION or packet_out[20:22] != _PORT_TABLE:
        return packet_out
    if flow_mod[1] == wire.FLOW_MOD:
        actions = flow_mod[72:]
    else:
        actions = flow_mod[48 + (int.from_bytes(flow_mod[40:42]) + 7) // 8 * 8 :]
    body = packet_out[8:14] + len(actions).to_bytes(2) + actions + packet_out[24:]
    return wire.message(wire.PACKET_OUT, body, wire.xid_of(packet_out))
