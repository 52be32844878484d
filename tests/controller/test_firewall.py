"""misc.firewall and misc.hub in real POX, on real Open vSwitch, with real frames."""

import re

import pytest

from controller import nicira, pipeline, wire
from controller.lab.network.frames import BROADCAST
from controller.policy.decide import Shape
from controller.policy.model import MAX_FLOWS, MAX_RULES
from controller.policy.protocols import ARP, ICMP, IPV6, LLDP, TCP

from .conftest import ROOT
from .policies import ALLOW, DENY, FILLER, deny_macs, passing, probe, rule


@pytest.mark.parametrize(
    "components",
    [
        "forwarding.l2_learning FIREWALL",
        "FIREWALL forwarding.l2_learning",
        "forwarding.hub FIREWALL",
        "FIREWALL forwarding.hub --reactive",
        "FIREWALL misc.hub",
        "misc.hub --reactive FIREWALL",
    ],
)
def test_nothing_leaks_through_connects_and_a_reload(bed, write, components):
    policy = write("policy.toml", ALLOW + FILLER + deny_macs(2, 3))
    blocked, allowed = probe(2, 3), probe(3, 2)
    bed.start_stream([blocked, blocked, blocked, allowed])
    bed.start_pox(*components.replace("FIREWALL", f"misc.firewall --policy={policy}").split())
    for connections in (1, 2, 3, 4):
        bed.connect()
        bed.wait_for(" enforces ", connections)
        bed.wait_for_frames(allowed, 10, must_arrive=True)
    write("policy.toml", ALLOW + deny_macs(1, 2) + FILLER + deny_macs(2, 3))
    bed.wait_for(" enforces .* 1,002 rules")
    bed.wait_for_frames(allowed, 100, must_arrive=True)

    assert bed.stop_stream()[1][blocked] == 0
    assert "Traceback" not in bed.log()


def test_nothing_leaks_from_the_cache_when_a_small_policy_loads_at_once(bed):
    """For some milliseconds after a connect, the datapath still acts on the tables as they were."""
    blocked = probe(2, 3)
    bed.start_stream([blocked])
    bed.start_pox("forwarding.l2_learning", "misc.firewall")
    for connections in range(1, 16):
        bed.connect()
        bed.wait_for(" enforces ", connections)
        bed.wait_for_frames(blocked, 70)
    assert bed.stop_stream()[1][blocked] == 0


@pytest.mark.parametrize("forwarder", ["forwarding.l2_learning", "forwarding.hub"])
def test_a_reload_cuts_off_flowing_traffic_and_loses_none_that_stays_allowed(bed, write, forwarder):
    tail = FILLER + deny_macs(2, 3) + rule("allow", protocol="udp")
    bed.enforce(write("policy.toml", DENY + tail), forwarder)
    always_denied, kept, cut = probe(2, 3), probe(3, 1), probe(1, 3)
    bed.start_stream([always_denied, kept, cut])
    bed.wait_for_frames(cut, 10, must_arrive=True)
    write("policy.toml", DENY + deny_macs(1, 3) + tail)
    bed.wait_for(" enforces ", 2)
    bed.wait_for_frames(kept, 10, must_arrive=True)  # behind those that were under way
    before_the_cut = bed.arrived(cut)
    write("policy.toml", ALLOW + deny_macs(2, 3) + deny_macs(1, 3))
    bed.wait_for(" enforces ", 3)
    sent, arrived = bed.stop_stream()

    assert arrived[always_denied] == 0
    assert arrived[kept] == sent[kept]
    assert arrived[cut] == before_the_cut > 0


def test_a_bad_missing_or_half_saved_file_keeps_the_old_policy(bed, write):
    policy = write("policy.toml", ALLOW + deny_macs(2, 3))
    bed.enforce(policy)
    bed.start_stream([probe(2, 3)])
    write("policy.toml", ALLOW + rule("deny", src_max="2"))
    bed.wait_for(r"keeping the old policy: .*policy.toml: rule 1 \(line 2\): unknown key 'src_max'")
    policy.unlink()
    bed.wait_for("keeping the old policy: .*No such file")
    with policy.open("w") as file:
        print(ALLOW, file=file, flush=True)
        bed.wait_for("keeping the old policy until .* is closed")
        print(deny_macs(1, 2), deny_macs(2, 3), file=file)
    bed.wait_for(" enforces .* 2 rules")

    assert bed.stop_stream()[1].total() == 0
    assert passing(bed, new=probe(1, 2), other=probe(2, 1)) == {"other"}


