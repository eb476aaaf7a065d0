"""Random plans that keep the core's rules."""

from dataclasses import replace

from orchestrator.core.plan import Kind, Plan, Policy, StepPlan, Wait
from orchestrator.core.retry import Retry
from orchestrator.core.rules import broken_rules


def random_plans(rng):
    """A saga named "root" and the children that it may start, by name."""
    plans = {"plain": _plan(rng, "plain", pivot=False), "final": _plan(rng, "final", pivot=True)}
    plans["root"] = _plan(rng, "root", pivot=rng.random() < 0.6, children=True)
    return plans


def _plan(rng, name, *, pivot, children=False):
    steps = []
    for _ in range(rng.randint(0 if pivot else 1, 5 if children else 2)):
        steps.append(_step(rng, steps, Kind.COMPENSABLE, _some(rng, steps), children))
    if pivot:
        point = _step(rng, steps, Kind.PIVOT, [step.name for step in steps], children)
        steps.append(point)
        tail = []
        for _ in range(rng.randint(0, 3)):
            step = _step(rng, steps, Kind.RETRIABLE, [point.name, *_some(rng, tail)], children)
            if len(step.after) > 1 and rng.random() < 0.4:
                step = replace(step, remedies=step.after[-1])
            steps.append(step)
            tail.append(step)
    plan = Plan(
        name=name,
        version=1,
        steps=tuple(steps),
        deadline=rng.choice([None, None, 20.0, 200.0]),
        restarts=rng.randint(0, 2),
    )
    assert not list(broken_rules(plan))
    return plan


def _some(rng, steps):
    return [step.name for step in steps if rng.random() < 0.6]


def _policy(rng, **medium):
    return Policy(
        retry=Retry(attempts=rng.randint(1, 3)), key_window=rng.choice([35.0, 1e6]), **medium
    )


def _step(rng, earlier, kind, after, children):
    media = [{"db": "db"}, {"external": True}, {"external": True, "remote": "far"}]
    (medium,) = rng.choices(media, weights=[2, 3 if kind is Kind.COMPENSABLE else 6, 2])
    local = {"db": "db"} if "remote" in medium else medium
    undoable = kind is Kind.COMPENSABLE and rng.random() < 0.85
    step = StepPlan(
        name=f"s{len(earlier)}",
        kind=kind,
        after=tuple(after),
        policy=_policy(rng, **medium),
        undo=_policy(rng, **medium) if undoable else None,
        conditional=rng.random() < 0.2,
        takes_locks=rng.random() < 0.1,
        settle=5.0,
    )
    form = rng.random()
    if form < 0.12 and children:
        name = {Kind.COMPENSABLE: "plain", Kind.PIVOT: "final"}.get(kind, "final")
        undo = Policy() if kind is Kind.COMPENSABLE else None
        fans_out = kind is not Kind.PIVOT and rng.random() < 0.3
        return replace(step, policy=_policy(rng), undo=undo, child=name, fans_out=fans_out)
    if kind is Kind.PIVOT:
        checked = step.policy.remote or (step.policy.external and rng.random() < 0.5)
        return replace(step, check=Retry(attempts=2) if checked else None)
    undo = _policy(rng, **local) if undoable else None
    if form < 0.27:
        signal = rng.choice([None, "go", "go", "other"])
        wait = Wait(
            signal=signal,
            timeout=rng.choice([3.0, 60.0]),
            collects=bool(signal) and rng.random() < 0.3,
            falls_back=bool(signal) and rng.random() < 0.4,
            fallback=rng.choice([None, "1"]),
        )
        late = _policy(rng, **local) if rng.random() < 0.5 else None
        return replace(
            step, policy=_policy(rng), undo=undo, wait=wait, late=late, takes_locks=False
        )
    if form < 0.35 and undoable:
        return replace(step, policy=_policy(rng), undo=undo, acts=False)
    if form < 0.6:
        partial = rng.random() < 0.4
        return replace(step, fans_out=True, concurrency=rng.randint(1, 3), partial=partial)
    return replace(
        step,
        undo_refused=undoable and "remote" not in medium and rng.random() < 0.15,
        undo_after=() if undoable and rng.random() < 0.1 else None,
        poll=(2.0, 7.0) if rng.random() < 0.15 else None,
    )
