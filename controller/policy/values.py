"""The values of a rule's fields, as people write them. A bad one raises ValueError."""

import re
from collections.abc import Callable, Mapping
from ipaddress import IPv4Interface, IPv4Network
from typing import Any

from .model import ARP, ICMP, ICMPV6, IPV4, IPV6, SCTP, TCP, UDP, VLAN_TAGS

ETHERTYPES = {"ipv4": IPV4, "ip": IPV4, "arp": ARP, "ipv6": IPV6, "lldp": 0x88CC}
PROTOCOLS = {"icmp": ICMP, "tcp": TCP, "udp": UDP, "icmpv6": ICMPV6, "sctp": SCTP}
ACTIONS = {"allow": True, "deny": False, "block": False}

_NUMBER = re.compile(r"[0-9]{1,20}|0x[0-9a-f]{1,16}")
_MAC_IN_PAIRS = re.compile(r"[0-9a-f]{1,2}(?:[:.-][0-9a-f]{1,2}){5}")
_MAC_IN_QUADS = re.compile(r"[0-9a-f]{4}(?:[.-]?[0-9a-f]{4}){2}")
_DATAPATH_ID = re.compile(r"[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}(?:(?:[:-][0-9a-f]{2}){2})?")


def fold(name: str) -> str:
    """A key or column name without its case, spaces and separators."""
    return re.sub(r"[\W_]", "", name.lower())


def parse(field: str, text: str) -> Any:
    try:
        return PARSERS[field]("".join(_one_value(text).lower().split()))
    except ValueError as error:
        raise ValueError(f"{field} {quote(text)} {error}") from None


def parse_action(text: str) -> bool:
    """True for allow."""
    try:
        return ACTIONS[text.strip().lower()]
    except KeyError:
        raise ValueError(f"{quote(text)} is not allow, deny or block") from None


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _one_value(text: str) -> str:
    # Dropping the space from "80 81" would make it port 8081.
    if re.search(r"\w\s+\w", text):
        raise ValueError("is more than one value")
    return text


def _number(text: str, low: int, high: int, names: Mapping[str, int] | None = None) -> int:
    if names and text in names:
        return names[text]
    if _NUMBER.fullmatch(text):
        number = int(text, 16 if text.startswith("0x") else 10)
        if low <= number <= high:
            return number
    choices = f"{', '.join(names)} or " if names else ""
    raise ValueError(f"is not {choices}a number from {low} to {high}")


def _switch(text: str) -> int:
    if _DATAPATH_ID.fullmatch(text):
        return int(fold(text), 16)
    if len(text) == 16 and text.startswith("00"):  # as ovs-ofctl prints it
        text = "0x" + text
    try:
        return _number(text.removeprefix("s"), 0, 2**64 - 1)
    except ValueError:
        raise ValueError("is not a datapath ID such as 1, s1 or 00-00-00-00-00-01") from None


def _mac(text: str) -> int:
    if _MAC_IN_PAIRS.fullmatch(text):
        return int("".join(pair.zfill(2) for pair in re.split("[:.-]", text)), 16)
    if _MAC_IN_QUADS.fullmatch(text):
        return int(fold(text), 16)
    raise ValueError("is not a MAC address such as 00:00:00:00:00:02")


def _ethertype(text: str) -> int:
    if text.startswith("0") and not text.startswith("0x"):
        raise ValueError(f"could be decimal or hexadecimal; write 0x{text} for hexadecimal")
    ethertype = _number(text, 0x0600, 0xFFFF, ETHERTYPES)
    if ethertype in VLAN_TAGS:
        raise ValueError("is a VLAN tag; rules match the EtherType behind the tag")
    return ethertype


def _prefix(text: str) -> range:
    try:
        network = IPv4Network(text)
    except ValueError:
        raise ValueError(_prefix_problem(text)) from None
    first = int(network.network_address)
    return range(first, first + (1 << 32 - network.prefixlen))


def _prefix_problem(text: str) -> str:
    try:
        host = IPv4Interface(text)
    except ValueError:
        return "is not an IPv4 address or prefix such as 10.0.0.2 or 10.0.1.0/24"
    return f"has host bits set; write {host.network} for the network or {host.ip} for the host"


def _ports(text: str) -> range:
    try:
        bounds = [_number(bound, 0, 65535) for bound in re.split(r"[-–:]|\.\.", text, maxsplit=1)]
    except ValueError:
        raise ValueError("is not a port from 0 to 65535 or a range such as 8000-8080") from None
    if bounds[0] > bounds[-1]:
        raise ValueError("ends before it starts")
    return range(bounds[0], bounds[-1] + 1)


PARSERS: dict[str, Callable[[str], int | range]] = {
    "switch": _switch,
    "in_port": lambda text: _number(text, 1, 0xFEFF),
    "src_mac": _mac,
    "dst_mac": _mac,
    "ethertype": _ethertype,
    "protocol": lambda text: _number(text, 0, 255, PROTOCOLS),
    "src_ip": _prefix,
    "dst_ip": _prefix,
    "src_port": _ports,
    "dst_port": _ports,
}
