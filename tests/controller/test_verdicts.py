"""The lab's verdicts on students' firewalls, in real POX."""

import csv
import re
import shutil

import pytest

from . import students
from .conftest import SAMPLES
from .policies import ALLOW, DENY, rule
from .students import COURSE_ANSWER, EMPTY, H2_TO_H3, dropping


def verdicts(done):
    return re.findall(r"^(?:Meets the policy|Hardened): (yes|no)", done.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (EMPTY, "no switch on the way has a drop flow"),
        (dropping(H2_TO_H3, "dl_dst=EthAddr(b'\\xff' * 6)"), "drops ARP's broadcast"),
        (dropping(f"{H2_TO_H3}, dl_type=0x800"), r"asks for another dl_type \(ARP reply"),
        (dropping(H2_TO_H3, "dl_src=H3, dl_dst=H2"), r"dl_src=00:00:00:00:00:03,.* on s1 drops"),
        (dropping("dl_src=H3, dl_dst=H2"), "is for the other direction only"),
        (dropping(H2_TO_H3, flow="hard_timeout=600"), "expires after 600 s"),
        (dropping(H2_TO_H3, flow="idle_timeout=2"), "expires after 2 s"),
        (COURSE_ANSWER.replace("def launch", "def lanch"), r"has no launch\(\)"),
        (dropping("dl_src=H4"), r"NameError: name 'H4' is not defined \(my firewall.py, line 8\)"),
        (dropping("tp_dst=22"), "POX left tp_dst out of a match"),
        (
            dropping(H2_TO_H3, flow="action=of.ofp_action_output(port=0xff80)"),
            "refused a flow_mod with OFPBAC_BAD_OUT_PORT: an output action names a port",
        ),
    ],
    ids=lambda value: "" if "def " in value else value[:24],
)
def test_a_wrong_firewall_fails_with_its_cause(lab, write, source, cause):
    done = lab("--firewall", write("my firewall.py", source))
    assert (done.returncode, verdicts(done)) == (1, ["no", "no"])
    assert re.search(cause, done.stdout.partition("Likely cause")[2])
    assert "The flow table" in done.stdout and "POX's log" in done.stdout


def test_the_courses_answer_meets_the_policy_but_loses_the_race(lab, write):
    answer = write("answer.py", COURSE_ANSWER)
    done = lab("--firewall", answer)
    assert (done.returncode, verdicts(done)) == (0, ["yes", "no"])
    assert "LEAKED while connecting" in done.stdout
    assert lab("--topo tree,2 --strict --firewall", answer).returncode == 1
    behind_hub = lab("--forwarder hub --firewall", answer)
    assert "your drop flow has priority 32768, as the hub's flood does" in behind_hub.stdout


@pytest.mark.parametrize("source", [students.REACTIVE, students.RENEWING], ids=["asked", "timer"])
def test_flows_may_expire_if_they_come_back(lab, write, source):
    assert lab("--firewall", write("firewall.py", source)).returncode == 0


@pytest.mark.parametrize("forwarder", ["hub", "l2_learning"])
def test_the_manuals_firewall_is_hardened(lab, write, forwarder):
    firewall = write("firewall.py", students.from_the_manual())
    done = lab("--strict --forwarder", forwarder, "--firewall", firewall)
    assert (done.returncode, verdicts(done)) == (0, ["yes", "yes"])


def test_a_policy_that_the_network_cannot_exercise_passes_nobody(lab, write):
    policy = write("policy.csv", "id,ip_0,ip_1\n1,10.0.0.11,10.0.0.75\n")
    done = lab("--policy", policy, "--firewall", write("firewall.py", EMPTY))
    assert done.returncode == 1
    assert "This network cannot exercise:\n  rule 1 (line 2)" in done.stdout


def tcp_drops(ports, prefix):
    match = "dl_type=0x800, nw_proto=6, nw_src='{}', nw_dst='10.0.0.1', tp_dst={}"
    return dropping(*(match.format(prefix, port) for port in ports))


