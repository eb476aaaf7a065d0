"""Moving a waiting saga to a newer version."""

from collections.abc import Iterator

from orchestrator.core import events as e
from orchestrator.core import holds, ledger
from orchestrator.core.decision import Decision
from orchestrator.core.plan import Plan, StepPlan
from orchestrator.core.records import Evidence, HoldKind, Response
from orchestrator.core.state import Mode, Phase, State
from orchestrator.core.triggers import Upgrade
from orchestrator.core.values import Op


def upgrade(decision: Decision, move: Upgrade) -> None:
    state, target = decision.state, decision.plan
    if reasons := list(obstacles(target, state, move)):
        raise ValueError(reasons)
    decision.emit(e.Intervened(f"upgrade to v{target.version}", move.reason, move.actor))
    names = kept_names(target, state, move)
    for job in [job for job in state.jobs.values() if job.ref.step not in names]:
        decision.emit(e.Withdrawn(job.ref))
    for hold in state.holds:
        holds.close(decision, hold)  # it opens again under its step's new name
    passed = tuple(move.renamed.get(name, name) for name in state.passed_before)
    decision.emit(e.Upgraded(target.version, names, passed))
    for job in list(state.jobs.values()):
        decision.emit(e.Waiting(job.ref, job.until))
    for name in move.skipped:
        if name not in state.steps:
            decision.emit(e.Skipped(name))


def kept_names(target: Plan, state: State, move: Upgrade) -> dict[str, str]:
    """The new name of each step that any try has reached and that the target still has."""
    reached = (name for n in range(state.generation + 1) for name in state.steps_of(n))
    names = {old: move.renamed.get(old, old) for old in reached}
    return {old: new for old, new in names.items() if new in target.by_name}


def obstacles(target: Plan, state: State, move: Upgrade) -> Iterator[str]:
    """Why the move would break a guarantee."""
    source = move.source
    waiting = (
        job.mode is Mode.WAIT and job.ref.op is Op.DO and source.by_name[job.ref.step].wait
        for job in state.jobs.values()
    )
    locking = any(progress.phase is Phase.LOCKING for progress in state.steps.values())
    held = state.halted or any(hold.kind is not HoldKind.UNCONFIRMED for hold in state.holds)
    if not state.jobs or state.failure or held or locking or not all(waiting):
        yield "only a saga that waits for nothing but signals and timers can be moved"
        return
    if state.parent is not None and bool(source.pivot) != bool(target.pivot):
        yield "its parent relies on whether it has a pivot"
    for signal in sorted(source.waits.keys() - target.waits.keys()):
        yield f"the signal {signal!r} may still come, and no step of v{target.version} waits for it"
    for name in sorted(move.renamed.keys() - source.by_name.keys()):
        yield f"renamed= names {name!r}, which is no step of v{source.version}"
    names = kept_names(target, state, move)
    if len(set(names.values())) < len(names):
        yield "two of its steps would get the same name"
    # A step that ran under another's idempotency keys would be taken as done already.
    spent = {*state.dropped, *(step.stored_as or old for old, step in state.steps.items())}
    for name in sorted(spent & (target.by_name.keys() - names.values())):
        yield f"a new step would reuse the keys of {name!r}, which has run; give it another name"
    for old, progress in state.steps.items():
        if old in names and _nature(source.by_name[old]) != _nature(target.by_name[names[old]]):
            if progress.phase is not Phase.SKIPPED or source.by_name[old] is source.pivot:
                yield f"{old!r} has begun, and {names[old]!r} is another kind of step"
        elif (
            names.get(old, old) != old
            and old in target.by_name
            and _is_unsure(state, source.by_name[old])
        ):
            yield f"{old!r} may yet report a success, which another step of that name would get"
        elif old in names and _is_left_failed(target, state, old, names[old]):
            yield f"{old!r} has failed, and v{target.version} does not make up for that"
        elif old not in names and _matters(source, source.by_name[old], state):
            yield f"{old!r} has run and is missing in v{target.version}; map it with renamed="
    reached = {new: state.steps[old] for old, new in names.items() if old in state.steps}
    over = {new for new, progress in reached.items() if progress.over}.union(move.skipped)
    for new in (*reached, *move.skipped):
        # A step skipped ahead of its dependencies would let its own dependents run too early.
        for name in sorted(set(target.by_name[new].after) - over):
            yield f"{new!r} is reached before its dependency {name!r}; list that in skipped="
    if target.pivot and target.pivot.name in over and not state.committed:
        yield f"it would be past the pivot {target.pivot.name!r} without having run it"


def _nature(step: StepPlan) -> object:
    wait = step.wait and (step.wait.signal, step.wait.collects)
    undo = step.undo and step.undo.medium
    return step.kind, step.policy.medium, undo, step.acts, step.fans_out, wait, step.child


def _matters(source: Plan, step: StepPlan, state: State) -> bool:
    progress = state.steps[step.name]
    undoable = step.undo is not None and progress.phase is not Phase.SKIPPED and progress.over
    collecting = bool(progress.signals) and not progress.over
    at_stake = collecting or _is_unsure(state, step) or (undoable and not state.committed)
    return step is source.pivot or at_stake


def _is_left_failed(target: Plan, state: State, old: str, new: str) -> bool:
    failures = ledger.failures(state, old, state.generation)
    tolerated = target.by_name[new].partial or new in target.remedied
    return not tolerated and any(action.word is not Response.DECLINE for action in failures)


def _is_unsure(state: State, step: StepPlan) -> bool:
    """Whether a call of it, which its service has not confirmed, could yet report a success."""
    listed = (action for action in ledger.actions(state) if action.ref.step == step.name)
    unconfirmed = (*listed, *ledger.failures(state, step.name, state.generation))
    if step.policy.calls:
        return not all(action.took_effect for action in unconfirmed)
    return any(action.evidence is Evidence.PERHAPS for action in unconfirmed)
