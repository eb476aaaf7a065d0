"""The life of a job: claims, retries, and the way to evidence."""

from orchestrator.core import children, evidence, tries
from orchestrator.core import events as e
from orchestrator.core import outcomes as o
from orchestrator.core.decision import Decision
from orchestrator.core.effects import (
    AskForLocks,
    Keep,
    LeaveGates,
    SendCommand,
    StopCommand,
    payload_name,
)
from orchestrator.core.records import Evidence
from orchestrator.core.state import Job, Mode, State
from orchestrator.core.triggers import Call, Claim, Report, WaitAtGate
from orchestrator.core.values import Failure, Op, Ref, bounded

_POLLED_OUT = Failure("timeout", "it was still pending when its time for polling ran out")
_ABANDONED = Failure("abandoned", "no attempt committed")


def claimable(state: State, now: float, queue: str | None = None) -> list[Job]:
    jobs = state.jobs.values()
    return [j for j in jobs if queue in (None, j.queue) and j.ready and j.ready_at <= now]


def claim(decision: Decision, trigger: Claim) -> None:
    """The state wins over the message: a claim takes only a job that is due and that none holds."""
    state = decision.state
    job = state.jobs.get(trigger.job.id)
    if job is None or not job.ready or job.ready_at > decision.now or state.paused:
        return
    ref, policy = job.ref, decision.plan.policy(job.ref)
    # An earlier attempt that was blind may be the one whose answer the key gives back.
    replays = job.blind and job.executions > 0
    blind = ref.op is Op.UNDO and (replays or not state.record(ref.action).stands)
    at = decision.now if policy.external else 0.0
    decision.emit(
        e.AttemptStarted(
            ref,
            trigger.holder,
            trigger.shared,
            trigger.gates,
            trigger.probe,
            at,
            trigger.crowded,
            blind,
        )
    )


def wait_at_gate(decision: Decision, trigger: WaitAtGate) -> None:
    if (job := decision.state.jobs.get(trigger.job.id)) is not None and job.ready:
        decision.emit(e.Held(job.ref, trigger.gate, trigger.reason, trigger.actor))


def call(decision: Decision, trigger: Call) -> None:
    if (job := decision.state.jobs.get(trigger.job)) is not None and job.held:
        decision.emit(e.Called(job.ref, trigger.reason, trigger.actor))


def report(decision: Decision, trigger: Report) -> None:
    if (ref := decision.in_plan(trigger.job)) is None:
        return
    step, outcome = decision.plan.by_name[ref.step], trigger.outcome
    job, policy = decision.state.jobs.get(ref.id), step.policies[ref.op]
    if job is not None and job.gates:
        decision.health[ref] = tries.shows_health(outcome)
    if ref.op is Op.CHECK and isinstance(outcome, o.Done | o.Unstorable):
        if job is not None:
            decision.emit(e.Succeeded(ref))
        ref = ref.action
    # An effect is a fact whoever reports it. All else counts only from the lease's holder.
    if isinstance(outcome, o.Done) and policy.medium and _shows_effect(job, outcome):
        evidence.confirm(decision, ref, outcome)
    elif isinstance(outcome, o.Unstorable) and policy.external and ref.op is Op.DO:
        evidence.confirm_without_result(decision, ref, decision.locate(ref, outcome.error))
    elif job is not None and job.holder == trigger.holder:
        _conclude(decision, job, outcome)


def _shows_effect(job: Job | None, done: o.Done) -> bool:
    """A blind undo that gives no answer may have left the work to the attempt that now runs."""
    if done.found is None and job is not None and job.blind and job.holder is not None:
        return False
    return done.found is not False


def let_go(decision: Decision) -> None:
    """Each attempt that has ended leaves its gates, and its command is sent no more."""
    for job in decision.before.jobs.values():
        if job.holder is None or not (job.gates or job.sent):
            continue
        after = decision.state.jobs.get(job.ref.id)
        if after is not None and after.holder is not None:
            continue
        if job.sent:
            decision.effects.append(StopCommand(job))
        if job.gates:
            healthy = bool(after and after.polling) or decision.health.get(job.ref)
            decision.effects.append(LeaveGates(job.ref.id, job.gates, healthy))


