"""Defines what one run inside the namespaces is to do, and what it reports back."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .submissions.finder import FIREWALL, Submission

CAPTURES = ("ping-h1.pcap", "ping-h2.pcap", "unanswered-h1.pcap", "unanswered-h2.pcap")


class Plan(NamedTuple):
    """Describes one run of the lab: the controller to test, the network and the policy."""

    pox: str
    policy: str | None
    forwarder: list[str]
    static_arp: bool
    pcap: str | None
    blueprint: str = ""  # as JSON
    part: str = FIREWALL
    gives_prompt: bool = False  # whether to give Mininet's prompt in place of the experiments
    student: Submission | None = None  # the work to judge, or None for the built-in component
    hidden: Sequence[str] = ()  # the other students' files and folders
    arguments: Sequence[str] = ()  # for the student's component
    command: str | None = None  # the --controller to run in place of POX
    named_files: Mapping[str, str] = {}  # the real path of each file that the options name
    program_folders: Sequence[str] = ()  # the part of the user's PATH that the command needs
    installed: Sequence[str] = ()  # the paths that the programs in those folders must read

    @property
    def words(self) -> list[str]:
        """Return the words of the user's --forwarder, --args and --controller options."""
        return [*self.forwarder, *self.arguments, *shlex.split(self.command or "")]

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        """Return the plan that `json.dump` wrote as `text`."""
        plan = cls(*json.loads(text))
        return plan._replace(student=plan.student and Submission(*plan.student))


class Picture(NamedTuple):
    """Holds what --plot draws: the network, and what passes between its hosts."""

    hosts: list[str]
    links: list[tuple[str, str]]
    reach: list[tuple[str, str, str, bool]]  # from, to, what passes, and whether that is a fault


class Outcome(NamedTuple):
    """Holds the result of testing one controller: its verdicts, counts and cause of failure.

    `meets` says that ordinary traffic behaved as required. `hardened` says that a firewall also
    leaked nothing in IPv6, VLANs or fragments, or while a switch connected.
    """

    meets: bool
    hardened: bool = False
    cause: str = ""
    checks: int | None = None  # This count and the next three are for ordinary traffic.
    leaked: int | None = None
    blocked: int | None = None
    rules_not_exercised: int | None = None
    picture: Picture | None = None

    @classmethod
    def from_json(cls, text: str) -> "Outcome":
        """Return the outcome that `json.dump` wrote as `text`."""
        outcome = cls(*json.loads(text))
        return outcome._replace(picture=outcome.picture and Picture(*outcome.picture))
