"""Defines Blueprint, a description of a Mininet network that can be passed on as JSON."""

import json
from typing import Any, NamedTuple


class HostSpec(NamedTuple):
    """Describes a host or a Linux router to build."""

    interface: str | None  # the host's default interface, once its commands have run
    addresses: list[str]  # that interface's IP and MAC addresses, for a policy's names
    commands: list[str]  # the shell commands that set its addresses, routes and ARP entries


class CableEnd(NamedTuple):
    """Says where one end of a cable is plugged in."""

    node: str
    port: int
    interface: str
    mac: str | None


class Blueprint(NamedTuple):
    """Describes a network to build: its hosts, switches and cables, taken from a topology."""

    hosts: dict[str, HostSpec]
    switches: dict[str, int]  # each switch's datapath ID, by name
    cables: list[tuple[CableEnd, CableEnd]]
    warning: str = ""  # why the file's main program may not have run to the end

    @classmethod
    def from_json(cls, text: str) -> "Blueprint":
        """Return the blueprint that `json.dumps` wrote as `text`."""
        hosts, switches, cables, warning = json.loads(text)
        return cls(
            {name: HostSpec(*host) for name, host in hosts.items()},
            switches,
            [(CableEnd(*near), CableEnd(*far)) for near, far in cables],
            warning,
        )

    def names(self) -> dict[str, dict[str, Any]]:
        """Return the hosts and switches in the form of a policy's [hosts] and [switches] tables."""
        hosts = {name: host.addresses for name, host in self.hosts.items()}
        return {"hosts": hosts, "switches": self.switches}
