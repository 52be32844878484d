"""Courses' own networks: --custom."""

import pytest

from controller.checkout import SetupError
from controller.lab.network.host_commands import setting_up
from controller.lab.network.namespaces import load_blueprint

from .conftest import SAMPLES, invoke
from .policies import ALLOW, DENY, rule
from .students import COURSE_ANSWER, dropping

CAMPUS = """
from mininet.link import TCLink
from mininet.net import Mininet
from mininet.node import CPULimitedHost
from mininet.topo import Topo

class Campus(Topo):
    def build(self, lans=2):
        core = self.addSwitch("cores21", protocols="OpenFlow13")
        edge = self.addSwitch("edge", dpid="00000000000000aa")
        self.addLink(core, edge, cls=TCLink, bw=1, delay="500ms", loss=50)
        for lan in range(1, lans + 1):
            name = f"pc{lan}"
            self.addHost(name, ip=f"10.{lan}.0.7/24", defaultRoute=f"{name}-eth0")
            self.addLink(name, edge)
        self.addHost("Server", cls=CPULimitedHost, cpu=0.1, ip="10.9.0.7/8", mac="2:0:0:0:0:9")
        self.addLink("Server", core, port2=7)
"""
RING = """
from mininet.topo import Topo

class Ring(Topo):
    def build(self):
        for n in (1, 2, 3):
            self.addLink(self.addHost(f"h{n}"), self.addSwitch(f"s{n}"))
        for n in (1, 2, 3):
            self.addLink(f"s{n}", f"s{n % 3 + 1}")
"""
H2, H3 = "10.0.0.2", "10.0.1.3"
NO_SSH = ALLOW + rule(
    "deny", switch="cores21", src_ip="pc2", dst_mac="server", protocol="tcp", dst_port=22
)


@pytest.mark.parametrize(
    ("ending", "topo"),
    [
        ("", ""),
        ("net = Mininet(Campus())\nnet.start()", ""),
        ("if __name__ == '__main__':\n    raise SystemExit('main ran')", ""),
        ("topos = {'campus': Campus, 'one': lambda: Campus(1)}", "--topo campus,3"),
        (RING, "--topo Campus,lans=2"),
    ],
)
def test_a_policy_may_use_the_networks_names(mininet, write, ending, topo):
    packet = "--switch 21 --src-ip 10.2.0.7 --dst-ip server --protocol tcp --dst-port 22"
    files = write("policy.toml", NO_SSH), "--custom", write("net.py", CAMPUS + ending)
    done = invoke("firewall.explain", *files, topo, packet)
    assert (done.stdout, done.stderr) == ("deny: rule 1 (line 2)\n", "")


@pytest.mark.parametrize(
    ("source", "topo", "cause"),
    [
        (CAMPUS + RING, "", "several topologies. Give --topo one of: Campus, Ring"),
        (CAMPUS, "--topo campsu", "has no topology 'campsu'"),
        (CAMPUS, "--topo Campus,64", "has 65 hosts"),
        (CAMPUS.replace("lans=2", "lans"), "", "Give its arguments as in --topo NAME,3"),
        (CAMPUS.replace("00aa", "0015"), "", "cores21 and edge have the same datapath ID"),
        (CAMPUS.replace("cores21", "core"), "", "the switch core needs a number in its name"),
        (CAMPUS.replace("(core, edge", "(cor, edge"), "", "line 11: NameError"),
        ("print 'hello'", "", "line 1: not Python 3"),
        ("from mininet.net import *\nMininet().addHots('h1')", "", "line 2: AttributeError"),
        ("hosts = 3", "", "neither a topos dict nor a class"),
    ],
    ids=range(10),
)
def test_a_bad_topology_gets_one_message(mininet, write, source, topo, cause):
    path = write("net.py", source)
    done = invoke("firewall.check", SAMPLES / "h2-to-h3.toml", "--custom", path, topo)
    assert done.returncode == 1
    assert done.stderr.startswith(str(path)) and cause in done.stderr


def test_the_lab_keeps_its_addresses_routes_and_datapath_ids(lab, write, tmp_path):
    files = "--custom", write("net.py", CAMPUS), "--policy", write("policy.toml", NO_SSH)
    done = lab(*files, "--plot", tmp_path / "net.svg")
    assert done.returncode == 0
    assert "pc2 -> Server pc1" in done.stdout
    assert "<!-- cores21 -->" in (tmp_path / "net.svg").read_text()

    match = "dl_type=0x800, nw_proto=6, nw_src='10.2.0.7', nw_dst='10.9.0.7', tp_dst=22"
    at_core = dropping(match).replace("    event.conn", "    if event.dpid == 21: event.conn")
    assert lab(*files, "--firewall", write("firewall.py", at_core)).returncode == 0


