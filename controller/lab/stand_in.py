"""Inside POX, this takes the place of misc.firewall or misc.hub, and runs a student's file."""

import os
import sys
import time
from typing import Any

from pox.core import core

_SLOW_MESSAGES, _DELAY_SECONDS = 4, 0.02


def _hide_error(event: Any) -> None:
    """The lab explains it. POX's default branch would crash while it prints it."""
    event.should_log = False


def _slow_down(event: Any) -> None:
    """Makes the first messages as late as on a busy controller, so that a race always shows."""
    send, sent = event.connection.send, []

    def send_late(message: Any) -> None:
        sent.append(message)
        if len(sent) == _SLOW_MESSAGES:
            event.connection.send = send
        time.sleep(_DELAY_SECONDS * (len(sent) <= _SLOW_MESSAGES))
        send(message)

    event.connection.send = send_late


def _watch_switches() -> None:
    core.openflow.addListenerByName("ErrorIn", _hide_error)
    if os.environ.get("LAB_SLOW"):
        core.openflow.addListenerByName("ConnectionHandshakeComplete", _slow_down)


def _run_students_file(path: str) -> None:
    """POX goes on with the module that it finds under this one's name."""
    module = sys.modules[__name__] = type(sys)(__name__)
    module.__file__, module.__package__ = path, __package__
    sys.path.append(os.path.dirname(path))
    sys.modules[__package__ or ""].__path__.append(os.path.dirname(path))
    with open(path, "rb") as source:
        exec(compile(source.read(), path, "exec"), vars(module))
    if not hasattr(module, "launch"):
        print("lab: the component has no launch()")


core.call_when_ready(_watch_switches, "openflow")
_run_students_file(os.environ["LAB_COMPONENT"])
