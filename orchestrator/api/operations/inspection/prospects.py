"""What happens next to one job."""

from dataclasses import dataclass, replace
from datetime import datetime

from django.db.models.functions import Now

from orchestrator.api.caching import cached_property
from orchestrator.api.operations.inspection.relations import Children, Relative
from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.core import ledger
from orchestrator.core.gates import Gate
from orchestrator.core.plan import Kind, StepPlan
from orchestrator.core.state import Job, Mode
from orchestrator.core.values import ENDED, HALT, NEEDS_PERSON, PAUSE, Op
from orchestrator.execution import pausing
from orchestrator.models import StepRun
from orchestrator.observability import wording
from orchestrator.store import gates, pauses
from orchestrator.transport.chains import broker_queue

# Seconds for which work may be due before that is worth a warning.
_PATIENCE = 10.0
_PURPOSES = {
    Mode.SETTLE: "is settled from its idempotency record",
}


@dataclass(frozen=True)
class Next:
    """`when` puts `at` in words, as in "times out in 2 h". `alarm` asks for a person's eye."""

    kind: str
    text: str
    when: str = ""
    at: datetime | None = None
    step: str = ""
    other: Relative | None = None  # the saga that it waits for
    alarm: bool = False

    def __str__(self) -> str:
        return f"{self.text} ({self.when})" if self.when else self.text


def timed(seen: Snapshot, told: Next, word: str, moment: float | None) -> Next:
    """For what a sweep brings about."""
    if moment is None:
        return told
    left, at = moment - seen.now, seen.saga.datetime_at(moment)
    if left < -_PATIENCE:
        text = f"{told.text} No sweep has acted on this: check that a worker is running."
        return replace(
            told, text=text, when=f"due {wording.duration(-left)} ago", at=at, alarm=True
        )
    return replace(told, when=f"{word} in {wording.duration(left)}" if left >= 1 else "now", at=at)


