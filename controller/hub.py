"""Provides misc.hub, which sends every frame out of every port but the one that it came in on."""

import logging
from typing import Any

import pox.openflow.libopenflow_01 as of
from pox.core import core
from pox.lib.util import dpid_to_str, str_to_bool

log = logging.getLogger("misc.hub")


def _flood() -> Any:
    return of.ofp_action_output(port=of.OFPP_FLOOD)


def _install_flood_flow(event: Any) -> None:
    event.connection.send(of.ofp_flow_mod(action=_flood()))
    log.info("switch %s floods by a flow", dpid_to_str(event.dpid))


def _flood_frame(event: Any) -> None:
    # The packet-in also gives the port that the frame came in on, which flooding leaves out.
    event.connection.send(of.ofp_packet_out(data=event.ofp, action=_flood()))


def launch(reactive: str | bool = False) -> None:
    """Start the hub in POX, which floods every frame by a flow on each switch.

    With --reactive, each frame goes to the controller, which floods it with a packet-out.
    """
    if str_to_bool(reactive):
        core.openflow.addListenerByName("PacketIn", _flood_frame)
        log.info("flooding through the controller")
    else:
        core.openflow.addListenerByName("ConnectionUp", _install_flood_flow)
