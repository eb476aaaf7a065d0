"""What a job's final outcome means for its saga, late successes included."""

from orchestrator.core import events as e
from orchestrator.core import outcomes as o
from orchestrator.core.decision import Decision
from orchestrator.core.effects import AskForLocks, Keep, item_name, result_name
from orchestrator.core.plan import Kind
from orchestrator.core.state import Effect, Failure, Job, Mode, Op, Ref, Verdict

_VERDICTS = {True: Verdict.FOUND, False: Verdict.NOTHING, None: Verdict.SILENT}


def prepare(decision: Decision, ref: Ref, planned: o.Planned) -> None:
    if decision.state.failure is not None:
        decision.emit(e.Withdrawn(ref, Effect.NONE))
        return
    decision.emit(e.Succeeded(ref))
    if planned.skip:
        decision.emit(e.Skipped(ref.step))
        return
    count = 1 if planned.items is None else len(planned.items)
    decision.emit(e.Prepared(ref.step, count, planned.locks))
    for index, item in enumerate(planned.items or ()):
        decision.effects.append(Keep(item_name(Ref(ref.step, Op.DO, index, ref.generation)), item))
    if planned.locks:
        wait = decision.plan.by_name[ref.step].waits_for_locks
        decision.effects.append(AskForLocks(ref.step, planned.locks, wait))


def succeed(decision: Decision, ref: Ref, done: o.Done) -> None:
    job = decision.state.jobs.get(ref.id)
    if ref.op is Op.UNDO:
        if job is not None:
            _undone(decision, job, done.found)
    elif job is None or overruled(decision, job):
        _succeed_late(decision, ref, done.value)
    else:
        decision.emit(e.Succeeded(ref))
        _keep(decision, ref, done.value)


def succeed_without_result(decision: Decision, ref: Ref, error: Failure) -> None:
    """The effect happened, so it is treated as one in doubt: undone blind, or shown to a person."""
    job = decision.state.jobs.get(ref.id)
    if job is None or overruled(decision, job):
        _succeed_late(decision, ref, None)
    else:
        decision.emit(e.AttemptFailed(ref, error, doubt=True))
        fail(decision, ref, error, Effect.DOUBT)


def fail(decision: Decision, ref: Ref, error: Failure, effect: Effect) -> None:
    step = decision.plan.by_name[ref.step]
    unknown_pivot = step.kind is Kind.PIVOT and effect is Effect.DOUBT
    if ref.op is Op.UNDO or step.kind is Kind.RETRIABLE or unknown_pivot:
        decision.emit(e.Parked(ref, error, sealed=not step.external))
    else:
        decision.emit(e.Failed(ref, error, effect))
        decision.turn(decision.state.interruption or error)


def find_absent(decision: Decision, job: Job) -> None:
    if job.mode is Mode.CHECK and not job.second_look:
        _look_again(decision, job.ref)
    else:
        error = job.error or Failure("abandoned", "no attempt committed", job.ref.step)
        fail(decision, job.ref, error, Effect.NONE)


def overruled(decision: Decision, job: Job) -> bool:
    """Whether this is a pivot that succeeded after its saga had begun to compensate."""
    is_pivot = decision.plan.by_name[job.ref.step].kind is Kind.PIVOT
    return is_pivot and job.ref.op is Op.DO and decision.state.failure is not None


def _keep(decision: Decision, ref: Ref, value: str | None) -> None:
    if value is not None:
        decision.effects.append(Keep(result_name(ref), value))


def _look_again(decision: Decision, ref: Ref) -> None:
    # A request that timed out may still be on its way to the other service.
    decision.emit(e.FoundNothing(ref, decision.now + decision.plan.by_name[ref.step].settle))


def _undone(decision: Decision, job: Job, found: bool | None) -> None:
    ref = job.ref
    in_doubt = decision.state.steps[ref.step].unit(ref.item).effect is Effect.DOUBT
    if found is False and in_doubt and not job.second_look:
        _look_again(decision, ref)
        return
    decision.emit(e.Succeeded(ref, _VERDICTS[found] if job.blind else None))
    _catch_up(decision, ref)


def _succeed_late(decision: Decision, ref: Ref, value: str | None) -> None:
    if decision.state.steps[ref.step].unit(ref.item).effect is Effect.APPLIED:
        return
    decision.emit(e.SucceededLate(ref))
    _keep(decision, ref, value)
    if decision.plan.by_name[ref.step].kind is Kind.PIVOT:
        _ask_a_person(decision, ref, "the pivot succeeded after it had been settled as not done")
    else:
        _catch_up(decision, ref)


def _catch_up(decision: Decision, ref: Ref) -> None:
    """Deal with an action that is now known to have succeeded, though its undo ran blind."""
    unit = decision.state.steps[ref.step].unit(ref.item)
    if unit.effect is not Effect.APPLIED or unit.verdict in (None, Verdict.FOUND):
        return
    earlier = Ref(ref.step, Op.UNDO, ref.item, ref.generation, unit.round)
    if (job := decision.state.jobs.get(earlier.id)) is not None:
        if job.holder is not None or job.attempts:
            return  # its second look may yet find the effect, and ends up here again
        decision.emit(e.Succeeded(earlier))
    again = Ref(ref.step, Op.UNDO, ref.item, ref.generation, unit.round + 1)
    if unit.verdict is Verdict.NOTHING:
        decision.queue(again)
    else:
        _ask_a_person(
            decision,
            again,
            "the action succeeded after its undo had run, and the undo did not return whether it "
            "found anything to reverse",
        )


def _ask_a_person(decision: Decision, ref: Ref, why: str) -> None:
    decision.queue(ref)
    decision.emit(e.Parked(ref, Failure("late_success", why, ref.step)))
