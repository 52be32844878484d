"""Seeded policies on real networks: what arrives, and what does not, is what `decide` says."""

from collections import Counter
from itertools import count, pairwise, permutations
from random import Random

import pytest

from controller.policy.decide import decide
from controller.policy.packets import in_state, parse_packet
from controller.policy.toml_format import read_toml

from .exchanges import CLOSED_PORT, DATA, OPEN_PORTS, REPLY, REQUEST, Exchange
from .policies import ALLOW, DENY, rule

POLICIES = 10  # drawn for each network
HOSTS, ROUTER = (1, 2, 3), 4  # Each is also the node's MAC address, and its port on one switch.
SMALL, LARGE = 40, 3000
NEIGHBOURS = (
    'ipv6 = "allow"\n'
    + rule("allow", ethertype="arp")
    + rule("allow", icmp_type=["neighbor-solicitation", "neighbor-advertisement"])
)

# The switch s9 stands for the nodes' VLAN interfaces, which not every kernel has.
STICK = """
from mininet.topo import Topo

class Stick(Topo):
    def build(self):
        switch, tagger = self.addSwitch("s1"), self.addSwitch("s9")
        for n, vlan in ((1, 10), (2, 20), (3, 10)):
            self.addHost(f"h{n}", ip=f"10.0.{vlan}.{n}/24", defaultRoute=f"via 10.0.{vlan}.4")
            self.addLink(f"h{n}", tagger, port2=n)
        self.addHost("r4", ip="10.0.10.4/24")
        self.addLink("r4", tagger, port2=4)
        self.addLink("r4", tagger, port2=5, addr1="0:0:0:0:0:4", params1={"ip": "10.0.20.4/24"})
        for n in (1, 2, 3, 4):
            self.addLink(tagger, switch, port1=10 + n, port2=n)
"""


def mac(node):
    return f"{node:012x}"


class Single:
    topo, switches, vlans = "single,3", [1], {1: 0, 2: 0, 3: 0}

    def addresses(self, host):
        return f"10.0.{self.vlans[host]}.{host}", f"fd00:{self.vlans[host]}::{host}"

    def crossings(self, source, destination):
        """The link fields of a packet at each switch on its way."""
        ends = {"src_mac": mac(source), "dst_mac": mac(destination)}
        return [{"switch": 1, "in_port": source, **ends}]

    def build(self, make_bed, write):
        bed = make_bed(self.topo)
        self.set_up_hosts(bed)
        return bed

    def set_up_hosts(self, bed):
        for host in HOSTS:
            bed.shell(
                f"h{host}",
                f"ip address add {self.addresses(host)[1]}/64 dev h{host}-eth0 nodad",
                "echo 0 | tee /proc/sys/net/ipv4/icmp_ratemask /proc/sys/net/ipv6/icmp/ratelimit",
            )


class Line(Single):
    topo, switches = "linear,3", [1, 2, 3]

    def crossings(self, source, destination):
        step = 1 if source < destination else -1
        way = range(source, destination + step, step)
        ports = [1, *(3 if (near, far) == (3, 2) else 2 for near, far in pairwise(way))]
        (ends,) = super().crossings(source, destination)
        return [ends | {"switch": s, "in_port": p} for s, p in zip(way, ports, strict=True)]


class Stick(Single):
    vlans = {1: 10, 2: 20, 3: 10}  # noqa: RUF012

    def crossings(self, source, destination):
        if self.vlans[source] == self.vlans[destination]:
            return [super().crossings(source, destination)[0] | {"vlan": self.vlans[source]}]
        return [
            super().crossings(source, ROUTER)[0] | {"vlan": self.vlans[source]},
            super().crossings(ROUTER, destination)[0] | {"vlan": self.vlans[destination]},
        ]

    def build(self, make_bed, write):
        bed = make_bed("Stick", write("stick.py", STICK))
        flows = []
        for port, vlan in (*self.vlans.items(), (4, 10), (5, 20)):
            trunk = 10 + min(port, ROUTER)
            flows.append(f"in_port={port},actions=mod_vlan_vid:{vlan},output:{trunk}")
            flows.append(f"in_port={trunk},dl_vlan={vlan},actions=strip_vlan,output:{port}")
        bed.leave_unmanaged("s9", flows)
        self.set_up_hosts(bed)
        for host, vlan in self.vlans.items():
            bed.shell(f"h{host}", f"ip -6 route add default via fd00:{vlan}::4")
        bed.shell(
            "r4",
            "sysctl net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1",
            "ip address add fd00:10::4/64 dev r4-eth0 nodad",
            "ip address add fd00:20::4/64 dev r4-eth1 nodad",
        )
        return bed


def draw_policy(random, network, with_state):
    def some(values):
        return random.sample(list(values), random.randint(1, max(1, len(values) - 1)))

    rules = []
    for _ in range(random.randint(1, 4)):
        nodes = (*HOSTS, ROUTER)
        choices = {
            "switch": some(network.switches),
            "in_port": some(nodes),
            "src_mac": list(map(mac, some(nodes))),
            "dst_mac": list(map(mac, some(nodes))),
            "vlan": some([*set(network.vlans.values()), 30]),
            "src_ip": [ip for host in some(HOSTS) for ip in network.addresses(host)],
            "dst_ip": [ip for host in some(HOSTS) for ip in network.addresses(host)],
        }
        fields = {name: values for name, values in choices.items() if random.random() < 0.22}
        fields |= random.choice(
            [
                {},
                {"protocol": some(["tcp", "udp", "icmp"])},
                {"protocol": ["tcp", "udp"], "dst_port": some([*OPEN_PORTS, "0-1023"])},
                {"protocol": "udp", "dst_port": random.choice(OPEN_PORTS)},
                {"protocol": ["tcp", "udp"], "src_port": some([*OPEN_PORTS, "1024-65535"])},
                {"icmp_type": some(["echo-request", "echo-reply", "unreachable"])},
            ]
        )
        allows = random.random() < 0.75
        if allows and with_state and random.random() < 0.7:
            fields["stateful"] = True
        elif "in_port" not in fields and random.random() < 0.5:
            fields["both_ways"] = True
        rules.append(rule("allow" if allows else "deny", **fields))
    return random.choice([DENY, DENY, DENY, ALLOW]) + NEIGHBOURS + "".join(rules)


