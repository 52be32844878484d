"""The parts of the lab that need neither POX nor a network."""

import csv
import io
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.lab.experiments.expectations import Expectations
from controller.lab.experiments.trials import Trials, packet_between
from controller.lab.network.flow_table import parse_flow
from controller.lab.network.layout import Host, Interface, Layout, Link
from controller.lab.plan import Outcome, Picture
from controller.lab.report import scores
from controller.lab.report.plot import draw
from controller.lab.submissions.finder import Finder
from controller.policy.protocols import TCP
from controller.policy.toml_format import read_toml

from .policies import ALLOW, DENY, rule
from .students import EMPTY

pytestmark = pytest.mark.unit


def host(number):
    address = IPv4Interface(f"10.0.0.{number}/8")
    return Host(f"h{number}", number, address, ((address.network, None),))


H1, H2, H3 = HOSTS = [host(number) for number in (1, 2, 3)]
SPOKES = [Link(f"h{n}", 0, f"s{n}", 1) for n in (1, 2, 3)]
RIM = [Link(f"s{n}", 2, f"s{n % 3 + 1}", 3) for n in (1, 2, 3)]
LINE, RING = (Layout(HOSTS, {"s1": 1, "s2": 2, "s3": 3}, SPOKES + rim) for rim in (RIM[:2], RIM))


def expectations(text, layout):
    return Expectations(read_toml("policy", (ALLOW + text).splitlines()), layout)


def test_a_packet_whose_fate_depends_on_its_way_round_a_loop_is_not_judged():
    packet = packet_between(H1, H3, TCP)
    assert (LINE.has_loops(), RING.has_loops()) == (False, True)
    assert expectations(rule("deny", switch=2), LINE).of(H1, H3, packet).allow is False
    assert expectations(rule("deny", switch=2), RING).of(H1, H3, packet) is None
    assert expectations(rule("deny", switch=3), RING).of(H1, H3, packet).allow is False


@pytest.mark.parametrize(("vlans", "passes"), [([10, 20], True), (10, False), (20, False)])
def test_a_call_between_vlan_interfaces_is_judged_in_both_vlans(vlans, passes):
    hosts, interfaces = [], []
    for number, vlan in ((1, 10), (2, 20)):
        address, gateway = (IPv4Interface(f"10.0.{vlan}.{end}/24") for end in (number, 3))
        table = (address.network, None), (IPv4Network("0.0.0.0/0"), IPv4Address(gateway.ip))
        hosts.append(Host(f"h{number}", number, address, table))
        interfaces.append(Interface(f"h{number}", 0, number, address, vlan))
        interfaces.append(Interface("r3", 0, 3, gateway, vlan))
    links = [Link(node, 0, "s1", int(node[1])) for node in ("h1", "h2", "r3")]
    routers = {"r3": tuple((host.address.network, None) for host in hosts)}
    layout = Layout(hosts, {"s1": 1}, links, routers, interfaces=interfaces)
    text = DENY + rule("allow", vlan=vlans, src_ip="10.0.10.1", stateful=True)
    expected = Expectations(read_toml("policy", text.splitlines()), layout)
    call = packet_between(*hosts, TCP)
    assert expected.of(*hosts, call, is_call=True).allow is passes
    assert expected.of(*hosts[::-1], call.turned(), call, is_call=True).allow is passes
    assert expected.of(*hosts, call) is None


def test_a_covered_pair_that_cannot_talk_is_named_and_an_uncovered_one_is_not():
    address = IPv4Interface("192.168.0.3/24")
    away = Host("h3", 3, address, ((address.network, None),))
    layout = Layout([H1, H2._replace(further_ips=(0x0B000002,)), away], LINE.switches, LINE.links)

    def untried(**fields):
        return list(expectations(rule("deny", **fields), layout).untried())

    assert untried(src_ip="10.0.0.1", dst_ip="10.0.0.2") == []
    assert untried(src_ip="192.168.0.3", dst_ip="10.0.0.1") == [
        "h3 to h1, which rule 1 (line 2) covers: h3 has no route to 10.0.0.1"
    ]
    assert untried(src_ip="11.0.0.2")[0].startswith("h2 at 11.0.0.2, which rule 1")


