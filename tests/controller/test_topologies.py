"""Courses' own networks: --custom."""

import pytest

from .conftest import SAMPLES, invoke
from .policies import ALLOW, rule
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
        ("hosts = 3", "", "neither a topos dict nor a class"),
    ],
    ids=range(9),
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
