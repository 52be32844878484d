"""Provides the POX component misc.firewall, which filters traffic by a policy.

The firewall forwards nothing. Another component, the "forwarder", such as l2_learning, carries the
frames that the policy allows.
"""

import json
import logging
import os
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

import pox.openflow.libopenflow_01 as of
from pox.core import core
from pox.lib.recoco import Timer
from pox.lib.revent import EventHalt
from pox.lib.util import dpid_to_str

from . import wire
from .origins import Origins
from .parsing import patch_pox_parser
from .policy.model import ASSIGNMENT, PolicyError
from .policy.names import NO_NAMES
from .program import Program
from .switch import Switch
from .tracking import LAST_ZONE
from .watcher import PolicyFile

log = logging.getLogger("misc.firewall")

_BEFORE_OTHER_LISTENERS = sys.maxsize
_HIT_COUNT_SECONDS = 5


class Firewall:
    """Enforces a policy on every switch that connects to POX.

    It also keeps each packet-in that has not passed the policy from POX's other components, which
    would otherwise forward the frame.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._switches: dict[Any, Switch] = {}  # by POX's connection
        self._zones: dict[int, int] = {}  # by datapath ID
        self._origins = Origins()
        _log_notes(program)
        patch_pox_parser()
        core.openflow.addListeners(self, priority=_BEFORE_OTHER_LISTENERS)
        Timer(_HIT_COUNT_SECONDS, self._tick, recurring=True)

    def enforce(self, program: Program) -> None:
        """Replace the policy on every switch with the newly compiled policy `program`."""
        log.info("reloaded %s: %s", program.policy.source, program.policy.summary())
        _log_notes(program)
        self._program = program
        for connection, switch in list(self._switches.items()):
            if switch.failed:
                connection.disconnect()  # The switch reconnects, and is then set up again.
            else:
                switch.enforce(program)

    def _zone(self, dpid: int) -> int:
        """Return the conntrack zone that keeps this switch's connections apart from others'.

        The zone is derived from the datapath ID, so tracked connections survive a restart of POX.
        """
        if dpid not in self._zones:
            zone = dpid % LAST_ZONE or LAST_ZONE  # The machine's firewall uses zone 0.
            while zone in self._zones.values():
                zone = zone % LAST_ZONE + 1
            self._zones[dpid] = zone
        return self._zones[dpid]

    def _tick(self) -> None:
        for switch in self._switches.values():
            switch.tick()

    def _handle_ConnectionHandshakeComplete(self, event: Any) -> None:
        """Start loading the policy on a new switch, before other components hear of the switch."""
        connection = event.connection
        name = f"switch {dpid_to_str(event.dpid)}"
        zone = self._zone(event.dpid)
        switch = Switch(event.dpid, name, zone, connection.send, self._program, self._origins)
        self._switches[connection] = switch
        _divert_sending(connection, switch)

    def _handle_ConnectionUp(self, event: Any) -> None:
        # This must wait until now, as openflow.nicira replaces the handlers after the handshake.
        _divert_replies(event.connection, self._switches[event.connection])

    def _handle_ConnectionDown(self, event: Any) -> None:
        self._switches.pop(event.connection, None)

    def _handle_PacketIn(self, event: Any) -> Any:
        """Stop a packet-in from reaching other components, unless its frame passed the policy.

        A component's discovery traffic is let through too: the LLDP frames that it sent, and the
        replies to its ARP requests.
        """
        switch = self._switches.get(event.connection)
        if switch and switch.enforcing and event.ofp.reason == of.OFPR_ACTION:
            self._origins.passed_policy(event.data)
            return None
        return None if self._origins.admits_as_probe(event.data) else EventHalt


def _log_notes(program: Program) -> None:
    for note in program.policy.notes:
        log.warning("%s: %s", program.policy.source, note)


def _divert_sending(connection: Any, switch: Switch) -> None:
    """Replace `connection.send`, so that the firewall can rewrite other components' messages."""

    def send(message: Any) -> None:
        if data := message if isinstance(message, bytes) else message.pack():
            switch.send_for_others(data)

    connection.send = send


def _divert_replies(connection: Any, switch: Switch) -> None:
    """Hook a POX connection so that replies to the firewall's requests go to `switch.receive`.

    Those replies stay raw bytes, and POX never sees them. POX handles all other messages as usual.
    """
    unpackers, handlers = connection.unpackers, connection.handlers

    def unpack(buffer: bytes, start: int) -> Any:
        end = start + int.from_bytes(buffer[start + 2 : start + 4])
        if wire.is_for_firewall(buffer[start : min(end, start + 24)]):
            return end, buffer[start:end]
        return unpackers[buffer[start + 1]](buffer, start)

    def handle(_connection: Any, reply: Any) -> None:
        if isinstance(reply, bytes):
            switch.receive(reply)
        else:
            handlers[reply.header_type](connection, reply)

    # Copy both lists, as POX shares them between connections.
    connection.unpackers, connection.handlers = list(unpackers), list(handlers)
    for kind in (wire.ERROR, wire.VENDOR, wire.STATS_REPLY, wire.BARRIER_REPLY):
        connection.unpackers[kind], connection.handlers[kind] = unpack, handle


def _stop(cause: object) -> NoReturn:
    """Print why the firewall cannot start, and end POX with exit status 1."""
    # POX turns SystemExit, and a launch that fails, into exit status 0.
    print(f"misc.firewall: {cause}", file=sys.stderr, flush=True)
    os._exit(1)


def launch(policy: str | bool | None = None, lab_names: str = "{}", **unknown: object) -> None:
    """Start the firewall in POX, with the policy in --policy=FILE, reloaded when it is saved.

    With no file, block frames from 00:00:00:00:00:02 to 00:00:00:00:00:03. The lab passes
    `lab_names`, a JSON object of its network's host and switch names.
    """
    if unknown:
        _stop(f"unknown option --{next(iter(unknown))}; the only one is --policy=FILE")
    if policy is None:
        core.register("firewall", Firewall(Program(ASSIGNMENT)))
        return
    if not isinstance(policy, str) or not policy:
        _stop("--policy needs a file, as in --policy=rules.toml")
    names = NO_NAMES.with_network(json.loads(lab_names))
    file = PolicyFile(Path(os.path.expanduser(policy)), names)
    try:
        firewall = Firewall(file.load())
    except PolicyError as error:
        _stop(error)
    core.register("firewall", firewall)

    def reload(program: Program) -> None:
        core.callLater(firewall.enforce, program)

    threading.Thread(target=file.watch, args=(reload,), daemon=True).start()