@pytest.mark.parametrize(
    ("ports", "prefix", "fault"),
    [
        (range(50, 61), "10.0.0.0/24", None),
        (range(50, 60), "10.0.0.0/24", "LEAKED.*\n.* to port 60"),
        (range(50, 62), "10.0.0.0/24", "BLOCKED.*\n.* to port 61"),
        (range(50, 61), "10.0.0.0/25", "LEAKED.*\n.* from 10.0.0.255 "),
        (range(50, 61), "10.0.0.0/23", "BLOCKED.*\n.* from 10.0.1.0 "),
    ],
)
def test_ranges_and_prefixes_are_tried_at_their_edges(lab, write, ports, prefix, fault):
    fields = {"src_ip": "10.0.0.0/24", "dst_ip": "h1", "dst_port": "50-60"}
    policy = write("policy.toml", ALLOW + rule("deny", protocol=["tcp"], **fields))
    done = lab("--policy", policy, "--firewall", write("firewall.py", tcp_drops(ports, prefix)))
    assert done.returncode == bool(fault)
    assert re.search(fault or "Hardened: no(.|\n)*in a tiny fragment", done.stdout)


def test_both_ways_does_not_pass_for_stateful(lab, write):
    wide = (SAMPLES / "web-server.toml").read_text().replace("stateful", "both_ways")
    stateless = """
from pox.core import core
from pox.lib.revent import EventHalt
def frame(event):
    ip, tcp = event.parsed.find("ipv4"), event.parsed.find("tcp")
    if event.parsed.find("arp") or event.parsed.find("icmp"):
        return
    web = (80, 443, *range(8000, 8081))
    if ip and tcp and ip.dstip == "10.0.0.1" and ip.srcip != "10.0.0.3" and tcp.dstport in web:
        return
    if not (ip and tcp and ip.srcip == "10.0.0.1" and tcp.srcport in web):
        return EventHalt
def launch():
    core.openflow.addListenerByName("PacketIn", frame, priority=1)
"""
    firewall = write("firewall.py", stateless)
    assert lab("--policy", write("w.toml", wide), "--firewall", firewall).returncode == 0
    done = lab("--policy", SAMPLES / "web-server.toml", "--firewall", firewall)
    assert done.returncode == 1
    assert "h1 to h2: TCP from port 80 to port 5001" in done.stdout


@pytest.mark.parametrize(
    ("allowed", "denied", "finding"),
    [
        ("exact", "web", None),
        ("pair", "web", "denied traffic passes once allowed traffic has gone before it"),
        ("pair if ip.protocol == 1 else exact", "web", "once allowed traffic has gone before it"),
        ("exact", "pair", "BLOCKED, though the policy allows"),
    ],
)
def test_a_flow_that_is_too_wide_shows_in_either_order(lab, write, allowed, denied, finding):
    source = students.PORT_80.replace("ALLOWED", allowed).replace("DENIED", denied)
    policy = write("policy.toml", ALLOW + rule("deny", protocol="tcp", dst_port=80))
    done = lab("--forwarder none --policy", policy, "--firewall", write("firewall.py", source))
    assert done.returncode == (1 if finding else 0)
    assert (finding or "Meets the policy: yes") in done.stdout


@pytest.mark.parametrize("policy", ["web-server.toml", "configure.pol", "h2-to-h3.toml"])
def test_our_firewall_passes_behind_a_forwarder_that_rewrites(lab, policy):
    done = lab("--forwarder l3_learning --policy", SAMPLES / policy)
    assert (done.returncode, verdicts(done)) == (0, ["yes", "yes"])


def test_our_firewall_passes_on_every_kind_of_rule(lab, write):
    rules = [
        rule("deny", vlan="10-19"),
        rule("deny", protocol="udp", dst_port=["53", "67-68"], src_ip="h1"),
        rule("deny", icmp_type="echo-request", dst_ip="h2"),
        rule("deny", src_ip="fd00::/64", protocol="tcp"),
        rule("deny", protocol=47, ethertype="ipv4"),
        rule("deny", ethertype="0x88b5"),
        rule("deny", switch="s2", in_port=1, protocol="tcp", dst_port=22),
        rule("allow", stateful=True, src_ip="h1", dst_ip="h3"),
        rule("deny", src_ip="h3", dst_ip="h1"),
    ]
    ipv6 = 'ipv6 = "allow"\n'
    done = lab("--topo linear,3 --policy", write("policy.toml", ALLOW + ipv6 + "".join(rules)))
    assert (done.returncode, verdicts(done)) == (0, ["yes", "yes"])
    assert "cannot exercise" not in done.stdout


