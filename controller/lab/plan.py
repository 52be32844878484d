"""What one run inside the namespaces is to do, and what it found."""

import json
from typing import NamedTuple

from .submissions import Submission

CAPTURES = ("ping-h1.pcap", "ping-h2.pcap", "unanswered-h1.pcap", "unanswered-h2.pcap")
HUB, FIREWALL, PROMPT = "hub", "firewall", "prompt"


class Plan(NamedTuple):
    pox: str
    policy: str | None
    forwarder: list[str]
    topo: str | None
    custom: str | None
    static_arp: bool
    pcap: str | None
    part: str = FIREWALL
    student: Submission | None = None  # in place of our own component
    hidden: tuple[str, ...] = ()  # the other students' files and folders

    @classmethod
    def from_json(cls, text: str) -> "Plan":
        plan = cls(*json.loads(text))
        return plan._replace(student=plan.student and Submission(*plan.student))


class Picture(NamedTuple):
    hosts: list[str]
    links: list[tuple[str, str]]
    reach: list[tuple[str, str, str, bool]]  # from, to, what passes, and whether that is a fault


class Outcome(NamedTuple):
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
