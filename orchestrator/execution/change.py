"""One saga's decisions between a read and a write."""

import logging
from collections.abc import Callable

from orchestrator.authoring.definition import Definition
from orchestrator.core import events as e
from orchestrator.core import tally
from orchestrator.core.decide import decide
from orchestrator.core.decision import Decision
from orchestrator.core.effects import SideEffect
from orchestrator.core.plan import Plan
from orchestrator.core.state import Job, State
from orchestrator.core.tally import Entry
from orchestrator.core.triggers import Reply, Report, Trigger
from orchestrator.core.values import Ref, Status
from orchestrator.store.sagas import Saga

logger = logging.getLogger("orchestrator")

_Decide = Callable[[Plan, State, Trigger, float], Decision]
_ENDINGS = (Report, Reply)
_MAKES_READY = (
    e.Queued,
    e.Rescheduled,
    e.Resumed,
    e.HandedBack,
    e.StillPending,
    e.Called,
    e.Hurried,
)


class Change:
    __slots__ = (
        "_pending",
        "_timings",
        "broken",
        "definition",
        "earlier",
        "effects",
        "events",
        "now",
        "saga",
        "state",
    )

    def __init__(self, saga: Saga, definition: Definition, state: State, now: float) -> None:
        self.saga = saga
        self.definition = definition
        self.state = state
        self.now = now
        self.events: list[e.Event] = []
        self.effects: list[SideEffect] = []
        self.earlier: list[e.Event] = []  # committed just before, and not yet dispatched
        self.broken = False
        self._pending = state.status is Status.PENDING
        self._timings: list[Entry] = []

    @property
    def plan(self) -> Plan:
        return self.definition.plan

    @property
    def business_key(self) -> str:
        return self.state.parent.key if self.state.parent else self.saga.key

    def apply(self, trigger: Trigger, decide: _Decide = decide) -> None:
        try:
            decision = decide(self.plan, self.state, trigger, self.now)
        except Exception:
            # One damaged saga must not hold up the rest of its batch.
            logger.exception("Saga %s cannot move on and is left as it is.", self.saga.id)
            self.broken = True
            return
        if decision.events and isinstance(trigger, _ENDINGS):
            self._time(trigger)
        self.take(decision)

    def take(self, decision: Decision) -> None:
        self.state = decision.state
        self.events += decision.events
        self.effects += decision.effects

    def _time(self, ended: Report | Reply) -> None:
        plan, ref = self.plan, ended.job
        if (job := self.state.jobs.get(ref.id)) is None or ref.op not in tally.TIMED:
            return
        if isinstance(ended, Reply):
            took = self.now - (job.reply_by or 0) + plan.policy(ref).timeout if job.sent else None
        else:
            took = None if plan.policy(ref).remote else ended.took
        if took is not None:
            self._timings.append((tally.TIMED[ref.op], plan.name, ref.step, round(took, 5)))

    def follows_up(self, job: Ref) -> bool:
        return (job.step, job.op) in self.plan.follow_ups

    def tally(self) -> list[Entry]:
        plan = self.plan
        entries = self._timings + tally.of_events(plan, self.events, self.now)
        if self._pending and self.state.status is not Status.PENDING:
            entries.append((tally.Measure.STARTED, plan.name, "", 0.0))
        return entries

    def following(self) -> "Change":
        """The next change, on the assumption that nobody else has written since this one."""
        return Change(self.saga, self.definition, self.state, self.saga.now())

    def newly_ready(self) -> list[Job]:
        """The jobs for which no message has been sent yet."""
        jobs = self.state.jobs
        if not [job for job in jobs.values() if job.holder is None]:
            return []
        events = (*self.earlier, *self.events)
        ids = {event.job.id: None for event in events if isinstance(event, _MAKES_READY)}
        if events and isinstance(events[0], e.Converted):
            ids |= {ref.id: None for ref in events[0].moved}
        return [job for job_id in ids if (job := jobs.get(job_id)) and job.ready]
