import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from controller import skeletons
from controller.checkout import SetupError
from controller.lab.network import namespaces
from controller.lab.network.topology import parse_topology
from controller.lab.options import Options, make_plan
from controller.lab.plan import CAPTURES
from controller.lab.submissions.pox import PoxError

from .conftest import COMMAND, SAMPLES
from .students import EMPTY, LEARNING_SWITCH


def test_the_assignments_experiments(lab, pox, tmp_path):
    def state():
        return sorted(pox.rglob("*")), os.listdir("/sys/class/net"), os.listdir(namespaces.SCRATCH)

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


def test_the_prompt_runs_behind_the_policy_on_another_topology(lab):
    commands = "h1 ping -c1 -W1 h3\nh1 ping -c1 -W1 h4\nexit\n"
    policy = SAMPLES / "firewall-policies.csv"
    done = lab("--cli --topo tree,2 --policy", policy, stdin=commands)
    output = done.stdout + done.stderr
    assert done.returncode == 0
    assert "bytes from 10.0.0.4" in output
    assert "PING 10.0.0.3" in output
    assert "bytes from 10.0.0.3" not in output


def test_tcpdump_works_at_the_prompt(lab):
    done = lab("--cli", stdin="h1 timeout 1 tcpdump -n\nexit\n")
    assert "0 packets dropped by kernel" in done.stdout + done.stderr


def test_a_component_that_cannot_start_shows_its_error_at_once(lab, write):
    done = lab("--firewall", write("broken.py", "def launch():\n    blok()\n"))
    assert (done.returncode, done.stdout) == (1, "")
    assert 'broken.py", line 2' in done.stderr
    assert "NameError" in done.stderr


@pytest.mark.unit
def test_where_user_namespaces_are_denied_the_sudo_command_is_given(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["invoke", "lab", "--policy", "my rules.toml"])
    monkeypatch.setenv("POX_HOME", "/somewhere/pox")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(namespaces, "_unshare", lambda: ["false"])
    with pytest.raises(
        SetupError, match=r"sudo .* lab --policy 'my rules.toml' --pox /somewhere/pox$"
    ):
        namespaces.require_namespaces()


@pytest.mark.unit
def test_a_pox_error_keeps_its_message_through_a_pickle():
    error = pickle.loads(pickle.dumps(PoxError("POX did not start", "no such module\n")))
    assert str(error) == "POX did not start. Its log ends:\n  no such module"
    assert error.summary == "POX did not start: no such module"


@pytest.mark.unit
def test_missing_tools_are_named_by_package(monkeypatch):
    monkeypatch.setattr(
        namespaces, "find_tool", lambda tool: tool not in ("mnexec", "ovs-vswitchd")
    )
    with pytest.raises(SetupError, match=r"apt-get install mininet openvswitch-switch$"):
        namespaces.require_tools()


