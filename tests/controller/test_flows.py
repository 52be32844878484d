"""`explain` against what real Open vSwitch does with the compiled flows. No POX, and no root."""

import json
import os
import re
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from ipaddress import IPv4Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller import pipeline, wire
from controller.lab import seal
from controller.lab.frames import build_frame
from controller.policy import reports
from controller.policy.decide import Shape, decide, unmet_fields
from controller.policy.toml_format import read_toml

TABLE = pipeline.POLICY_TABLES[0]


class DummySwitch:
    """ovs-vswitchd with its dummy datapath, which touches no interface."""

    def __init__(self, folder):
        self.openflow = socket.socket(socket.AF_UNIX)
        self.control = socket.socket(socket.AF_UNIX)
        for link, name in ((self.openflow, "s1.mgmt"), (self.control, "control")):
            link.settimeout(20)
            link.connect(f"{folder}/{name}")
        self.replies = self.openflow.makefile("rb")
        self.openflow.sendall(wire.message(0))

    def load(self, program, dpid):
        flows = b"".join(program.flow_mods(dpid, TABLE))
        barrier = wire.message(wire.BARRIER)
        self.openflow.sendall(pipeline.prepare() + flows + pipeline.open_gate(TABLE) + barrier)
        while True:
            header = self.replies.read(8)
            reply = header + self.replies.read(int.from_bytes(header[2:4]) - 8)
            assert reply[1] != wire.ERROR, wire.describe_error(reply)
            if reply[1] == wire.BARRIER_REPLY:
                return

    def trace(self, frame, in_port):
        """Whether the frame reaches the forwarder, and the cookie of the flow that decides."""
        arguments = ["s1", f"in_port={in_port}", frame.hex()]
        request = {"id": 0, "method": "ofproto/trace", "params": arguments}
        self.control.sendall(json.dumps(request).encode())
        reply = b""
        while not reply.endswith(b"}"):
            reply += self.control.recv(65536) or pytest.fail("Open vSwitch has gone")
        trace = json.loads(reply)["result"]
        cookie = re.search(rf"{TABLE}\. .*cookie (0x\w+)", trace)[1]
        return "Datapath actions: drop" not in trace, int(cookie, 16)


@pytest.fixture(scope="module")
def switch():
    if not seal.find_tool("ovs-vswitchd"):
        pytest.skip("Open vSwitch is not installed")
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        names = ("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR")
        options = {"env": os.environ | dict.fromkeys(names, folder), "cwd": folder}

        def start(tool, arguments):
            process = subprocess.Popen([seal.find_tool(tool), *arguments.split()], **options)
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            return process

        assert start("ovsdb-tool", "create conf.db").wait(20) == 0
        start("ovsdb-server", "conf.db --remote=punix:db.sock -vconsole:off")
        assert start("ovs-vsctl", "--retry --no-wait init").wait(20) == 0
        dummy = "--enable-dummy=override --disable-system --disable-system-route"
        start("ovs-vswitchd", f"{dummy} --unixctl=control -vconsole:off -vsyslog:off")
        bridge = "add-br s1 -- set bridge s1 datapath_type=dummy fail_mode=secure"
        for port in (1, 2):
            bridge += f" -- add-port s1 p{port} -- set interface p{port} type=dummy"
            bridge += f" ofport_request={port}"
        assert start("ovs-vsctl", bridge).wait(20) == 0
        switch = DummySwitch(folder)
        for link in (switch.replies, switch.openflow, switch.control):
            cleanup.enter_context(link)
        yield switch


# Few values, so that rules overlap and packets hit them.
SMALL = st.sampled_from([1, 2])
MACS = st.sampled_from(["00:00:00:00:00:01", "00:00:00:00:00:02"])
PORTS = st.sampled_from([0, 1, 79, 80, 81, 1023, 1024, 65535])
ADDRESSES = st.sampled_from(["10.0.0.1", "10.0.0.2", "10.0.1.1", "192.0.2.1"])
PREFIXES = ADDRESSES | st.sampled_from(["10.0.0.0/24", "10.0.0.0/8", "10.0.0.2/31", "0.0.0.0/0"])
PORT_RANGES = PORTS | st.tuples(PORTS, PORTS).map(lambda ends: f"{min(ends)}-{max(ends)}")
WITH_PORTS = st.sampled_from(["tcp", "udp", "sctp"])
PROTOCOLS = WITH_PORTS | st.sampled_from(["icmp", "47"])
ETHERTYPES = st.sampled_from(["ipv4", "ipv6", "arp", "0x88b5"])


