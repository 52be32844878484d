"""`explain` against what real Open vSwitch does with the compiled flows. No POX, and no root."""

import json
import os
import re
import socket
import struct
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack
from ipaddress import IPv4Address, IPv6Address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller import nicira, pipeline, tables, wire
from controller.lab.network import namespaces
from controller.lab.network.frames import build_frame
from controller.policy import reports
from controller.policy.decide import Shape, decide, unmet_fields
from controller.policy.packets import in_state, parse_packet
from controller.policy.protocols import ICMP, IPV4, IPV6, TCP, UDP
from controller.policy.toml_format import read_toml
from controller.program import Program

SIDE, ZONE = tables.SIDES[0], 1
# Stands for a forwarder: from one port to the other.
FORWARDING = b"".join(
    wire.Entry(200, 1, nicira.IN_PORT.equals(port), nicira.output(3 - port)).message()
    for port in (1, 2)
)


class DummySwitch:
    """ovs-vswitchd with its dummy datapath, which touches no interface."""

    def __init__(self, folder):
        self.openflow = socket.socket(socket.AF_UNIX)
        self.control = socket.socket(socket.AF_UNIX)
        for link, name in ((self.openflow, "s1.mgmt"), (self.control, "control")):
            link.settimeout(20)
            link.connect(f"{folder}/{name}")
        self.replies = self.openflow.makefile("rb")
        self.exchange(wire.message(0) + pipeline.prepare())

    def exchange(self, messages):
        self.openflow.sendall(messages + wire.message(wire.BARRIER))
        replies = []
        while True:
            header = self.replies.read(8)
            reply = header + self.replies.read(int.from_bytes(header[2:4]) - 8)
            assert reply[1] != wire.ERROR, wire.describe_error(reply)
            if reply[1] == wire.BARRIER_REPLY:
                return replies
            replies.append(reply)

    def load(self, program, dpid):
        flows = b"".join(batch for _, batch in program.batches(dpid, ZONE, SIDE))
        self.exchange(pipeline.reset_firewall_tables(ZONE) + flows + pipeline.open_gate(SIDE))
        self.exchange(FORWARDING)
        self.command("revalidator/purge")

    def swap(self, program, side):
        """Change the policy as a reload does, with the switch's cache left to itself."""
        flows = b"".join(batch for _, batch in program.batches(1, ZONE, side))
        self.exchange(b"".join(map(pipeline.clear, side)) + flows + pipeline.open_gate(side))
        for _ in range(2):
            self.command("revalidator/wait")

    def command(self, method, *arguments):
        self.control.sendall(json.dumps({"id": 0, "method": method, "params": arguments}).encode())
        reply = b""
        while not reply.endswith(b"}"):
            reply += self.control.recv(65536) or pytest.fail("Open vSwitch has gone")
        assert not json.loads(reply)["error"]
        return json.loads(reply)["result"]

    def trace(self, frame, in_port):
        """Whether the frame reaches the forwarder, and the priority of the flow that decides."""
        trace = self.command("ofproto/trace", "s1", f"in_port={in_port}", frame.hex())
        priority = re.findall(rf"{SIDE.frames}\. .*priority (\d+)", trace)[-1]
        return bool(re.search(r"\b200\. ", trace)), int(priority)

    def passes(self, frame, in_port):
        """Whether the frame comes out, from the datapath and its real connection tracker."""
        before = self.sent(3 - in_port)
        self.command("netdev-dummy/receive", f"p{in_port}", frame.hex())
        self.command("version")  # The switch's loop has now been round.
        return self.sent(3 - in_port) > before

    def sent(self, port):
        request = wire.message(wire.STATS_REQUEST, struct.pack("!HHH6x", 4, 0, port))
        return int.from_bytes(self.exchange(request)[-1][28:36])


