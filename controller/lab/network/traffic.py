"""Sends marked frames between hosts, and counts those that arrive."""

import selectors
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count, cycle

from .emulation import Network
from .frames import Probe, build_frame

FRAMES_PER_SECOND = 1500
QUIET_SECONDS = 0.3

_ROUNDS = 3
_MARK = b"lab probe "
_runs = count()  # A late frame must not count in the next run.


class Traffic:
    """Sends a set of probes, and counts how often each was sent and how often it arrived."""

    def __init__(
        self, network: Network, probes: Sequence[Probe], listeners: Sequence[str] = ()
    ) -> None:
        """Open the hosts' sockets. `listeners` are further hosts at which to watch for probes."""
        self.sent: Counter[Probe] = Counter()
        self.arrived: Counter[Probe] = Counter()
        self.overheard: set[tuple[str, Probe]] = set()  # by a host that it was not for
        hosts = {name for probe in probes for name in (probe.source, probe.destination)}
        hosts.update(listeners)
        self._sockets = {name: network.raw_socket(name) for name in hosts}
        self._receivers = {raw: name for name, raw in self._sockets.items()}
        self._selector = selectors.DefaultSelector()
        for raw in self._receivers:
            self._selector.register(raw, selectors.EVENT_READ, raw)
        run = next(_runs)
        marks = {probe: _MARK + struct.pack("!II", run, n) for n, probe in enumerate(probes)}
        self._by_mark = {mark: probe for probe, mark in marks.items()}
        self._mark_size = len(_MARK) + 8
        self._frames = {
            probe: build_frame(probe.packet, mark, probe.tags) for probe, mark in marks.items()
        }

    def __enter__(self) -> "Traffic":
        return self

    def __exit__(self, *_error: object) -> None:
        self._selector.close()
        for raw in self._receivers:
            raw.close()

    def send(self, probe: Probe) -> None:
        """Send one frame, at a pace that the switch can keep up with."""
        self._sockets[probe.source].send(self._frames[probe])
        self.sent[probe] += 1
        self._receive(0)
        time.sleep(1 / FRAMES_PER_SECOND)

    def settle(self) -> None:
        """Wait for the frames that are under way."""
        started = last = time.monotonic()
        while time.monotonic() < min(last + QUIET_SECONDS, started + 5):
            if self._receive(0.05):
                last = time.monotonic()

    @contextmanager
    def streaming(self, probes: Sequence[Probe]) -> Iterator[None]:
        """Send the probes over and over while the block runs."""
        done = threading.Event()

        def stream() -> None:
            for probe in cycle(probes):
                if done.is_set():
                    return
                self.send(probe)

        thread = threading.Thread(target=stream)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        self.settle()

    def _receive(self, seconds: float) -> bool:
        """Count the probes that come within some seconds. Return whether any reached its host."""
        came = False
        for raw in (key.data for key, _ in self._selector.select(seconds)):
            with suppress(BlockingIOError):
                for _ in range(1000):
                    frame = raw.recv(2048, socket.MSG_DONTWAIT)
                    probe = self._by_mark.get(frame[-self._mark_size :])
                    if probe and probe.destination == self._receivers[raw]:
                        self.arrived[probe] += 1
                        came = True
                    elif probe and probe.source != self._receivers[raw]:
                        self.overheard.add((self._receivers[raw], probe))
        return came


def arriving(network: Network, probes: Sequence[Probe]) -> set[Probe]:
    """Send the probes, and return those that arrive.

    Missing probes are sent again, which finds a leak that needs a flow, and outlasts a busy POX.
    """
    with Traffic(network, probes) as traffic:
        for _ in range(_ROUNDS if probes else 0):
            for probe in probes:
                if not traffic.arrived[probe]:
                    traffic.send(probe)
            traffic.settle()
    return set(+traffic.arrived)
