"""Parses the values of a rule's fields as people write them. A bad value raises ValueError."""

import re
from collections.abc import Callable, Mapping
from ipaddress import IPv4Address, IPv6Address, ip_interface, ip_network
from typing import Any

from .protocols import (
    ARP,
    ICMP,
    ICMPV6,
    IPV4,
    IPV6,
    IPV6_BIT,
    LLDP,
    NO_VLAN,
    SCTP,
    TCP,
    UDP,
    VLAN_TAGS,
)

ETHERTYPES = {"ipv4": IPV4, "ip": IPV4, "arp": ARP, "ipv6": IPV6, "lldp": LLDP}
PROTOCOLS = {"icmp": ICMP, "tcp": TCP, "udp": UDP, "icmpv6": ICMPV6, "sctp": SCTP}
ACTIONS = {"allow": True, "deny": False, "block": False}
ICMP_TYPES: dict[str, tuple[int | None, int]] = {  # the number in IPv4, and in IPv6
    "echo-request": (8, 128),
    "echo-reply": (0, 129),
    "unreachable": (3, 1),
    "time-exceeded": (11, 3),
    "redirect": (5, 137),
    "packet-too-big": (None, 2),
    "neighbor-solicitation": (None, 135),
    "neighbor-advertisement": (None, 136),
}

_NUMBER = re.compile(r"[0-9]{1,20}|0x[0-9a-f]{1,16}")
_MAC_IN_PAIRS = re.compile(r"[0-9a-f]{1,2}(?:[:.-][0-9a-f]{1,2}){5}")
_MAC_IN_QUADS = re.compile(r"[0-9a-f]{4}(?:[.-]?[0-9a-f]{4}){2}")
_DATAPATH_ID = re.compile(r"[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}(?:(?:[:-][0-9a-f]{2}){2})?")


def fold(name: str) -> str:
    """Normalise a key or column name for comparison: "Src MAC" and "src_mac" give "srcmac"."""
    return re.sub(r"[\W_]", "", name.lower())


def parse(field: str, text: str) -> Any:
    """Parse the text of a rule's field, such as "80-90" for dst_port, into a number or range."""
    try:
        words = text if field == "icmp_type" and fold(text).isalpha() else _one_value(text)
        return PARSERS[field]("".join(words.lower().split()))
    except ValueError as error:
        raise ValueError(f"{field} {quote(text)} {error}") from None


def parse_action(text: str) -> bool:
    """Return True for "allow", and False for "deny" or "block"."""
    try:
        return ACTIONS[text.strip().lower()]
    except KeyError:
        raise ValueError(f"{quote(text)} is not allow, deny or block") from None


def show_ip(address: int) -> str:
    """Format an IPv4 or IPv6 address, given as an integer, as text such as "10.0.0.1"."""
    return str(IPv6Address(address - IPV6_BIT) if address >= IPV6_BIT else IPv4Address(address))


def show_mac(address: int) -> str:
    """Format a MAC address, given as an integer, as text such as "00:00:00:00:00:02"."""
    return address.to_bytes(6).hex(":")


def quote(text: str) -> str:
    """Return a user's text in quotes for a message, cut short if it is long."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _one_value(text: str) -> str:
    # Dropping the space from "80 81" would make it port 8081.
    if re.search(r"\w\s+\w", text):
        raise ValueError("is more than one value")
    return text


def _number(text: str, low: int, high: int, names: Mapping[str, int] | None = None) -> int:
    if names and text in names:
        return names[text]
    text = text.removesuffix(".0")  # pandas exports 80 as 80.0 if the column has gaps.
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
        network = ip_network(text)
    except ValueError:
        raise ValueError(_prefix_problem(text)) from None
    first = int(network.network_address) | (IPV6_BIT if network.version == 6 else 0)
    return range(first, first + (1 << network.max_prefixlen - network.prefixlen))


def _prefix_problem(text: str) -> str:
    try:
        host = ip_interface(text)
    except ValueError:
        return "is not an IP address or prefix such as 10.0.0.2, 10.0.1.0/24 or fd00::/64"
    return f"has host bits set; write {host.network} for the network or {host.ip} for the host"


def _range(text: str, highest: int, expected: str) -> range:
    try:
        ends = [_number(end, 0, highest) for end in re.split(r"[-–:]|\.\.", text, maxsplit=1)]
    except ValueError:
        raise ValueError(f"is not {expected}") from None
    if ends[0] > ends[-1]:
        raise ValueError("ends before it starts")
    return range(ends[0], ends[-1] + 1)


def _ports(text: str) -> range:
    return _range(text, 65535, "a port from 0 to 65535 or a range such as 8000-8080")


def _vlans(text: str) -> range:
    if text in ("none", "untagged"):
        return range(NO_VLAN, NO_VLAN + 1)
    return _range(text, 4095, "none, a VLAN ID up to 4095 or a range such as 10-19")


def _icmp_type(text: str) -> int | str:
    """Parse an ICMP type into a number, or into a standard name such as "echo-request".

    A name stays a name, since its number depends on the IP version.
    """
    written = fold(text).replace("neighbour", "neighbor").removeprefix("destination")
    for name in ICMP_TYPES:
        if fold(name) == written:
            return name
    try:
        return _number(text, 0, 255)
    except ValueError:
        raise ValueError(f"is not {', '.join(ICMP_TYPES)} or a number from 0 to 255") from None


PARSERS: dict[str, Callable[[str], int | range | str]] = {
    "switch": _switch,
    "in_port": lambda text: _number(text, 1, 0xFEFF),
    "src_mac": _mac,
    "dst_mac": _mac,
    "vlan": _vlans,
    "ethertype": _ethertype,
    "protocol": lambda text: _number(text, 0, 255, PROTOCOLS),
    "src_ip": _prefix,
    "dst_ip": _prefix,
    "src_port": _ports,
    "dst_port": _ports,
    "icmp_type": _icmp_type,
}
