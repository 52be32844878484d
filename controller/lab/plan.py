"""The lab's options, checked before anything starts."""

import ast
import json
import os
from pathlib import Path
from typing import NamedTuple

from ..checkout import SetupError
from ..policy.flows import compile_policy
from ..policy.reader import read_policy
from .account import as_caller
from .topology import parse_topology

CAPTURES = ("ping-h1.pcap", "ping-h2.pcap", "unanswered-h1.pcap", "unanswered-h2.pcap")


class Plan(NamedTuple):
    pox: str
    policy: str | None
    forwarder: list[str]
    topo: str
    firewall: str | None
    pcap: str | None
    cli: bool

    def to_json(self) -> str:
        return json.dumps(self._asdict())


def make_plan(
    pox: Path,
    policy: str | None,
    forwarder: str,
    topo: str,
    firewall: str | None,
    pcap: str | None,
    cli: bool,
) -> Plan:
    parse_topology(topo)
    for flag, path in (("policy", policy), ("firewall", firewall), ("pcap", pcap)):
        if path == "":
            raise SetupError(f"--{flag} is empty.")
    if cli and pcap:
        raise SetupError("--pcap keeps the captures of the experiments, which --cli skips.")
    components = _forwarder(forwarder, pox)
    if not components and not firewall:
        raise SetupError("--forwarder none is for a --firewall of yours that also forwards.")
    if policy:
        compile_policy(read_policy(Path(policy)))
    if firewall:
        _check_component(Path(firewall))
    if pcap:
        _check_capture_folder(Path(pcap).absolute())
    policy, firewall, pcap = (path and os.path.abspath(path) for path in (policy, firewall, pcap))
    return Plan(str(pox), policy, components, topo, firewall, pcap, cli)


def _forwarder(text: str, pox: Path) -> list[str]:
    words = text.split()
    if not words or words[0].startswith("-"):
        raise SetupError("--forwarder takes a POX component, such as forwarding.hub, or none.")
    if words == ["none"]:
        return []
    if (pox / "pox" / "forwarding" / f"{words[0]}.py").exists():
        words[0] = f"forwarding.{words[0]}"
    return words


def _check_component(path: Path) -> None:
    if not path.is_file():
        raise SetupError(f"--firewall {path}: there is no such file.")
    try:
        ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise SetupError(f"{path}: line {error.lineno}: not Python 3: {error.msg}") from None
    except ValueError as error:
        raise SetupError(f"{path}: not Python 3: {error}") from None


def _check_capture_folder(folder: Path) -> None:
    for name in CAPTURES:
        if os.path.lexists(folder / name):
            raise SetupError(f"{folder / name} exists. Remove it, or give --pcap another folder.")
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    with as_caller():
        if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK, effective_ids=True)):
            raise SetupError(f"--pcap {folder}: {nearest} is not a folder that you can write to.")
