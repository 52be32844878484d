"""Keeps a policy in force on one connected switch."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator

from . import pipeline, steering, tables, tracking, wire
from .origins import Origins
from .outsiders import Outsiders, harms_firewall
from .program import Program

log = logging.getLogger("misc.firewall")

_VERBS = {wire.ADDED: "added", wire.DELETED: "deleted", wire.MODIFIED: "modified"}

# A job is a generator of batches of messages. It resumes when the switch has carried out a batch.
Job = Iterator[bytes]


class Switch:
    """Manages the firewall's flows on one switch: loads them, logs their hits and repairs them.

    Work goes to the switch in batches. Each batch ends in an OpenFlow barrier, and the next is sent
    when the barrier's reply arrives.
    """

    def __init__(
        self,
        dpid: int,
        name: str,
        zone: int,
        send: Callable[[bytes], None],
        program: Program,
        origins: Origins,
    ) -> None:
        self.dpid = dpid
        self.name = name
        self.failed = False
        self._zone = zone
        self._send = send
        self._origins = origins
        self._outsiders = Outsiders(name)
        self._wanted = program
        self._loading = program
        self._in_force: Program | None = None
        self._side, self._spare_side = tables.SIDES
        self._hits: dict[int, Counter[int]] = {}  # by the cookie of a batch, and by priority
        self._held: list[bytes] | None = []
        self._statistics: list[bytes] = []  # the answers to the last batch
        self._repair_is_due = False
        self._job: Job | None = None
        self._silent_ticks = 0
        self._refused_datagrams = 0
        self._start(self._prepare())

    @property
    def enforcing(self) -> bool:
        """Return whether a policy is in force, so that the switch forwards."""
        return self._in_force is not None and not self.failed

    def enforce(self, program: Program) -> None:
        """Load a new policy on the switch, as soon as any current loading or counting is done."""
        self._wanted = program
        if self._job is None:
            self._advance()

    def tick(self) -> None:
        """Do the periodic work: log the rules' hit counts, or warn that the switch is silent."""
        if self.failed:
            return
        if self._job is None:
            self._send(wire.match_first_fragments())  # No report tells if someone resets this.
            self._start(self._log_hits())
            return
        self._silent_ticks += 1
        if self._silent_ticks == 3:
            state = "keeps the policy that it has" if self.enforcing else "forwards nothing"
            log.warning("%s does not answer, and %s until it does", self.name, state)

    def send_for_others(self, data: bytes) -> None:
        """Send another POX component's messages to the switch, rewritten to obey the policy.

        Until the first policy is in force, the messages are queued.
        """
        if self.failed:
            self._send(steering.without_forwarding(data))
        elif self._held is None or data[1] in (wire.ECHO_REQUEST, wire.ECHO_REPLY):
            self._send(steering.steer(data, self._origins.must_judge))
        else:
            self._held.append(steering.steer(data, self._origins.must_judge))

    def receive(self, reply: bytes) -> None:
        """Handle the switch's reply to one of the firewall's messages."""
        self._silent_ticks = 0
        if wire.statistics_type(reply) == wire.CHANGES:
            for event, flow in wire.read_changes(reply):
                self._handle_flow_change(event, flow)
        elif self.failed:
            return
        elif reply[1] == wire.BARRIER_REPLY:
            self._advance()
        elif reply[1] == wire.STATS_REPLY:
            self._statistics.append(reply)
        elif reply[1] == wire.ERROR and wire.xid_of(reply) > wire.FIREWALL_XID:
            rule = self._loading.describe(wire.xid_of(reply) - wire.FIREWALL_XID - 1)
            self._fail(f"it rejected a flow of [{rule}]: {wire.describe_error(reply)}")
        elif reply[1] == wire.ERROR:
            self._fail(f"it cannot hold the firewall's tables: {wire.describe_error(reply)}")

    def _handle_flow_change(self, event: int, flow: wire.Entry) -> None:
        """Handle the switch's report that a flow was changed from outside the controller.

        If the change damaged the firewall's tables, drop all traffic until they are rebuilt.
        """
        if self.failed:
            if flow.table == tables.GATE_TABLE:
                self._send(pipeline.shut_gate())
            return
        if harms_firewall(flow) and not self._repair_is_due:
            self._send(pipeline.shut_gate())
            what = f"a flow in table {flow.table}"
            if self._in_force and flow.table in self._side and event != wire.ADDED:
                what = f"a flow of [{self._in_force.describe(flow.priority)}]"
            log.warning(
                "%s: someone %s %s. Restoring table 0 and tables %d to %d, which belong to "
                "the firewall",
                *(
                    self.name,
                    _VERBS[event],
                    what,
                    tables.FIREWALL_TABLES[0],
                    tables.FIREWALL_TABLES[-1],
                ),
            )
            self._repair_is_due, self._in_force = True, None
            is_idle, self._job = self._job is None, self._repair()
            if is_idle:
                self._advance()
        if answer := self._outsiders.answer(event, flow, self._repair_is_due):
            self._send(answer)

    def _start(self, job: Job) -> None:
        self._job = job
        self._advance()

    def _advance(self) -> None:
        """Send the next batch of messages, or start loading a waiting policy if none is left."""
        batch = next(self._job, None) if self._job else None
        self._statistics = []
        if batch is not None:
            self._send(batch + wire.message(wire.BARRIER))
            return
        self._job = None
        if self._wanted is not self._in_force and not self.failed:
            self._start(self._load(self._wanted))

    def _prepare(self) -> Job:
        """Yield the batches that initialise the switch, and check that it is Open vSwitch."""
        table, cookie = tables.FORWARDING_TABLE, pipeline.TO_CONTROLLER.cookie
        yield pipeline.prepare() + wire.request_counts(wire.FLOW_COUNTS, table, cookie)
        if not any(map(wire.read_flow_counts, self._statistics)):
            # A switch may ignore an extension that it does not know, and send no error.
            self._fail("it ignores Open vSwitch's Nicira extensions")
            return
        yield pipeline.reset_firewall_tables(self._zone)

    def _repair(self) -> Job:
        """Yield the batches that stop all traffic and reset the firewall's tables."""
        yield b""  # Wait for a barrier, so that the switch has reported the whole change.
        self._repair_is_due, self._hits = False, {}
        yield pipeline.shut_gate() + pipeline.reset_firewall_tables(self._zone)

    def _load(self, program: Program) -> Job:
        """Yield the batches that replace the switch's policy without interrupting traffic.

        They fill the unused set of policy tables, send traffic there, and delete the old policy.
        """
        self._loading = program
        hits: dict[int, Counter[int]] = {}
        for cookie, batch in program.batches(self.dpid, self._zone, self._spare_side):
            hits[cookie] = Counter()
            yield batch
        yield from self._log_hits()  # the old policy's last counts

        held, self._held = self._held or [], None
        self._in_force, self._hits, old_cookies = program, hits, self._hits
        self._side, self._spare_side = self._spare_side, self._side
        yield b"".join(held) + pipeline.open_gate(self._side)
        policy = program.policy
        log.info("%s enforces %s: %s", self.name, policy.source, policy.summary())
        yield from map(wire.delete_by_cookie, old_cookies)

    def _log_hits(self) -> Job:
        """Yield requests for the flows' packet counts, and log each rule whose count has grown."""
        program, table = self._in_force, self._side.frames
        if program is None:
            return
        changed: set[int] = set()
        for cookie, before in self._hits.items():
            yield wire.request_counts(wire.TOTAL_COUNT, table, cookie)
            if sum(map(wire.read_total_count, self._statistics)) != before.total():
                yield wire.request_counts(wire.FLOW_COUNTS, table, cookie)
                self._hits[cookie] = sum(map(wire.read_flow_counts, self._statistics), Counter())
                changed.update(self._hits[cookie] - before)
        totals: Counter[int] = Counter()
        for hits in self._hits.values() if changed else ():
            totals.update(hits)
        for priority in sorted(filter(program.has_rule_at, changed), reverse=True):
            count = f"{totals[priority]:,}"
            log.info("%s %s, hits: %s", self.name, program.describe(priority), count)
        if program.policy.is_stateful:
            yield from self._log_refused_fragments()

    def _log_refused_fragments(self) -> Job:
        """Ask how many IP fragments the connection tracker has refused, and log any new ones.

        The message gives the command that lowers the tracker's minimum fragment size, since a
        controller cannot do that over OpenFlow.
        """
        yield wire.request_counts(wire.TOTAL_COUNT, *tracking.REFUSED_FRAGMENTS)
        count = sum(map(wire.read_total_count, self._statistics))
        if count > self._refused_datagrams:
            log.error(
                "%s loses fragmented datagrams that a stateful rule covers (%d so far). Its "
                "connection tracker refuses fragments that are damaged or small: by default, "
                "under 1,200 bytes. To take those down to 400 bytes, run: "
                "ovs-appctl dpctl/ipf-set-min-frag v4 400",
                self.name,
                count,
            )
        self._refused_datagrams = count

    def _fail(self, cause: str) -> None:
        self.failed = True
        self._send(pipeline.shut_gate())
        log.error("%s forwards nothing, because %s", self.name, cause)
