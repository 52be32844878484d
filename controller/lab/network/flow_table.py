"""Reads a switch's flows from what ovs-ofctl prints."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Network
from typing import Any, NamedTuple

from ...policy.decide import Packet, unmet_fields
from ...policy.model import Match
from ...policy.protocols import ARP, ICMP, ICMPV6, IPV4, IPV6, SCTP, TCP, UDP
from .commands import run
from .namespaces import SCRATCH

_OFCTL = ("ovs-ofctl", "--protocols=OpenFlow13")  # OpenFlow 1.0 does not show a flow's flags.
_DEFAULT_PRIORITY = 32768
_TIMEOUT = re.compile(r"(?<=_timeout=)\d+")
_KINDS = {
    **{"arp": (ARP, None), "ip": (IPV4, None), "ipv6": (IPV6, None), "icmp6": (IPV6, ICMPV6)},
    **{"icmp": (IPV4, ICMP), "tcp": (IPV4, TCP), "udp": (IPV4, UDP), "sctp": (IPV4, SCTP)},
    **{"tcp6": (IPV6, TCP), "udp6": (IPV6, UDP)},
}
_FIELDS = {
    **{"in_port": "in_port", "dl_src": "src_mac", "dl_dst": "dst_mac", "dl_vlan": "vlan"},
    **{"dl_type": "ethertype", "nw_proto": "protocol", "icmp_type": "icmp_type"},
    **{"nw_src": "src_ip", "nw_dst": "dst_ip", "arp_spa": "src_ip", "arp_tpa": "dst_ip"},
    **{"tp_src": "src_port", "tp_dst": "dst_port", "vlan_tci": "vlan"},
}


class Flow(NamedTuple):
    """Holds one entry of a switch's table."""

    switch: str
    text: str
    priority: int
    match: Match  # only the fields that a policy has
    actions: str

    @property
    def timeout(self) -> int:
        """Return the shorter of the flow's timeouts in seconds, or 0 if it has none."""
        return min(map(int, _TIMEOUT.findall(self.text)), default=0)

    @property
    def drops(self) -> bool:
        """Return whether the flow has no action, and so drops its frames."""
        return self.actions == "drop"

    @property
    def forwards(self) -> bool:
        """Return whether the flow does anything but drop a frame or send it to the controller."""
        return not (self.drops or re.fullmatch(r"CONTROLLER:\d+", self.actions))

    @property
    def is_learnt(self) -> bool:
        """Return whether the flow looks like an exact-match flow that l2_learning installed."""
        is_exact = None not in self.match[1:4] and "vlan" in self.text
        return is_exact and not self.drops and "idle_timeout=10" in self.text

    def unmet(self, packet: Packet) -> list[str]:
        """Return the names of the fields that keep the flow from matching a packet."""
        return list(unmet_fields(self.match, packet))

    def __str__(self) -> str:
        return f"[{self.text}] on {self.switch}"


def read_flows(switch: str) -> list[Flow]:
    """Return a switch's flows, with the highest priority first."""
    lines = run(*_OFCTL, "--no-stats", "--no-names", "dump-flows", switch).splitlines()
    flows = [parse_flow(switch, line) for line in lines if "actions=" in line]
    return sorted(flows, key=lambda flow: -flow.priority)


def expire_in_a_second(flows: Iterable[Flow]) -> None:
    """Make these flows expire in a second, by replacing them with short-lived drop flows."""
    lines: dict[str, list[str]] = {}
    for flow in flows:
        head = _TIMEOUT.sub("1", flow.text.partition("actions=")[0])
        lines.setdefault(flow.switch, []).append(f"{head}actions=drop")  # No traffic runs now.
    for switch, texts in lines.items():
        (SCRATCH / "expiring.txt").write_text("\n".join(texts))
        run(*_OFCTL, "add-flows", switch, str(SCRATCH / "expiring.txt"))


def parse_flow(switch: str, line: str) -> Flow:
    """Return the flow in one line of `ovs-ofctl dump-flows`."""
    text = re.sub(r"reset_counts |packet_type=\(0,0\),?", "", line).strip().replace(", a", " a")
    head, _, actions = text.partition("actions=")
    settings = {key: value for key, _, value in (w.partition("=") for w in re.split("[, ]", head))}
    match = Match()
    for key, value in settings.items():
        if key in _KINDS:
            match = match._replace(ethertype=_KINDS[key][0], protocol=_KINDS[key][1])
        elif key in _FIELDS:
            match = match._replace(**{_FIELDS[key]: _value(_FIELDS[key], value)})
    return Flow(switch, text, int(settings.get("priority", _DEFAULT_PRIORITY)), match, actions)


def _value(field: str, text: str) -> Any:
    """Parse a match field's value as ovs-ofctl prints it.

    Return None, which matches anything, for a value that OpenFlow 1.0 could not express.
    """
    try:
        if field.endswith("_ip"):
            network = IPv4Network(text)
            return range(int(network[0]), int(network[-1]) + 1)
        if field == "vlan":
            return int(text.partition("/")[0], 0) % 4096
        return int(text.replace(":", ""), 16) if field.endswith("_mac") else int(text, 0)
    except ValueError:
        return None
