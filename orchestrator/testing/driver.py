"""Does the workers' job one attempt at a time, in an order that a test can choose."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from orchestrator.authoring import registry, subscribers
from orchestrator.conf import in_database, options
from orchestrator.execution import handover, replies, transitions
from orchestrator.messaging import consuming, relay
from orchestrator.store import agenda, outbox
from orchestrator.sweeps.marks import clear_orphaned_marks
from orchestrator.sweeps.passes import LIMIT
from orchestrator.sweeps.recovery import recover
from orchestrator.testing import faults, tasks, transactions
from orchestrator.testing.broker import Broker
from orchestrator.testing.clock import Clock
from orchestrator.testing.faults import Call, Fault
from orchestrator.testing.tasks import Task
from orchestrator.transport import wire

MAX_ATTEMPTS = 20_000
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PAST = 0.002  # seconds beyond a due time, so that both clocks agree that it has come


@dataclass(frozen=True)
class _Due:
    order: tuple[object, ...]  # the same in every run, whatever the ids and the jitter
    is_retry: bool
    claim: Callable[[], Task | None]
    only_observes: bool = False
    saga_id: str = ""


@dataclass(frozen=True, eq=False)
class Alarm:
    """Something outside the sagas that happens when the clock comes to it."""

    at: float
    ring: Callable[[], None]


class Driver:
    def __init__(self, clock: Clock, broker: Broker) -> None:
        self._clock = clock
        self._broker = broker
        self._jobs = tasks.Jobs(clock)
        self._databases = list(outbox.databases(transactions.usable_aliases()))
        self._homes = transactions.saga_databases()
        self._inboxes: set[str] = set()  # the databases that may have events to handle
        self._messaging: set[str] = set()  # the databases that have had any message
        self._claimed: list[Task] = []
        self._attempts = 0
        self.faults: list[Fault] = []
        self.answers: dict[object, Callable[[Any], object]] = {}
        self.calls: list[Call] = []
        #: Which of so many attempts that could run now goes first.
        self.choose: Callable[[int], int] = lambda count: 0
        #: Whether parallel branches are all claimed before any runs, as by several workers.
        self.side_by_side = False
        self.before: Callable[[Task], None] = lambda task: None
        self.after: Callable[[Task], None] = lambda task: None
        #: Called between attempts. It returns whether it has sent a saga anything.
        self.between: Callable[[], bool] = lambda: False
        #: The clock stops at each on its way, but never moves for one.
        self.alarms: list[Alarm] = []

    @property
    def has_had_messages(self) -> bool:
        return bool(self._messaging)

    def run(self, *, until: float | None = None, done: Callable[[], bool] | None = None) -> None:
        """Work until nothing is left, skipping backoffs.

        With `until`, the clock goes exactly that far, through timers too. With `done`, it goes
        through timers until that is true.
        """
        self._attempts = 0
        self._work_off(self._databases)
        self.pass_time(until=until, done=done)

    def pass_time(
        self, *, until: float | None = None, done: Callable[[], bool] | None = None
    ) -> None:
        """`run`, for when nothing has been sent or started since the last one."""
        self._attempts = 0
        while True:
            pause, timer = self._next_times()
            if until is None and pause is None and (timer is None or done is None or done()):
                return
            alarms = (alarm.at - time.time() for alarm in self.alarms)
            times = (pause, timer, float("inf"), *alarms)
            seconds = min(at for at in times if at is not None) + _PAST
            if until is not None and time.time() + seconds > until:
                self._clock.move(until - time.time() + _PAST)
                self._work_off(sorted(self._messaging))
                return
            self._clock.move(seconds)
            self._count()
            self._work_off(sorted(self._messaging))

    def run_inline(self, saga_id: str, *, seconds: float) -> None:
        """Only this saga's jobs, and only those that need no pause."""
        self._broker.pauses.cache_clear()
        self._attempts, until = 0, self._clock.offset + seconds
        while self._clock.offset < until and (
            due := next((each for each in self._due() if each.saga_id == saga_id), None)
        ):
            if task := due.claim():
                self._attempt(task)
            self._count()

    def tidy(self) -> None:
        """What the workers' slower sweep would have done by now."""
        if options().coordinates and clear_orphaned_marks()["orphaned_marks"]:
            self.run()

    def perform(self, task: Task, fault: Fault | None) -> None:
        with in_database(task.home):
            calls = faults.perform(task, fault, self._clock.move)
        if fault and calls:
            fault.struck = True
        self.calls += calls

    def land(self, task: Task) -> Callable[[], None]:
        """Let an attempt that hung take effect. Returns what would report its outcome."""
        with in_database(task.home):
            calls, record = faults.land(task)
        self.calls += calls

        def report() -> None:
            with in_database(task.home):
                record()

        return report

    def _work_off(self, databases: list[str]) -> None:
        """`databases` are those that may have messages by now."""
        self._sweep(databases)
        while self._step() or (self._sweep(self._databases) and self._step()):
            self._count()

    def _count(self) -> None:
        self._attempts += 1
        if self._attempts > MAX_ATTEMPTS:
            raise AssertionError(
                f"The sagas have not come to rest after {MAX_ATTEMPTS:,} attempts."
            )

    def _sweep(self, databases: list[str]) -> bool:
        transactions.run_commit_hooks()
        self._broker.pauses.cache_clear()
        for alias in databases:
            if agenda.has_messages(using=alias):
                if options().coordinates:
                    handover.deliver_pending(alias, limit=LIMIT)
                self._broker.outboxes.add(alias)
                self._inboxes.add(alias)
        while sum(map(self._recover, self._homes)):
            self._count()
        return True

    def _recover(self, home: str) -> bool:
        with in_database(home):
            if needed := agenda.needs_recovery(list(registry.runnable())):
                recover(spare_leases=True)
                transitions.wake_gates()
        return needed

    def _step(self) -> bool:
        for alarm in [alarm for alarm in self.alarms if alarm.at <= time.time()]:
            self.alarms.remove(alarm)
            alarm.ring()
        if self.between():
            self._sweep(self._databases)
        self._deliver()
        self._inboxes |= tasks.release_events(self._messaging)
        due = self._due()
        alone = len(due) + len(self._claimed) == 1 and not self.side_by_side
        # A flow only takes note of events, so it is no branch to put in order or to keep waiting.
        if flow := next((each for each in due if each.only_observes and not each.is_retry), None):
            if task := flow.claim():
                self.perform(task, None)
            return True
        if not all(each.is_retry for each in due) or self._claimed:
            due = [each for each in due if not each.is_retry]
        elif due:
            due = due[:1]
        if self.side_by_side:
            self._claimed += [task for each in due if (task := each.claim())]
            if due and not self._claimed:
                return True
            due = []
        if not (count := len(self._claimed) + len(due)):
            return False
        place = self.choose(count) if count > 1 else 0
        claimed = len(self._claimed)
        if task := self._claimed.pop(place) if place < claimed else due[place - claimed].claim():
            self._attempt(task, alone=alone)
        return True

    def _attempt(self, task: Task, *, alone: bool = False) -> None:
        self.before(task)
        # That puts it first in line, so not where other work is due or events are in play.
        self._jobs.may_claim_next = alone and not self._messaging
        try:
            self.perform(task, next((fault for fault in self.faults if fault.strikes(task)), None))
        finally:
            self._jobs.may_claim_next = False
        self._claimed += self._jobs.claimed_next
        self._jobs.claimed_next.clear()
        self.after(task)

    def _deliver(self) -> None:
        broker = self._broker
        transactions.run_commit_hooks()
        while broker.outboxes or broker.messages:
            if not broker.messages:
                alias = min(broker.outboxes)
                broker.outboxes.remove(alias)
                self._messaging.add(alias)
                relay.send_due(alias)
                continue
            name, text = broker.messages.popleft()
            if name == wire.EVENTS_TASK:
                if subscription := consuming.store(msgspec.json.decode(text, type=wire.Batch)):
                    self._inboxes.add(subscription.db)
                    self._messaging.add(subscription.db)
            elif name == wire.COMMAND_TASK:
                command = msgspec.json.decode(text, type=wire.Command)
                self._claimed.append(tasks.take_command(command, self.answers))
            elif name == wire.REPLY_TASK:
                replies.take(msgspec.json.decode(text, type=wire.Reply))
            transactions.run_commit_hooks()

    def _due(self) -> list[_Due]:
        found = []
        runnable = registry.runnable()
        for home in self._homes:
            with in_database(home):
                jobs = agenda.due_jobs(list(runnable))
            for saga_id, job_id, shape, key, step, item, retry, due_at in jobs:
                plan = runnable[shape].plan
                place = list(plan.by_name).index(step)
                order = (due_at if retry else 0, 1, plan.name, _UUID.sub("", key), place, item)
                claim = partial(self._jobs.claim, home, saga_id, job_id)
                found.append(_Due(order, retry, claim, saga_id=saga_id))
        known = subscribers.known()
        for alias in sorted(self._inboxes):
            rows = agenda.due_events(list(known), using=alias)
            if not rows:
                self._inboxes.remove(alias)
            for row_id, name, key, retry, due_at in rows:
                order = (due_at if retry else 0, 0, name, key, 0, 0)
                claim = partial(tasks.claim_event, known[name], row_id)
                found.append(_Due(order, retry, claim, tasks.is_flow(name)))
        return sorted(found, key=lambda each: each.order)

    def _next_times(self) -> tuple[float | None, float | None]:
        """In seconds from now: the end of the next backoff, and the next timer."""
        pauses = [agenda.next_message(using=alias) for alias in self._messaging]
        pauses += tasks.next_releases(self._messaging)
        timers = []
        for home in self._homes:
            with in_database(home):
                pause, timer = agenda.next_times(list(registry.runnable()))
            pauses.append(pause)
            timers.append(timer)
        return _soonest(pauses), _soonest(timers)


def _soonest(times: list[float | None]) -> float | None:
    return min((seconds for seconds in times if seconds is not None), default=None)
