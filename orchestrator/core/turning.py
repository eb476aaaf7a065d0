"""Turning a saga round: withdrawing its work, undoing its steps, and perhaps starting over."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from msgspec.structs import replace

from orchestrator.core import children, jobs, ledger
from orchestrator.core import events as e
from orchestrator.core.decision import Decision
from orchestrator.core.ledger import Need
from orchestrator.core.plan import StepPlan
from orchestrator.core.retry import Retry
from orchestrator.core.values import Failure, Op, Ref

# Sagas that collided must not start over in step with one another.
_RESTART = Retry(backoff=timedelta(seconds=0.05), max_backoff=timedelta(seconds=2))


def interrupt(decision: Decision, cause: Failure) -> None:
    """Turn the saga round for a reason outside its steps, if its pivot allows that."""
    state = decision.state
    if state.committed or decision.all_done:
        decision.emit(e.TooLate(cause))
    elif state.failure is not None or not _pivot_may_stand(decision, cause):
        decision.turn(cause, recalled=cause.restart)
    elif state.interruption is None:
        decision.emit(e.Interrupted(cause))


def _pivot_may_stand(decision: Decision, cause: Failure) -> bool:
    """Once it has been withdrawn, if that is safe."""
    if decision.plan.pivot is None:
        return False
    state, ref = decision.state, Ref(decision.plan.pivot.name, generation=decision.state.generation)
    if (job := state.jobs.get(ref.id)) is not None and not job.may_act:
        jobs.withdraw(decision, job, cause)
    record = state.record(ref)
    return ref.id in state.jobs or record.in_doubt or record.took_effect


def backward(decision: Decision) -> bool:
    """Queue the undos whose turn has come. Returns whether all is undone."""
    state, plan = decision.state, decision.plan
    assert state.failure is not None
    for job in list(state.jobs.values()):
        if job.ref.op in (Op.PREPARE, Op.DO):
            jobs.withdraw(decision, job, state.failure)
    if decision.lost_cause:
        _recall_undo_only_steps(decision)
        children.close_leftovers(decision)
    acting = {name for name, progress in state.steps.items() if progress.open}
    undoing = Counter(
        job.ref.step
        for job in state.jobs.values()
        if job.ref.op is Op.UNDO and not ledger.is_watch(state, job.ref)
    )
    undoing.update(hold.job.step for hold in state.holds if hold.blocks)
    owed = _owed(decision, undoing)
    busy = acting.union(undoing, owed)
    for name, actions in owed.items():
        step = plan.by_name[name]
        known = name not in acting and acting.isdisjoint(plan.descendants[name])
        # A pause is not sent to a child that has completed, so it must not begin its undos.
        held = state.halted or (state.paused and step.child)
        if known and not held and busy.isdisjoint(plan.undo_waits_for[name]):
            for action in actions[: max(step.concurrency - undoing[name], 0)]:
                begin_undo(decision, action)
    return not busy


def begin_undo(decision: Decision, ref: Ref) -> None:
    step, action = decision.plan.by_name[ref.step], decision.state.record(ref)
    # An undo that does not answer gets one look, so it lets a request that is on its way land.
    waits = action.in_doubt and not (step.undo_answers or step.undoes_remotely)
    decision.queue(ref.undo(), action.at + step.settle if waits else 0.0)
    if step.child:
        children.undo(decision, ref.undo())


def _owed(decision: Decision, undoing: Counter[str]) -> dict[str, list[Ref]]:
    """By step, the next actions whose undos have not begun, last item first."""
    state, plan = decision.state, decision.plan
    owed: dict[str, list[Ref]] = {name: [] for name in state.steps}
    for action in ledger.actions(state):
        ref = action.ref
        unbegun = ref.generation == state.generation and ref.undo().id not in state.jobs
        if unbegun and ledger.undo_needs(plan, state, action) is Need.UNDO:
            owed[ref.step].append(ref)
    for name, refs in owed.items():
        step = plan.by_name[name]
        refs += islice(_unlisted(decision, step), max(step.concurrency - undoing[name], 1))
        refs.sort(key=lambda ref: -ref.item)
    return {name: refs for name, refs in owed.items() if refs}


def _unlisted(decision: Decision, step: StepPlan) -> Iterator[Ref]:
    """Those among them that have no entry in the ledger."""
    state, progress = decision.state, decision.state.steps[step.name]
    # An undo-only step closes the books on a saga, which one that starts over has not done yet.
    if step.undo is None or not (step.acts or decision.lost_cause):
        return
    if step.wait and step.wait.signal and not (progress.signals or progress.written_off):
        return  # it went on with its fallback, so nothing came that could be given back
    first = progress.begun if progress.undone_from is None else progress.undone_from
    for item in reversed(range(first)):
        if item in progress.written_off and not step.undo_refused:
            continue
        ref = Ref(step.name, Op.DO, item, state.generation)
        listed = ref.id in state.ledger
        if not listed and ledger.undo_needs(decision.plan, state, state.record(ref)) is Need.UNDO:
            yield ref


def _recall_undo_only_steps(decision: Decision) -> None:
    """Those that an earlier try came to, unless this one has skipped them."""
    state = decision.state
    for name in state.passed_before:
        step, progress = decision.plan.by_name.get(name), state.steps.get(name)
        missed = progress is None or not (progress.begun or progress.over)
        if step is not None and not step.acts and missed:
            decision.emit(e.Passed(name))


def start_over(decision: Decision) -> None:
    """Begin the next generation, unless something in doubt could still take effect under it."""
    state = decision.state
    assert state.failure is not None
    if ledger.may_hear_late(state):
        decision.turn(replace(state.failure, restart=False))
        return
    rewind(decision)
    pause = _RESTART.pause(state.generation + 1, seed=state.id)
    decision.emit(e.StartedOver(decision.now + pause))


def rewind(decision: Decision) -> None:
    state = decision.state
    reached = [step for step in decision.plan.steps if step.name in state.steps]
    # A signal that no undo has dealt with is still true, and its sender will not repeat it.
    waits = tuple(s.name for s in reached if s.wait and not (s.undo or s.wait.personal))
    passed = (s.name for s in reached if s.undo and not s.acts and state.steps[s.name].begun)
    decision.emit(e.Rewound(waits, tuple(dict.fromkeys((*state.passed_before, *passed)))))
