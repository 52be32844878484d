"""A network and POX for one test. Runs in the lab's namespaces, and takes calls on stdin."""

import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from controller import wire
from controller.lab.network import namespaces
from controller.lab.network.commands import run
from controller.lab.network.emulation import Network
from controller.lab.network.traffic import Traffic
from controller.lab.submissions.pox import Pox
from tests.controller.exchanges import Exchanges


class Testbed:
    def __init__(self, checkout, topo, custom=None):
        self.checkout = Path(checkout)
        self.network = Network(namespaces.load_blueprint(custom, topo))
        self.connect = self.network.connect
        self.run = run
        self.pox = None
        self.backgrounds = {}

    def add_module(self, name, source):
        """To an ext folder that only these namespaces see."""
        run("mount", "-t", "tmpfs", "ext", str(self.checkout / "ext"))
        (self.checkout / "ext" / f"{name}.py").write_text(source)

    def leave_unmanaged(self, switch, flows):
        """Give a switch these flows, and no controller."""
        self.network.switches = [other for other in self.network.switches if other.name != switch]
        for flow in flows:
            run("ovs-ofctl", "add-flow", switch, flow)

    def exchange(self, exchanges, awaited):
        return Exchanges(self.network, exchanges).make(awaited)

    def shell(self, host, *commands):
        _, errors, status = self.network.mininet[host].pexec(["sh", "-ec", "\n".join(commands)])
        assert status == 0, errors

    def start_pox(self, *components):
        self.stop_pox()
        self.pox = Pox(self.checkout, components)

    def stop_pox(self):
        if self.pox:
            self.pox.stop()

    def enforce(self, policy, forwarder="misc.hub"):
        self.start_pox(*forwarder.split(), "misc.firewall", f"--policy={policy}")
        self.connect()
        self.wait_for(" enforces ", len(self.network.switches), seconds=60)

    def wait_for(self, pattern, times=1, seconds=30):
        self.pox.wait_for(pattern, f"log {pattern!r}", times, seconds)
        for _ in range(2):  # The round under way may have begun before the tables changed.
            run("ovs-appctl", "revalidator/wait")

    def wait_until(self, condition, goal):
        deadline = time.monotonic() + 60
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited in vain until {goal}")
            time.sleep(0.01)

    def wait_for_frames(self, probe, count, must_arrive=False):
        """Until the stream has sent so many more, or so many more have arrived."""
        counts = self.traffic.arrived if must_arrive else self.traffic.sent
        goal = counts[probe] + count
        self.wait_until(lambda: counts[probe] >= goal, f"{count} more frames")

    def wait_for_fewer_flows(self, most):
        def count(switch):
            return int(run("ovs-ofctl", "dump-aggregate", switch).rpartition("=")[2])

        switches = self.network.layout.switches
        self.wait_until(lambda: max(map(count, switches)) < most, "the old flows are gone")

    def wait_for_ipv6(self):
        def is_ready(host):
            return not self.run_on(host.name, "ip", "-6", "address", "show", "tentative")

        self.wait_until(lambda: all(map(is_ready, self.network.layout.hosts)), "IPv6 is ready")

    def log(self):
        return self.pox.log()

    def send(self, probes, times=3):
        """How many of each arrive."""
        with Traffic(self.network, probes) as traffic:
            for probe in list(probes) * times:
                traffic.send(probe)
            traffic.settle()
        return [traffic.arrived[probe] for probe in probes]

    def start_stream(self, probes):
        self.stream = ExitStack()
        self.traffic = self.stream.enter_context(Traffic(self.network, probes))
        self.stream.enter_context(self.traffic.streaming(probes))
        self.wait_for_frames(probes[-1], 1)

    def arrived(self, probe):
        return self.traffic.arrived[probe]

    def stop_stream(self):
        self.stream.close()
        return self.traffic.sent, self.traffic.arrived

    def start_on(self, host, *command):
        self.background = self.network.mininet[host].popen(list(command), stdin=subprocess.PIPE)
        self.backgrounds[host] = self.background
        self.background.stdout.readline()

    def run_on(self, host, *command):
        return self.network.mininet[host].pexec(list(command))[0]

    def ask_background(self, line, host=None):
        """The program that was started last, or last on that host."""
        program = self.backgrounds.get(host, self.background)
        program.stdin.write(f"{line}\n".encode())
        program.stdin.flush()
        return program.stdout.readline().decode().strip()

    def output_of_background(self):
        return self.background.communicate(timeout=20)[0].decode()

    def play_plain_switch(self, refuses):
        """An OpenFlow 1.0 switch with no extensions. Returns the messages that POX sends it."""
        received = []
        with socket.create_connection(("127.0.0.1", 6633), timeout=1) as link:
            link.sendall(wire.message(0, xid=1))
            stream = link.makefile("rb")
            with suppress(TimeoutError):
                while header := stream.read(8):
                    received.append(header + stream.read(int.from_bytes(header[2:4]) - 8))
                    kind, xid = header[1], wire.xid_of(header)
                    if kind == 5:  # features
                        link.sendall(wire.message(6, (7).to_bytes(8) + bytes(16), xid))
                    elif kind == wire.BARRIER:
                        link.sendall(wire.message(wire.BARRIER_REPLY, xid=xid))
                        link.sendall(wire.message(10, b"\xff" * 4 + b"\0\x3c\0\1\1\0" + bytes(60)))
                    elif kind == wire.VENDOR and refuses:
                        link.sendall(wire.message(wire.ERROR, b"\0\1\0\3" + received[-1], xid))
        return received


def serve():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    namespaces.enter()
    testbed = Testbed(*sys.argv[1:])
    while sys.stdin.buffer.peek():
        method, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            result = getattr(testbed, method)(*arguments, **options)
        except Exception as error:
            result = error
        pickle.dump(result, replies)
        replies.flush()
    os._exit(0)  # A test that failed may have left its stream running.


if __name__ == "__main__":
    serve()
