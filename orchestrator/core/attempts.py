"""The life of a job: claims, retries, and the way to a final outcome."""

from msgspec.structs import replace

from orchestrator.core import endings
from orchestrator.core import events as e
from orchestrator.core import outcomes as o
from orchestrator.core.decision import Decision, policy_of
from orchestrator.core.retry import Retry
from orchestrator.core.state import Effect, Failure, Job, Mode, Op, Ref, State
from orchestrator.core.triggers import Claim, Report

# A step that breaks its own connection every time must still run out of attempts.
_FORGIVEN_DISRUPTIONS = 5
_OUTAGE = Retry()
_LOST = Failure("worker_lost", "the worker died or stalled, and its lease ran out")


def claimable(state: State, queue: str, now: float) -> list[Job]:
    return [j for j in state.jobs.values() if j.queue == queue and j.idle and j.ready_at <= now]


def claim(decision: Decision, trigger: Claim) -> None:
    """The state wins over the message: a claim takes only a job that is due and that none holds."""
    job = decision.state.jobs.get(trigger.job.id)
    if job is not None and job.idle and job.ready_at <= decision.now:
        decision.emit(e.AttemptStarted(job.ref, trigger.holder, trigger.shared))


def report(decision: Decision, trigger: Report) -> None:
    ref, outcome = trigger.job, trigger.outcome
    job = decision.state.jobs.get(ref.id)
    external = ref.op is not Op.PREPARE and decision.plan.by_name[ref.step].external
    # An effect is a fact whoever reports it. Everything else counts only from the lease's holder.
    if isinstance(outcome, o.Done) and outcome.found is not False:
        endings.succeed(decision, ref, outcome)
    elif isinstance(outcome, o.Unstorable) and external:
        endings.succeed_without_result(decision, ref, _located(decision, ref, outcome.error))
    elif job is not None and job.holder == trigger.holder:
        _conclude(decision, job, outcome, external=external)


def _conclude(decision: Decision, job: Job, outcome: o.Outcome, *, external: bool) -> None:
    ref = job.ref
    match outcome:
        case o.Done():
            endings.succeed(decision, ref, outcome)
        case o.Planned():
            endings.prepare(decision, ref, outcome)
        case o.Unreached():
            decision.emit(e.HandedBack(ref))
        case o.Absent():
            endings.find_absent(decision, job)
        case o.Refused(error) if not job.doubt:
            endings.fail(decision, ref, _located(decision, ref, error), Effect.REFUSED)
        case o.Refused(error) | o.Unstorable(error):
            decision.emit(e.AttemptFailed(ref, _located(decision, ref, error)))
            _give_up(decision, ref)
        case o.NotYet(error, after):
            decision.emit(e.AttemptFailed(ref, _located(decision, ref, error)))
            _retry(decision, ref, after=after)
        case o.Errored(error):
            decision.emit(e.AttemptFailed(ref, _located(decision, ref, error), doubt=external))
            _retry(decision, ref)
        case o.Lost():
            error = _located(decision, ref, _LOST)
            decision.emit(e.AttemptFailed(ref, error, not job.shared, external, alone=True))
            _retry(decision, ref, after=0.0)
        case o.Disrupted(error, began):
            counted = began and job.executions - job.attempts >= _FORGIVEN_DISRUPTIONS
            error = _located(decision, ref, error)
            decision.emit(e.AttemptFailed(ref, error, counted, doubt=external and began))
            pause = _OUTAGE.pause(min(job.executions, 5), seed=decision.state.id)
            _retry(decision, ref, after=pause)


def _retry(decision: Decision, ref: Ref, *, after: float | None = None) -> None:
    job = decision.state.jobs[ref.id]
    retry = policy_of(decision.plan, ref).retry
    # Settling has no budget: until it succeeds, nobody knows what there is to undo.
    if job.attempts >= retry.attempts and job.mode is not Mode.SETTLE:
        _give_up(decision, ref)
        return
    if after is None:
        after = retry.pause(job.attempts, seed=f"{decision.state.id}:{ref.id}")
    decision.emit(e.Rescheduled(ref, decision.now + max(after, 0.0), job.mode))


def _give_up(decision: Decision, ref: Ref) -> None:
    job = decision.state.jobs[ref.id]
    step = decision.plan.by_name[ref.step]
    if ref.op is not Op.PREPARE and not step.external:
        decision.emit(e.Rescheduled(ref, decision.now, Mode.SETTLE))
    elif job.doubt and step.has_check and job.mode is Mode.RUN:
        decision.emit(e.Rescheduled(ref, decision.now, Mode.CHECK))
    else:
        assert job.error is not None
        endings.fail(decision, ref, job.error, Effect.DOUBT if job.doubt else Effect.NONE)


def _located(decision: Decision, ref: Ref, error: Failure) -> Failure:
    item = ref.item if decision.plan.by_name[ref.step].fans_out else None
    return replace(error, step=ref.step, item=None if ref.op is Op.PREPARE else item)