# No Topo class. h3 is in another subnet, and only the main program gives it a way out.
SCRIPT = """
import os, sys, time
from mininet.cli import CLI
from mininet.link import TCLink
from mininet.net import Mininet
from mininet.node import RemoteController

def main():
    if os.geteuid():
        sys.exit("Run this as root")
    os.system("rm KEPT")
    net = Mininet(link=TCLink, waitConnected=True)
    net.addController("c0", controller=RemoteController, port=6653)
    switch = net.addSwitch("s1")
    hosts = [net.addHost(f"h{n}", ip=f"10.0.{n // 3}.{n}/24") for n in (1, 2, 3)]
    for host in hosts:
        net.addLink(host, switch, bw=1)
    net.start()
    time.sleep(600)
    net.pingAll()
    try:
        for host in hosts:
            host.cmd(f"sudo ip route add default dev {host}-eth0 2>/dev/null; rm KEPT")
        hosts[0].setARP(hosts[1].IP(), hosts[1].MAC())
        switch.cmd("ovs-ofctl add-flow s1 priority=65535,actions=normal")
        with open("KEPT", "w") as results:
            results.write("overwritten")
        CLI(net)
    finally:
        hosts[2].cmd("ip route flush all")
        os.remove("KEPT")
        net.stop()

if __name__ == "__main__":
    main()
"""


def test_a_scripts_routes_and_arp_entries_are_kept_and_nothing_else_of_it_runs(mininet, write):
    kept = write("kept.txt", "results")
    blueprint = load_blueprint(str(write("net.py", SCRIPT.replace("KEPT", str(kept)))), None)
    assert blueprint.hosts["h1"].commands[-2:] == [
        "ip route add default dev h1-eth0",
        "arp -s 10.0.0.2 00:00:00:00:00:02",
    ]
    assert blueprint.hosts["h3"].commands[-1] == "ip route add default dev h3-eth0"
    assert blueprint.names()["hosts"]["h3"] == ["10.0.1.3", "00:00:00:00:00:03"]
    assert (blueprint.warning, kept.read_text()) == ("", "results")


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("/sbin/route add default gw 10.0.0.1 &", ["route add default gw 10.0.0.1"]),
        ("echo 1 > /proc/sys/net/ipv4/ip_forward", ["sysctl net/ipv4/ip_forward=1"]),
        ("sysctl -w net.ipv4.ip_forward=1 && iperf -s", ["sysctl -w net.ipv4.ip_forward=1"]),
        ("ip a add 10.0.0.5/8 dev h1-eth0 > log", ["ip a add 10.0.0.5/8 dev h1-eth0"]),
        ("sysctl -w kernel.x=1; ip netns del a; arp -a; route; ip monitor; pkill pox", []),
    ],
)
@pytest.mark.unit
def test_only_the_commands_that_set_a_host_up_are_repeated(line, commands):
    assert list(setting_up(line)) == commands


def test_topo_gives_a_script_its_arguments(mininet, write):
    asks = "    if len(sys.argv) < 2:\n        sys.exit('usage')\n    main()"
    source = SCRIPT.replace("(1, 2, 3)", "range(1, 1 + int(sys.argv[1]))").replace(
        "    main()", asks
    )
    path = str(write("net.py", source))
    assert len(load_blueprint(path, "5").hosts) == 5
    with pytest.raises(SetupError, match=r"it exits \(usage\). If it wants arguments"):
        load_blueprint(path, None)


def test_a_firewall_that_forgets_a_host_fails_whether_or_not_it_has_routes(lab, write):
    denied = rule("deny", src_ip=["h2", "h3"], dst_ip="h1", protocol="udp")
    policy = "--policy", write("policy.toml", ALLOW + denied)
    drops = [f"dl_type=0x800, nw_proto=17, nw_src='{ip}', nw_dst='10.0.0.1'" for ip in (H2, H3)]
    forgetful = "--firewall", write("forgetful.py", dropping(drops[0]))
    routed = "--custom", write("routed.py", SCRIPT)
    assert lab(*routed, *policy, "--firewall", write("right.py", dropping(*drops))).returncode == 0
    done = lab(*routed, *policy, *forgetful)
    assert done.returncode == 1
    assert "LEAKED, though the policy denies them:\n  h3 to h1: UDP" in done.stdout
    done = lab(
        "--custom", write("n.py", SCRIPT.replace("route add", "route get")), *policy, *forgetful
    )
    assert done.returncode == 1
    assert "h3 to h1, which rule 1 (line 2) covers: h3 has no route to 10.0.0.1" in done.stdout


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("ip route add blackhole 10.0.0.1", "h2 has no route to 10.0.0.1"),
        ("arp -s 10.0.0.1 2:0:0:0:0:9", "its ARP entry for 10.0.0.1 is 02:00:00:00:00:09"),
        (
            "ip route add 10.0.0.1 via 10.0.0.9; arp -s 10.0.0.9 2:0:0:0:0:9",
            "nothing routes what it sends to the gateway 10.0.0.9",
        ),
    ],
    ids=["blackhole", "host", "gateway"],
)
def test_traffic_that_a_host_sends_nowhere_is_no_pass(lab, write, setting, cause):
    script = SCRIPT.replace("CLI(net)", f"hosts[1].cmd({setting!r}); CLI(net)")
    policy = write("policy.csv", "id,ip_0,ip_1\n1,h1,h2\n")
    one_way = dropping(f"dl_type=0x800, nw_src='10.0.0.1', nw_dst='{H2}'")
    files = "--custom", write("net.py", script), "--firewall", write("one_way.py", one_way)
    done = lab("--policy", policy, *files)
    assert done.returncode == 1
    assert cause in done.stdout.partition("Could not be tried:")[2]


