"""Calling the methods of a saga class, and encoding what they return."""

from datetime import timedelta
from itertools import islice
from typing import Any

from orchestrator.authoring import registry
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.names import checked_name
from orchestrator.core import outcomes as o
from orchestrator.core.state import Op, bounded
from orchestrator.errors import InvalidInput, Rejected
from orchestrator.execution.attempt import Attempt
from orchestrator.execution.failures import UnstorableResult
from orchestrator.store import ids

MAX_ITEMS = 100_000
MAX_LOCKS = 1000


def act(attempt: Attempt) -> o.Done:
    """Run the action, its undo or a late signal's handler."""
    saga, code = attempt.definition.saga(attempt), attempt.code
    if attempt.job.ref.op is Op.UNDO:
        assert code.undo is not None
        found = code.undo(saga, *attempt.arguments())
        says = attempt.step.policy.external and attempt.policy.external and isinstance(found, bool)
        return o.Done(found=found if says else None)
    if attempt.job.ref.op is Op.LATE:
        assert code.late is not None
        code.late(saga, *attempt.arguments())
        return o.Done()
    assert code.step.action is not None
    try:
        return _result(attempt, code.step.action(saga, *attempt.arguments()))
    except (KeyboardInterrupt, SystemExit) as error:
        attempt.exit = error
        raise


def check(attempt: Attempt) -> o.Done | o.Absent:
    """Ask whether a pivot in doubt happened."""
    code = attempt.code
    assert code.check is not None
    try:
        answer = code.check(attempt.definition.saga(attempt))
    except Rejected:
        return o.Absent()
    if code.result.admits_none and isinstance(answer, bool):
        return o.Done() if answer else o.Absent()
    if answer is None and code.result.admits_none:
        raise TypeError(
            f"{attempt.step.name!r} itself may return None, so None from its check says nothing. "
            "Return True or False."
        )
    return o.Absent() if answer is None else _result(attempt, answer)


def judge(attempt: Attempt) -> o.Done | o.Unmet:
    """Ask whether the signals that a wait has collected are enough."""
    until = attempt.code.step.options["until"]
    return o.Done() if until(attempt.definition.saga(attempt), *attempt.arguments()) else o.Unmet()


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
    if "when" in given and not given["when"](saga):
        return o.Planned(skip=True)
    items, locks = None, []
    if "for_each" in given:
        listed = _at_most(MAX_ITEMS, given["for_each"](saga), "too_many_items", "for_each")
        items = tuple(_dump(attempt.code.item, item, "An item") for item in listed)
    if "locks" in given:
        named = given["locks"].resources(saga)
        named = [named] if isinstance(named, str) else named
        locks = _at_most(MAX_LOCKS, named, "too_many_locks", "Locks")
    keys = {name: limit.key(saga) for name, limit in attempt.code.limits.items() if limit.key}
    try:
        limit_keys = {name: checked_name(str(k), what="A limit's key") for name, k in keys.items()}
    except InvalidInput as error:
        raise Rejected("invalid_limit_key", str(error)) from None
    try:
        resources = {checked_name(name, what="A lock's name") for name in locks}
    except InvalidInput as error:
        raise Rejected("invalid_lock", str(error)) from None
    until = _moment(attempt, given["lasts"](saga)) if callable(given.get("lasts")) else None
    return o.Planned(
        items=items, locks=tuple(sorted(resources)), until=until, limit_keys=limit_keys
    )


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


def _result(attempt: Attempt, value: Any) -> o.Done:
    if value is None and attempt.code.result.admits_none:
        return o.Done()
    return o.Done(_dump(attempt.code.result, value, f"The result of {attempt.step.name!r}"))


def _dump(codec: Codec, value: Any, what: str) -> str:
    try:
        return codec.dump(value, what=what)
    except Exception as error:
        raise UnstorableResult(error) from None
