"""Why a saga needs a person. Like its jobs, that follows from the plan and the ledger."""

from collections.abc import Iterator

from msgspec.structs import replace

from orchestrator.core import events as e
from orchestrator.core import ledger
from orchestrator.core.decision import Decision
from orchestrator.core.ledger import Need
from orchestrator.core.records import Hold, HoldKind, Record, Response
from orchestrator.core.state import Phase, State
from orchestrator.core.values import Failure, Op, Ref

_RETRY, _DONE, _NOT_DONE = Response.RETRY, Response.DONE, Response.NOT_DONE
_DISMISS = Response.DISMISS
_ALWAYS = (HoldKind.HELD_BACK, HoldKind.CHILD)  # these do not come from the ledger

_LATE = Failure("late_success", "it succeeded after the saga had gone on without it")
_REFUSED_LATE = Failure("late_refusal", "it was refused after a person had given it as done")
_MISSED = Failure(
    "late_success",
    "the action has succeeded, and its undo's answer does not show whether it reversed that",
)
_HELD_BACK = Failure("held_back", "the step that it would make up for succeeded after all")
_IN_CHILD = Failure("late_success", "something in its child saga succeeded late")
_UNCONFIRMED = Failure("unconfirmed", "nothing shows whether the action stands or has been undone")
_UNKNOWN = Failure("in_doubt", "it was withdrawn, and may have had its effect")


def answers(state: State, hold: Hold, now: float) -> tuple[Response, ...]:
    """What a person may do about the hold now. A contradiction comes before what it may change."""
    if hold.kind is HoldKind.HELD_BACK:
        waits = any(other.kind is HoldKind.LATE_SUCCESS for other in state.holds)
    elif hold.halts:
        # Nobody can tell what stands while another attempt at the undo is running.
        waits = (job := ledger.undo_job(state, hold.job.action)) is not None and not job.idle
    else:
        waits = hold.blocks and state.halted
    expired = hold.retry_by is not None and now > hold.retry_by
    return () if waits else tuple(x for x in hold.answers if not (expired and x is _RETRY))


def update(decision: Decision, subjects: list[Ref]) -> None:
    """A hold whose grounds have changed is closed, so that an answer to it does nothing."""
    state = decision.state
    wanted = dict.fromkeys(_wanted(decision, subjects), True)
    if state.holds and (subjects or state.halts):
        reviewed, items = set(subjects), {ref.item for ref in subjects}
        for hold in state.holds:
            derived = hold.kind in _ALWAYS or (
                hold.job.item in items and hold.job.subject in reviewed
            )
            if derived and not wanted.pop(replace(hold, number=0), False):
                close(decision, hold)
    for hold in wanted:
        decision.emit(e.HoldOpened(replace(hold, number=state.events + 1)))


def close(decision: Decision, hold: Hold) -> None:
    decision.emit(e.HoldClosed(hold.job, hold.number))


def _wanted(decision: Decision, subjects: list[Ref]) -> Iterator[Hold]:
    plan, state = decision.plan, decision.state
    held_back = [ref for name in state.questioned for ref in unfinished(state, name)]
    for ref in held_back:
        yield _hold(decision, HoldKind.HELD_BACK, ref, _HELD_BACK, _RETRY, Response.DECLINE)
    for ref in state.halted_by.values():
        yield Hold(HoldKind.CHILD, ref, replace(_IN_CHILD, step=ref.step))
    for ref in subjects:
        record = state.record(ref)
        keys = ledger.undo_keys(state, ref) if ref.op is Op.DO else []
        for late in (x for x in (record, *keys) if ledger.is_contradicted(plan, state, x)):
            error = _LATE if late.took_effect or plan.by_name[ref.step].child else _REFUSED_LATE
            yield _hold(decision, HoldKind.LATE_SUCCESS, late.ref, error, _DISMISS)
        if ledger.is_contradicted(plan, state, record) or ref in held_back:
            continue
        if ref.op is Op.DO:
            yield from _about(decision, record)
        elif record.error and _is_stuck(state, record):
            yield _stuck(decision, record)


