"""What a saga needs a person for, and checking their answer before it is sent."""

from dataclasses import dataclass

from orchestrator.api import definitions
from orchestrator.authoring import registry
from orchestrator.core import holds, interventions, ledger
from orchestrator.core.plan import Kind, StepPlan
from orchestrator.core.records import Evidence, HoldKind, Response
from orchestrator.core.records import Hold as StoredHold
from orchestrator.core.state import State
from orchestrator.core.values import Failure, Op, Ref
from orchestrator.errors import InvalidInput, WrongStatus
from orchestrator.store.sagas import Saga

_HOLDS_TOLD = 5


@dataclass(frozen=True, kw_only=True)
class Hold:
    """One reason why a saga needs a person. `answers` are what they may do about it now."""

    number: int
    kind: HoldKind
    step: str
    item: int
    method: str  # the action's or undo's name, as `resolve` takes it
    error: Failure
    answers: tuple[Response, ...]
    way_out: str  # what it means and what to do, in words
    idempotency_key: str
    job: Ref


def of(saga: Saga, state: State) -> list[Hold]:
    return [shown(saga, state, hold) for hold in state.holds]


def shown(saga: Saga, state: State, hold: StoredHold) -> Hold:
    """It takes no definition, so a saga whose class has gone can still be read."""
    return Hold(
        number=hold.number,
        kind=hold.kind,
        step=hold.job.step,
        item=hold.job.item,
        method=name_of(saga, hold.job),
        error=hold.error,
        answers=holds.answers(state, hold, saga.now()),
        way_out=way_out(saga, state, hold),
        idempotency_key=state.key(hold.job),
        job=hold.job,
    )


def to_retry(saga: Saga, state: State, *, seen: State) -> tuple[int, ...]:
    """The numbers of the holds that a retry answers. Raises if it would change nothing."""
    definitions.refuse_retired(saga, state)
    retryable = interventions.retryable(state, saga.now())
    # Whether a remedy is still wanted is a judgement, which takes knowing that it is held back.
    for hold in (hold for hold in retryable if hold.kind is HoldKind.HELD_BACK):
        if hold.job.step not in seen.questioned:
            raise WrongStatus(
                f"{_title(saga)}: since this run was read, the remedy {hold.job.step!r} has been "
                "held back, because its step succeeded after all. Retry again if it is wanted."
            )
    if retryable or interventions.backing_off(state, saga.now()):
        return tuple(hold.number for hold in retryable)
    if state.holds:
        advice = way_out(saga, state, state.holds[0])
        raise WrongStatus(f"{_title(saga)}: a retry does not apply. {advice}")
    raise WrongStatus(
        f"{_title(saga)} is {state.status}. Only a saga that is failed or compensation_failed, or "
        "that waits to try a step again, can be retried."
    )


def named(saga: Saga, state: State, method: str, item: int) -> StoredHold | None:
    """Only by its own name: "authorize is done" must never be taken for "its undo is done"."""
    found = (h for h in _resolvable(state) if (name_of(saga, h.job), h.job.item) == (method, item))
    return next(found, None)


def find(saga: Saga, state: State, method: str, item: int) -> StoredHold:
    definitions.refuse_retired(saga, state)
    if (hold := named(saga, state, method, item)) is None:
        others = _resolvable(state)
        waiting = ", ".join(_described(saga, hold.job) for hold in others[:_HOLDS_TOLD])
        more = " and more" if len(others) > _HOLDS_TOLD else ""
        raise WrongStatus(
            f"{_title(saga)} is {state.status}, and {method!r} is not "
            f"waiting for a person. Waiting: {waiting or 'nothing'}{more}."
        )
    return hold


def still_open(saga: Saga, state: State, job: Ref, number: int) -> StoredHold:
    if hold := next((h for h in state.holds if (h.job, h.number) == (job, number)), None):
        return hold
    raise WrongStatus(
        f"{_title(saga)}: the hold on {_described(saga, job)} has been answered, or something new "
        "is known about it. Look at the saga again."
    )


def _resolvable(state: State) -> list[StoredHold]:
    return [hold for hold in state.holds if hold.job.op in (Op.DO, Op.UNDO)]


def stored_result(
    saga: Saga, state: State, hold: StoredHold, done: bool, result: object
) -> str | None:
    """Raises unless the hold may be answered in this way."""
    ref, word = hold.job, interventions.response(state, hold, done, saga.now())
    if word is None or (result is not None and word is Response.DISMISS):
        error = InvalidInput if holds.answers(state, hold, saga.now()) else WrongStatus
        raise error(f"{_title(saga)}: {way_out(saga, state, hold)}")
    code = definitions.started_on(saga).code[ref.step]
    if word is Response.DONE and ref.op is Op.DO and "child" not in code.step.options:
        if result is None and not code.result.admits_none:
            raise InvalidInput(
                f"To settle {ref.step!r} as done, give what it would have returned: --result JSON, "
                "or result= in Python."
            )
        return code.result.dump(result, what=f"The result of {ref.step!r}")
    if result is not None and word is not Response.DECLINE:
        raise InvalidInput("Only an action that is settled as done takes a result.")
    return None


