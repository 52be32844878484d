"""The numbers of the tables and registers that the firewall uses on a switch.

    table 0           one flow, the gate: drop, or go to the policy in force
    tables 201, 202   the policy in force, and room to build the next; allow goes to table 205
    tables 203, 204   for each of those policies, the rule that decides a reply's connection
    table 205         records new connections, then goes to table 200 or lets a rewritten frame out
    table 206         copies frames that may be the controller's probes to the controller
    tables 207, 208   compare a reply's MAC addresses and VLAN with its call's
    table 209         marks the TCP segments of a connection whose opening was not allowed
    table 210         tells whether a call has crossed the switch in the same way before
    table 200         what other components take for table 0, and a flow to the controller

A frame meets the policy before any forwarder's flow, and one change to the gate swaps policies.
The numbers are high to leave tables 1 to 199 to components that use several tables.
"""

from typing import NamedTuple

from . import nicira


class Side(NamedTuple):
    """Names the two tables that hold one policy. A switch has two sides, and uses them in turn."""

    frames: int
    openers: int


GATE_TABLE, FORWARDING_TABLE, ALLOWED_TABLE, PROBE_TABLE = 0, 200, 205, 206
MIRROR_TABLE, VLAN_TABLE, MIDSTREAM_TABLE, CROSSING_TABLE = 207, 208, 209, 210
SIDES = Side(201, 203), Side(202, 204)
FIREWALL_TABLES = range(FORWARDING_TABLE + 1, CROSSING_TABLE + 1)
TOP_PRIORITY = 0xFFFF

# Components that use registers count from 0, and POX knows only the first eight.
CALL_LINK = nicira.wide_register(2)  # the link fields of a recorded call, as its label has them
FRAME_LINK = nicira.wide_register(1)  # the frame's link fields; borrowed, and restored after use
OTHER_OPENERS, STAGE, FINDINGS, WAY_OUT = map(nicira.register, (12, 13, 14, 15))

# STAGE holds the sum of how far a frame has got, and whether it enters or leaves the switch.
FRESH, RECORDED, JUDGED_AGAIN = range(3)
ENTERING, LEAVING = 0, 4
