"""A network to build, as plain data: what a topology asked Mininet for."""

import json
from typing import Any, NamedTuple


class HostSpec(NamedTuple):
    """A host or a Linux router."""

    interface: str | None  # the one that it talks by, once its commands have run
    addresses: list[str]  # of that interface, IP and MAC, for a policy's names
    commands: list[str]  # the shell commands that set its addresses, routes and ARP entries


class CableEnd(NamedTuple):
    """Where a cable is plugged in."""

    node: str
    port: int
    interface: str
    mac: str | None


class Blueprint(NamedTuple):
    """Everything that the lab keeps of a topology."""

    hosts: dict[str, HostSpec]
    switches: dict[str, int]  # their datapath IDs
    cables: list[tuple[CableEnd, CableEnd]]
    warning: str = ""  # why its main program may not have run to the end

    @classmethod
    def from_json(cls, text: str) -> "Blueprint":
        hosts, switches, cables, warning = json.loads(text)
        return cls(
            {name: HostSpec(*host) for name, host in hosts.items()},
            switches,
            [(CableEnd(*near), CableEnd(*far)) for near, far in cables],
            warning,
        )

    def names(self) -> dict[str, dict[str, Any]]:
        """The hosts and switches, as the tables of names that a policy has."""
        hosts = {name: host.addresses for name, host in self.hosts.items()}
        return {"hosts": hosts, "switches": self.switches}
