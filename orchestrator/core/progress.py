"""After any change: queue whatever can now run, and settle the status."""

from orchestrator.core import children, replies, turning, waits
from orchestrator.core import events as e
from orchestrator.core.decision import Decision
from orchestrator.core.effects import FreeLocks, PublishHeld
from orchestrator.core.plan import StepPlan
from orchestrator.core.state import ENDED, Failure, Mode, Op, Phase, Ref, Status

_DEADLINE = Failure("deadline", "the saga did not finish before its deadline")


def advance(decision: Decision) -> None:
    state = decision.state
    replies.time_out(decision)
    if state.deadline is not None and state.deadline <= decision.now and not _all_done(decision):
        turning.interrupt(decision, _DEADLINE)
    if state.interruption is not None:
        turning.interrupt(decision, state.interruption)
    finished = state.failure is None and _forward(decision)
    if decision.plan.remedied:
        turning.halt_remedies(decision)
    while state.failure is not None:
        finished = turning.backward(decision)
        if not (finished and state.failure.restart):
            break
        finished = turning.start_over(decision) and _forward(decision)
    if state.held_signals:
        waits.hand_over_late_signals(decision, finished=finished)
    if (status := _status(decision, finished)) is state.status:
        return
    if status in ENDED and state.asked_for_locks:
        decision.emit(e.LocksFreed())
        decision.effects.append(FreeLocks())
    if status in ENDED and state.paused:
        decision.set_paused(False)  # a late signal's handler may be held
    if status is Status.COMPLETED and state.holds_events and state.parent is None:
        decision.effects.append(PublishHeld())
    decision.emit(e.StatusChanged(status))
    if status in ENDED:
        children.tell_parent(decision)


def _all_done(decision: Decision) -> bool:
    steps = decision.state.steps
    begun = len(steps) == len(decision.plan.steps)
    return begun and decision.state.failure is None and all(step.over for step in steps.values())


def _forward(decision: Decision) -> bool:
    state = decision.state
    over: set[str] = set()
    for step in decision.plan.steps:
        progress = state.steps.get(step.name)
        if progress is None or not progress.over:
            if progress is None and not over.issuperset(step.after):
                continue
            _push(decision, step)
            if state.failure is not None:
                return False
            if not state.steps[step.name].over:
                continue
        over.add(step.name)
    return len(over) == len(decision.plan.steps)


def _push(decision: Decision, step: StepPlan) -> None:
    state = decision.state
    progress = state.steps.get(step.name)
    if progress is None and step.remedies and not state.steps[step.remedies].unusual:
        decision.emit(e.Skipped(step.name))
    elif progress is None and step.prepares:
        decision.queue(Ref(step.name, Op.PREPARE, 0, state.generation))
    elif progress is not None and progress.phase is not Phase.ACTING:
        return
    elif step.wait is not None:
        waits.attend(decision, step, step.wait)
    elif not step.acts:
        decision.emit(e.Passed(step.name))
    elif progress is None:
        decision.queue(Ref(step.name, Op.DO, 0, state.generation))
    elif not (progress.halted and progress.live):
        stop = min(progress.count, progress.begun + step.concurrency - progress.live)
        for item in range(progress.begun, stop):
            decision.queue(Ref(step.name, Op.DO, item, state.generation))


def _status(decision: Decision, finished: bool) -> Status:
    state = decision.state
    undoing = state.failure is not None
    if finished:
        return Status.COMPENSATED if undoing else Status.COMPLETED
    parked = stray = False
    for job in state.jobs.values():
        if job.ref.op is Op.LATE:
            continue
        if job.mode is Mode.PARKED:
            parked, stray = True, stray or job.stray
        elif undoing:
            return Status.COMPENSATING
        elif not (job.mode is Mode.WAIT or job.polling or job.held):
            return Status.PENDING if state.status is Status.PENDING else Status.RUNNING
    if not parked:
        return Status.COMPENSATING if undoing else Status.WAITING
    return Status.COMPENSATION_FAILED if undoing and not stray else Status.FAILED