# Blocks what its CSV names, if it finds itself alone and without root.
CAREFUL = dropping(
    "dl_src=EthAddr(source), dl_dst=EthAddr(destination)",
    before="""
import glob, os
from helper import read_pair
source, destination = read_pair("pair.csv")
assert os.getuid() != 0
assert sorted(os.listdir("..")) == ["ada"], os.listdir("..")
assert not os.path.exists("peek.txt") and not os.path.exists("/var/lib/openvswitch")
assert glob.glob("/proc/[0-9]*") == ["/proc/1"]
assert "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
assert not os.access("/usr/bin", os.W_OK)
open("pair.csv", "w").close()  # Only in its copy, and the next start gets a new one.
""",
)


def test_a_class_gets_a_row_for_each_student(lab, write, tmp_path):
    write("class/ada/answer.py", CAREFUL).chmod(0o600)
    write("class/ada/helper.py", "def read_pair(name):\n    return open(name).read().split(',')")
    write("class/ada/pair.csv", "00:00:00:00:00:02,00:00:00:00:00:03")
    (tmp_path / "class/ada/peek.txt").symlink_to(write("class/empty.py", EMPTY))
    write("class/old.py", "def launch():\n    print 'hello'\n")
    write("class/unfinished/notes.txt", "to do")
    done = lab("--save", tmp_path / "scores.csv", "--firewall", tmp_path / "class")
    assert done.returncode == 1
    assert "== 1. Hub" not in done.stdout
    with open(tmp_path / "scores.csv") as file:
        rows = {row["firewall"].rpartition("/")[2]: row for row in csv.DictReader(file)}
    assert {name: row["passed"] for name, row in rows.items()} == {
        "ada": "yes", "empty.py": "no", "old.py": "no", "unfinished": "no",
    }  # fmt: skip
    assert "line 2: not Python 3" in rows["old.py"]["cause"]
    assert (tmp_path / "class/ada/pair.csv").read_text()
    assert rows["empty.py"]["leaked"] == "7"


def test_a_component_that_hangs_is_stopped(lab, write):
    done = lab("--time-limit 3 --firewall", write("slow.py", "def launch():\n    while True: pass"))
    assert done.returncode == 1
    assert "--time-limit of 3 s" in done.stderr


def test_a_file_beside_a_lone_component_opens_as_courses_templates_open_it(lab, write):
    write("pair.csv", "00:00:00:00:00:02")
    opens = """
import os
places = "pair.csv", "pox/misc/pair.csv", os.path.expanduser("~/pox/pox/misc/pair.csv")
(source,) = {open(place).read() for place in places}
"""
    firewall = write("firewall.py", dropping("dl_src=EthAddr(source), dl_dst=H3", before=opens))
    assert lab("--firewall", firewall).returncode == 0


# Blocks h1 to h3 when it is asked, but its flows are for every frame to a destination.
BY_DESTINATION = f"""{students.IMPORTS}
ports = {{}}

def frame(event):
    packet = event.parsed
    ports[packet.src] = event.port
    ip = packet.find("ipv4")
    if ip and (ip.srcip, ip.dstip) == ("10.0.0.1", "10.0.0.3"):
        return
    action = of.ofp_action_output(port=ports.get(packet.dst, of.OFPP_FLOOD))
    if ip and packet.dst in ports:
        match = of.ofp_match(dl_dst=packet.dst)
        event.connection.send(of.ofp_flow_mod(match=match, action=action))
    event.connection.send(of.ofp_packet_out(data=event.ofp, action=action))

def launch():
    core.openflow.addListenerByName("PacketIn", frame)
"""
H1_TO_H3 = ALLOW + rule("deny", src_ip="h1", dst_ip="h3")