@pytest.fixture(scope="module")
def switch():
    if not namespaces.find_tool("ovs-vswitchd"):
        pytest.skip("Open vSwitch is not installed")
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        names = ("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR")
        options = {"env": os.environ | dict.fromkeys(names, folder), "cwd": folder}

        def start(tool, arguments):
            process = subprocess.Popen([namespaces.find_tool(tool), *arguments.split()], **options)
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
MACS = st.sampled_from(["00:00:00:00:00:01", "00:00:00:00:00:02", "one"])
PORTS = st.sampled_from([0, 1, 79, 80, 81, 1023, 1024, 65535])
PREFIXES = {
    "ipv4": ["10.0.0.1", "10.0.0.2", "10.0.1.1", "10.0.0.0/24", "10.0.0.2/31", "0.0.0.0/0", "all"],
    "ipv6": ["fd00::1", "fd00::2", "fd00::/64", "fd00::2/127", "::/0", "one"],
}
NAMES = """
[hosts]
one = ["10.0.0.1", "fd00::1", "00:00:00:00:00:01"]
[groups]
all = ["one", "10.0.0.2"]
"""
PORT_RANGES = PORTS | st.tuples(PORTS, PORTS).map(lambda ends: f"{min(ends)}-{max(ends)}")
WITH_PORTS = st.sampled_from(["tcp", "udp", "sctp"])
PROTOCOLS = WITH_PORTS | st.sampled_from(["icmp", "47"])
ETHERTYPES = st.sampled_from(["ipv4", "ipv6", "arp", "0x88b5"])
VLANS = st.sampled_from(["none", 5, "4-6", "0-5", "0-4095"])
ICMP_TYPES = st.sampled_from(["echo-request", "echo-reply", "unreachable", 8])


@st.composite
def rules(draw, stateful):
    rule = {"action": draw(st.sampled_from(["allow", "deny"]))}

    def maybe(**fields):
        for name, values in fields.items():
            if draw(st.integers(0, 3)) == 3:
                rule[name] = draw(values | st.lists(values, min_size=1, max_size=2))

    maybe(switch=SMALL, in_port=SMALL, src_mac=MACS, dst_mac=MACS, vlan=VLANS)
    layer = draw(st.sampled_from(["ports", "ports", "protocol", "icmp", "addresses", "link"]))
    version = draw(st.sampled_from(list(PREFIXES)))
    if layer == "link":
        maybe(ethertype=ETHERTYPES)
    else:
        prefixes = st.sampled_from(PREFIXES[version])
        maybe(src_ip=prefixes, dst_ip=prefixes, ethertype=st.just(version))
    if layer in ("ports", "protocol"):
        rule["protocol"] = draw(WITH_PORTS if layer == "ports" else PROTOCOLS)
    if layer == "ports":
        rule["dst_port"] = draw(PORT_RANGES)
        maybe(src_port=PORT_RANGES)
    if layer == "icmp":
        rule["icmp_type"] = draw(ICMP_TYPES)
    if "in_port" not in rule:
        rule["both_ways"] = draw(st.integers(0, 3)) == 3
    can_track = rule.get("protocol") != "sctp" and not (layer == "link" and "ethertype" in rule)
    if stateful and can_track and rule["action"] == "allow":
        rule["stateful"] = draw(st.integers(0, 3)) < 3
    return rule


def read(default, rules):
    lines = [f'default = "{default}"', NAMES]
    for rule in rules:
        lines += ["[[rule]]", *(f"{key} = {json.dumps(value)}" for key, value in rule.items())]
    return read_toml("generated", lines)


DEFAULTS = st.sampled_from(["deny", "allow"])
RULE_LISTS = st.lists(rules(stateful=True), min_size=1, max_size=6)


def policies():
    return st.builds(read, DEFAULTS, RULE_LISTS)


def random_packet(random, policy, dpid, whole=False):
    """Mostly at or next to an edge of one of the policy's matches."""
    match = random.choice(random.choice(policy.rules).matches)

    def near(wanted, others):
        if wanted is None or random.random() < 0.1:
            return random.choice(others)
        if isinstance(wanted, int):
            return wanted
        inside = [wanted[0], wanted[-1], random.randrange(wanted.start, wanted.stop)]
        return random.choice([*inside * 3, wanted.stop])

    fields = {"switch": dpid, "in_port": near(match.in_port, [1, 2])}
    fields["vlan"] = near(match.vlan, [0, 0, 5]) % 4096
    for side in ("src_mac", "dst_mac"):
        fields[side] = f"{near(getattr(match, side), [1, 2]):012x}"
    fields["ethertype"] = near(match.ethertype, [IPV4, IPV4, IPV6, 0x0806, 0x88B5])
    shapes = [Shape.WHOLE, Shape.WHOLE, Shape.STACKED_VLANS]
    if fields["ethertype"] in (IPV4, IPV6):
        fields["protocol"] = near(match.protocol, [1, 6, 17, 47, 132])
        shapes += Shape.FIRST_FRAGMENT, Shape.LATER_FRAGMENT
        kind, bits, base = IPv4Address, 32, 10 << 24
        if fields["ethertype"] == IPV6:
            kind, bits, base = IPv6Address, 128, 0xFD << 120
            shapes.append(Shape.CUT_IPV6)
        for side in ("src_ip", "dst_ip"):
            fields[side] = kind(near(getattr(match, side), [base + 1, base + 2]) % 2**bits)
    if fields.get("protocol") in (1, 58):
        is_ipv6 = fields["ethertype"] == IPV6
        fields["protocol"] = 58 if is_ipv6 else 1
        fields["icmp_type"] = near(match.icmp_type, [128, 129] if is_ipv6 else [8, 0])
        if is_ipv6:
            shapes.append(Shape.TINY_FRAGMENT)
    if fields.get("protocol") in (6, 17, 132):
        for side in ("src_port", "dst_port"):
            fields[side] = near(getattr(match, side), [0, 80, 1024]) % 2**16
        shapes.append(Shape.TINY_FRAGMENT)
    written = {name: str(value) for name, value in fields.items()}
    return parse_packet(written, "whole" if whole else random.choice(shapes).value)


