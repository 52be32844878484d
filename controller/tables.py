"""Defines the numbers of the flow tables and registers that the firewall uses on a switch.

A frame starts in table 0, is checked against the policy, and only if allowed reaches table 200,
which holds the flows of the forwarding component (the "forwarder"). There are two sets of policy
tables, so a new policy is built in the unused set, and one change to table 0 puts it in force.

    table 0           one flow, the "gate": drop every frame, or go to the policy in force
    tables 201, 202   the rules of the current and the next policy; allow goes to table 205
    tables 203, 204   for those two policies, find the rule that allowed a reply's connection
    table 205         records new connections, then goes to table 200 or outputs a rewritten frame
    table 206         copies LLDP and ARP replies to the controller, for its discovery components
    tables 207, 208   compare a reply's MAC addresses and VLAN with those of the request
    table 209         marks the TCP segments of a connection whose SYN was not allowed
    table 210         tells whether a request's MAC addresses, port and VLAN are already recorded
    table 200         the flows that other components send to table 0, and one to the controller

The numbers are high to leave tables 1 to 199 to components that use several tables. `tracking.py`
explains tables 203 to 205 and 207 to 210.
"""

from typing import NamedTuple

from . import nicira


class Side(NamedTuple):
    """Holds the numbers of the two flow tables that store one policy.

    The table `frames` checks each frame. The table `openers` checks the first packet of a reply's
    connection. A switch has two such sets: one in force, and one in which to load the next policy.
    """

    frames: int
    openers: int


GATE_TABLE, FORWARDING_TABLE, ALLOWED_TABLE, PROBE_TABLE = 0, 200, 205, 206
MIRROR_TABLE, VLAN_TABLE, MIDSTREAM_TABLE, CROSSING_TABLE = 207, 208, 209, 210
SIDES = Side(201, 203), Side(202, 204)
FIREWALL_TABLES = range(FORWARDING_TABLE + 1, CROSSING_TABLE + 1)
TOP_PRIORITY = 0xFFFF

# Components that use registers count from 0, and POX knows only the first eight.
# "Link fields" are the MAC addresses, the input port and the VLAN.
CALL_LINK = nicira.wide_register(2)  # the request's link fields, from its connection's label
FRAME_LINK = nicira.wide_register(1)  # the frame's link fields; borrowed, and restored after use
# FINDINGS holds flags about the frame's connection, and the priority of the rule that allowed it.
# OTHER_OPENERS holds that priority for the connection's other passes through this switch.
# WAY_OUT holds the output port of a rewritten frame while the policy checks the frame again.
OTHER_OPENERS, STAGE, FINDINGS, WAY_OUT = map(nicira.register, (12, 13, 14, 15))

# STAGE holds the sum of one value from each of these lines: how far the frame's processing has got,
# and whether the frame is entering the switch or leaving it after a rewrite.
FRESH, RECORDED, JUDGED_AGAIN = range(3)
ENTERING, LEAVING = 0, 4
