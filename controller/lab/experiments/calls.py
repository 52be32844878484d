"""Makes real ARP requests, pings, TCP connections and UDP exchanges between hosts, many at once.

Each such request with its reply is a "call".
"""

import selectors
import socket
import struct
import time
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from enum import Enum
from ipaddress import IPv4Address

from ...policy.protocols import ARP, ICMP, TCP
from ..network.emulation import Network
from ..network.frames import build_frame
from ..network.traffic import FRAMES_PER_SECOND, QUIET_SECONDS
from .trials import Trial

_AT_ONCE = 24
_RETRY_SECONDS = 2.5  # Linux asks again for an address, or a connection, after a second.
_ASK, _ANSWER = b"?", b"!"  # POX tries to read anything longer on a well-known port, and may fail.
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_PING = struct.pack("!BxHHH56x", 8, 0xF7FD, 1, 1)  # an echo request; zeros add nothing to its sum
_SYN, _ACK = 0x02, 0x10
_TCP_REPAIR, _TCP_REPAIR_QUEUE, _TCP_QUEUE_SEQ, _SEND_QUEUE = 19, 20, 21, 2

Socket = socket.socket
Endpoint = tuple[str, int]


class Event(Enum):
    """Lists the stages that a test exchange between two hosts, such as a ping, can reach."""

    REQUESTED = "the request has arrived"
    ANSWERED = "an answer has come back"
    ANSWERED_IN_PERSON = "to ARP, by the host that has the address and not by a proxy"


