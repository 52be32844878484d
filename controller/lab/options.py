"""The lab's options, checked before anything starts."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..account import as_caller
from ..checkout import SetupError
from .network.topology import parse_topology
from .plan import CAPTURES, Plan
from .submissions.finder import Finder, Submission, for_command, single_file
from .submissions.python_files import compile_file
from .submissions.visible_files import files_named, installations

PICTURE_FORMATS = (".png", ".svg", ".pdf")
_DEFAULT_FORWARDER = "forwarding.l2_learning"


class Options(NamedTuple):
    """The flags of the task `lab`, as the user gave them."""

    policy: str | None = None
    forwarder: str | None = None
    topo: str | None = None
    custom: str | None = None
    static_arp: bool = False
    firewall: Sequence[str] = ()
    hub: str | None = None
    switch: str | None = None
    args: str | None = None
    controller: str | None = None
    strict: bool = False
    time_limit: int = 180
    save: str | None = None
    plot: str | None = None
    pcap: str | None = None
    cli: bool = False

    @property
    def has_submission(self) -> bool:
        """Whether anything runs that is not ours."""
        return bool(self.firewall or self.hub or self.switch or self.controller)

    @property
    def runs_hub(self) -> bool:
        """Whether the hub experiments are asked for, or nothing else is."""
        return bool(self.hub or self.pcap or not (self.has_submission or self.custom or self.cli))

    @property
    def runs_firewall(self) -> bool:
        """Whether a firewall is asked for, or nothing else is."""
        return bool(self.firewall or self.policy or not (self.hub or self.switch))


def make_plan(pox: Path | None, options: Options) -> tuple[Plan, list[Submission]]:
    """What all the runs share, and the firewalls to judge. Raises SetupError for a bad option."""
    for flag, value in options._asdict().items():
        if isinstance(value, str) and not value.strip() and flag != "args":
            raise SetupError(f"--{flag} is empty.")
    if options.topo and not options.custom:
        parse_topology(options.topo)
    if options.custom:
        compile_file(options.custom)
    for file in filter(None, (options.hub, options.switch)):
        hub_or_switch(file, options)
    arguments = _split("args", options.args)
    forwarder = [] if options.controller else _forwarder(options.forwarder, Path(pox or ""))
    submissions = _firewalls(options, Finder(Path(pox or ""), forwarder))
    _check_combination(options, len(submissions), forwarder)
    for flag, path in (("save", options.save), ("plot", options.plot)):
        if path:
            _check_new_file(flag, Path(path))
    for name in CAPTURES if options.pcap else ():
        _check_new_file("pcap", Path(options.pcap or "", name))

    policy, pcap = (path and os.path.abspath(path) for path in (options.policy, options.pcap))
    plan = Plan(str(pox or ""), policy, forwarder, options.static_arp, pcap)
    if options.controller:
        return _with_command(plan, options.controller, options), submissions
    return plan._replace(arguments=arguments, named_files=files_named(arguments)), submissions


def hub_or_switch(file: str, options: Options) -> Submission:
    """The submission that --hub or --switch names."""
    if options.controller:
        return for_command(options.controller, file)
    compile_file(file)
    return single_file(file)


def _firewalls(options: Options, finder: Finder) -> list[Submission]:
    if not options.controller:
        return finder.find(options.firewall)
    if options.firewall:
        return [for_command(options.controller, path) for path in dict.fromkeys(options.firewall)]
    return [for_command(options.controller)] if options.runs_firewall else []


def _with_command(plan: Plan, command: str, options: Options) -> Plan:
    named = files_named(_split("controller", command))
    if options.firewall or options.hub or options.switch:  # A relative path is then the student's.
        named = {word: path for word, path in named.items() if os.path.isabs(word)}
    folders, installed = installations(command)
    return plan._replace(
        command=command, named_files=named, program_folders=folders, installed=installed
    )


def _split(flag: str, text: str | None) -> list[str]:
    try:
        return shlex.split(text or "")
    except ValueError as error:
        raise SetupError(f"--{flag} {text!r}: {str(error).lower()}.") from None


def _check_combination(options: Options, submissions: int, forwarder: list[str]) -> None:
    for flag in ("pcap", "hub", "switch", "save", "plot"):
        if options.cli and getattr(options, flag):
            raise SetupError(f"--{flag} is for the experiments, which --cli skips.")
    for flag in ("cli", "plot"):
        if submissions > 1 and getattr(options, flag):
            raise SetupError(f"--{flag} is for one firewall, but --firewall names {submissions}.")
    for flag in ("args", "forwarder"):
        if options.controller and getattr(options, flag):
            raise SetupError(f"--{flag} is for POX. With --controller, put all in its command.")
    kinds = [kind for kind in (submissions, options.hub, options.switch) if kind]
    if options.args and len(kinds) != 1:
        raise SetupError("--args is for your component: give one of --firewall, --hub or --switch.")
    if options.controller and (len(kinds) > 1 or (options.pcap and not options.hub)):
        raise SetupError("--controller is judged as one thing: a firewall, a --hub or a --switch.")
    if (options.save or options.plot) and not options.runs_firewall:
        raise SetupError("--save and --plot are for a firewall. Give --firewall or --policy too.")
    if not forwarder and not submissions and options.runs_firewall:
        raise SetupError("--forwarder none is for a --firewall of yours that also forwards.")
    if options.plot and Path(options.plot).suffix.lower() not in PICTURE_FORMATS:
        raise SetupError(f"--plot {options.plot}: end it in one of {', '.join(PICTURE_FORMATS)}.")
    if options.save and options.save == options.plot:
        raise SetupError("--save and --plot name the same file.")
    if options.time_limit < 1:
        raise SetupError("--time-limit takes a number of seconds above 0.")


def _forwarder(text: str | None, pox: Path) -> list[str]:
    name, *rest = _split("forwarder", text or _DEFAULT_FORWARDER)
    if not name or name.startswith("-"):
        raise SetupError("--forwarder takes a POX component, such as forwarding.hub, or none.")
    if name == "none" and not rest:
        return []
    if name.endswith(".py"):  # the student's own, even if POX has one of that name
        name = Path(name).stem
    elif (pox / "pox" / "forwarding" / f"{name}.py").exists():
        name = f"forwarding.{name}"
    return [name, *rest]


def _check_new_file(flag: str, path: Path) -> None:
    if os.path.lexists(path):
        raise SetupError(f"{path} exists. Remove it, or give --{flag} another name.")
    nearest = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    with as_caller():
        if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK, effective_ids=True)):
            raise SetupError(f"--{flag} {path}: {nearest} is not a folder that you can write to.")
