"""The kinds of step that plans are made of, and the options that can be added to them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import get_args

from prove.specs import CALLS, EFFECTIVE, REMOTE, Look, Medium, Place, Spec, Step

PLACES: tuple[Place, ...] = get_args(Place)
_LOCAL: tuple[Medium, ...] = ("database", "external")


def child(place: Place, *steps: Step) -> Step:
    names = "xyz"
    inner = (
        replace(step, name=names[n], after=tuple(names[:n][-1:])) for n, step in enumerate(steps)
    )
    return Step("child", place, undo="child" if place == "before" else None, child=Spec((*inner,)))


def basic(place: Place) -> list[Step]:
    """A step behind the barrier, and one that can be in doubt."""
    return [Step(medium, place, undo=medium if place == "before" else None) for medium in _LOCAL]


def core(place: Place) -> list[Step]:
    """One step for each way in which a saga can learn an outcome."""
    before = place == "before"
    steps = [
        *basic(place),
        Step("callback", place, undo="external" if before else None),
        Step("remote", place, undo="remote" if before else None),
        child(place, basic("before" if before else "pivot")[1]),
    ]
    if place == "pivot":
        return [*steps, Step("external", place, check=True)]
    return [*steps, Step("signal", place, timeout="fixed")]


def full(place: Place) -> list[Step]:
    steps = [*core(place), *_effective(place), *children(place)]
    return list(dict.fromkeys(steps if place == "pivot" else [*steps, *_waits(place)]))


def _effective(place: Place) -> Iterator[Step]:
    media: tuple[Medium, ...] = ("database", "external", "callback", "remote", "relay")
    for medium in media:
        yield (step := Step(medium, place))
        if place == "pivot" and medium in CALLS:
            yield replace(step, check=True)
        if place != "before":
            continue
        yield replace(step, undo="database")
        if medium in REMOTE:
            yield replace(step, undo=medium)
        if medium in CALLS:
            for look, answers in product(get_args(Look), (True, False)):
                yield replace(step, undo="external", look=look, undo_answers=answers)
        else:
            yield replace(step, undo="external", undo_answers=False)
    if place == "before":
        yield from (Step("nothing", undo=medium, undo_answers=False) for medium in _LOCAL)


def _waits(place: Place) -> Iterator[Step]:
    wait = Step("signal", place, timeout="fixed")
    yield Step("timer", place, timeout="fixed")
    yield replace(wait, timeout=None)
    yield replace(wait, timeout="computed")
    yield replace(wait, fallback="value")
    yield replace(wait, fallback="skip")
    yield replace(wait, until=True)
    yield replace(wait, question=True)
    for medium in _LOCAL:
        yield replace(wait, late=medium)
        if place == "before":
            yield replace(wait, undo=medium, undo_answers=False)


def children(place: Place) -> list[Step]:
    inner: Place = "before" if place == "before" else "pivot"
    database, external = basic(inner)
    bodies = [
        [database],
        [replace(external, medium="callback")],
        [child(inner, external)],
        [replace(database, locks="wait")],
    ]
    if place != "pivot":
        undo_only = Step("nothing", undo="database")
        bodies += [[Step("external")], [Step("signal")], [undo_only, Step("database")]]
    return [child(place, *body) for body in bodies]


def step_options(step: Step) -> Iterator[Step]:
    """The step with each further option that it can take."""
    yield replace(step, conditional=True)
    if step.medium not in (*EFFECTIVE, "child"):
        return
    if step.place != "pivot":
        for concurrency, partial in product((1, 2), (False, True)):
            yield replace(step, items=2, concurrency=concurrency, partial=partial)
    if step.undo:
        yield replace(step, undo_first=True)
    if step.medium == "child":
        return
    yield replace(step, attempts=2)
    yield replace(step, gated=True)
    yield replace(step, locks="wait")
    yield replace(step, locks="try")
    if step.medium == "external":
        yield replace(step, poll=True)
    if step.undo and step.medium not in REMOTE:
        yield replace(step, on_refusal=True)


def saga_options(spec: Spec) -> Iterator[Spec]:
    """The plan with each option that bears on all of it."""
    yield replace(spec, restarts=1)
    yield replace(spec, deadline=True, extensions=True)
    yield replace(spec, pauses=True)
    if any(step.place == "after" for step in spec.steps):
        yield replace(spec, refusal_code="late_success")
    if any(step.medium == "database" for step in spec.steps):
        yield replace(spec, announces=True)
    if any(step.timeout for step in spec.steps):
        yield replace(spec, upgrades=True)
        for step in spec.steps:
            if (
                step.place == "after"
                and step.medium in EFFECTIVE
                and step.name not in spec.remedied
            ):
                yield replace(spec, upgrades=True, drops=step.name)
