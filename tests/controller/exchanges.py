"""Real calls between the hosts' network stacks, each made once. Runs in the lab's namespaces."""

import selectors
import socket
import struct
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple

OPEN_PORTS, CLOSED_PORT = (53, 2049), 9
REQUEST, REPLY, DATA = "request", "reply", "TCP's data, there and back"
_ICMP = {socket.AF_INET: (1, 8, 0, 3), socket.AF_INET6: (58, 128, 129, 1)}


class Exchange(NamedTuple):
    caller: str
    callee: str
    address: str  # the callee's
    protocol: str  # ping, tcp or udp
    port: int
    number: int  # the caller's port, or the ping's ID: no two exchanges share one
    request_size: int
    reply_size: int  # of UDP's reply; a ping's is that of its request


class Exchanges:
    def __init__(self, network, exchanges):
        self.network = network
        self.exchanges = {exchange.number: exchange for exchange in exchanges}
        self.seen = set()
        self.selector = selectors.DefaultSelector()
        self.sockets = ExitStack()

    def make(self, awaited):
        """Each (number, event) that happens. It waits longer while an awaited one has not."""
        with self.sockets, self.selector:
            for host in {name for exchange in self.exchanges.values() for name in exchange[:2]}:
                for family in _ICMP:
                    self.serve(host, family)
            for exchange in self.exchanges.values():
                with suppress(BlockingIOError):
                    self.call(exchange)
                self.handle(0.004)
            deadline = time.monotonic() + 5
            while not awaited <= self.seen and time.monotonic() < deadline:
                self.handle(0.02)
            self.handle(0.2)
        return self.seen

    def handle(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            for key, _ in self.selector.select(left):
                try:
                    key.data(key.fileobj)
                except OSError:
                    self.selector.unregister(key.fileobj)

    def open(self, host, family, kind, handler, port=0, protocol=0):
        link = self.sockets.enter_context(self.network.ip_socket(host, kind, protocol, family))
        if kind != socket.SOCK_RAW:
            if family == socket.AF_INET6:
                link.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            link.bind(("", port))
        self.selector.register(link, selectors.EVENT_READ, handler)
        return link

    def serve(self, host, family):
        for protocol in (_ICMP[family][0], socket.IPPROTO_TCP, socket.IPPROTO_UDP):
            self.open(host, family, socket.SOCK_RAW, lambda s: self.watch(host, s), 0, protocol)
        for port in OPEN_PORTS:
            self.open(host, family, socket.SOCK_DGRAM, self.answer, port)
            self.open(host, family, socket.SOCK_STREAM, self.accept, port).listen(99)

    def call(self, exchange):
        family = socket.AF_INET6 if ":" in exchange.address else socket.AF_INET
        host, target = exchange.caller, (exchange.address, exchange.port)
        if exchange.protocol == "ping":
            protocol, request, *_ = _ICMP[family]
            checksum = -((request << 8) + exchange.number) % 0xFFFF
            header = struct.pack("!BxHH2x", request, checksum, exchange.number)
            with self.network.ip_socket(host, socket.SOCK_RAW, protocol, family) as link:
                link.sendto(header + bytes(exchange.request_size), (exchange.address, 0))
        elif exchange.protocol == "udp":
            link = self.open(host, family, socket.SOCK_DGRAM, lambda s: s.recv(1), exchange.number)
            link.sendto(b"\xff" * exchange.request_size, target)  # POX fails to read this as DNS.
        else:
            link = self.open(host, family, socket.SOCK_STREAM, None, exchange.number)
            self.selector.modify(link, selectors.EVENT_WRITE, self.connected)
            link.connect(target)

    def watch(self, host, link):
        """Note a packet that has reached a host whole."""
        packet = link.recv(9000)
        start = 20 if link.family == socket.AF_INET else 0
        icmp, request, reply, unreachable = _ICMP[link.family]
        if link.proto != icmp:
            source, destination = struct.unpack_from("!HH", packet, start)
            events = [(source, REQUEST), (destination, REPLY)]
        elif packet[start] == unreachable:
            quoted = start + 8 + (start or 40)
            events = [(int.from_bytes(packet[quoted : quoted + 2]), REPLY)]
        else:
            event = {request: REQUEST, reply: REPLY}.get(packet[start])
            events = [(int.from_bytes(packet[start + 4 : start + 6]), event)]
        for number, event in events:
            exchange = self.exchanges.get(number)
            if exchange and (host, event) in ((exchange.callee, REQUEST), (exchange.caller, REPLY)):
                self.seen.add((number, event))

    def answer(self, link):
        _, caller = link.recvfrom(1)
        if exchange := self.exchanges.get(caller[1]):
            link.sendto(b"\xff" * exchange.reply_size, caller)

    def accept(self, listener):
        def echo(link):
            if not link.send(link.recv(9000)):
                self.selector.unregister(link)

        link = self.sockets.enter_context(listener.accept()[0])
        self.selector.register(link, selectors.EVENT_READ, echo)

    def connected(self, link):
        exchange, received = self.exchanges[link.getsockname()[1]], bytearray()

        def read(link):
            received.extend(link.recv(9000))
            if len(received) == exchange.request_size:
                self.seen.add((exchange.number, DATA))

        link.send(bytes(exchange.request_size))
        self.selector.modify(link, selectors.EVENT_READ, read)