def _is_stuck(state: State, record: Record) -> bool:
    """For a preparation or a late signal that has failed."""
    ref = record.ref
    preparing = state.progress(ref).phase is Phase.PREPARING and not ledger.is_undoing(state, ref)
    return (ref.op is Op.LATE or preparing) and not (record.word or ref.id in state.jobs)


def _about(decision: Decision, action: Record) -> Iterator[Hold]:
    plan, state = decision.plan, decision.state
    need = ledger.action_needs(plan, state, action)
    if need is Need.STUCK:
        yield _stuck(decision, action)
    elif need is Need.UNCONFIRMED:
        yield _hold(decision, HoldKind.UNCONFIRMED, action.ref, _UNCONFIRMED, _DISMISS)
    keys = ledger.undo_keys(state, action.ref)
    if not keys or keys[-1].late or ledger.undo_job(state, action.ref):
        return
    need, last = ledger.undo_needs(plan, state, action), keys[-1]
    if need is Need.STUCK:
        yield _stuck(decision, last)
    elif need is Need.UNCONFIRMED:
        yield _hold(decision, HoldKind.UNCONFIRMED, last.ref, _UNCONFIRMED, _DISMISS, _NOT_DONE)
    elif need is Need.MISSED:
        yield _hold(decision, HoldKind.LATE_SUCCESS, last.ref, _MISSED, _DONE, _NOT_DONE)


def _stuck(decision: Decision, record: Record) -> Hold:
    ref, step = record.ref, decision.plan.by_name[record.ref.step]
    policy, may_stand = step.policies[ref.op], record.in_doubt or record.took_effect
    kind = HoldKind.IN_DOUBT if may_stand else HoldKind.FAILED
    allowed: tuple[Response, ...] = (_RETRY, _DONE, _NOT_DONE)
    if ref.op is Op.PREPARE:
        allowed = (_RETRY,)
    elif ref.op is Op.LATE:
        kind, allowed = HoldKind.LATE_SIGNAL, (_RETRY, _DISMISS) if step.late else (_DISMISS,)
    elif record.took_effect:
        allowed = (_RETRY, _DONE)
    elif step.child and may_stand:
        allowed = (_DONE, _NOT_DONE)  # another child would have keys of its own
    # An action with a check is not sent again once its key has expired, but checked.
    expires = may_stand and policy.calls and not (step.is_checked and ref.op is Op.DO)
    retry_by = record.key_used_at + policy.key_window - policy.timeout if expires else None
    hold = _hold(decision, kind, ref, record.error or _UNKNOWN, *allowed)
    return replace(hold, retry_by=retry_by)


def _hold(decision: Decision, kind: HoldKind, ref: Ref, error: Failure, *allowed: Response) -> Hold:
    about_action = ref.op in (Op.DO, Op.UNDO) and kind is not HoldKind.HELD_BACK
    evidence = decision.state.record(ref.action).evidence if about_action else None
    return Hold(kind, ref, error if error.step else decision.locate(ref, error), allowed, evidence)


def unfinished(state: State, remedy: str) -> list[Ref]:
    """Its open items that nobody has declined or, if it has none and is not over, its next."""
    progress = state.steps.get(remedy)
    if progress is None or progress.over:
        return []
    refs = [job.ref for job in state.jobs.values()] + [x.ref for x in state.ledger.values()]
    own = {ref for ref in refs if (ref.step, ref.op) == (remedy, Op.DO) and state.is_open(ref)}
    found = sorted((ref for ref in own if not state.record(ref).word), key=lambda ref: ref.item)
    if found or progress.phase is Phase.DECLINED or progress.begun == progress.count:
        return found
    return [Ref(remedy, Op.DO, progress.begun, state.generation)]
