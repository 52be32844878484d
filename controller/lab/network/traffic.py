"""Sends raw test frames ("probes") between hosts, and counts those that arrive.

Each frame ends in a unique marker, by which the receiving side recognises it.
"""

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

_ATTEMPTS = 3
_MARK = b"lab probe "
_runs = count()  # A late frame must not count in the next run.


class Traffic:
    """Sends raw test frames between hosts, and counts how often each is sent and arrives."""

    def __init__(
        self, network: Network, probes: Sequence[Probe], listeners: Sequence[str] = ()
    ) -> None:
        """Build the test frames, and open a raw socket on each host that sends or receives one.

        `listeners` names further hosts to watch, to see whether they get frames meant for others.
        """
        self.sent: Counter[Probe] = Counter()
        self.arrived: Counter[Probe] = Counter()
        self.overheard: set[tuple[str, Probe]] = set()  # (host, a probe meant for another host)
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
        """Receive the test frames still in transit, until none has arrived for a short while."""
        started = last = time.monotonic()
        while time.monotonic() < min(last + QUIET_SECONDS, started + 5):
            if self._receive(0.05):
                last = time.monotonic()

    @contextmanager
    def streaming(self, probes: Sequence[Probe]) -> Iterator[None]:
        """Send the test frames repeatedly from a background thread while the `with` block runs."""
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
        """Wait up to `seconds` for test frames, and count those that the hosts have received.

        Returns whether any frame reached its destination.
        """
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
    """Send raw test frames across the network, and return those that reach their destinations.

    A missing frame is sent again. That finds a leak through a flow that the first attempt caused,
    and allows for a busy controller.
    """
    with Traffic(network, probes) as traffic:
        for _ in range(_ATTEMPTS if probes else 0):
            for probe in probes:
                if not traffic.arrived[probe]:
                    traffic.send(probe)
            traffic.settle()
    return set(+traffic.arrived)
