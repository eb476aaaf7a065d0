"""After any change: queue whatever can now run, forward or backward, and settle the status."""

from orchestrator.core import events as e
from orchestrator.core.decision import Decision
from orchestrator.core.effects import FreeLocks
from orchestrator.core.endings import overruled
from orchestrator.core.plan import Kind, StepPlan
from orchestrator.core.state import (
    ENDED,
    Effect,
    Failure,
    Job,
    Mode,
    Op,
    Phase,
    Progress,
    Ref,
    Status,
)

_DEADLINE = Failure("deadline", "the saga did not finish before its deadline")
_HALTED = Failure("late_success", "held back because the pivot succeeded after all")


def advance(decision: Decision) -> None:
    state = decision.state
    if state.deadline is not None and state.deadline <= decision.now and not _all_over(decision):
        interrupt(decision, _DEADLINE)
    if state.interruption is not None:
        interrupt(decision, state.interruption)
    finished = _forward(decision) if state.failure is None else _backward(decision)
    status = _status(decision, finished)
    if status in ENDED and state.asked_for_locks:
        decision.emit(e.LocksFreed())
        decision.effects.append(FreeLocks())
    if status is not state.status:
        decision.emit(e.StatusChanged(status))


def interrupt(decision: Decision, cause: Failure) -> None:
    """Turn the saga round for a reason outside its steps, if its pivot allows that."""
    state, pivot = decision.state, decision.plan.pivot
    if state.failure is not None:
        return
    if decision.past_pivot or state.status is Status.COMPLETED:
        decision.emit(e.TooLate(cause))
        return
    job = pivot and state.jobs.get(Ref(pivot.name, generation=state.generation).id)
    if job and job.idle and not job.doubt:
        _withdraw(decision, job)
    if not (job and job.ref.id in state.jobs):
        decision.turn(cause)
    elif state.interruption is None:
        decision.emit(e.Interrupted(cause))


def _all_over(decision: Decision) -> bool:
    steps = decision.state.steps
    return len(steps) == len(decision.plan.steps) and all(step.over for step in steps.values())


def _forward(decision: Decision) -> bool:
    steps = decision.state.steps
    over: set[str] = set()
    for step in decision.plan.steps:
        progress = steps.get(step.name)
        if progress is None or not progress.over:
            if not over.issuperset(step.after):
                continue
            _push(decision, step, progress)
            if not steps[step.name].over:
                continue
        over.add(step.name)
    return len(over) == len(decision.plan.steps)


def _push(decision: Decision, step: StepPlan, progress: Progress | None) -> None:
    generation = decision.state.generation
    if progress is None and step.prepares:
        decision.queue(Ref(step.name, Op.PREPARE, 0, generation))
    elif progress is not None and progress.phase is not Phase.ACTING:
        return
    elif not step.acts:
        decision.emit(e.Passed(step.name))
    elif progress is None:
        decision.queue(Ref(step.name, Op.DO, 0, generation))
    else:
        stop = min(progress.count, progress.begun + step.concurrency - progress.live)
        for item in range(progress.begun, stop):
            decision.queue(Ref(step.name, Op.DO, item, generation))


def _backward(decision: Decision) -> bool:
    state = decision.state
    halted = any(overruled(decision, job) for job in state.jobs.values())
    for job in [job for job in state.jobs.values() if job.idle]:
        if job.ref.op is not Op.UNDO:
            _withdraw(decision, job)
        elif halted and job.mode is Mode.RUN:
            decision.emit(e.Parked(job.ref, _HALTED))
    if halted:
        return False
    acting = {job.ref.step for job in state.jobs.values() if job.ref.op is not Op.UNDO}
    clear: set[str] = set()
    for step in reversed(decision.plan.steps):
        if step.name in acting or not clear.issuperset(decision.plan.dependents[step.name]):
            continue
        if step.name in state.steps:
            _queue_undos(decision, step)
            if state.steps[step.name].live:
                continue
        clear.add(step.name)
    return len(clear) == len(decision.plan.steps)


def _withdraw(decision: Decision, job: Job) -> None:
    ref = job.ref
    if job.mode is Mode.SETTLE:
        return
    if ref.op is Op.DO and job.executions and not decision.plan.by_name[ref.step].external:
        # An attempt may have committed unheard, or may still commit. Only its record can tell.
        decision.emit(e.Rescheduled(ref, decision.now, Mode.SETTLE))
    else:
        decision.emit(e.Withdrawn(ref, Effect.DOUBT if job.doubt else Effect.NONE))


def _queue_undos(decision: Decision, step: StepPlan) -> None:
    if step.undo is None or step.kind is not Kind.COMPENSABLE:
        return
    progress = decision.state.steps[step.name]
    room = step.concurrency - progress.live
    top = progress.begun if progress.undone_from is None else progress.undone_from
    for item in reversed(range(top)):
        if room <= 0:
            break
        if progress.unit(item).effect in (Effect.APPLIED, Effect.DOUBT):
            decision.queue(Ref(step.name, Op.UNDO, item, decision.state.generation))
            room -= 1


def _status(decision: Decision, finished: bool) -> Status:
    state = decision.state
    undoing = state.failure is not None
    if finished:
        return Status.COMPENSATED if undoing else Status.COMPLETED
    jobs = state.jobs.values()
    if not jobs or any(job.mode is not Mode.PARKED for job in jobs):
        if undoing:
            return Status.COMPENSATING
        if not jobs:
            return Status.WAITING
        return Status.PENDING if state.status is Status.PENDING else Status.RUNNING
    if undoing and not any(overruled(decision, job) for job in jobs):
        return Status.COMPENSATION_FAILED
    return Status.FAILED