class Prospects:
    def __init__(self, seen: Snapshot, children: Children) -> None:
        self._seen, self._children = seen, children
        self._steps = StepRun.objects.using(seen.database)

    def of(self, job: Job) -> Next:
        seen = self._seen
        name, step = seen.subject(job.ref), seen.plan.by_name[job.ref.step]
        if job.mode is Mode.WAIT:
            return self._waiting(job, step, name)
        if job.sent:
            text = f"{name} has sent its command, and waits for the reply{self._budget(job, 0)}."
            return timed(seen, Next("sent", text), "times out", job.reply_by)
        if job.holder is not None and job.ref.id in self._lapsed:
            text = f"The worker running {name} has gone silent. The next sweep takes it over."
            return Next("lost", text, alarm=True)
        if job.holder is not None:
            return Next("running", f"{name} is running{self._budget(job, 0)}.")
        if gate := job.held or self._pause_of(job):
            return self._held(name, gate)
        if job.ready_at > seen.now and not job.error and ledger.is_watch(seen.state, job.ref):
            return self._watching(job, name)
        return self._ready(job, name)

    def _watching(self, job: Job, name: str) -> Next:
        seen, action = self._seen, self._seen.state.record(job.ref.action)
        until = "its service has forgotten the key"
        if seen.definition is not None:
            end = action.at + seen.plan.by_name[job.ref.step].policy.key_window
            left = wording.duration(end - seen.now)
            until = f"{seen.saga.datetime_at(end):%Y-%m-%d %H:%M %Z}".strip() + f", in {left}"
        text = (
            f"It keeps watch on {seen.subject(action.ref)} until {until}: a request that got no "
            f"answer may still land, so the {name} looks again."
        )
        return timed(seen, Next("watch", text), "next look", job.ready_at)

    def _waiting(self, job: Job, step: StepPlan, name: str) -> Next:
        seen, wait = self._seen, step.wait
        if step.child:
            return self._child(job, step, name)
        if seen.state.halted:
            text = f"{name} is waiting. Its time does not run out while the saga is halted."
            return Next("halted", text)
        if seen.definition is None:
            return timed(seen, Next("wait", f"{name} is waiting."), "ends", job.until)
        if wait is None:
            told = Next("callback", f"{name} waits for the other service to call back.")
            return timed(seen, told, "times out", job.until)
        if wait.signal is None:
            return timed(seen, Next("timer", f"{name} is a timer."), "ends", job.until)
        given = seen.definition.code[step.name].step.options
        if wait.personal:
            what = f"someone with {given['permission']} to decide: {' or '.join(given['choices'])}"
        else:
            taken = len(seen.state.steps[step.name].signals)
            what = f"the signal {wait.signal}" + (f" ({taken:,} so far)" if wait.collects else "")
        fate = "stops for a person" if step.kind is Kind.RETRIABLE else "is undone"
        if wait.falls_back or step.name in seen.plan.remedied:
            choice = getattr(given.get("fallback"), "choice", None) if wait.personal else None
            fate = f"goes on with {choice}" if choice else "goes on without it"
        limit = "There is no time limit." if job.until is None else f"On timeout the saga {fate}."
        told = Next("decision" if wait.personal else "signal", f"{name} waits for {what}. {limit}")
        return timed(seen, told, "times out", job.until)

    def _child(self, job: Job, step: StepPlan, name: str) -> Next:
        goal = "be undone" if job.recalled or job.ref.op is Op.UNDO else "end"
        own = (c for c in self._children.shown if c.name == step.child and c.status not in ENDED)
        child = next(own, None)
        stuck = child is not None and child.status in NEEDS_PERSON
        text = f"{name} waits for its child saga {step.child} to {goal}."
        return Next("child", text + " A child needs a person." * stuck, other=child, alarm=stuck)

    def _held(self, name: str, gate: str) -> Next:
        kind, _, title = gate.partition(":")
        if gate == HALT:
            where = "this saga" if self._seen.state.halts else "its family"
            text = f"{name} is held until a person has dealt with a late success in {where}."
            return Next("halted", text)
        if gate == PAUSE:
            return Next("paused", f"{name} goes on once the saga is resumed.")
        if kind == PAUSE and gate not in self._pauses:
            return Next("paused", f"The pause is over, and {name} goes on with the next sweeps.")
        if kind == PAUSE:
            what = title.replace("saga:", "saga type ", 1).replace("queue:", "queue ", 1)
            signature = wording.signature(*self._pauses[gate])
            return Next(
                "paused", f"{name} is held until the {what} is resumed (paused{signature})."
            )
        if kind != "breaker":
            return Next("limit", f"{name} waits for its turn at the limit {title}.")
        stored, now = self._breakers
        until = stored[gate].open_until if gate in stored else None
        if until is None:
            return Next("breaker", f"The breaker {title} has closed, and {name} goes on in turn.")
        told = Next(
            "breaker", f"{name} is held by the breaker {title} until a trial call succeeds."
        )
        if until <= now:
            return told
        return timed(self._seen, told, "next trial", self._seen.now + until - now)

    def _ready(self, job: Job, name: str) -> Next:
        seen, queue = self._seen, broker_queue(job.queue)
        if job.ready_at > seen.now:
            text = f"{name} {self._purpose(job)}{self._budget(job, 1)}."
            return timed(
                seen, Next("poll" if job.polling else "backoff", text), "due", job.ready_at
            )
        told = Next("queued", f"{name} waits for a worker on the queue {queue}.", when="due now")
        if (late := seen.now - job.ready_at) < _PATIENCE or self._idle_for < _PATIENCE:
            return told
        told = replace(
            told, when=f"due {wording.duration(late)} ago", at=seen.saga.datetime_at(job.ready_at)
        )
        if queue in self._busy_queues:
            return replace(told, kind="backlog", text=f"{told.text} Its workers are busy.")
        text = f"{told.text} Nothing from that queue is running: check that a worker listens to it."
        return replace(told, kind="no_worker", text=text, alarm=True)

    def _purpose(self, job: Job) -> str:
        if job.polling:
            return "is still pending, and is polled again"
        state, ref = self._seen.state, job.ref
        if not job.executions and (ref.round or state.record(ref).looks):
            return "found nothing, and looks once more in case a request is still on its way"
        if not job.executions and ref.op is Op.UNDO and state.record(ref.action).in_doubt:
            return "begins once a request that may still be on its way has had time to land"
        if job.mode in _PURPOSES:
            return _PURPOSES[job.mode]
        return f"is tried again after {job.error.code}" if job.error else "begins"

    def _budget(self, job: Job, ahead: int) -> str:
        if self._seen.definition is None or job.mode is not Mode.RUN or job.attempts + ahead < 2:
            return ""
        budget = self._seen.plan.policy(job.ref).retry.attempts
        return f" (attempt {job.attempts + ahead:,} of {budget:,})"

    def _pause_of(self, job: Job) -> str | None:
        """A job is held only once it comes up for a claim."""
        if self._seen.state.paused:
            return PAUSE
        own = pausing.saga_gate(self._seen.saga.name), pausing.queue_gate(broker_queue(job.queue))
        return next((gate for gate in own if gate in self._pauses), None)

    @cached_property
    def _idle_for(self) -> float:
        return self._seen.now - (self._seen.saga.moment(self._seen.changed_at) or 0.0)

    @cached_property
    def _pauses(self) -> dict[str, tuple[str, str]]:
        return pauses.in_force()

    @cached_property
    def _breakers(self) -> tuple[dict[str, Gate], float]:
        return gates.read(prefix="breaker:")

    @cached_property
    def _lapsed(self) -> set[str]:
        rows = self._steps.filter(saga_id=self._seen.saga.id, status="running", due_at__lt=Now())
        return set(rows.values_list("job", flat=True))

    @cached_property
    def _busy_queues(self) -> set[str]:
        rows = self._steps.filter(status="running", due_at__gte=Now())
        return set(map(broker_queue, rows.values_list("queue", flat=True).distinct()))
