"""One saga's decisions between a read and a write."""

import logging

from orchestrator.authoring.definition import Definition
from orchestrator.core import events as e
from orchestrator.core.decide import decide
from orchestrator.core.effects import SideEffect
from orchestrator.core.state import Job, State
from orchestrator.core.triggers import Trigger
from orchestrator.store.sagas import Saga

logger = logging.getLogger("orchestrator")

_MAKES_READY = (
    e.Queued,
    e.Rescheduled,
    e.FoundNothing,
    e.Resumed,
    e.HandedBack,
    e.StillPending,
    e.Called,
)


class Change:
    __slots__ = ("broken", "definition", "earlier", "effects", "events", "now", "saga", "state")

    def __init__(self, saga: Saga, definition: Definition, state: State, now: float) -> None:
        self.saga = saga
        self.definition = definition
        self.state = state
        self.now = now
        self.events: list[e.Event] = []
        self.effects: list[SideEffect] = []
        self.earlier: list[e.Event] = []  # committed just before, and not yet dispatched
        self.broken = False

    def apply(self, trigger: Trigger) -> None:
        try:
            decision = decide(self.definition.plan, self.state, trigger, self.now)
        except Exception:
            # One damaged saga must not hold up the rest of its batch.
            logger.exception("Saga %s cannot move on and is left as it is.", self.saga.id)
            self.broken = True
            return
        self.state = decision.state
        self.events += decision.events
        self.effects += decision.effects

    def following(self) -> "Change":
        """The next change, on the assumption that nobody else has written since this one."""
        return Change(self.saga, self.definition, self.state, self.saga.now())

    def newly_ready(self) -> list[Job]:
        """The jobs for which no message has been sent yet."""
        jobs = self.state.jobs
        if not any(job.ready for job in jobs.values()):
            return []
        events = (*self.earlier, *self.events)
        ids = {event.job.id: None for event in events if isinstance(event, _MAKES_READY)}
        return [job for job_id in ids if (job := jobs.get(job_id)) and job.ready]