@pytest.mark.parametrize(
    "forwarder", ["forwarding.l2_learning", "openflow.nicira --convert-packet-in forwarding.l2_nx"]
)
def test_with_no_options_it_blocks_h2_to_h3_and_nothing_else(bed, forwarder):
    bed.start_pox(*forwarder.split(), "misc.firewall")
    bed.connect()
    bed.wait_for(" enforces ")
    kinds = [{}, {"ethertype": ARP}, {"ethertype": IPV6}, {"tags": (0x8100,)}]
    kinds += [{"tags": (0x88A8, 0x8100)}, {"protocol": TCP, "shape": Shape.TINY_FRAGMENT}]
    pairs = [(a, b) for a in (1, 2, 3) for b in (1, 2, 3) if a != b]
    counts = bed.send([probe(*pair, **kind) for pair in pairs for kind in kinds])
    assert counts == [0 if pair == (2, 3) else 3 for pair in pairs for _ in kinds]


def test_a_port_rule_holds_for_fragments_vlans_and_ipv6(bed, write):
    from_h1 = rule("deny", src_mac="00:00:00:00:00:01", protocol="tcp", dst_port=22)
    bed.enforce(write("policy.toml", ALLOW + from_h1))
    ssh = {"protocol": TCP, "port": 22}
    assert passing(
        bed,
        plain=probe(1, 2, **ssh),
        ipv6=probe(1, 2, IPV6, **ssh),
        tagged=probe(1, 2, **ssh, tags=(0x8100,)),
        stacked=probe(1, 2, **ssh, tags=(0x88A8, 0x8100)),
        stacked_ad=probe(1, 2, **ssh, tags=(0x8100, 0x88A8)),
        tiny=probe(1, 2, **ssh, shape=Shape.TINY_FRAGMENT),
        tiny_ipv6=probe(1, 2, IPV6, **ssh, shape=Shape.TINY_FRAGMENT),
        cut_ipv6=probe(1, 2, IPV6, **ssh, shape=Shape.CUT_IPV6),
        other_port=probe(1, 2, protocol=TCP, port=23),
        other_port_tagged=probe(1, 2, protocol=TCP, port=23, tags=(0x8100,)),
        stacked_from_h3=probe(3, 2, **ssh, tags=(0x88A8, 0x8100)),
    ) == {"other_port", "other_port_tagged", "stacked_from_h3"}


LISTEN = """
import select, socket
sockets = {socket.socket(socket.AF_INET6, socket.SOCK_DGRAM): port for port in (5000, 5001)}
for listener, port in sockets.items():
    listener.bind(("::", port))
print(flush=True)
while ready := select.select(sockets, [], [], 1)[0]:
    print(sockets[ready[0]], len(ready[0].recv(9000)))
"""
SEND = """
import socket
for address, size in (("::ffff:10.0.0.2", 4004), ("fd00::2", 4006)):
    for port in (5000, 5001):
        socket.socket(socket.AF_INET6, socket.SOCK_DGRAM).sendto(bytes(size), (address, port))
"""


@pytest.mark.parametrize(
    "policy",
    [
        ALLOW + rule("deny", protocol="udp", dst_port=5001),
        DENY
        + rule("allow", ethertype="arp")
        + rule("allow", protocol="icmp")
        + rule("allow", protocol="udp", dst_port=5000),
    ],
    ids=["default allow", "default deny"],
)
def test_datagrams_that_linux_fragments_arrive_whole_or_not_at_all(bed, write, policy):
    bed.enforce(write("policy.toml", policy), "forwarding.l2_learning")
    for host in (1, 2):
        bed.run_on(f"h{host}", *f"ip address add fd00::{host}/64 dev h{host}-eth0 nodad".split())
    bed.start_on("h2", "python3", "-c", LISTEN)
    bed.run_on("h1", "python3", "-c", SEND)
    assert sorted(bed.output_of_background().splitlines()) == ["5000 4004", "5000 4006"]


def test_rules_hold_on_their_own_switch_and_port(make_bed, write):
    bed = make_bed("linear,3")
    rules = rule("deny", switch="s2", protocol="icmp") + rule("deny", switch=3, in_port=1)
    bed.enforce(write("policy.toml", ALLOW + rules), "forwarding.l2_learning")
    assert passing(
        bed,
        icmp_through_s2=probe(1, 3, protocol=ICMP),
        udp_through_s2=probe(1, 3),
        from_port_1_of_s3=probe(3, 1),
        from_port_1_of_s2=probe(2, 1),
    ) == {"udp_through_s2", "from_port_1_of_s2"}