@settings(max_examples=150)
@given(policy=policies(), dpid=SMALL, random=st.randoms(use_true_random=True))
def test_explain_says_what_open_vswitch_does(switch, policy, dpid, random):
    program = Program(policy)
    switch.load(program, dpid)
    for _ in range(40):
        packet = random_packet(random, policy, dpid)
        stacked = packet.shape is Shape.STACKED_VLANS
        tag_count = 2 if stacked else random.randint(bool(packet.vlan), 1)
        tags = tuple(random.choices([0x8100, 0x88A8], k=tag_count))
        allowed, priority = switch.trace(build_frame(packet, tags=tags), packet.in_port)
        decided_by = program.describe(priority).partition(":")[0]
        explanation = next(reports.explain(policy, packet))
        assert explanation.startswith("allow" if allowed else "deny"), (packet, explanation)
        assert decided_by in explanation, (packet, explanation)


def real_frame(packet, answers=False, quoting=b""):
    """With the right checksum, which the connection tracker insists on."""
    tags = (0x8100,) if packet.vlan else ()
    is_quote_tagged = quoting[12:14] == b"\x81\0"
    frame = bytearray(build_frame(packet, quoting[18 if is_quote_tagged else 14 :], tags))
    is_ipv6 = packet.ethertype == IPV6
    start = 14 + 4 * len(tags) + (40 if is_ipv6 else 20)
    if packet.protocol == TCP and answers:
        frame[start + 8 : start + 14] = b"\0\0\0\1\x50\x12"  # SYN and ACK
    at = start + {TCP: 16, UDP: 6}.get(packet.protocol, 2)
    frame[at : at + 2] = bytes(2)
    total = int.from_bytes(frame[start:])
    if packet.protocol != ICMP:
        addresses = frame[start - (32 if is_ipv6 else 8) : start]
        total += int.from_bytes(addresses) + packet.protocol + len(frame) - start
    frame[at : at + 2] = (-total % 0xFFFF or 0xFFFF).to_bytes(2)
    return bytes(frame)


def test_explain_says_what_the_connection_tracker_does(switch):
    answers = Counter()

    @settings(max_examples=300)
    @given(policy=policies(), random=st.randoms(use_true_random=True))
    def compare(policy, random):
        switch.load(Program(policy), 1)
        for _ in range(12):
            opener = random_packet(random, policy, 1, whole=True)
            opens = opener.icmp_type in (8, 128) and opener.turned().icmp_type is not None
            opens |= opener.protocol in (TCP, UDP) and 0 not in (opener.src_port, opener.dst_port)
            if not opens or opener.src_ip == opener.dst_ip:
                continue
            switch.command("dpctl/flush-conntrack")
            first = real_frame(opener)
            assert switch.passes(first, opener.in_port) == decide(policy, opener).allow
            state = random.choice(["reply", "related"])
            packet, _ = in_state(opener.turned()._replace(in_port=3 - opener.in_port), state)
            if random.random() < 0.3:
                forged = random.choice([{"src_mac": 7}, {"dst_mac": 7}, {"vlan": opener.vlan ^ 1}])
                packet = packet._replace(**forged)
            frame = real_frame(packet, answers=True, quoting=first if state == "related" else b"")
            explanation = next(reports.explain(policy, packet, opener))
            passed = switch.passes(frame, packet.in_port)
            assert passed == explanation.startswith("allow"), (opener, packet, explanation)
            answers[state, passed, decide(policy, packet).allow] += 1

    compare()
    for state in ("reply", "related"):  # Some passed only by their connection, and some did not.
        assert answers[state, True, False] and answers[state, False, False]


