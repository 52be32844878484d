"""Turns the lab's --topo and --custom options into a Blueprint, and prints it as JSON.

This runs as a separate program, because it executes the user's topology file.
"""

import json
import os
import re
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from mininet.net import Mininet
from mininet.topo import LinearTopo, SingleSwitchReversedTopo, SingleSwitchTopo, Topo
from mininet.topolib import TreeTopo
from mininet.util import splitArgs

from ...checkout import SetupError
from ..submissions.python_files import compile_file, source_of
from .blueprint import Blueprint
from .dry_run import DryRun, Finished
from .topology import DEFAULT, MAX_HOSTS, MAX_SWITCHES, MIN_HOSTS, parse_topology

_BUILT_IN = {
    "single": SingleSwitchTopo,
    "reversed": SingleSwitchReversedTopo,
    "linear": LinearTopo,
    "tree": TreeTopo,
}
_MODULE = "custom_topology"
_SECONDS_FOR_A_SCRIPT = 10


class _Run(NamedTuple):
    """Holds the result of executing a topology file: its globals, its network and any error."""

    defined: dict[str, Any]
    network: Blueprint | None  # the network that the file made with Mininet(), if any
    failure: str


def _describe(custom: str | None, topo: str | None) -> Blueprint:
    dry_run = DryRun()
    if custom is None:
        return _of_topo(dry_run, _built_in(topo or DEFAULT))
    compile_file(custom)
    try:
        blueprint = _of_file(dry_run, custom, topo)
        _check(blueprint)
    except SetupError as mistake:
        raise SetupError(f"{custom}: {mistake}") from None
    except (Exception, SystemExit) as error:
        cause = _failure(error, custom)
        advice = "" if cause.startswith("line") else ". Give its arguments as in --topo NAME,3"
        raise SetupError(f"{custom}: {cause}{advice}") from None
    return blueprint


def _of_file(dry_run: DryRun, path: str, topo: str | None) -> Blueprint:
    """Execute a Mininet topology file without building anything, and return its network.

    The network is the one that the file's main program builds, unless `topo`, the value of --topo,
    picks another of the file's topologies.
    """
    sys.path.append(os.path.dirname(path))
    has_topo = re.search(r"^\s*(class .*Topo|topos\b)", source_of(path), re.MULTILINE)
    # With nothing to choose from, --topo gives the main program its arguments.
    sys.argv = [path] if has_topo or topo is None else [path, *topo.split(",")]
    module = program = _run_file(dry_run, path, _MODULE)
    if module.network is None and module.failure:
        raise SetupError(module.failure)
    if module.network is None and "__main__" in source_of(path):
        program = _run_file(dry_run, path, "__main__")
    scripted = program.network
    if scripted and program.failure:
        scripted = scripted._replace(
            warning=f"{path}: its main program stopped early ({program.failure}). "
            "The lab keeps the routes and ARP entries that it had set by then."
        )
    if scripted and topo is None:
        return scripted

    classes = {
        name: value
        for name, value in module.defined.items()
        if isinstance(value, type) and issubclass(value, Topo) and value.__module__ == _MODULE
    }
    listed = dict(module.defined.get("topos", {}))
    if not (listed or classes):
        if scripted:
            return scripted
        raise SetupError(
            program.failure
            or "it has neither a topos dict nor a class that extends Topo, and its main program "
            "makes no Mininet()."
        )
    chosen = _of_topo(dry_run, _choose(listed, classes, topo))
    return scripted if scripted and _wiring(scripted) == _wiring(chosen) else chosen


def _run_file(dry_run: DryRun, path: str, name: str) -> _Run:
    def give_up(*_signal: object) -> NoReturn:
        raise TimeoutError(f"still running after {_SECONDS_FOR_A_SCRIPT} s")

    recording = dry_run.start()
    defined: dict[str, Any] = {"__name__": name, "__file__": path}
    failure = ""
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(_SECONDS_FOR_A_SCRIPT)
    try:
        with suppress(Finished):
            exec(compile_file(path), defined)
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        is_clean_exit = isinstance(error, SystemExit) and not error.code
        if not (recording.is_finished or is_clean_exit):
            failure = _failure(error, path)
    finally:
        signal.alarm(0)
    network = recording.network
    if network is None or (failure and not getattr(network, "built", False)):
        return _Run(defined, None, failure)
    if not network.built:
        recording.is_finished = False
        network.build()
    return _Run(defined, recording.blueprint(), failure)


def _failure(error: BaseException, path: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == path]
    place = f"line {lines[-1]}: " if lines else ""
    if isinstance(error, SystemExit):
        said = f" ({error.code})" if isinstance(error.code, str) else ""
        return f"{place}it exits{said}. If it wants arguments, give them as in --topo 3,4"
    return f"{place}{type(error).__name__}: {' '.join(str(error).split())}"


def _built_in(text: str) -> Any:
    kind, parameters = parse_topology(text)
    return _BUILT_IN[kind](**parameters)


def _choose(listed: dict[str, Any], classes: dict[str, Any], topo: str | None) -> Any:
    choices = listed or classes
    advice = f"Give --topo one of: {', '.join(choices)}"
    if topo is None and len(choices) > 1:
        raise SetupError(f"it has several topologies. {advice}")
    name, arguments, options = splitArgs(topo or next(iter(choices)))
    if make := (classes | listed).get(name):
        return make(*arguments, **options)
    if topo and name in _BUILT_IN:
        return _built_in(topo)
    raise SetupError(f"it has no topology {name!r}. {advice}")


def _of_topo(dry_run: DryRun, topo: Any) -> Blueprint:
    if not isinstance(topo, Topo):
        raise SetupError(f"its topos dict gave {topo!r}, which is not a Topo.")
    recording = dry_run.start()
    Mininet(topo, controller=None)
    return recording.blueprint()


def _wiring(blueprint: Blueprint) -> set[tuple[str, str]]:
    return {(near.interface, far.interface) for near, far in blueprint.cables}


def _check(blueprint: Blueprint) -> None:
    hosts, switches = len(blueprint.hosts), len(blueprint.switches)
    if not (MIN_HOSTS <= hosts <= MAX_HOSTS and 1 <= switches <= MAX_SWITCHES):
        raise SetupError(
            f"it has {hosts} hosts and {switches} switches. "
            f"The lab takes {MIN_HOSTS} to {MAX_HOSTS} hosts, and 1 to {MAX_SWITCHES} switches."
        )
    named: dict[int, str] = {}
    for name, dpid in blueprint.switches.items():
        other = named.setdefault(dpid, name)
        if other != name:
            raise SetupError(
                f"the switches {other} and {name} have the same datapath ID. "
                "Give each a different dpid."
            )


def _main() -> NoReturn:
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Keep what the topology file prints out of the JSON.
    try:
        text, status = json.dumps(_describe(*json.loads(sys.argv[1]))), 0
    except SetupError as mistake:
        text, status = str(mistake), 1
    print(text, file=answer, flush=True)
    os._exit(status)  # without the file's exit handlers, and without waiting for its threads


if __name__ == "__main__":
    _main()
