"""The lab's options, checked before anything starts."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..checkout import SetupError
from .account import as_caller
from .plan import CAPTURES, Plan
from .python_files import compile_file
from .submissions import Submission, find_submissions
from .topology import parse_topology

PICTURE_FORMATS = (".png", ".svg", ".pdf")


class Options(NamedTuple):
    policy: str | None = None
    forwarder: str = "forwarding.l2_learning"
    topo: str | None = None
    custom: str | None = None
    static_arp: bool = False
    firewall: Sequence[str] = ()
    hub: str | None = None
    strict: bool = False
    time_limit: int = 180
    save: str | None = None
    plot: str | None = None
    pcap: str | None = None
    cli: bool = False

    @property
    def runs_hub(self) -> bool:
        return bool(self.hub or self.pcap or not (self.firewall or self.custom or self.cli))

    @property
    def runs_firewall(self) -> bool:
        return bool(self.firewall or self.policy or not self.hub)


def make_plan(pox: Path, options: Options) -> tuple[Plan, list[Submission]]:
    for flag, value in options._asdict().items():
        if value == "":
            raise SetupError(f"--{flag} is empty.")
    if options.topo and not options.custom:
        parse_topology(options.topo)
    for file in filter(None, (options.custom, options.hub)):
        compile_file(file)
    submissions = find_submissions(options.firewall)
    forwarder = _forwarder(options.forwarder, pox)
    _check_combination(options, len(submissions), forwarder)
    for flag, path in (("save", options.save), ("plot", options.plot)):
        if path:
            _check_new_file(flag, Path(path))
    for name in CAPTURES if options.pcap else ():
        _check_new_file("pcap", Path(options.pcap or "", name))
    paths = options.policy, options.custom, options.pcap
    policy, custom, pcap = (path and os.path.abspath(path) for path in paths)
    plan = Plan(str(pox), policy, forwarder, options.topo, custom, options.static_arp, pcap)
    return plan, submissions


def _check_combination(options: Options, submissions: int, forwarder: list[str]) -> None:
    for flag in ("pcap", "hub", "save", "plot"):
        if options.cli and getattr(options, flag):
            raise SetupError(f"--{flag} is for the experiments, which --cli skips.")
    for flag in ("cli", "plot"):
        if submissions > 1 and getattr(options, flag):
            raise SetupError(f"--{flag} is for one firewall, but --firewall names {submissions}.")
    if (options.save or options.plot) and not options.runs_firewall:
        raise SetupError("--save and --plot are for a firewall. Give --firewall or --policy too.")
    if not forwarder and not submissions:
        raise SetupError("--forwarder none is for a --firewall of yours that also forwards.")
    if options.plot and Path(options.plot).suffix.lower() not in PICTURE_FORMATS:
        raise SetupError(f"--plot {options.plot}: end it in one of {', '.join(PICTURE_FORMATS)}.")
    if options.save and options.save == options.plot:
        raise SetupError("--save and --plot name the same file.")
    if options.time_limit < 1:
        raise SetupError("--time-limit takes a number of seconds above 0.")


def _forwarder(text: str, pox: Path) -> list[str]:
    words = text.split()
    if not words or words[0].startswith("-"):
        raise SetupError("--forwarder takes a POX component, such as forwarding.hub, or none.")
    if words == ["none"]:
        return []
    if (pox / "pox" / "forwarding" / f"{words[0]}.py").exists():
        words[0] = f"forwarding.{words[0]}"
    return words


def _check_new_file(flag: str, path: Path) -> None:
    if os.path.lexists(path):
        raise SetupError(f"{path} exists. Remove it, or give --{flag} another name.")
    nearest = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    with as_caller():
        if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK, effective_ids=True)):
            raise SetupError(f"--{flag} {path}: {nearest} is not a folder that you can write to.")
