"""Checks the lab's options before anything starts, and turns them into a plan."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..account import as_caller
from ..checkout import SetupError
from .network.topology import parse_topology
from .plan import CAPTURES, Plan
from .submissions.finder import FIREWALL, HUB, PARTS, SWITCH, Finder, Submission, for_command
from .submissions.python_files import compile_file
from .submissions.visible_files import files_named, installations

PICTURE_FORMATS = (".png", ".svg", ".pdf")
_DEFAULT_FORWARDER = "forwarding.l2_learning"


class Options(NamedTuple):
    """Holds the flags of the task `lab`, as the user gave them."""

    policy: str | None = None
    forwarder: str | None = None
    topo: str | None = None
    custom: str | None = None
    static_arp: bool = False
    firewall: Sequence[str] = ()
    hub: Sequence[str] = ()
    switch: Sequence[str] = ()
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
        """Return whether the lab runs any controller or component that the user supplied."""
        return bool(self.firewall or self.hub or self.switch or self.controller)

    @property
    def runs_hub(self) -> bool:
        """Return whether to run the hub experiments.

        They run with --hub or --pcap, and by default unless the user gives a submission, --custom
        or --cli.
        """
        return bool(self.hub or self.pcap or not (self.has_submission or self.custom or self.cli))

    @property
    def runs_firewall(self) -> bool:
        """Return whether to test a firewall, which is so unless only hubs or switches are given."""
        return bool(self.firewall or self.policy or not (self.hub or self.switch))

    @property
    def parts(self) -> list[str]:
        """Return which of "hub", "switch" and "firewall" to test, in the order to test them."""
        wanted = {HUB: self.runs_hub, SWITCH: self.switch, FIREWALL: self.runs_firewall}
        return [part for part in PARTS if wanted[part]]


def make_plan(pox: Path | None, options: Options) -> tuple[Plan, dict[str, list[Submission]]]:
    """Validate the lab's options, and return a base Plan and the students' submissions.

    The plan holds the settings that all the runs share. The submissions are listed under "hub",
    "switch" and "firewall". Raises SetupError for a bad option.
    """
    for flag, value in options._asdict().items():
        if isinstance(value, str) and not value.strip() and flag != "args":
            raise SetupError(f"--{flag} is empty. Give it a value, or leave it out.")
    if options.topo and not options.custom:
        parse_topology(options.topo)
    if options.custom:
        compile_file(options.custom)
    arguments = _split("args", options.args)
    forwarder = [] if options.controller else _forwarder(options.forwarder, Path(pox or ""))
    submissions = {part: _submissions(part, options, Path(pox or ""), forwarder) for part in PARTS}
    _check_combination(options, {part: len(of) for part, of in submissions.items()}, forwarder)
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


def _submissions(part: str, options: Options, pox: Path, forwarder: list[str]) -> list[Submission]:
    paths = getattr(options, part)
    if not options.controller:
        return Finder(pox, forwarder if part == FIREWALL else (), part).find(paths)
    if part == FIREWALL and options.runs_firewall and not paths:
        return [for_command(options.controller)]
    return [for_command(options.controller, path) for path in dict.fromkeys(paths)]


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


def _check_combination(options: Options, counts: Mapping[str, int], forwarder: list[str]) -> None:
    for flag in ("pcap", "hub", "switch", "save", "plot"):
        if options.cli and getattr(options, flag):
            raise SetupError(f"--{flag} is for the experiments, which --cli skips.")
    for flag, part in (("cli", FIREWALL), ("plot", FIREWALL), ("pcap", HUB)):
        if counts[part] > 1 and getattr(options, flag):
            raise SetupError(f"--{flag} is for one {part}, but --{part} names {counts[part]}.")
    for flag in ("args", "forwarder"):
        if options.controller and getattr(options, flag):
            raise SetupError(
                f"--{flag} is for POX. With --controller, put everything in that command."
            )
    kinds = [part for part, count in counts.items() if count]
    if options.args and len(kinds) != 1:
        raise SetupError("--args is for your component: give one of --firewall, --hub or --switch.")
    if options.controller and (len(kinds) > 1 or (options.pcap and not options.hub)):
        raise SetupError(
            "--controller is judged as one thing: a firewall, a --hub or a --switch. "
            "Run a separate command for each."
        )
    if options.plot and not options.runs_firewall:
        raise SetupError("--plot is for a firewall. Give --firewall or --policy too.")
    if options.save and not options.runs_firewall and len(kinds) > 1:
        raise SetupError(
            "--save writes one table. Judge the hubs and the switches in two commands."
        )
    if not forwarder and not counts[FIREWALL] and options.runs_firewall:
        raise SetupError("--forwarder none is for a --firewall of yours that also forwards.")
    if options.plot and Path(options.plot).suffix.lower() not in PICTURE_FORMATS:
        raise SetupError(
            f"--plot {options.plot}: the name must end in one of {', '.join(PICTURE_FORMATS)}."
        )
    if options.save and options.save == options.plot:
        raise SetupError("--save and --plot name the same file. Give each a different name.")
    if options.time_limit < 1:
        raise SetupError("--time-limit takes a number of seconds above 0.")


def _forwarder(text: str | None, pox: Path) -> list[str]:
    name, *rest = _split("forwarder", text or _DEFAULT_FORWARDER)
    if not name or name.startswith("-"):
        raise SetupError("--forwarder takes a POX component, such as forwarding.hub, or none.")
    if name == "none" and not rest:
        return []
    if name.endswith(".py"):  # It is the student's module, even if POX has one of that name.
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
