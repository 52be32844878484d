"""Sends marked frames between hosts, and counts those that arrive."""

import select
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count, cycle
from typing import Any

from .frames import Probe, build_frame
from .network import raw_socket

FRAMES_PER_SECOND = 1500

_MARK = b"lab probe "
_runs = count()  # A late frame must not count in the next run.


class Traffic:
    """One run of probes, with a count for each of the frames sent and arrived."""

    def __init__(self, hosts: Sequence[Any], probes: Sequence[Probe]) -> None:
        self.sent: Counter[Probe] = Counter()
        self.arrived: Counter[Probe] = Counter()
        self._sockets = {host.name: raw_socket(host) for host in hosts}
        self._receivers = {raw: name for name, raw in self._sockets.items()}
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
        for raw in self._receivers:
            raw.close()

    def send(self, probe: Probe) -> None:
        self._sockets[probe.source].send(self._frames[probe])
        self.sent[probe] += 1
        self._receive(0)
        time.sleep(1 / FRAMES_PER_SECOND)

    def settle(self) -> None:
        """Wait for the frames that are under way."""
        deadline = time.monotonic() + 10
        while self._receive(0.3) and time.monotonic() < deadline:
            pass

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
        """Whether any frame came within the time."""
        ready, _, _ = select.select(list(self._receivers), [], [], seconds)
        for raw in ready:
            with suppress(BlockingIOError):
                for _ in range(1000):
                    frame = raw.recv(2048, socket.MSG_DONTWAIT)
                    probe = self._by_mark.get(frame[-self._mark_size :])
                    if probe and probe.destination == self._receivers[raw]:
                        self.arrived[probe] += 1
        return bool(ready)
