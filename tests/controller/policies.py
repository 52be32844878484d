"""Short ways to write a policy, and the frames that try it."""

import json

from controller.lab.network.frames import Probe
from controller.policy.decide import Packet, Shape
from controller.policy.protocols import IPV4, UDP

ALLOW, DENY = 'default = "allow"\n', 'default = "deny"\n'
FILLER = "".join(
    f'[[rule]]\naction = "deny"\ndst_ip = "10.1.{n // 250}.{n % 250}"\n' for n in range(1000)
)


def rule(action, **fields):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
    return f'[[rule]]\naction = "{action}"\n' + "".join(lines)


def deny_macs(source, destination):
    return rule("deny", src_mac=f"{source:012x}", dst_mac=f"{destination:012x}")


def probe(source, destination, ethertype=IPV4, protocol=UDP, port=9, tags=(), shape=Shape.WHOLE):
    addresses = [(10 << 24) + host for host in (source, destination)]
    vlan = 5 if tags else 0
    packet = Packet(
        None, None, source, destination, vlan, ethertype, protocol, *addresses, 40000, port
    )._replace(shape=shape)
    return Probe(f"h{source}", f"h{destination}", "", packet, tags)


def passing(bed, **probes):
    """The names of the probes that arrive."""
    counts = bed.send(list(probes.values()))
    assert set(counts) <= {0, 3}
    return {name for name, count in zip(probes, counts, strict=True) if count}