def way_out(saga: Saga, state: State, hold: StoredHold) -> str:
    """What the hold means, and what a person is to do about it."""
    name, answers = repr(name_of(saga, hold.job)), holds.answers(state, hold, saga.now())
    step = _step(saga, hold.job)
    if hold.kind is HoldKind.CHILD:
        return f"Something in the child saga of {name} succeeded late. Deal with it there."
    if not answers and hold.kind is HoldKind.LATE_SUCCESS:
        return f"An attempt at {name} is still running. Look again when it has ended."
    if not answers:
        return f"{name} waits until a late success in this saga or its family has been dealt with."
    match hold.kind:
        case HoldKind.LATE_SUCCESS if Response.DONE in answers:
            return (
                f"{step.name!r} succeeded, and its undo may have come too early. Look at the "
                f"other service, and then resolve {name}: as done if the effect has been "
                "reversed, or as not done to run it again under a new key."
            )
        case HoldKind.LATE_SUCCESS:
            return (
                f"{name} is not in doubt: {hold.error.message}. {_repair(state, hold, step)}, "
                f"and then dismiss it, or resolve {name} as done, with no result."
            )
        case HoldKind.HELD_BACK:
            rest = " Declining the last held item drops those that it has not come to."
            return (
                f"Retry if the remedy {name} is still wanted. If not, decline it."
                f"{rest * step.fans_out}"
            )
        case HoldKind.LATE_SIGNAL:
            again = ", or fix its handler and retry" * (Response.RETRY in answers)
            return f"Deal with the signal by hand and dismiss it{again}."
        case HoldKind.UNCONFIRMED:
            again = ", or resolve it as not done to run the undo again"
            return (
                f"Look for the key {state.key(hold.job.action)} at the other service. Put right "
                f"what still stands and dismiss it{again * (Response.NOT_DONE in answers)}."
            )
    key = f" Its idempotency key is {state.key(hold.job)}."
    return _unstick(hold, name, answers) + key * (hold.kind is HoldKind.IN_DOUBT and not step.child)


def _unstick(hold: StoredHold, name: str, answers: tuple[Response, ...]) -> str:
    how = "mark it as done" if hold.job.op is Op.UNDO else "settle it as done"
    if Response.DONE not in answers:
        return "Fix the cause and retry."
    if Response.NOT_DONE not in answers:
        return f"{name} has happened, but its result could not be stored. Give it one: {how}."
    if Response.RETRY not in answers:
        why = "the other service may no longer remember its key"
        why = why if hold.retry_by is not None else "another child would have keys of its own"
        return (
            f"{name} is in doubt, and {why}, so a retry could do it twice. Look there, and then "
            f"{how} or not done."
        )
    if hold.kind is HoldKind.IN_DOUBT:
        return f"It may have happened. Retry, or find out and {how} or not done."
    return f"Fix the cause and retry, or do it by hand and {how}."


def _repair(state: State, hold: StoredHold, step: StepPlan) -> str:
    keys = ledger.undo_keys(state, hold.job) if hold.job.op is Op.DO else []
    if any(map(ledger.is_done, keys)):
        return "Its undo has run, so make sure that nothing of it still stands"
    if step.undo and hold.job.op is Op.DO and state.record(hold.job).word is Response.DONE:
        return "If it has happened twice, reverse one by hand and leave the other to its undo"
    if state.record(hold.job).word is Response.DONE or hold.job.op is not Op.DO:
        return "Make sure that it stands exactly once"
    if step.name in state.questioned:
        return f"Make sure that only one of it and {step.remedies!r} stands"
    if step.undo and hold.evidence is Evidence.UNSTORED:
        return (
            "Do not reverse it: it is undone if the saga is. It has no result and so counts as "
            "failed. Put right what is done without it"
        )
    if step.kind is Kind.PIVOT or step.child or hold.evidence is not Evidence.CONFIRMED:
        return "Reverse it by hand if need be"
    if step.kind is Kind.COMPENSABLE:
        return (
            "Do not reverse it: it now counts, and is undone if the saga is. Put right what was "
            "done without it"
        )
    return (
        "It now counts, so a remedy that has not been reached will not run for it. If one has "
        "run, make sure that only one of the two stands"
    )


def name_of(saga: Saga, ref: Ref) -> str:
    """A job's method. An undo that several steps share is told apart as in "book.cancel"."""
    if (definition := registry.runnable().get(saga.shape)) is None:
        return f"undo of {ref.step}" if ref.op is Op.UNDO else ref.step
    codes = definition.code
    if ref.op is not Op.UNDO or not (undo := codes[ref.step].step.undo_name):
        return ref.step
    shared = sum(code.step.undo_name == undo for code in codes.values()) > 1
    return f"{ref.step}.{undo}" if shared else undo


def _described(saga: Saga, ref: Ref) -> str:
    method = name_of(saga, ref)
    what = f"{method!r} (the undo of {ref.step!r})" if ref.op is Op.UNDO else repr(method)
    return f"{what} for item {ref.item}" if _step(saga, ref).fans_out else what


def _step(saga: Saga, ref: Ref) -> StepPlan:
    """Without the definition, nothing is claimed that depends on the step's kind."""
    definition = registry.runnable().get(saga.shape)
    unknown = StepPlan(name=ref.step, kind=Kind.RETRIABLE, fans_out=ref.item > 0)
    return definition.plan.by_name.get(ref.step, unknown) if definition else unknown


def _title(saga: Saga) -> str:
    return f"{saga.name} {saga.key!r}"