def _conclude(decision: Decision, job: Job, outcome: o.Outcome) -> None:
    ref, step = job.ref, decision.plan.by_name[job.ref.step]
    policy = step.policies[ref.op]
    calls = policy.calls and ref.op is not Op.CHECK  # a check only reads
    polls = step.poll if ref.op is Op.DO and job.mode is Mode.RUN else None
    match outcome:
        case o.Done():
            evidence.confirm(decision, ref, outcome)
        case o.Planned():
            _prepare(decision, ref, outcome)
        case o.Spawn() if not decision.state.halted:
            children.start(decision, job, outcome)
        case o.Spawn() | o.Unreached():
            decision.emit(e.HandedBack(ref))
        case o.Send(name, data):
            if not job.sent:
                decision.emit(e.CommandSent(ref, name, bounded(decision.now + policy.timeout)))
                decision.effects.append(SendCommand(job, name, data))
        case o.AwaitCallback(within):
            decision.emit(e.AwaitingCallback(ref, bounded(decision.now + within)))
        case o.Unmet():
            decision.emit(e.Waiting(ref, job.until))
        case o.Absent() if ref.op is Op.CHECK:
            evidence.find_nothing(decision, ref)
        case o.Absent():
            error = job.error or decision.locate(ref, _ABANDONED)
            evidence.fail(decision, ref, error, Evidence.FAILED)
        case o.Refused(error) if not job.doubt:
            evidence.fail(decision, ref, decision.locate(ref, error), Evidence.REFUSED)
        case o.NotYet(_, after) if polls and job.until is not None:
            if decision.now < job.until:
                pause = polls[0] if after is None else max(after, 0.0)
                decision.emit(e.StillPending(ref, min(decision.now + pause, job.until), calls))
            else:
                set_back(decision, job, tries.Setback(_POLLED_OUT, doubt=calls))
        case _:
            seed = f"{decision.state.id}:{ref.id}"
            # Settling has no budget: until it succeeds, nobody knows what there is to undo.
            endless = job.mode is Mode.SETTLE
            setback = tries.judge(
                job, outcome, policy.retry, calls=calls, seed=seed, endless=endless
            )
            set_back(decision, job, setback)


def set_back(decision: Decision, job: Job, setback: tries.Setback) -> None:
    ref, error = job.ref, decision.locate(job.ref, setback.error)
    decision.emit(e.AttemptFailed(ref, error, setback.counted, setback.doubt, setback.alone))
    if setback.pause is not None:
        decision.emit(e.Rescheduled(ref, decision.now + setback.pause, job.mode))
    elif decision.plan.policy(ref).db:
        decision.emit(e.Rescheduled(ref, decision.now, Mode.SETTLE))
    else:
        may_act = decision.state.jobs[ref.id].may_act
        evidence.fail(decision, ref, error, Evidence.PERHAPS if may_act else Evidence.FAILED)


def withdraw(decision: Decision, job: Job, cause: Failure) -> None:
    """End a job that is no longer wanted, as soon as it is known what it has done."""
    step = decision.plan.by_name[job.ref.step]
    policy = step.policies[job.ref.op]
    if step.child and job.mode is Mode.WAIT:
        children.recall(decision, job, cause)
    elif policy.medium and (job.holder is not None or job.mode is Mode.SETTLE):
        return
    elif policy.db and job.executions:
        # An attempt may have committed unheard, or may still commit. Only its record can tell.
        decision.emit(e.Rescheduled(job.ref, decision.now, Mode.SETTLE))
    else:
        evidence.drop(decision, job)


def _prepare(decision: Decision, ref: Ref, planned: o.Planned) -> None:
    decision.emit(e.Succeeded(ref))
    if planned.skip:
        decision.emit(e.Skipped(ref.step))
        return
    count = 1 if planned.items is None else len(planned.items)
    until = planned.until
    lasts = None if until is None else until - decision.now
    decision.emit(e.Prepared(ref.step, count, planned.locks, until, planned.limit_keys, lasts))
    for index, item in enumerate(planned.items or ()):
        action = Ref(ref.step, Op.DO, index, ref.generation)
        decision.effects.append(Keep(payload_name(decision.state, action, "item"), item))
    if planned.locks:
        wait = decision.plan.by_name[ref.step].waits_for_locks
        decision.effects.append(AskForLocks(ref.step, planned.locks, wait))