@pytest.mark.unit
def test_the_lab_does_not_run_outside_its_namespaces():
    with pytest.raises(SetupError, match="only inside the lab's namespaces"):
        namespaces.enter()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (Options(pcap="."), f"{CAPTURES[1]} exists"),
        (Options(save="a.py"), "a.py exists"),
        (Options(plot="picture.gif"), "must end in one of .png"),
        (Options(plot="p.png", firewall=["a.py", "b.py"]), "--plot is for one firewall"),
        (Options(save="s.csv", cli=True), "which --cli skips"),
        (Options(firewall=["c.py"]), "no such file or folder"),
        (Options(custom="c.py"), "no such file"),
        (Options(forwarder="none"), "is for a --firewall of yours"),
        (Options(args="--x=1"), "--args is for your component"),
        (Options(firewall=["a.py"], args="--x='1"), "no closing quotation"),
        (Options(controller="true", forwarder="hub"), "--forwarder is for POX"),
        (Options(controller="true", hub=["a.py"], switch=["b.py"]), "judged as one thing"),
        (Options(switch=["c.py"]), "no such file"),
        (Options(time_limit=0), "above 0"),
    ],
)
@pytest.mark.unit
def test_options_are_checked_before_anything_starts(write, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    for name in (CAPTURES[1], "a.py", "b.py"):
        write(name, "# from yesterday")
    with pytest.raises(SetupError, match=cause):
        make_plan(Path(), options)


@pytest.mark.parametrize(
    ("kind", "empty", "filled", "cause"),
    [
        ("firewall", "BLOCKED = []", "[of.ofp_match(dl_src=H2, dl_dst=H3)]", "has a drop flow"),
        ("hub", "ACTIONS = []", "[of.ofp_action_output(port=of.OFPP_FLOOD)]", "forwards nothing"),
    ],
)
def test_a_skeleton_runs_and_passes_once_it_is_filled_in(lab, tmp_path, kind, empty, filled, cause):
    path = skeletons.write(kind, str(tmp_path / "mine"))
    done = lab(f"--{kind}", path)
    assert done.returncode == 1
    assert cause in done.stdout
    path.write_text(path.read_text().replace(empty, empty.replace("[]", filled)))
    done = lab(f"--{kind}", path)
    assert done.returncode == 0
    assert ("== 1. Hub" in done.stdout, "== Firewall" in done.stdout) == (
        kind == "hub",
        kind != "hub",
    )


@pytest.mark.unit
def test_a_skeleton_overwrites_nothing(write):
    path = write("mine.py", "# my homework")
    with pytest.raises(SetupError, match="exists"):
        skeletons.write("hub", str(path))
    assert path.read_text() == "# my homework"
    with pytest.raises(SetupError, match="a name of letters"):
        skeletons.write("hub", str(path.with_name("my hub")))


def test_a_learning_switch_is_not_a_hub(lab, write):
    done = lab("--hub", write("switch.py", "from pox.forwarding.l2_learning import launch"))
    assert done.returncode == 1
    assert "is a hub: no" in done.stdout
    assert "does not send every frame to every port" in done.stdout


FLOODS_ARP = LEARNING_SWITCH.replace(
    "port = ports.get(", "port = of.OFPP_FLOOD if event.parsed.find('arp') else ports.get("
)


@pytest.mark.parametrize(
    ("source", "topo", "finding"),
    [
        (LEARNING_SWITCH, "tree,2", None),
        ("from pox.forwarding.l2_learning import launch", "single,3", None),
        ("from pox.forwarding.hub import launch", "single,3", "h3 got 4 of h1's frames for h2"),
        (FLOODS_ARP, "single,3", "h3 got 1 of h1's frames for h2"),
        (LEARNING_SWITCH.replace("event.dpid", "0"), "linear,3", "reach each other: no"),
        (EMPTY, "single,3", "reach each other: no"),
    ],
    ids=["right", "POX's", "a hub", "floods ARP", "one table for all switches", "empty"],
)
def test_a_learning_switch_delivers_to_the_destination_alone(lab, write, source, topo, finding):
    done = lab("--topo", topo, "--switch", write("switch.py", source))
    assert done.returncode == (1 if finding else 0)
    assert (finding or "is a learning switch: yes") in done.stdout
    assert "== Firewall" not in done.stdout


@pytest.mark.unit
def test_topologies_are_written_as_for_mn():
    assert parse_topology("Tree, fanout=4") == ("tree", {"depth": 1, "fanout": 4})
    assert parse_topology("linear,2,3") == ("linear", {"k": 2, "n": 3})


@pytest.mark.parametrize(
    ("topo", "cause"),
    [
        ("torus,3,3", "is not single"),
        ("single,three", "is not single"),
        ("single,3,3", "is not single"),
        ("single,1", "too few hosts"),
        ("tree,999,999", "too many hosts"),
    ],
)
@pytest.mark.unit
def test_other_topologies_are_refused(topo, cause):
    with pytest.raises(SetupError, match=cause):
        parse_topology(topo)


def test_two_hosts_are_enough_for_a_firewall_but_not_for_a_switch(lab, write):
    policy = write("policy.csv", "id,ip_0,ip_1\n1,h1,h2\n")
    done = lab("--topo single,2 --policy", policy)
    assert (done.returncode, done.stderr) == (0, "")
    assert "skips the hub's experiments" in done.stdout and "Meets the policy: yes" in done.stdout
    done = lab("--topo single,2 --switch", write("switch.py", LEARNING_SWITCH))
    assert done.returncode == 1
    assert "needs three hosts" in done.stderr and "--topo single,3" in done.stderr


def test_ctrl_c_ends_the_lab_and_all_that_it_started(lab_tools, tmp_path):
    # A suite that a shell starts in the background ignores SIGINT, and so would the lab.
    command = ["env", "--default-signal=INT", *COMMAND, "lab", "--controller", "sleep 99"]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            deadline, started = time.monotonic() + 60, []
            while "sleep" not in started and time.monotonic() < deadline:
                time.sleep(0.1)
                children = psutil.Process(process.pid).children(recursive=True)
                with suppress(psutil.NoSuchProcess):
                    started = [child.name() for child in children]
            os.killpg(process.pid, signal.SIGINT)
            _, errors = process.communicate(timeout=20)
        finally:
            process.kill()
    assert {"sleep", "ovs-vswitchd"} <= set(started)
    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert psutil.wait_procs(children, timeout=10)[1] == []
