"""What one run inside the namespaces is to do, and what it found."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .submissions.finder import Submission

CAPTURES = ("ping-h1.pcap", "ping-h2.pcap", "unanswered-h1.pcap", "unanswered-h2.pcap")
HUB, SWITCH, FIREWALL = "hub", "switch", "firewall"


class Plan(NamedTuple):
    """One controller to judge, and what to judge it by."""

    pox: str
    policy: str | None
    forwarder: list[str]
    static_arp: bool
    pcap: str | None
    blueprint: str = ""  # as JSON
    part: str = FIREWALL
    gives_prompt: bool = False  # in place of the experiments
    student: Submission | None = None  # in place of our own component
    hidden: Sequence[str] = ()  # the other students' files and folders
    arguments: Sequence[str] = ()  # for the student's component
    command: str | None = None  # in place of POX
    named_files: Mapping[str, str] = {}  # by those two: each as written, and its real path
    program_folders: Sequence[str] = ()  # the part of the user's PATH that the command needs
    installed: Sequence[str] = ()  # what the programs there need to read

    @property
    def words(self) -> list[str]:
        """All that the user said about how to start the controller."""
        return [*self.forwarder, *self.arguments, *shlex.split(self.command or "")]

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        plan = cls(*json.loads(text))
        return plan._replace(student=plan.student and Submission(*plan.student))


class Picture(NamedTuple):
    """What --plot draws."""

    hosts: list[str]
    links: list[tuple[str, str]]
    reach: list[tuple[str, str, str, bool]]  # from, to, what passes, and whether that is a fault


class Outcome(NamedTuple):
    """The verdicts on one controller."""

    meets: bool
    hardened: bool = False
    cause: str = ""
    checks: int | None = None  # these four are for ordinary traffic
    leaked: int | None = None
    blocked: int | None = None
    rules_not_exercised: int | None = None
    picture: Picture | None = None

    @classmethod
    def from_json(cls, text: str) -> "Outcome":
        outcome = cls(*json.loads(text))
        return outcome._replace(picture=outcome.picture and Picture(*outcome.picture))
