import os
import sys
from pathlib import Path

import pytest

from controller.checkout import SetupError
from controller.lab import seal
from controller.lab.plan import CAPTURES, make_plan
from controller.lab.topology import parse_topology

from .conftest import SAMPLES, invoke

# Drops only IPv4: pingall looks right, and other frames leak.
LEAKY_FIREWALL = """
import pox.openflow.libopenflow_01 as of
from pox.core import core
from pox.lib.addresses import EthAddr
from addresses_next_to_me import H2, H3

def block(event):
    match = of.ofp_match(dl_src=EthAddr(H2), dl_dst=EthAddr(H3), dl_type=0x800)
    event.connection.send(of.ofp_flow_mod(match=match, priority=65535))

def launch():
    core.openflow.addListenerByName("ConnectionUp", block)
"""


@pytest.fixture
def lab(pox, namespaces):
    return lambda *arguments, **options: invoke(
        "lab --pox", pox, *arguments, SUDO_UID="0", **options
    )


def test_the_assignments_experiments(lab, pox, tmp_path):
    def state():
        return sorted(pox.rglob("*")), os.listdir("/sys/class/net"), os.listdir(seal.SCRATCH)

    before = state()
    done = lab("--pcap", tmp_path / "captures")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("IP 10.0.0.3 > 10.0.0.1: ICMP echo request") == 2
    assert done.stdout.count("ARP, Request who-has 10.0.0.9 tell 10.0.0.3") == 6
    assert "33% dropped (4/6 received)" in done.stdout
    rows = [line.split() for line in done.stdout.splitlines()]
    for row in ("h1 - ok ok", "h2 ok - BLOCKED", "h3 ok ok -"):
        assert row.split() in rows
    assert "h3 cannot ping h2: its request is allowed, but the reply" in done.stdout
    assert ", 0 leaked." in done.stdout
    assert sorted(os.listdir(tmp_path / "captures")) == sorted(CAPTURES)
    assert b"\x0a\0\0\x09" in (tmp_path / "captures/unanswered-h2.pcap").read_bytes()
    assert state() == before


def test_a_students_leaks_are_reported(lab, write):
    write("addresses_next_to_me.py", 'H2, H3 = "00:00:00:00:00:02", "00:00:00:00:00:03"')
    done = lab("--forwarder hub --firewall", write("my firewall.py", LEAKY_FIREWALL))
    assert done.returncode == 1
    assert "33% dropped" in done.stdout
    leaks = done.stdout.partition("LEAKED once connected")[2]
    assert "h2 to h3: ARP, IPv6 UDP, TCP in two VLANs\n" in leaks


def test_the_prompt_runs_behind_the_policy_on_another_topology(lab):
    commands = "h1 ping -c1 -W1 h3\nh1 ping -c1 -W1 h4\nexit\n"
    policy = SAMPLES / "firewall-policies.csv"
    done = lab("--cli --topo tree,2 --policy", policy, stdin=commands)
    output = done.stdout + done.stderr
    assert done.returncode == 0
    assert "bytes from 10.0.0.4" in output
    assert "PING 10.0.0.3" in output
    assert "bytes from 10.0.0.3" not in output


def test_a_component_that_cannot_start_shows_its_error_at_once(lab, write):
    done = lab("--firewall", write("broken.py", "def launch():\n    blok()\n"))
    assert (done.returncode, done.stdout) == (1, "")
    assert 'broken.py", line 2' in done.stderr
    assert "NameError" in done.stderr


def test_a_user_who_is_not_root_is_given_the_command(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["invoke", "lab", "--policy", "my rules.toml"])
    monkeypatch.setenv("POX_HOME", "/somewhere/pox")
    assert seal.sudo_advice(None).endswith("lab --policy 'my rules.toml' --pox /somewhere/pox")


def test_missing_tools_are_named_by_package(monkeypatch):
    monkeypatch.setattr(seal, "find_tool", lambda tool: tool not in ("mnexec", "ovs-vswitchd"))
    with pytest.raises(SetupError, match=r"apt-get install mininet openvswitch-switch$"):
        seal.require_tools()


def test_the_lab_does_not_run_outside_its_namespaces():
    with pytest.raises(SetupError, match="only inside the lab's namespaces"):
        seal.enter()


def test_captures_are_never_overwritten(write):
    capture = write(CAPTURES[1], "from yesterday")
    with pytest.raises(SetupError, match=f"{capture} exists"):
        make_plan(Path(), None, "misc.hub", "single,3", None, str(capture.parent), cli=False)


def test_topologies_are_written_as_for_mn():
    assert parse_topology("Tree, fanout=4") == ("tree", {"depth": 1, "fanout": 4})
    assert parse_topology("linear,2,3") == ("linear", {"k": 2, "n": 3})


@pytest.mark.parametrize(
    ("topo", "cause"),
    [
        ("torus,3,3", "is not single"),
        ("single,three", "is not single"),
        ("single,3,3", "is not single"),
        ("single,2", "too few hosts"),
        ("tree,999,999", "too many hosts"),
    ],
)
def test_other_topologies_are_refused(topo, cause):
    with pytest.raises(SetupError, match=cause):
        parse_topology(topo)
