"""Keeps a policy in force on one connected switch."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

from . import pipeline, steering, wire
from .pipeline import Program

log = logging.getLogger("misc.firewall")

# A batch fits a socket's buffer. Past that POX queues data in a thread, which dies if the switch
# then disconnects, and takes every later message to every switch with it.
_FLOWS_PER_BATCH = 400

# A job yields batches of messages, and goes on once the switch has carried out each.
Job = Iterator[bytes]


class Switch:
    """Sends one job's batch at a time, each followed by a barrier."""

    def __init__(self, dpid: int, name: str, send: Callable[[bytes], None], program: Program):
        self.dpid = dpid
        self.name = name
        self.failed = False
        self._send = send
        self._wanted = program
        self._loading = program
        self._in_force: Program | None = None
        self._table, self._spare_table = pipeline.POLICY_TABLES
        self._held: list[bytes] | None = []
        self._counts: Counter[int] = Counter()
        self._logged_counts: Counter[int] = Counter()
        self._job: Job | None = None
        self._silent_ticks = 0
        self._start(self._prepare())

    @property
    def enforcing(self) -> bool:
        return self._in_force is not None and not self.failed

    def enforce(self, program: Program) -> None:
        self._wanted = program
        if self._job is None:
            self._advance()

    def tick(self) -> None:
        """Log the hit counts, or that the switch has stopped answering."""
        if self.failed:
            return
        if self._job is None:
            self._start(self._log_hits())
            return
        self._silent_ticks += 1
        if self._silent_ticks == 3:
            state = "keeps the policy that it has" if self.enforcing else "forwards nothing"
            log.warning("%s does not answer, and %s until it does", self.name, state)

    def send_for_others(self, data: bytes) -> None:
        """Pass on another component's messages, once they cannot get round the policy."""
        if self.failed:
            self._send(steering.without_forwarding(data))
        elif self._held is None or data[1] in (wire.ECHO_REQUEST, wire.ECHO_REPLY):
            self._send(steering.steer(data))
        else:
            self._held.append(data)

    def receive(self, reply: bytes) -> None:
        """Take the switch's reply to one of our own messages."""
        self._silent_ticks = 0
        if self.failed:
            return
        if reply[1] == wire.BARRIER_REPLY:
            self._advance()
        elif reply[1] == wire.STATS_REPLY:
            wire.read_counts(reply, self._counts)
        elif cookie := wire.xid_of(reply) - wire.OWN_XID:
            rule = self._loading.describe(cookie)
            self._fail(f"it rejected a flow of [{rule}]: {wire.describe_error(reply)}")
        else:
            self._fail(f"it cannot hold the firewall's tables: {wire.describe_error(reply)}")

    def _start(self, job: Job) -> None:
        self._job = job
        self._advance()

    def _advance(self) -> None:
        batch = next(self._job, None) if self._job else None
        if batch is not None:
            self._send(batch + wire.message(wire.BARRIER))
            return
        self._job = None
        if self._wanted is not self._in_force and not self.failed:
            self._start(self._load(self._wanted))

    def _prepare(self) -> Job:
        yield pipeline.prepare() + wire.request_counts(pipeline.FORWARDING_TABLE)
        if not self._counts:  # A switch may ignore what it does not know, with no error.
            self._fail("it ignores Open vSwitch's Nicira extensions")

    def _load(self, program: Program) -> Job:
        self._loading = program
        flow_mods = program.flow_mods(self.dpid, self._spare_table)
        while batch := b"".join(islice(flow_mods, _FLOWS_PER_BATCH)):
            yield batch
        yield from self._log_hits()  # the old policy's last counts

        held, self._held = self._held or [], None
        self._in_force, self._logged_counts = program, Counter()
        self._table, self._spare_table = self._spare_table, self._table
        yield b"".join(map(steering.steer, held)) + pipeline.open_gate(self._table)
        policy = program.policy
        log.info("%s enforces %s: %s", self.name, policy.source, policy.summary())
        yield pipeline.clear(self._spare_table)

    def _log_hits(self) -> Job:
        if self._in_force is None:
            return
        self._counts = Counter()
        yield wire.request_counts(self._table)
        for line in self._in_force.changed_counts(self._logged_counts, self._counts):
            log.info("%s %s", self.name, line)
        self._logged_counts = self._counts

    def _fail(self, cause: str) -> None:
        self.failed = True
        self._send(pipeline.shut_gate())
        log.error("%s forwards nothing, because %s", self.name, cause)