@pytest.mark.parametrize("vlan", [10, "8-23"])
@pytest.mark.parametrize("state", ["reply", "related"])
def test_a_reply_must_mirror_the_macs_and_the_vlan_that_its_rule_names(switch, vlan, state):
    ends = {"src_mac": "00:00:00:00:00:01", "dst_mac": "00:00:00:00:00:03"}
    switch.load(
        Program(read("deny", [{"action": "allow", "stateful": True, "vlan": vlan, **ends}])), 1
    )
    switch.command("dpctl/flush-conntrack")
    call = {"src_ip": "10.0.0.1", "dst_ip": "10.0.0.3", "protocol": "udp", "vlan": "10"}
    opener = parse_packet({**call, **ends, "src_port": "4000", "dst_port": "53"}, "whole")
    assert switch.passes(real_frame(opener), 1)
    answer, _ = in_state(opener.turned(), state)
    quoted = real_frame(opener) if state == "related" else b""
    changes = [{}, {"vlan": 20}, {"vlan": 11}, {"vlan": 0}, {"src_mac": 2}, {"dst_mac": 2}, {}]
    frames = [real_frame(answer._replace(**change), quoting=quoted) for change in changes]
    assert [switch.passes(frame, 2) for frame in frames] == [not change for change in changes]


def test_a_reload_empties_the_switchs_cache(switch):
    """A switch that modifies its cached flows may take the wrong one, and keep an old verdict."""
    call = {"src_ip": "10.0.0.1", "dst_ip": "10.0.0.3", "protocol": "udp", "src_port": "4000"}
    dns, *others = (
        real_frame(parse_packet({**call, "dst_port": str(port)}, "whole")) for port in range(53, 99)
    )
    switch.load(Program(read("deny", [{"action": "allow", "protocol": "udp", "dst_port": 53}])), 1)
    assert switch.passes(dns, 1)
    switch.swap(Program(read("allow", [])), tables.SIDES[1])
    assert all(switch.passes(frame, 1) for frame in others)
    switch.swap(Program(read("deny", [])), tables.SIDES[0])
    assert "in_port" not in switch.command("dpctl/dump-flows")
    assert not any(switch.passes(frame, 1) for frame in (dns, *others))


@pytest.mark.parametrize("crosses_again", [False, True])
def test_a_fragment_that_the_tracker_gives_up_does_not_come_in_by_another_port(
    switch, crosses_again
):
    """The switch lets it go with the next frame that it tracks, as if from that frame's port."""
    tracks = {"action": "allow", "stateful": True}
    switch.load(Program(read("allow", [tracks])), 1)
    switch.command("dpctl/flush-conntrack")
    ports = {"protocol": "udp", "src_port": "4000", "dst_port": "53"}
    call = parse_packet({"src_ip": "10.0.0.1", "dst_ip": "10.0.0.3", **ports}, "whole")
    stray = parse_packet({"src_ip": "fd00::1", "dst_ip": "fd00::3", **ports}, "later-fragment")
    assert not switch.passes(build_frame(stray), 1)
    switch.command("time/warp", "14000")
    assert switch.passes(real_frame(call), 1 if crosses_again else 2)
    # Recording a second crossing takes three turns of the tracker, and each lets one fragment go.
    for step in (1, 2):
        assert not switch.passes(build_frame(stray._replace(dst_ip=stray.dst_ip + step)), 1)
    if not crosses_again:  # The tracker would take the fragment in again, if it were still tracked.
        switch.load(Program(read("allow", [{**tracks, "src_ip": "10.0.0.1"}])), 1)
    switch.command("time/warp", "16000")
    before = switch.sent(1)
    assert switch.passes(real_frame(call), 2)
    assert switch.sent(1) == before + 1


@settings(max_examples=300)
@given(DEFAULTS, RULE_LISTS, rules(stateful=False), st.randoms(use_true_random=True))
def test_adding_a_deny_rule_never_lets_more_through(default, written, added, random):
    place = random.randint(0, len(written))
    before = read(default, written)
    after = read(default, [*written[:place], added | {"action": "deny"}, *written[place:]])
    for _ in range(30):
        packet = random_packet(random, random.choice([before, after]), 1)
        for opener in (None, packet.turned()) if packet.shape is Shape.WHOLE else (None,):
            if decide(after, packet, opener).allow:
                assert decide(before, packet, opener).allow, (packet, opener)


@settings(max_examples=100)
@given(policy=policies(), random=st.randoms(use_true_random=True))
def test_no_whole_packet_reaches_a_rule_that_check_reports(policy, random):
    shadowed = dict(reports.shadowed_rules(policy))
    for _ in range(60):
        packet = random_packet(random, policy, random.choice([1, 2]), whole=True)
        for rule, covering in shadowed.items():
            if any(not list(unmet_fields(match, packet)) for match in rule.matches):
                earlier = policy._replace(rules=tuple(covering))
                assert decide(earlier, packet).rule is not None