@st.composite
def rules(draw):
    rule = {"action": draw(st.sampled_from(["allow", "deny"]))}

    def maybe(**fields):
        for name, values in fields.items():
            if draw(st.integers(0, 3)) == 3:
                rule[name] = draw(values | st.lists(values, min_size=1, max_size=2))

    maybe(switch=SMALL, in_port=SMALL, src_mac=MACS, dst_mac=MACS)
    layer = draw(st.sampled_from(["ports", "ports", "protocol", "addresses", "link"]))
    if layer == "link":
        maybe(ethertype=ETHERTYPES)
    else:
        maybe(src_ip=PREFIXES, dst_ip=PREFIXES)
    if layer in ("ports", "protocol"):
        rule["protocol"] = draw(WITH_PORTS if layer == "ports" else PROTOCOLS)
        if not rule.keys() & {"src_ip", "dst_ip"}:
            maybe(ethertype=st.sampled_from(["ipv4", "ipv6"]))
    if layer == "ports":
        rule["dst_port"] = draw(PORT_RANGES)
        maybe(src_port=PORT_RANGES)
    if "in_port" not in rule:
        rule["both_ways"] = draw(st.booleans())
    return rule


@st.composite
def policies(draw):
    lines = [f'default = "{draw(st.sampled_from(["allow", "deny"]))}"']
    for rule in draw(st.lists(rules(), min_size=1, max_size=6)):
        lines += ["[[rule]]", *(f"{key} = {json.dumps(value)}" for key, value in rule.items())]
    return read_toml("generated", lines)


def random_packet(random, policy, dpid):
    """Mostly at or next to an edge of one of the policy's matches."""
    match = random.choice(random.choice(policy.rules).matches)

    def near(wanted, others):
        if wanted is None or random.random() < 0.1:
            return random.choice(others)
        if isinstance(wanted, int):
            return wanted
        return random.choice([wanted[0], wanted[-1], random.choice(wanted)] * 3 + [wanted.stop])

    fields = {"switch": dpid, "in_port": near(match.in_port, [1, 2])}
    for side in ("src_mac", "dst_mac"):
        fields[side] = f"{near(getattr(match, side), [1, 2]):012x}"
    fields["ethertype"] = near(match.ethertype, [0x0800, 0x86DD, 0x0806, 0x88B5])
    shapes = [Shape.WHOLE, Shape.WHOLE, Shape.STACKED_VLANS]
    if fields["ethertype"] in (0x0800, 0x86DD):
        fields["protocol"] = near(match.protocol, [1, 6, 17, 47, 132])
        shapes.append(Shape.LATER_FRAGMENT)
    if fields["ethertype"] == 0x86DD:
        shapes.append(Shape.CUT_IPV6)
    if fields["ethertype"] == 0x0800:
        for side in ("src_ip", "dst_ip"):
            fields[side] = IPv4Address(near(getattr(match, side), [0xA000001, 0xA000002]) % 2**32)
    if fields.get("protocol") in (6, 17, 132):
        for side in ("src_port", "dst_port"):
            fields[side] = near(getattr(match, side), [0, 80, 1024]) % 2**16
        shapes.append(Shape.TINY_FRAGMENT)
    written = {name: str(value) for name, value in fields.items()}
    return reports.parse_packet(written, random.choice(shapes).value)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(policy=policies(), dpid=SMALL, random=st.randoms(use_true_random=True))
def test_explain_says_what_open_vswitch_does(switch, policy, dpid, random):
    program = pipeline.Program(policy)
    switch.load(program, dpid)
    for _ in range(40):
        packet = random_packet(random, policy, dpid)
        stacked = packet.shape is Shape.STACKED_VLANS
        tags = tuple(random.choices([0x8100, 0x88A8], k=2 if stacked else random.randint(0, 1)))
        allowed, cookie = switch.trace(build_frame(packet, tags=tags), packet.in_port)
        decided_by = program.describe(cookie).partition(":")[0]
        explanation = next(reports.explain(policy, packet))
        assert explanation.startswith("allow" if allowed else "deny"), (packet, explanation)
        assert decided_by in explanation, (packet, explanation)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(policy=policies(), random=st.randoms(use_true_random=True))
def test_no_whole_packet_reaches_a_rule_that_check_reports(policy, random):
    shadowed = dict(reports.shadowed_rules(policy))
    for _ in range(60):
        packet = random_packet(random, policy, random.choice([1, 2]))._replace(shape=Shape.WHOLE)
        for rule, covering in shadowed.items():
            if any(not list(unmet_fields(match, packet)) for match in rule.matches):
                earlier = policy._replace(rules=tuple(covering))
                assert decide(earlier, packet).rule is not None