class Calls:
    """Runs test exchanges (ARP, ping, TCP and UDP) on real sockets, and records what arrives.

    An exchange that falls short of what is expected is retried, for as long as retries make
    progress.
    """

    def __init__(
        self, network: Network, expected: Mapping[Trial, Set[Event]], size: int = 1
    ) -> None:
        """Prepare the test exchanges. `expected` maps each to the events to wait for.

        `size` is the least number of bytes in a ping or a UDP message.
        """
        self._size = size
        self._network = network
        self._expected = expected
        self._seen: dict[Trial, set[Event]] = {trial: set() for trial in expected}
        self._by_key = {_key(trial): trial for trial in expected}
        self._selector = selectors.DefaultSelector()
        self._shared: dict[tuple[object, ...], Socket] = {}
        self._clients: dict[Trial, Socket] = {}
        self._last_event_at = 0.0

    def make(self) -> dict[Trial, set[Event]]:
        """Run all the exchanges, and return for each whether its request and its reply arrived.

        This closes the sockets, so it can be called only once.
        """
        trials = sorted(self._expected, key=lambda trial: trial.packet.ethertype != ARP)
        for trial in trials:
            self._listen_for(trial)
        self._attempt(trials)
        # Repeat the denied calls, which may leak by a flow that the first attempt has caused.
        self._attempt([trial for trial in trials if Event.ANSWERED not in self._expected[trial]])
        self._last_event_at = time.monotonic()
        while missing := [trial for trial in trials if self._is_missing(trial)]:
            if not self._attempt(missing):
                break
        for key in list(self._selector.get_map().values()):
            self._close(key.data[0])
        self._selector.close()
        return self._seen

    def _attempt(self, trials: Sequence[Trial]) -> bool:
        """Send each trial's request once, in batches, and wait for the replies.

        Returns False if nothing new has arrived for so long that another attempt is pointless.
        """
        for start in range(0, len(trials), _AT_ONCE):
            batch = trials[start : start + _AT_ONCE]
            for trial in batch:
                self._send(trial)
                self._receive(0)
                time.sleep(1 / FRAMES_PER_SECOND)
            is_hopeless = 0 < self._last_event_at < time.monotonic() - _RETRY_SECONDS
            self._wait(batch, QUIET_SECONDS / 10 if is_hopeless else QUIET_SECONDS)
        self._wait(None, QUIET_SECONDS)
        for client in self._clients.values():
            self._close(client)
        self._clients.clear()
        return time.monotonic() - self._last_event_at < _RETRY_SECONDS

    def _wait(self, batch: Sequence[Trial] | None, quiet_seconds: float) -> None:
        started = time.monotonic()
        while time.monotonic() < max(started, self._last_event_at) + quiet_seconds:
            if batch is not None and not any(map(self._is_missing, batch)):
                return
            self._receive(0.02)

    def _is_missing(self, trial: Trial) -> bool:
        return bool(self._expected[trial] - self._seen[trial])

    def _note(self, event: Event, *key: object) -> None:
        trial = self._by_key.get(key)
        if trial and event not in self._seen[trial]:
            self._seen[trial].add(event)
            self._last_event_at = time.monotonic()

    def _listen_for(self, trial: Trial) -> None:
        packet, host = trial.packet, trial.destination.name
        if packet.ethertype == ARP:
            self._arp_socket(host)
        elif packet.protocol in (ICMP, TCP):
            self._socket(host, socket.SOCK_RAW, packet.protocol, packet.dst_ip)
        if packet.dst_port:
            kind = socket.SOCK_STREAM if packet.protocol == TCP else socket.SOCK_DGRAM
            self._socket(host, kind, 0, packet.dst_ip, packet.dst_port)

    def _send(self, trial: Trial) -> None:
        packet, host = trial.packet, trial.source.name
        target = _text(packet.dst_ip), packet.dst_port or 0
        with suppress(OSError):  # With "no route to host", the call simply does not arrive.
            if packet.ethertype == ARP:
                self._arp_socket(host).send(build_frame(packet))
            elif packet.protocol == ICMP:
                self._socket(host, socket.SOCK_RAW, ICMP, packet.src_ip).sendto(
                    _PING.ljust(self._size, b"\0"), target
                )
            elif packet.protocol == TCP:
                client = self._bound(host, socket.SOCK_STREAM, 0, packet.src_ip, packet.src_port)
                self._clients[trial] = client
                self._selector.register(client, selectors.EVENT_WRITE, (client, self._connected))
                _fix_first_sequence_number(client)
                client.connect(target)
            else:
                udp = self._socket(host, socket.SOCK_DGRAM, 0, packet.src_ip, packet.src_port)
                udp.sendto(_ASK * self._size, target)

    def _bound(
        self, host: str, kind: int, protocol: int, ip: int | None, port: int | None
    ) -> Socket:
        link = self._network.ip_socket(host, kind, protocol)
        if kind == socket.SOCK_STREAM:  # A host may both call from a port and listen on it.
            link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        link.bind((_text(ip), port or 0))
        return link

    def _socket(
        self, host: str, kind: int, protocol: int, ip: int | None, port: int | None = None
    ) -> Socket:
        """Return a host's socket for this protocol, address and port, opening it on first use."""
        key = host, kind, protocol, ip, port
        if key not in self._shared:
            link = self._shared[key] = self._bound(*key)
            if kind == socket.SOCK_STREAM:
                link.listen(1024)
                self._read(link, self._accept)
            else:
                self._read(link, self._ip_packet if kind == socket.SOCK_RAW else self._datagram)
        return self._shared[key]

    def _arp_socket(self, host: str) -> Socket:
        if (host, ARP) not in self._shared:
            link = self._shared[host, ARP] = self._network.raw_socket(host, ARP)
            link.setblocking(False)
            self._read(link, lambda link: self._arp_frame(link, host))
        return self._shared[host, ARP]

    def _read(self, link: Socket, handle: Callable[[Socket], None]) -> None:
        self._selector.register(link, selectors.EVENT_READ, (link, handle))

    def _close(self, link: Socket) -> None:
        if link.fileno() >= 0:
            self._selector.unregister(link)
            link.close()

    def _receive(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            link, handle = key.data
            try:
                handle(link)
            except BlockingIOError:
                continue
            except OSError:
                if link not in self._shared.values():
                    self._close(link)

    def _arp_frame(self, link: Socket, host: str) -> None:
        frame = link.recv(128).ljust(42)
        sender, target = socket.inet_ntoa(frame[28:32]), socket.inet_ntoa(frame[38:42])
        is_request = frame[21] == 1
        key = (ARP, sender, target) if is_request else (ARP, target, sender)
        trial = self._by_key.get(key)
        if trial and is_request and host == trial.destination.name:
            self._note(Event.REQUESTED, *key)
        elif trial and not is_request and host == trial.source.name:
            if int.from_bytes(frame[6:12]) == trial.destination.mac:
                self._note(Event.ANSWERED_IN_PERSON, *key)
            self._note(Event.ANSWERED, *key)

    def _ip_packet(self, link: Socket) -> None:
        packet = link.recv(256)
        source, destination = socket.inet_ntoa(packet[12:16]), socket.inet_ntoa(packet[16:20])
        body = packet[4 * (packet[0] & 15) :].ljust(20)
        if packet[9] == TCP and body[13] & (_SYN | _ACK) == _SYN:
            self._note(Event.REQUESTED, TCP, source, destination, *struct.unpack("!HH", body[:4]))
        elif packet[9] == ICMP and body[0] == 8:
            self._note(Event.REQUESTED, ICMP, source, destination)
        elif packet[9] == ICMP and body[0] == 0:
            self._note(Event.ANSWERED, ICMP, destination, source)

    def _datagram(self, link: Socket) -> None:
        data, far = link.recvfrom(16)
        if data.startswith(_ASK):
            self._note(Event.REQUESTED, *_connection(socket.IPPROTO_UDP, far, link.getsockname()))
            link.sendto(_ANSWER * self._size, far)
        else:
            self._note(Event.ANSWERED, *_connection(socket.IPPROTO_UDP, link.getsockname(), far))

    def _accept(self, listener: Socket) -> None:
        link, _ = listener.accept()
        link.setblocking(False)
        self._read(link, self._stream)

    def _connected(self, client: Socket) -> None:
        client.send(_ASK)
        self._selector.modify(client, selectors.EVENT_READ, (client, self._stream))

    def _stream(self, link: Socket) -> None:
        data = link.recv(16)
        if data == _ASK:
            link.send(_ANSWER)
            return
        if data == _ANSWER:
            self._note(Event.ANSWERED, *_connection(TCP, link.getsockname(), link.getpeername()))
        self._close(link)


def _fix_first_sequence_number(client: Socket) -> None:
    """Give a TCP socket a constant initial sequence number, so a retry looks like a resend.

    A forwarder may lose a first packet, as l3_learning does. With a new number, the next attempt
    would be invalid to a connection tracker that has seen the last.
    """
    client.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR, 1)
    client.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR_QUEUE, _SEND_QUEUE)
    client.setsockopt(socket.IPPROTO_TCP, _TCP_QUEUE_SEQ, 1_000_000)
    client.setsockopt(socket.IPPROTO_TCP, _TCP_REPAIR, 0)


def _key(trial: Trial) -> tuple[object, ...]:
    packet = trial.packet
    ports = (packet.src_port, packet.dst_port) if packet.src_port else ()
    return packet.protocol or ARP, _text(packet.src_ip), _text(packet.dst_ip), *ports


def _connection(protocol: int, caller: Endpoint, called: Endpoint) -> tuple[object, ...]:
    return protocol, caller[0], called[0], caller[1], called[1]


def _text(address: int | None) -> str:
    return str(IPv4Address(address or 0))
