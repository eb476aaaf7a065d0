"""From a saga's declared steps to the plan that the core runs."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from orchestrator.authoring import hints
from orchestrator.authoring.options import names_medium
from orchestrator.authoring.ordering import named_in, needed_by, ordered_steps
from orchestrator.authoring.steps import Step
from orchestrator.authoring.values import Limit
from orchestrator.conf import options
from orchestrator.core.plan import Guard, Kind, Policy, StepPlan, Wait
from orchestrator.core.retry import Retry
from orchestrator.core.values import bounded

DEFAULT_TIMEOUT = timedelta(seconds=30)
DEFAULT_KEY_WINDOW = timedelta(hours=24)  # Stripe's
DEFAULT_CONCURRENCY = 64
# Giving up on an undo or a retriable step calls a person, so they try for about 40 minutes.
PERSISTENT = Retry(attempts=20)
# The saga's own locks are taken by a first step with no action. No user step can have this name.
LOCKS_STEP = "locks"


def declared_steps(saga: Any) -> list[Step[Any]]:
    steps = ordered_steps(saga)
    if saga.locks is None or not steps:
        return steps
    queue = steps[0].options.get("queue", "")
    gate: Step[None] = Step(Kind.COMPENSABLE, None, {"locks": saga.locks, "queue": queue})
    gate.__set_name__(saga, LOCKS_STEP)
    # Undo-only steps at the top go first, so that they also run for a saga refused its locks.
    lead = next((i for i, s in enumerate(steps) if "undo" not in s.options), len(steps))
    return [*steps[:lead], gate, *steps[lead:]]


def plan_steps(saga: Any, steps: list[Step[Any]], fallbacks: dict[str, str]) -> Iterator[StepPlan]:
    seen: set[str] = set()
    tips: list[str] = []  # depending on these is depending on every step so far
    from_pivot: set[str] = set()
    locked: set[str] = set()
    before = needed_by(saga)
    for step in steps:
        after = named_in(step, "after")
        after += [other.name for other in steps if step.name in before.get(other.name, ())]
        # What cannot be met is reported by `unmet_demands`.
        if "after" not in step.options or not seen.issuperset(after):
            after = tips
        if LOCKS_STEP in seen and locked.isdisjoint(after):
            after = [*after, LOCKS_STEP]
        kind = step.kind or _kind_by_place(step, past_pivot=not from_pivot.isdisjoint(after))
        yield _plan_step(saga, step, kind, tuple(dict.fromkeys(after)), fallbacks.get(step.name))
        seen.add(step.name)
        tips = [name for name in tips if name not in after] + [step.name]
        if kind is Kind.PIVOT or not from_pivot.isdisjoint(after):
            from_pivot.add(step.name)
        if LOCKS_STEP in seen:
            locked.add(step.name)


def limits_of(saga: Any, step: Step[Any]) -> dict[str, Limit]:
    """Those of the action and of the undo, by name."""
    name = f"{saga.name}.{step.name}"
    return named_limits(name, step.options) | named_limits(f"{name}.undo", step.undo_options)


def named_limits(prefix: str, given: dict[str, Any]) -> dict[str, Limit]:
    limits = enumerate(given.get("limits", ()))
    return {f"limit:{limit.name or f'{prefix}.{place}'}": limit for place, limit in limits}


def _kind_by_place(step: Step[Any], *, past_pivot: bool) -> Kind:
    if past_pivot:
        return Kind.RETRIABLE
    has_pivot = _in_child(step, lambda inner: inner.kind is Kind.PIVOT)
    return Kind.PIVOT if has_pivot else Kind.COMPENSABLE


def _in_child(step: Step[Any], matches: Callable[[Step[Any]], bool]) -> bool:
    """Whether it starts a child that has such a step, at any depth."""
    inner = declared_steps(step.options["child"]) if "child" in step.options else []
    return any(matches(other) or _in_child(other, matches) for other in inner)


def _plan_step(
    saga: Any, step: Step[Any], kind: Kind, after: tuple[str, ...], fallback: str | None
) -> StepPlan:
    given, undoing, name = step.options, step.undo_options, f"{saga.name}.{step.name}"
    retry = PERSISTENT if kind is Kind.RETRIABLE else Retry()
    shared: dict[str, Any] = {
        option: given[option] for option in ("queue", "timeout") if option in given
    }
    acts = step.action is not None
    policy = _policy(given if acts else shared, retry, guards_of(name, given) if acts else ())
    undo = None
    if step.undo_name:
        # An undo calls the same service as its action, unless it says that it does not.
        elsewhere = names_medium(undoing) and _medium(undoing) != _medium(given)
        inherited = shared if elsewhere else {**given, "retry": PERSISTENT, "batch": False}
        kept = {option: value for option, value in inherited.items() if option not in undoing}
        guards = guards_of(name, kept) + guards_of(f"{name}.undo", undoing)
        undo = _policy(inherited | undoing, PERSISTENT, guards)
    elif "child" in given and kind is Kind.COMPENSABLE:
        undo = Policy(queue=policy.queue)
    poll = given.get("poll")
    checked = step.check_name or policy.remote
    looks = undo is not None and undo.calls
    answers = looks and hints.returns_bool(getattr(saga, step.undo_name or "", None))
    return StepPlan(
        name=step.name,
        kind=kind,
        after=after,
        policy=policy,
        undo=undo,
        undo_after=tuple(other.name for other in undoing["after"]) if "after" in undoing else None,
        undo_refused=undoing.get("on_refusal", False),
        undo_answers=answers,
        late=_policy(shared | step.late_options, PERSISTENT, ()) if step.late_name else None,
        acts=acts or "lasts" in given,
        conditional="when" in given,
        fans_out="for_each" in given,
        concurrency=given.get("concurrency") or _default_concurrency(step),
        partial=given.get("partial", False),
        takes_locks="locks" in given,
        waits_for_locks="locks" not in given or given["locks"].wait,
        check=step.check_retry or PERSISTENT if checked else None,
        settle=given.get("settle", options().settle).total_seconds(),
        poll=(poll.every.total_seconds(), bounded(poll.within.total_seconds())) if poll else None,
        wait=_wait(given, fallback) if "lasts" in given else None,
        child=given["child"].name if "child" in given else None,
        remedies=given["remedies"].name if "remedies" in given else None,
    )


def _medium(given: dict[str, Any]) -> object:
    return given.get("db"), given.get("external", False), given.get("remote")


def _default_concurrency(step: Step[Any]) -> int:
    # A completed child has passed its locks up, so only this keeps its undo from its siblings'.
    return 1 if _in_child(step, lambda inner: "locks" in inner.options) else DEFAULT_CONCURRENCY


def _policy(given: dict[str, Any], retry: Retry, guards: tuple[Guard, ...]) -> Policy:
    return Policy(
        db=given.get("db"),
        external=given.get("external", False) or "remote" in given,
        remote=given.get("remote"),
        queue=given.get("queue", ""),
        retry=given.get("retry", retry),
        timeout=given.get("timeout", DEFAULT_TIMEOUT).total_seconds(),
        key_window=given.get("key_window", DEFAULT_KEY_WINDOW).total_seconds(),
        guards=guards,
        batch=given.get("batch", False),
    )


def guards_of(prefix: str, given: dict[str, Any]) -> tuple[Guard, ...]:
    guards = [
        Guard(name=name, rule=limit.rule, keyed=limit.key is not None)
        for name, limit in named_limits(prefix, given).items()
    ]
    if breaker := given.get("breaker"):
        guards.append(Guard(name=f"breaker:{breaker.name}", rule=breaker.rule))
    return tuple(guards)


def _wait(given: dict[str, Any], fallback: str | None) -> Wait:
    lasts = given["lasts"]
    return Wait(
        signal=given["signal"],
        timeout=bounded(lasts.total_seconds()) if isinstance(lasts, timedelta) else None,
        computed=callable(lasts),
        collects=given["until"] is not None,
        personal="permission" in given,
        refusals=given.get("refusals", ()),
        falls_back="fallback" in given,
        fallback=fallback,
    )
