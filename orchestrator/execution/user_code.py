"""Calling the methods of a saga class, and encoding what they return."""

from datetime import timedelta
from itertools import islice
from typing import Any

from orchestrator.authoring import registry
from orchestrator.authoring.codec import Codec, dump_untyped
from orchestrator.authoring.evaluating import evaluate, limit_keys
from orchestrator.authoring.later import Callback, Command, Later
from orchestrator.authoring.names import checked_name
from orchestrator.core import outcomes as o
from orchestrator.core.values import Op, bounded
from orchestrator.errors import DefinitionError, GiveUp, InvalidInput, Rejected
from orchestrator.execution.attempt import Attempt
from orchestrator.messaging import publishing
from orchestrator.running.failures import UnstorableResult
from orchestrator.store import ids

MAX_ITEMS = 100_000
MAX_LOCKS = 1000


def act(attempt: Attempt) -> o.Done:
    """Run the action, its undo or a late signal's handler."""
    if not attempt.policy.batch:
        return _done(attempt, _invoke(attempt))
    if isinstance(answer := act_on_all([attempt])[0], Rejected):
        raise answer
    return answer


def act_on_all(attempts: list[Attempt]) -> list[o.Done | Rejected]:
    """Run a batch method."""
    if not attempts:
        return []
    first = attempts[0]
    method, cls = first.code.method(first.job.ref.op), first.definition.saga
    assert method is not None
    # A tuple, since sorting the sagas in place would give each another's answer.
    answers = first.invoke(method, cls, tuple(cls(attempt) for attempt in attempts))
    if answers is None and not (first.is_action and first.code.has_result):
        answers = [None] * len(attempts)
    if not isinstance(answers, list | tuple) or len(answers) != len(attempts):
        raise DefinitionError(
            f"{first.method} is a batch step, so it returns a list with a result or a Rejected "
            "for each of its sagas, in their order."
        )
    for answer in answers:
        if isinstance(answer, BaseException) and not isinstance(answer, Rejected):
            raise answer
    return [
        answer if isinstance(answer, Rejected) else _done(attempt, answer)
        for attempt, answer in zip(attempts, answers, strict=True)
    ]


def call(attempt: Attempt) -> o.Done | o.AwaitCallback:
    """`act` for an external job."""
    value = _invoke(attempt)
    if isinstance(value, Callback) and attempt.job.ref.op is Op.DO:
        return o.AwaitCallback(value.within.total_seconds())
    return _done(attempt, value)


def command(attempt: Attempt) -> o.Send:
    """Work out what a remote participant is to do."""
    value = _invoke(attempt)
    if not isinstance(value, Command):
        raise Rejected("invalid_command", f"{attempt.method} is remote, so it returns a Command.")
    try:
        return o.Send(value.name, dump_untyped(value.data, what=f"The data of {value.name!r}"))
    except InvalidInput as error:
        raise Rejected("invalid_command", str(error)) from None


def _invoke(attempt: Attempt) -> Any:
    method = attempt.code.method(attempt.job.ref.op)
    assert method is not None
    try:
        return attempt.invoke(method, attempt.definition.saga(attempt), *attempt.arguments())
    except (KeyboardInterrupt, SystemExit) as error:
        attempt.exit = error
        raise


def _done(attempt: Attempt, value: Any) -> o.Done:
    op = attempt.job.ref.op
    if isinstance(value, Later):
        raise TypeError(
            f"{attempt.method} returned a {type(value).__name__}. A Command needs remote=, and a "
            "Callback the action of an external=True step."
        )
    if attempt.is_action:
        return o.Done(_stored(attempt, value), None, publishing.held(attempt))
    says = op is Op.UNDO and attempt.step.policy.external and attempt.policy.external
    return o.Done(None, value if says and isinstance(value, bool) else None)


def check(attempt: Attempt) -> o.Done | o.Absent:
    """Ask whether a pivot in doubt happened."""
    code = attempt.code
    assert code.check is not None
    try:
        answer = attempt.invoke(code.check, attempt.definition.saga(attempt))
    except Rejected as refusal:
        # It may be the look-up that was refused, and taking that for a no would guess the pivot.
        raise GiveUp(refusal.code, refusal.message) from refusal
    if code.result.admits_none and isinstance(answer, bool):
        return _done(attempt, None) if answer else o.Absent()
    if answer is None and code.result.admits_none:
        raise TypeError(
            f"{attempt.step.name!r} itself may return None, so None from its check says nothing. "
            "Return True or False."
        )
    return o.Absent() if answer is None else _done(attempt, answer)


def judge(attempt: Attempt) -> o.Done | o.Unmet:
    """Ask whether the signals that a wait has collected are enough."""
    until = attempt.code.step.options["until"]
    enough = evaluate("until", until, attempt.definition.saga(attempt), *attempt.arguments())
    return o.Done() if enough else o.Unmet()


def spawn(attempt: Attempt) -> o.Spawn:
    """Work out a child saga's input."""
    step = attempt.code.step
    assert step.action is not None
    child = registry.definition_of(step.options["child"]).require_sound()
    value = step.action(attempt.definition.saga(attempt), *attempt.arguments())
    return o.Spawn(str(ids.new_id()), _dump(child.input, value, f"The input of {child.plan.name}"))


def prepare(attempt: Attempt) -> o.Planned:
    """Evaluate the step's options that are functions of the saga."""
    saga, given = attempt.definition.saga(attempt), attempt.code.step.options
    if "when" in given and not evaluate("when", given["when"], saga):
        return o.Planned(skip=True)
    items, locks = None, []
    if "for_each" in given:
        if isinstance(each := given["for_each"](saga), str | bytes):
            raise DefinitionError("for_each= gave one string, and not a list of items.")
        listed = _at_most(MAX_ITEMS, each, "too_many_items", "for_each")
        items = tuple(_dump(attempt.code.item, item, "An item") for item in listed)
    if "locks" in given:
        named = given["locks"].resources(saga)
        named = [named] if isinstance(named, str) else named
        locks = _at_most(MAX_LOCKS, named, "too_many_locks", "Locks")
    keys = limit_keys(attempt.code.limits, saga)
    try:
        resources = {checked_name(name, what="A lock's name") for name in locks}
    except InvalidInput as error:
        raise Rejected("invalid_lock", str(error)) from None
    until = _moment(attempt, given["lasts"](saga)) if callable(given.get("lasts")) else None
    return o.Planned(items=items, locks=tuple(sorted(resources)), until=until, limit_keys=keys)


def _moment(attempt: Attempt, when: object) -> float:
    if isinstance(when, timedelta):
        return bounded(attempt.saga.now() + when.total_seconds())
    if (moment := attempt.saga.moment(when)) is None:
        raise Rejected("invalid_timeout", f"{when!r} is no timedelta or time-zone-aware datetime.")
    return moment


def _at_most(limit: int, values: Any, code: str, source: str) -> list[Any]:
    listed = list(islice(values, limit + 1))
    if len(listed) > limit:
        raise Rejected(code, f"{source} gave more than {limit:,}. Split the work into more sagas.")
    return listed


def _stored(attempt: Attempt, value: Any) -> str | None:
    if value is None and attempt.code.result.admits_none:
        return None
    return _dump(attempt.code.result, value, f"The result of {attempt.step.name!r}")


def _dump(codec: Codec, value: Any, what: str) -> str:
    try:
        return codec.dump(value, what=what)
    except Exception as error:
        raise UnstorableResult(error) from None