def test_a_leak_by_a_later_flow_is_told_as_its_rounds_showed_it(lab, write):
    firewall = write("firewall.py", BY_DESTINATION)
    done = lab("--forwarder none --policy", write("p.toml", H1_TO_H3), "--firewall", firewall)
    assert done.returncode == 1
    assert re.search(
        r"h1 to h3 \(ping.*\): blocked in round 1, but arrived in round 2", done.stdout
    )
    assert "This is what round 2 showed" in done.stdout
    assert "h1 -> h2 h3" in done.stdout and "h1 cannot ping" not in done.stdout
    assert "Not as it should be: h1 to h3\n" in done.stdout
    assert re.search(r"the flow \[.*dl_dst=00:00:00:00:00:03 .* forwards both", done.stdout)


def test_a_leak_after_a_restart_is_shown_with_that_rounds_table(lab, write):
    source = students.PORT_80.replace("ALLOWED", "pair").replace("DENIED", "web")
    policy = write("policy.toml", ALLOW + rule("deny", protocol="tcp", dst_port=80))
    done = lab("--forwarder none --policy", policy, "--firewall", write("firewall.py", source))
    assert "blocked in rounds 1 and 2, but arrived in round 3" in done.stdout
    assert "This is what round 3 showed" in done.stdout
    assert "partly" not in done.stdout


@pytest.mark.parametrize(
    ("source", "failed_pings"),
    [
        (EMPTY, []),
        (
            dropping("dl_type=0x800, nw_src='10.0.0.3', nw_dst='10.0.0.1'"),
            [
                "h1 cannot ping h3: its request arrives, against the policy, but the reply, "
                "h3 to h1, is blocked",
                "h3 cannot ping h1: its request, h3 to h1, is blocked",
            ],
        ),
    ],
    ids=["no firewall", "the wrong direction"],
)
def test_a_ping_that_leaks_is_told_as_it_went(lab, write, source, failed_pings):
    done = lab("--policy", write("p.toml", H1_TO_H3), "--firewall", write("firewall.py", source))
    assert sorted(re.findall(r"h\d cannot ping .*", done.stdout)) == failed_pings
    assert "rounds" not in done.stdout


LOSES_LATER_FRAGMENTS = """
import pox.openflow.libopenflow_01 as of
from pox.core import core

def frame(event):
    ip = event.parsed.find("ipv4")
    if not (ip and ip.frag and ip.srcip == "10.0.0.3"):
        flood = of.ofp_action_output(port=of.OFPP_FLOOD)
        event.connection.send(of.ofp_packet_out(data=event.ofp, action=flood))

def launch():
    core.openflow.addListenerByName("PacketIn", frame)
"""


def test_our_firewall_is_tried_with_large_replies(lab, pox, write, tmp_path):
    nfs = rule("allow", stateful=True, dst_ip="h3", protocol="udp", dst_port=2049)
    policy = "--policy", write("p.toml", DENY + rule("allow", ethertype="arp") + nfs)
    assert verdicts(lab(*policy)) == ["yes", "yes"]

    shutil.copytree(pox, tmp_path / "pox", ignore=shutil.ignore_patterns(".git"))
    write("pox/pox/forwarding/l2_pairs.py", LOSES_LATER_FRAGMENTS)
    done = lab(*policy, "--forwarder l2_pairs --pox", tmp_path / "pox")
    assert (done.returncode, verdicts(done)) == (1, ["no", "no"])
    assert "h3 to h1: UDP reply from port 2049 of 3,000 bytes\n" in done.stdout


def test_our_firewall_carries_icmp_errors_behind_l2_learning(lab, write):
    errors = rule("allow", icmp_type=["unreachable", "time-exceeded"], dst_ip="h1")
    done = lab("--policy", write("p.toml", DENY + rule("allow", ethertype="arp") + errors))
    assert (done.returncode, verdicts(done)) == (0, ["yes", "yes"])
