"""Loads a student's file inside POX, as misc.firewall, misc.hub or misc.switch."""

import os
import sys
from typing import Any

from pox.core import core

_SLOW_MESSAGES, _DELAY_SECONDS = 3, 0.1
_WAITS_ITS_TURN = (b"\x04", b"\x0e", b"\x12")  # extensions, flow-mods and barriers


def _hide_error(event: Any) -> None:
    """Keep POX from logging a switch's error, which crashes its default branch.

    The lab explains the error from the switch's log.
    """
    event.should_log = False


def _slow_down(event: Any) -> None:
    """Make a switch slow to install its first flows, as hardware is, so that a race shows."""
    connection, send = event.connection, event.connection.send
    waiting: list[bytes] = []

    def send_or_hold(message: Any) -> None:
        data = message if isinstance(message, bytes) else message.pack()
        if data[1:2] in _WAITS_ITS_TURN:
            waiting.append(data)
        else:
            send(data)

    def release(turns: int) -> None:
        while waiting:
            send(waiting.pop(0))
            if turns > 1:
                core.callDelayed(_DELAY_SECONDS, release, turns - 1)
                return
        connection.send = send

    connection.send = send_or_hold
    core.callDelayed(_DELAY_SECONDS, release, _SLOW_MESSAGES)


def _watch_switches() -> None:
    core.openflow.addListenerByName("ErrorIn", _hide_error)
    if os.environ.get("LAB_SLOW"):
        core.openflow.addListenerByName("ConnectionHandshakeComplete", _slow_down)


def _run_students_file(path: str) -> None:
    """Run the student's file as a module that replaces this one, so that POX launches it."""
    module = sys.modules[__name__] = type(sys)(__name__)
    module.__file__, module.__package__ = path, __package__
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec"), vars(module))
    if not hasattr(module, "launch"):
        print("lab: the component has no launch()")


core.call_when_ready(_watch_switches, "openflow")
_run_students_file(os.environ["LAB_COMPONENT"])
