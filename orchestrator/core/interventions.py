"""What callers and operators can do to a saga."""

from orchestrator.core import events as e
from orchestrator.core import evidence, holds, ledger, turning, waits
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.plan import Kind
from orchestrator.core.records import Hold, HoldKind, Response
from orchestrator.core.state import Job, State
from orchestrator.core.values import ENDED, Failure, Op, Ref, bounded

_DEEDS = {
    Response.DONE: "resolve {} as done",
    Response.NOT_DONE: "resolve {} as not done",
    Response.DECLINE: "decline {}",
    Response.DISMISS: "dismiss {}",
}


def cancel(decision: Decision, trigger: t.Cancel) -> None:
    if not decision.lost_cause:
        decision.emit(e.Intervened("cancel", trigger.reason, trigger.actor))
        turning.interrupt(decision, Failure("cancelled", trigger.reason))


def extend(decision: Decision, trigger: t.Extend) -> None:
    state, step = decision.state, trigger.step
    if trigger.id in state.extension_ids:
        return
    decision.emit(e.Intervened(f"extend {step or 'deadline'}", trigger.reason, trigger.actor))
    if (current := state.deadline_of(step)) is None:
        decision.emit(e.TooLate(Failure("extend", "there is no deadline left to move", step)))
        return
    until = current + (trigger.by or 0.0) if trigger.until is None else trigger.until
    job = Ref(step, generation=state.generation) if step else None
    decision.emit(e.Extended(bounded(until), job, trigger.id))


def pause(decision: Decision, trigger: t.Pause) -> None:
    state = decision.state
    if trigger.paused == state.paused or (trigger.paused and state.status in ENDED):
        return
    action = "pause" if trigger.paused else "resume"
    decision.emit(e.Intervened(action, trigger.reason, trigger.actor))
    decision.set_paused(trigger.paused)


def retry(decision: Decision, trigger: t.Retry) -> None:
    state, now = decision.state, decision.now
    numbers = (0,) if trigger.holds is None else trigger.holds
    named = [hold for hold in retryable(state, now) if hold.number in numbers]
    resting = backing_off(state, now) if named or not trigger.holds else []
    if named or resting:
        decision.emit(e.Intervened("retry", trigger.reason, trigger.actor))
    for hold in named:
        holds.close(decision, hold)
        if hold.kind is HoldKind.HELD_BACK:
            decision.emit(e.Questioned((hold.job.step,), False))
        else:
            _run_again(decision, hold.job)
    for job in resting:
        decision.emit(e.Hurried(job.ref, now))


def retryable(state: State, now: float) -> list[Hold]:
    return [hold for hold in state.holds if Response.RETRY in holds.answers(state, hold, now)]


def backing_off(state: State, now: float) -> list[Job]:
    """The pause before a look is there for safety, so it does not count."""
    jobs = () if state.halted else state.jobs.values()
    return [j for j in jobs if j.ready and j.ready_at > now and j.executions]


def resolve(decision: Decision, trigger: t.Resolve) -> None:
    state, ref = decision.state, trigger.job
    hold = next((h for h in state.holds if (h.number, h.job) == (trigger.hold, ref)), None)
    if hold is None or (word := response(state, hold, trigger.done, decision.now)) is None:
        return
    what = {Op.UNDO: "undo of ", Op.LATE: "late signal for "}.get(ref.op, "") + ref.step
    decision.emit(e.Intervened(_DEEDS[word].format(what), trigger.reason, trigger.actor))
    holds.close(decision, hold)
    if word is Response.DECLINE:
        _decline(decision, ref)
    elif word is Response.DISMISS and hold.kind is HoldKind.LATE_SUCCESS:
        decision.emit(e.Acknowledged(ref))
        if ref.op is Op.UNDO:  # the person has seen to the action, so no other key is to
            decision.emit(e.Answered(ledger.undo_keys(state, ref.action)[-1].ref, word))
    elif word is Response.NOT_DONE and _goes_on_under_its_key(decision, hold):
        _run_again(decision, ref, vouched=True)
    else:
        decision.emit(e.Answered(ref, word))
        decision.keep(ref, trigger.value if word is Response.DONE and ref.op is Op.DO else None)


def response(state: State, hold: Hold, done: bool, now: float) -> Response | None:
    """What "done" or "not done" means for this hold, if it may be said."""
    fitting = (Response.DONE, Response.DECLINE, Response.DISMISS) if done else (Response.NOT_DONE,)
    return next((word for word in holds.answers(state, hold, now) if word in fitting), None)


def _goes_on_under_its_key(decision: Decision, hold: Hold) -> bool:
    """Up to the pivot, an action that is not done has failed."""
    stuck = hold.kind in (HoldKind.FAILED, HoldKind.IN_DOUBT)
    step = decision.plan.by_name[hold.job.step]
    return stuck and (hold.job.op is Op.UNDO or step.kind is Kind.RETRIABLE)


def _decline(decision: Decision, ref: Ref) -> None:
    """Whoever declines the last item that was held back does not want the rest either."""
    state = decision.state
    if state.is_open(ref):
        decision.emit(e.Answered(ref, Response.DECLINE))
        if state.record(ref).took_effect:
            evidence.contradict(decision, ref)
    rest = holds.unfinished(state, ref.step)
    if rest and not state.is_open(rest[0]):
        if job := state.jobs.get(Ref(ref.step, Op.PREPARE, 0, ref.generation).id):
            evidence.drop(decision, job)
        decision.emit(e.Curtailed(ref.step))


def _run_again(decision: Decision, ref: Ref, *, vouched: bool = False) -> None:
    step = decision.plan.by_name[ref.step]
    until = decision.now + step.poll[1] if step.poll and ref.op is Op.DO else None
    wait = step.wait if ref.op is Op.DO else None
    if wait is not None:
        until = waits.fresh_deadline(decision, step.name, wait)
    decision.resume(ref, until, vouched=vouched)
    if wait is not None and not decision.state.steps[ref.step].signals:
        decision.emit(e.Waiting(ref, until))