ROUTED = """
from mininet.net import Mininet
from mininet.node import Node
from mininet.topo import Topo

class Router(Node):
    def config(self, **options):
        super().config(**options)
        self.cmd("sysctl net.ipv4.ip_forward=1")

class Lans(Topo):
    def build(self):
        self.addNode("r0", cls=Router, ip="10.1.0.254/24")
        for n in (1, 2):
            switch = self.addSwitch(f"s{n}")
            self.addLink(switch, "r0", params2={"ip": f"10.{n}.0.254/24"})
            self.addLink(self.addHost(f"h{n}", ip=f"10.{n}.0.1/24"), switch)

if __name__ == "__main__":
    net = Mininet(Lans())
    net.start()
    for n in (1, 2):
        net[f"h{n}"].setDefaultRoute(f"via 10.{n}.0.254")
    input("Press Enter")
"""


def test_state_holds_across_a_linux_router_whose_routes_the_main_program_sets(lab, write):
    calls = rule("allow", ethertype="arp") + rule("allow", src_ip="h1", dst_ip="h2", stateful=True)
    done = lab("--custom", write("net.py", ROUTED), "--policy", write("p.toml", DENY + calls))
    assert (done.returncode, done.stderr) == (0, "")
    assert "h1 -> h2\n  h2 -> X" in done.stdout


def test_default_deny_on_a_ring_leaves_discovery_working(lab, write):
    done = lab("--custom", write("ring.py", RING), "--policy", SAMPLES / "web-server.toml")
    assert done.returncode == 0
    assert "openflow.spanning_tree" in done.stdout
    assert "0% dropped (6/6 received)" in done.stdout


def test_flooding_on_a_ring_is_named_as_the_cause(lab, write):
    floods = COURSE_ANSWER + "    import pox.forwarding.hub as hub; hub.launch()\n"
    done = lab(
        "--forwarder none --custom", write("r.py", RING), "--firewall", write("f.py", floods)
    )
    assert done.returncode == 1
    assert "this network needs a spanning tree" in done.stdout


def test_with_static_arp_nobody_needs_a_broadcast(lab, write):
    source = dropping("dl_src=H2, dl_dst=H3", "dl_type=0x806")
    assert lab("--static-arp --firewall", write("firewall.py", source)).returncode == 0


# One cable to the router, which has an interface with another MAC address for h2's subnet.
ONE_ARMED = """
from mininet.net import Mininet

net = Mininet()
switch = net.addSwitch("s1")
for n in (1, 2):
    net.addLink(net.addHost(f"h{n}", ip=f"10.0.{n}.1/24", defaultRoute=f"via 10.0.{n}.3"), switch)
router = net.addHost("r3", ip="10.0.1.3/24")
net.addLink(router, switch)
net.start()
router.cmd("ip link add link r3-eth0 name lan2 address 02:00:00:00:00:23 type macvlan")
router.cmd("ip address add 10.0.2.3/24 dev lan2; ip link set lan2 up")
router.cmd("sysctl net.ipv4.ip_forward=1 net.ipv4.conf.all.arp_ignore=1")
"""


@pytest.mark.parametrize(
    ("rules", "h1_reaches"),
    [
        (rule("allow", in_port=1, stateful=True), "X r3"),
        (rule("allow", in_port=1, stateful=True) + rule("allow", in_port=3), "h2 r3"),
        (rule("allow", src_mac=["h1", "r3"], stateful=True), "X r3"),
        (rule("allow", src_mac=["h1", "02:00:00:00:00:23"], stateful=True), "h2 r3"),
    ],
    ids=["one port", "both ports", "one MAC address", "both MAC addresses"],
)
def test_a_call_by_way_of_a_router_is_judged_at_both_crossings(lab, write, rules, h1_reaches):
    policy = write("policy.toml", DENY + rule("allow", ethertype="arp") + rules)
    done = lab("--custom", write("net.py", ONE_ARMED), "--policy", policy)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"h1 -> {h1_reaches}\n  h2 -> X X" in done.stdout