def test_allowed_traffic_stays_on_the_switch_and_is_counted_there(bed, write):
    rules = rule("deny", name="no echo", protocol="udp", dst_port=7) + rule("allow", protocol="udp")
    bed.enforce(write("policy.toml", DENY + rules), "forwarding.l2_learning")
    assert bed.send([probe(2, 1), probe(1, 2)], times=1) == [1, 1]
    assert bed.send([probe(1, 2, port=7), probe(1, 2)], times=50) == [0, 50]
    misses = bed.run("ovs-ofctl", "dump-flows", "s1", "table=200,out_port=CONTROLLER")
    assert "n_packets=2," in misses
    bed.wait_for(r'rule 1 "no echo" \(line 2\): deny, hits: 50\n')
    bed.wait_for(r"rule 2 \(line 7\): allow, hits: 52\n")


def test_a_switch_that_rejects_a_flow_forwards_nothing_until_the_policy_fits(bed, write):
    limit = "-- --id=@t create Flow_Table flow_limit=100 overflow_policy=refuse"
    bed.run("ovs-vsctl", *f"{limit} -- set bridge s1 flow_tables:201=@t flow_tables:202=@t".split())
    bed.enforce(write("policy.toml", ALLOW))
    write("policy.toml", ALLOW + FILLER)
    bed.wait_for(r"forwards nothing, because it rejected a flow of \[rule \d+ .*flow table full")
    assert bed.send([probe(1, 2)]) == [0]
    write("policy.toml", ALLOW + deny_macs(2, 3))
    bed.wait_for(" enforces ", 2)
    assert bed.send([probe(1, 2), probe(2, 3)]) == [3, 0]


@pytest.mark.parametrize(
    ("refuses", "cause"), [(True, "Nicira extensions not supported"), (False, "ignores .* Nicira")]
)
def test_a_switch_without_the_extensions_is_told_to_forward_nothing(bed, refuses, cause):
    bed.start_pox("forwarding.hub", "forwarding.l2_learning", "misc.firewall")
    received = bed.play_plain_switch(refuses)
    assert re.search(f"00-00-00-00-00-07 forwards nothing, because .*{cause}", bed.log())
    assert b"".join(received).endswith(pipeline.shut_gate())
    assert wire.PACKET_OUT not in [message[1] for message in received]
    assert nicira.output(0xFFFB)[:6] not in b"".join(received)  # a flood


def test_the_policy_outlives_pox_and_gives_way_to_the_next_controller(bed, write):
    bed.enforce(write("policy.toml", ALLOW + deny_macs(2, 3)))
    bed.stop_pox()
    assert bed.send([probe(2, 3), probe(3, 2)]) == [0, 3]
    bed.start_pox("forwarding.hub")
    bed.wait_for("Hubifying")
    assert bed.send([probe(2, 3), probe(3, 2)]) == [3, 3]
    assert bed.run("ovs-ofctl", "dump-flows", "s1").count("actions=") == 1


@pytest.mark.parametrize(("options", "flows"), [([], 1), (["--reactive"], 0)])
def test_the_hub_floods_to_every_port_but_the_one_a_frame_came_in_on(bed, options, flows):
    bed.start_pox("misc.hub", *options)
    bed.connect()
    bed.wait_for(r"\] connected")
    seen_at = [probe(1, 2)._replace(destination=host) for host in ("h1", "h2", "h3")]
    assert bed.send(seen_at) == [0, 3, 3]
    assert bed.run("ovs-ofctl", "dump-flows", "s1").count("actions=FLOOD") == flows


def test_an_ipv4_address_rule_is_not_got_round_by_ipv6(bed, write):
    def h2_reaches_h3():
        return " 0% packet loss" in bed.run_on(
            "h2", "ping", "-c1", "-w3", "fe80::200:ff:fe00:3%h2-eth0"
        )

    pairs = "id,ip_0,ip_1\n1,10.0.0.2,10.0.0.3\n"
    bed.enforce(write("policy.csv", pairs))
    bed.wait_for_ipv6()
    assert not h2_reaches_h3()
    assert "IPv6 is denied" in bed.log()
    by_address = rule("deny", src_ip="10.0.0.2", dst_ip="10.0.0.3")
    write("policy.csv", ALLOW + by_address + rule("deny", protocol="icmpv6", icmp_type="redirect"))
    bed.wait_for(" enforces ", 2)
    assert not h2_reaches_h3()
    write("policy.csv", "# ipv6 = allow\n" + pairs)
    bed.wait_for(" enforces ", 3)
    assert h2_reaches_h3()