@settings(max_examples=50)
@given(st.integers(2, 65534), st.integers(2, 65534))
def test_a_port_range_is_tried_at_its_ends_just_outside_and_in_reverse(one, other):
    first, last = sorted((one, other))
    text = rule("deny", src_ip="10.0.0.2", protocol="tcp", dst_port=f"{first}-{last}")
    trials = Trials(LINE, expectations(text, LINE)).choose()
    tcp = [trial for trial in trials if trial.packet.protocol == TCP]
    ports = {trial.packet.dst_port for trial in tcp if trial.source == H2}
    assert ports >= {first - 1, first, last, last + 1}
    inside = {trial[:2] for trial in tcp if first <= trial.packet.dst_port <= last}
    assert inside >= {(H2, H1), (H2, H3), (H1, H2)}


@pytest.mark.parametrize(
    ("files", "components"),
    [
        ({"a.py": EMPTY, "b.py": "def lanch(): pass"}, ["a.py", "b.py"]),
        ({"a.py": "import util\n" + EMPTY, "util.py": "", "net.py": "import mininet"}, ["a.py"]),
        ({"src/fw.py": EMPTY, "net/topo.py": "import mininet", "data/r.json": ""}, ["src/fw.py"]),
        ({"a/fw.py": EMPTY, "b/fw.py": "import pox\ndef lanch(): pass"}, ["a/fw.py", "b/fw.py"]),
        ({"src/fw.py": "from lib import aid\n" + EMPTY, "lib/aid.py": "import pox"}, ["src/fw.py"]),
        ({"fw.py": EMPTY, "my_switch.py": EMPTY}, ["fw.py"]),
        ({"fw.py": EMPTY, "plot.py": "", ".git/HEAD": ""}, ["fw.py"]),
        ({"a.py": EMPTY, "b.py": EMPTY, ".git/HEAD": ""}, ["a.py", "b.py"]),
        ({"firewall.py": EMPTY, "hub.py": EMPTY}, ["firewall.py"]),
        ({"firewall.py": EMPTY, "a/a.py": EMPTY}, ["firewall.py", "a/a.py"]),
        (
            {"a/x/fw.py": EMPTY, "b/firewall.py": "", "c.py": EMPTY},
            ["c.py", "a/x/fw.py", "b/firewall.py"],
        ),
        (
            {"a/one.py": EMPTY, "a/two.py": EMPTY, "b/b.py": EMPTY, "__MACOSX/b.py": ""},
            ["", "b/b.py"],
        ),
    ],
)
def test_a_folder_is_one_students_or_a_classs(write, tmp_path, files, components):
    for name, text in files.items():
        write(name, text)
    found = Finder(tmp_path / "absent", ["my_switch"]).find([str(tmp_path)] * 2)
    assert [one.component.removeprefix(f"{tmp_path}/") for one in found] == components
    assert [bool(one.problem) for one in found] == [not name for name in components]


@given(st.text(), st.text())
def test_a_students_text_stays_text_in_the_scores(name, cause):
    table = scores.as_csv([scores.Row(f"={name}", False, Outcome(False, cause=cause))])
    _, row = csv.reader(io.StringIO(table.decode()))
    assert row[0].startswith("'=") and row[1:4] == ["no"] * 3
    assert not row[-1].startswith(("=", "+", "-", "@")) and "\x1b" not in row[-1]


@given(st.integers(0, 65535), st.integers(0, 2**48 - 1), st.integers(0, 32), st.integers(1, 65535))
def test_a_flow_is_read_as_ovs_ofctl_prints_it(priority, mac, prefix, port):
    match = f"tcp,dl_src={mac.to_bytes(6).hex(':')},nw_dst=0.0.0.0/{prefix},tp_dst={port}"
    line = f" idle_timeout=7, hard_timeout=9, reset_counts priority={priority},{match} actions=drop"
    flow = parse_flow("s1", line)
    assert (flow.priority, flow.timeout, flow.drops) == (priority, 7, True)
    packet = packet_between(H1, H2, TCP)._replace(src_mac=mac, dst_ip=0, dst_port=port)
    assert flow.unmet(packet) == []
    assert flow.unmet(packet._replace(dst_port=port - 1)) == ["dst_port"]


def test_the_picture_names_every_node():
    links = [(link.node, link.far_node) for link in RING.links] + [("h4", "s9")]
    picture = Picture(["h1", "h2", "h3", "h4"], links, [("h1", "h2", "BLOCKED", True)])
    drawn = draw(picture, "$a^.py$", "svg").decode()
    assert all(f"<!-- {name} -->" in drawn for link in links for name in link)
