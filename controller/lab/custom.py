"""Mininet's Topo for --topo and --custom. As a program, it prints the names in it as JSON."""

import json
import os
import re
import sys
import traceback
from contextlib import redirect_stdout, suppress
from typing import Any, NoReturn
from unittest.mock import patch

from mininet.topo import LinearTopo, SingleSwitchReversedTopo, SingleSwitchTopo, Topo
from mininet.topolib import TreeTopo
from mininet.util import ipAdd, macColonHex, splitArgs

from ..checkout import SetupError
from .python_files import compile_file
from .topology import DEFAULT, MAX_HOSTS, MAX_SWITCHES, parse_topology

_BUILT_IN = {
    "single": SingleSwitchTopo,
    "reversed": SingleSwitchReversedTopo,
    "linear": LinearTopo,
    "tree": TreeTopo,
}
_MODULE = "custom_topology"


class _StartsMininet(BaseException):
    """The file has no guard round its main program, which we stop where it makes the network."""


def load_topo(custom: str | None, topo: str | None) -> Any:
    if custom is None:
        return _built_in(topo or DEFAULT)
    try:
        with redirect_stdout(sys.stderr):
            loaded = _choose(_run_file(custom), custom, topo)
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"line {frame.lineno}: " for frame in frames if frame.filename == custom]
        advice = "" if lines else ". Give its arguments as in --topo NAME,3"
        cause = f"{''.join(lines[-1:])}{type(error).__name__}: {error}{advice}"
        raise SetupError(f"{custom}: {cause}") from None
    _check(loaded, custom)
    return loaded


def names_in(topo: Any) -> dict[str, dict[str, Any]]:
    """The addresses and datapath IDs that `mn --mac` would give them."""
    hosts = {}
    for number, name in enumerate(topo.hosts(), 1):
        given = {"ip": ipAdd(number), "mac": macColonHex(number), **topo.nodeInfo(name)}
        hosts[name] = [given[kind].partition("/")[0] for kind in ("ip", "mac") if given[kind]]
    return {"hosts": hosts, "switches": {name: _dpid(topo, name) for name in topo.switches()}}


def _built_in(text: str) -> Any:
    kind, parameters = parse_topology(text)
    return _BUILT_IN[kind](**parameters)


def _run_file(path: str) -> dict[str, Any]:
    def stop(*_arguments: object, **_options: object) -> NoReturn:
        raise _StartsMininet

    defined: dict[str, Any] = {"__name__": _MODULE, "__file__": path}
    sys.path.append(os.path.dirname(path))
    # Mininet's cleanup kills processes by name.
    no_cleanup = patch("mininet.clean.cleanup")
    with patch("mininet.net.Mininet.__init__", stop), no_cleanup, suppress(_StartsMininet):
        exec(compile_file(path), defined)
    return defined


def _choose(defined: dict[str, Any], path: str, topo: str | None) -> Any:
    listed = dict(defined.get("topos", {}))
    classes = {
        name: value
        for name, value in defined.items()
        if isinstance(value, type) and issubclass(value, Topo) and value.__module__ == _MODULE
    }
    choices = listed or classes
    if not choices:
        raise SetupError(f"{path} has neither a topos dict nor a class that extends Topo.")
    if topo is None and len(choices) > 1:
        raise SetupError(f"{path} has several topologies. Give --topo one of: {', '.join(choices)}")
    name, arguments, options = splitArgs(topo or next(iter(choices)))
    if make := (classes | listed).get(name):
        return make(*arguments, **options)
    if topo and name in _BUILT_IN:
        return _built_in(topo)
    raise SetupError(f"{path} has no topology {name!r}. Give --topo one of: {', '.join(choices)}")


def _check(topo: Any, path: str) -> None:
    if not isinstance(topo, Topo):
        raise SetupError(f"{path}: its topos dict gave {topo!r}, which is not a Topo.")
    hosts, switches = len(topo.hosts()), len(topo.switches())
    if not (2 <= hosts <= MAX_HOSTS and 1 <= switches <= MAX_SWITCHES):
        raise SetupError(
            f"{path} has {hosts} hosts and {switches} switches. "
            f"The lab takes 2 to {MAX_HOSTS} hosts, and 1 to {MAX_SWITCHES} switches."
        )
    named: dict[int, str] = {}
    for name in topo.switches():
        try:
            other = named.setdefault(_dpid(topo, name), name)
        except ValueError:
            raise SetupError(
                f"{path}: the switch {name} needs a number in its name, or a dpid such as '0a'."
            ) from None
        if other != name:
            raise SetupError(f"{path}: the switches {other} and {name} have the same datapath ID.")
    for link in topo.links():
        for name in set(link) - set(topo.nodes()):
            raise SetupError(
                f"{path}: a link ends at {name}, which is neither a host nor a switch."
            )
    for _, _, link in topo.links(withInfo=True):  # Or the MAC of `mn --mac` would replace it.
        for end in "12":
            name, mac = link[f"node{end}"], link.get(f"addr{end}")
            if mac and not topo.isSwitch(name):
                topo.nodeInfo(name).setdefault("mac", mac)


def _dpid(topo: Any, switch: str) -> int:
    if dpid := topo.nodeInfo(switch).get("dpid"):
        return int(str(dpid).replace(":", ""), 16)
    return int("".join(re.findall(r"\d+", switch)[:1]))


if __name__ == "__main__":
    try:
        print(json.dumps(names_in(load_topo(*json.loads(sys.argv[1])))))
    except SetupError as mistake:
        sys.exit(str(mistake))
