"""Loads a student's file inside POX, as misc.firewall, misc.hub or misc.switch."""

import os
import sys
from typing import Any

from pox.core import core

_SLOW_MESSAGES, _DELAY_SECONDS = 3, 0.1
_DELAYED_MESSAGE_TYPES = (b"\x04", b"\x0e", b"\x12")  # extensions, flow-mods and barriers


def _hide_error(event: Any) -> None:
    """Stop POX from logging a switch's error message, which crashes POX's default branch.

    The lab explains the error from the switch's log.
    """
    event.should_log = False


def _slow_down(event: Any) -> None:
    """Delay the first flow-mods to a newly connected switch, as slow hardware would.

    This exposes a firewall that leaks frames until its drop flows are installed.
    """
    connection, send = event.connection, event.connection.send
    waiting: list[bytes] = []

    def send_or_hold(message: Any) -> None:
        data = message if isinstance(message, bytes) else message.pack()
        if data[1:2] in _DELAYED_MESSAGE_TYPES:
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
