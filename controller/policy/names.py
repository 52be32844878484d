"""Resolves the names of hosts, groups and switches, from a policy or from the lab's network."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, NamedTuple

from .values import parse, quote

_NAME = re.compile(r"[^\W\d][\w .-]*")
_ADDRESS_FIELDS = ("src_ip", "dst_ip", "src_mac", "dst_mac")


class Host(NamedTuple):
    """Holds the addresses that a host's name stands for."""

    name: str
    ips: tuple[range, ...]
    macs: tuple[int, ...]


class Names(NamedTuple):
    """Maps the host, group and switch names that rules may use to addresses and datapath IDs."""

    hosts: Mapping[str, tuple[Host, ...]] = {}  # A group's name stands for several hosts.
    switches: Mapping[str, int] = {}

    def extended(
        self,
        hosts: Mapping[str, Any] = {},
        groups: Mapping[str, Any] = {},
        switches: Mapping[str, Any] = {},
    ) -> "Names":
        """Return a copy with the names from a policy's [hosts], [groups] and [switches] added.

        A new definition replaces an old one of the same name. Raises ValueError for a bad name or
        address.
        """
        hosts, groups, switches = map(_by_key, (hosts, groups, switches))
        if twice := hosts.keys() & groups.keys():
            raise ValueError(f"{quote(min(twice))} is both a host and a group; rename one")
        known = {name: members for name, members in self.hosts.items() if name not in groups}
        known |= {name: (_host(name, _texts(name, written)),) for name, written in hosts.items()}
        try:
            for name in groups:
                _members(name, groups, known)
        except RecursionError:
            raise ValueError(f"the group {quote(name)} holds itself, or nests too deeply") from None
        datapaths = {name: parse("switch", str(written)) for name, written in switches.items()}
        return Names(known, {**self.switches, **datapaths})

    def with_network(self, network: Mapping[str, Mapping[str, Any]]) -> "Names":
        """Return a copy with a Mininet network's host and switch names added.

        `network` has the tables "hosts" and "switches". An entry that would be invalid in a policy
        is skipped.
        """
        names = self
        for table, entries in network.items():
            for name, value in entries.items():
                with suppress(ValueError):
                    names = names.extended(**{table: {name: value}})
        return names

    def values(self, field: str, text: str) -> list[Any]:
        """Parse the text of a rule's field, which may be a name, into a list of values.

        For example, a group's name in `src_ip` gives each member's IP addresses. Raises ValueError
        if the text is neither a valid value nor a known name.
        """
        if field == "switch" and _key(text) in self.switches:
            return [self.switches[_key(text)]]
        try:
            return [parse(field, text)]
        except ValueError as error:
            if not _NAME.fullmatch(_key(text)) or field not in (*_ADDRESS_FIELDS, "switch"):
                raise
            if field == "switch":
                raise ValueError(f"{error}, {_unknown(text, self.switches, 'switches')}") from None
            if _key(text) not in self.hosts:
                raise ValueError(f"{error}, {_unknown(text, self.hosts, 'hosts')}") from None
        values: list[Any] = []
        for host in self.hosts[_key(text)]:
            kind, addresses = ("IP", host.ips) if field.endswith("ip") else ("MAC", host.macs)
            if not addresses:
                raise ValueError(f"{field} {quote(text)}: {host.name} has no {kind} address")
            values += addresses
        return values


NO_NAMES = Names()


def _key(name: str) -> str:
    return name.strip().lower()


def _by_key(table: object) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise ValueError("write each name under [hosts], [groups] or [switches], as name = value")
    by_key = {}
    for name, value in table.items():
        if not _NAME.fullmatch(_key(name)) or _literal(name):
            raise ValueError(f"{quote(name)} cannot be a name: start with a letter, as in h1")
        if _key(name) in by_key:
            raise ValueError(f"the name {quote(name)} is given twice")
        by_key[_key(name)] = value
    return by_key


def _texts(name: str, written: object) -> list[str]:
    if isinstance(written, Mapping):  # as in { ip = "10.0.0.1", mac = "00:00:00:00:00:01" }
        written = [text for value in written.values() for text in _texts(name, value)]
    texts = [str(value) for value in (written if isinstance(written, list) else [written])]
    if not texts:
        raise ValueError(f"{quote(name)} is empty")
    return texts


def _literal(text: str) -> Host | None:
    """Return a Host for a text that is a MAC address or an IP prefix, or else None."""
    with suppress(ValueError):
        return Host(text, (), (parse("src_mac", text),))
    with suppress(ValueError):
        return Host(text, (parse("src_ip", text),), ())
    return None


def _host(name: str, addresses: Sequence[str]) -> Host:
    host = Host(name, (), ())
    for text in addresses:
        address = _literal(text)
        if address is None:
            cause = "has host bits set" if "/" in text else "is not an IP or MAC address"
            raise ValueError(f"{name}: {quote(text)} {cause}")
        host = Host(name, host.ips + address.ips, host.macs + address.macs)
    return host


def _members(
    name: str, groups: Mapping[str, Any], known: dict[str, tuple[Host, ...]]
) -> tuple[Host, ...]:
    """Return the hosts in a group, with nested groups expanded, and cache them in `known`."""
    if name not in known:
        members: list[Host] = []
        for text in _texts(name, groups[name]):
            if _key(text) in known or _key(text) in groups:
                members += _members(_key(text), groups, known)
            elif _NAME.fullmatch(_key(text)) and not _literal(text):
                unknown = _unknown(text, {**known, **groups}, "hosts")
                raise ValueError(f"{name}: {quote(text)} is not an address, {unknown}")
            else:
                members.append(_host(name, [text])._replace(name=text))
        known[name] = tuple(dict.fromkeys(members))
    return known[name]


def _unknown(text: str, known: Mapping[str, object], table: str) -> str:
    close = get_close_matches(_key(text), known, 1, cutoff=0.7)
    advice = f"define it under [{table}], or give the --topo or --custom that has it"
    return f"nor a known name: {f'did you mean {close[0]}?' if close else advice}"