def draw_exchanges(random, network, numbers):
    """Each kind of exchange between each two hosts, with a drawn IP version and drawn sizes."""
    kinds = [("ping", 0), ("tcp", random.choice(OPEN_PORTS))]
    kinds += [("udp", port) for port in (*OPEN_PORTS, CLOSED_PORT)]
    for caller, callee in permutations(HOSTS, 2):
        for protocol, port in kinds:
            address = random.choice(network.addresses(callee))
            sizes = random.choices([SMALL, LARGE, LARGE], k=2)
            yield Exchange(
                f"h{caller}", f"h{callee}", address, protocol, port, next(numbers), *sizes
            )


def expected_events(policy, network, exchange, tally):
    """What the policy says of an exchange. Its sizes play no part in that."""
    caller, callee = int(exchange.caller[1]), int(exchange.callee[1])
    source = network.addresses(caller)[":" in exchange.address]
    fields = {"src_ip": source, "dst_ip": exchange.address, "icmp_type": "echo-request"}
    if exchange.protocol != "ping":
        del fields["icmp_type"]
        fields.update(protocol=exchange.protocol, src_port=exchange.number, dst_port=exchange.port)

    def on_the_way(*ends):
        written = (fields | link for link in network.crossings(*ends))
        return [parse_packet({k: str(v) for k, v in one.items()}, "whole") for one in written]

    calls = on_the_way(caller, callee)
    if not all(decide(policy, call).allow for call in calls):
        tally["call denied"] += 1
        return set()
    reply, _ = in_state(calls[0].turned(), "related" if exchange.port == CLOSED_PORT else "reply")
    links = ("switch", "in_port", "src_mac", "dst_mac", "vlan")
    replies = [
        reply._replace(**{name: getattr(back, name) for name in links})
        for back in on_the_way(callee, caller)
    ]
    for back in replies:
        if not decide(policy, back, *(call for call in calls if call.switch == back.switch)).allow:
            tally["reply denied"] += 1
            return {REQUEST}
    by_state = not all(decide(policy, back).allow for back in replies)
    tally["reply by state" if by_state else "reply by rule"] += 1
    return {REQUEST, REPLY, DATA} if exchange.protocol == "tcp" else {REQUEST, REPLY}


def compare(bed, write, network, forwarder, texts, random):
    """Enforce each policy in turn. Returns how often each kind of outcome was checked."""
    tally, numbers = Counter(), count(10_000)
    bed.enforce(write("policy.toml", ALLOW), forwarder)
    bed.wait_for_ipv6()
    for loads, text in enumerate(texts, 2):
        write("policy.toml", text)
        policy = read_toml("drawn", text.splitlines())
        exchanges = list(draw_exchanges(random, network, numbers))
        expected = {
            (exchange.number, event)
            for exchange in exchanges
            for event in expected_events(policy, network, exchange, tally)
        }
        bed.wait_for(" enforces ", loads * len(network.switches))
        seen = bed.exchange(exchanges, expected)
        faults = [
            f"{'LOST' if (number, event) in expected else 'LEAKED'}: {event} of {exchange}"
            for number, event in sorted(seen ^ expected)
            for exchange in exchanges
            if exchange.number == number
        ]
        assert not faults, "\n".join([text, *faults])
    assert "Traceback" not in bed.log()
    return tally


@pytest.mark.parametrize(
    ("network", "forwarder"),
    [
        (Single(), "forwarding.l2_learning"),
        (Line(), "forwarding.l2_learning"),
        (Stick(), "forwarding.l2_learning"),
        (Stick(), "forwarding.hub"),
    ],
    ids=["single", "line", "stick", "stick and hub"],
)
def test_real_calls_and_replies_do_as_decide_says(make_bed, write, network, forwarder):
    random = Random(f"{type(network).__name__} {forwarder}")
    texts = [draw_policy(random, network, with_state=n % 4 > 0) for n in range(POLICIES)]
    tally = compare(network.build(make_bed, write), write, network, forwarder, texts, random)
    assert set(tally) == {"call denied", "reply denied", "reply by state", "reply by rule"}


def test_the_usual_policies_for_a_router_on_a_stick_pass_every_reply(make_bed, write):
    from_h1 = {"src_ip": Stick().addresses(1), "stateful": True}
    policies = [
        rule("allow", vlan=[10, 20], **from_h1),
        rule("allow", src_mac=[mac(1), mac(ROUTER)], **from_h1),
        rule("allow", in_port=1, stateful=True) + rule("allow", in_port=ROUTER),
        # Later fragments show no port, so they also fit the first rule, which has no VLAN.
        rule("allow", protocol="udp", dst_port=53, **from_h1)
        + rule("allow", vlan=[10, 20], **from_h1),
    ]
    texts = [DENY + NEIGHBOURS + text for text in policies]
    bed = Stick().build(make_bed, write)
    tally = compare(bed, write, Stick(), "forwarding.l2_learning", texts, Random(0))
    assert tally == {"reply by state": 10 * len(texts), "call denied": 20 * len(texts)}
