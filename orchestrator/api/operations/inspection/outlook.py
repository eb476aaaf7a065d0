"""What happens next to a saga, and when, in words."""

from collections.abc import Iterator, Sized
from dataclasses import replace

from orchestrator.api import holds
from orchestrator.api.operations.inspection.prospects import Next, Prospects, timed
from orchestrator.api.operations.inspection.relations import Children, Locks
from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.core.records import Hold, HoldKind
from orchestrator.core.state import Phase
from orchestrator.core.values import ENDED, Op, Status
from orchestrator.models import Notice
from orchestrator.observability import advice, wording

__all__ = ["Next", "of"]

_SHOWN = 20
_ENDINGS = {
    Status.COMPLETED: "Nothing more: it has completed.",
    Status.COMPENSATED: "Nothing more: it did not go through, and has been undone.",
}


def of(seen: Snapshot, locks: Locks, children: Children) -> list[Next]:
    found = list(_general(seen))
    if seen.is_flow:
        found += _flow(seen)
    else:
        found += [*_holds(seen), *_jobs(seen, children), *_locks(seen, locks), *_deadline(seen)]
    if seen.state.status in ENDED and not found:
        return [_ending(seen)]
    found.sort(key=lambda each: not each.alarm)
    if len(found) > _SHOWN:
        found[_SHOWN:] = [Next("more", f"And {len(found) - _SHOWN:,} more.")]
    return found


def _general(seen: Snapshot) -> Iterator[Next]:
    state = seen.state
    if seen.definition is None and (state.status not in ENDED or state.jobs or state.holds):
        fix = advice.stranded(seen.saga.name, seen.saga.version, seen.saga.shape)
        text = f"Only a worker that can run {seen.plan} can go on with it. {fix}"
        yield Next("missing_version", text, alarm=True)
    if Notice.objects.using(seen.database).filter(saga_id=seen.saga.id).exists():
        yield Next("notice", "A signal or request is in its inbox. The next sweep applies it.")
    if state.halted_by_parent:
        text = "It is halted: no action or undo begins until a late success in its family has been"
        yield Next("halted", f"{text} dealt with.", alarm=True)
    if state.paused:
        text = "It is paused: no attempt begins until it is resumed. Timers and deadlines run on."
        yield Next("paused", text)
    if state.interruption is not None:
        text = f"It is undone if its pivot turns out not to have happened ({state.interruption})."
        yield Next("interrupted", text)
    if state.failure is not None and state.failure.restart:
        yield Next("restart", "It starts over once its steps have been undone.")


def _holds(seen: Snapshot) -> Iterator[Next]:
    """The items of a step that are held for the same kind of reason are told once."""
    alike: dict[tuple[str, Op, HoldKind], list[Hold]] = {}
    for hold in sorted(seen.state.holds, key=lambda hold: hold.urgency):
        alike.setdefault((hold.job.step, hold.job.op, hold.kind), []).append(hold)
    for (step, _, _), (first, *others) in alike.items():
        way_out = holds.way_out(seen.saga, seen.state, first)
        text = f"{seen.subject(first.job)} needs a person. {way_out}{_likewise(others)}"
        yield Next("parked", text, step=step, alarm=True)


def _likewise(others: Sized) -> str:
    return f" The same goes for {len(others):,} more." if others else ""


def _jobs(seen: Snapshot, children: Children) -> Iterator[Next]:
    """The items of a step that are in the same position are told once."""
    prospects = Prospects(seen, children)
    alike: dict[tuple[str, Op, str], list[Next]] = {}
    for job in seen.state.jobs.values():
        told = prospects.of(job)
        alike.setdefault((job.ref.step, job.ref.op, told.kind), []).append(told)
    for (step, _, _), (first, *others) in alike.items():
        yield replace(first, step=step, text=first.text + _likewise(others))


def _locks(seen: Snapshot, locks: Locks) -> Iterator[Next]:
    for step, progress in seen.state.steps.items():
        if progress.phase is not Phase.LOCKING or seen.state.failure is not None:
            continue
        awaited = [lock for lock in locks.shown if lock.step == step]
        if blocked := next((lock for lock in awaited if lock.until), None):
            assert blocked.until is not None
            holder = f"{blocked.until.name} {blocked.until.key}"
            text = (
                f"{step} waits for the lock on {blocked.resource}, until {holder} has ended. "
                f"That saga is {wording.status(blocked.until.status)}."
            )
            yield Next("lock", text, step=step, other=blocked.until)
        else:
            yield Next("lock", f"{step} waits for its turn at its locks.", step=step)


def _deadline(seen: Snapshot) -> Iterator[Next]:
    state, pivot = seen.state, seen.plan.pivot
    if state.overdue:
        text = "Its deadline has passed, but so has its pivot, so it can only go on."
        yield Next("overdue", text, alarm=True)
    if state.deadline is not None and seen.definition is not None:
        progress = pivot and state.steps.get(pivot.name)
        fate = "counts as stuck" if progress and progress.over else "is undone"
        unless = "passed its pivot" if pivot and fate == "is undone" else "completed"
        text = f"Unless it has {unless} by its deadline, it {fate}."
        yield timed(seen, Next("deadline", text), "deadline", state.deadline)


def _flow(seen: Snapshot) -> Iterator[Next]:
    state, tracking = seen.state, seen.plan.tracking
    if tracking is None or state.status in ENDED:
        return
    endings = tracking.compensated if state.status is Status.COMPENSATING else tracking.completed
    missing = (" and ".join(sorted(ending.difference(state.seen))) for ending in endings)
    ends = "ends as undone" if state.failure else "completes"
    yield Next("events", f"It {ends} with {', or with '.join(missing)}.")
    if state.overdue:
        text = "Its next event is late. Look for a dead letter, or a subscriber with no worker."
        yield Next("overdue", text, alarm=True)
    elif state.deadline is not None:
        text = "If no event comes, it counts as stuck"
        if tracking.timeout_event and not (state.failure or tracking.pivot & set(state.seen)):
            text += f" and publishes {tracking.timeout_event[0]}"
        yield timed(seen, Next("deadline", f"{text}."), "times out", state.deadline)


def _ending(seen: Snapshot) -> Next:
    if seen.state.status is Status.COMPLETED and seen.state.parent is not None:
        return Next("ended", "Nothing more, unless its parent is undone: it has completed.")
    return Next("ended", _ENDINGS[seen.state.status])