def test_the_manuals_rule_stops_the_broadcasts_that_an_address_rule_passes(bed, write):
    unicast = probe(2, 3)
    probes = {"unicast": unicast, "arp": probe(2, 3, ethertype=ARP)}
    for name, mac, ip in (
        ("broadcast", BROADCAST, 0x0AFFFFFF),
        ("everyone", BROADCAST, 0xFFFFFFFF),
        ("multicast", 0x01005E000001, 0xE0000001),
    ):
        probes[name] = unicast._replace(packet=unicast.packet._replace(dst_mac=mac, dst_ip=ip))
    policy = ALLOW + rule("deny", src_ip="10.0.0.2", dst_ip="10.0.0.3")
    bed.enforce(write("policy.toml", policy))
    assert passing(bed, **probes) == {"arp", "broadcast", "everyone", "multicast"}
    manual = (ROOT / "docs" / "firewall.md").read_text().partition("### Broadcasts")[2]
    write("policy.toml", policy + re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    bed.wait_for(" enforces ", 2)
    assert passing(bed, **probes) == {"arp"}


# Gives each IP packet the MAC address of its destination, in the controller.
ROUTER = """
import pox.openflow.libopenflow_01 as of
from pox.core import core

def route(event):
    host = event.data[33]
    frame = host.to_bytes(6) + event.data[6:]
    out = of.ofp_packet_out(data=frame, in_port=event.port, action=of.ofp_action_output(port=host))
    if event.data[12:14] == b"\\x08\\0":
        event.connection.send(out)

def launch():
    core.openflow.addListenerByName("PacketIn", route)
"""


@pytest.mark.parametrize("stateful", [False, True])
@pytest.mark.parametrize("router", ["forwarding.l3_learning --fakeways=10.0.0.254", "py_router"])
def test_a_rewritten_frame_is_judged_as_it_leaves(bed, write, router, stateful):
    policy = write("policy.toml", ALLOW + deny_macs(2, 3) + rule("allow", stateful=stateful))
    bed.add_module("py_router", ROUTER)
    bed.enforce(policy, router)
    by_gateway = [probe(*pair) for pair in ((3, 1), (1, 3), (2, 3), (2, 1))]
    by_gateway = [sent._replace(packet=sent.packet._replace(dst_mac=0xFE)) for sent in by_gateway]
    bed.send(by_gateway)  # l3_learning loses frames until it has a flow.
    assert bed.send(by_gateway) == [3, 3, 0, 3]


def test_host_tracker_hears_the_answers_to_its_probes(bed, write):
    tracker = "log.level --host_tracker=DEBUG openflow.discovery misc.hub --reactive host_tracker"
    tracker += " --arpAware=1 --arpSilent=1 --arpReply=1 --timerInterval=1"
    bed.enforce(write("policy.toml", DENY + rule("allow", protocol="udp")), tracker)
    bed.send([probe(1, 2)])
    bed.wait_for("Learned .*00:00:00:00:00:01")
    bed.wait_for("sending ARP REQ", 5)  # It gives a host up after three that get no answer.
    assert "expired" not in bed.log()


def test_a_hosts_lldp_gets_no_further_than_the_policy_lets_it(bed, write):
    bed.enforce(write("policy.toml", DENY), "misc.hub --reactive")
    assert bed.send([probe(1, 2, ethertype=LLDP), probe(1, 2, ethertype=ARP)]) == [0, 0]


@pytest.mark.parametrize(
    ("count", "ports", "last_rule"),
    [
        (MAX_RULES, "1", ""),
        (MAX_FLOWS // 11, '"1-62"', ""),
        (MAX_RULES - 1, "1", rule("allow", stateful=True)),
    ],
    ids=["most rules", "most flows", "with state"],
)
def test_reloading_the_largest_policy_loses_no_allowed_frame(
    make_bed, write, count, ports, last_rule
):
    bed = make_bed("linear,3")
    fields = f'action = "deny"\nprotocol = 6\ndst_port = {ports}'
    rules = "".join(
        f'[[rule]]\n{fields}\ndst_ip = "11.0.{n >> 8}.{n % 256}"\n' for n in range(count)
    )
    bed.enforce(write("policy.toml", ALLOW + rules), "forwarding.l2_learning")
    kept = probe(3, 1)
    bed.send([probe(1, 3), kept])
    bed.start_stream([kept])
    write("policy.toml", ALLOW + "\n" + rules + last_rule)
    bed.wait_for(" enforces ", 6, seconds=180)  # 600,000 flows, on a machine that may be busy
    write("policy.toml", ALLOW)
    bed.wait_for(" enforces ", 9, seconds=180)
    bed.wait_for_fewer_flows(500)
    bed.wait_for_frames(kept, 100)
    sent, arrived = bed.stop_stream()
    assert arrived[kept] == sent[kept]
