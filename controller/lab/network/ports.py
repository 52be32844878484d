"""Inspects the TCP sockets of the lab's network namespace, where only a controller listens."""

import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ... import wire

POX_PORT = 6633

_ESTABLISHED, _LISTENING = "01", "0A"


def listening_ports() -> set[int]:
    """Return the TCP ports on which some program listens."""
    return {port for port, _ in _sockets(_LISTENING)}


def clients_of(port: int) -> set[int]:
    """Return the source port of each established TCP connection to the local port `port`."""
    return {far for near, far in _sockets(_ESTABLISHED) if near == port}


def speaks_openflow(port: int) -> bool:
    """Return whether the program on a port answers OpenFlow's hello, as a web server would not."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1) as link:
        link.sendall(wire.message(wire.HELLO))
        greeting = link.recv(8)
        return len(greeting) == 8 and greeting[1] == wire.HELLO
    return False


def _sockets(wanted_state: str) -> Iterator[tuple[int, int]]:
    for table in Path("/proc/self/net").glob("tcp*"):
        for line in table.read_text().splitlines()[1:]:
            _, near, far, state, *_ = line.split()
            if state == wanted_state:
                yield int(near.rpartition(":")[2], 16), int(far.rpartition(":")[2], 16)
