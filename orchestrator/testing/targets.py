"""The method that a test names. One that could never be struck is a mistake in the test."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from orchestrator.authoring import registry, subscribers
from orchestrator.authoring.definition import Definition
from orchestrator.authoring.steps import Step
from orchestrator.core.values import Op

#: A step, an undo, a check or an event's handler, as in `PlaceOrder.capture`.
Target = Any
Method = Callable[..., Any]


def to_strike(target: Target, item: int | None) -> Method:
    method = _method(target)
    has_items = [fans_out for known, fans_out in _attempted() if known is method]
    if not has_items:
        raise TypeError(
            f"{_name(method)} is no step, undo, check, handler or @failed method of a class that "
            "has a name, so no fault could strike it. For a participant, name the saga's step."
        )
    if item is not None and not any(has_items):
        raise TypeError(f"{_name(method)} has no for_each, so it has no item {item}.")
    return method


def to_answer(target: Target) -> Method:
    method = _method(target)
    for definition in registry.definitions():
        for step in definition.plan.steps:
            for op, policy in ((Op.DO, step.policy), (Op.UNDO, step.undo)):
                if policy and policy.remote and definition.code[step.name].method(op) is method:
                    return method
    raise TypeError(f"{_name(method)} is no remote step or undo, so it sends nothing to answer.")


def to_excuse(unreached: Collection[Target]) -> list[object]:
    """Steps and subscribers as they are, and anything else as its method."""
    if not unreached:
        return []
    subscribed = subscribers.known().values()
    known = [method for method, _ in _attempted()]
    known += [route.on_refusal for each in subscribed for route in each.routes.values()]
    excused: list[object] = []
    for target in [unreached] if isinstance(unreached, str) else unreached:
        refuse_name(target)
        method = getattr(target, "method", getattr(target, "__func__", target))
        if isinstance(target, Step) or any(target is each.cls for each in subscribed):
            excused.append(target)
        elif method is not None and method in known:
            excused.append(method)
        else:
            raise TypeError(
                "unreached= takes steps, undos, checks, handlers, their @refused or @failed "
                f"methods, and subscribers. {target!r} is none of these."
            )
    return excused


def describe(method: Method, item: int | None) -> str:
    """Says so if only an old version has it, since `start` would then pass it by."""
    name = _name(method) if item is None else f"{_name(method)}[{item}]"
    versions = {found.plan.name: found.plan.version for found in registry.definitions()}
    owners = [d for d in registry.definitions() if any(m is method for m, _ in _attempted_in(d))]
    if not owners or any(d.plan.version == versions[d.plan.name] for d in owners):
        return name
    old = owners[-1]
    return (
        f"{name}, which is in {old.plan}. start() begins v{versions[old.plan.name]}; "
        f"sagas.start({old.saga.__name__}, ...) begins v{old.plan.version}."
    )


def refuse_name(target: Target) -> None:
    if not isinstance(target, str):
        return
    name = target.rpartition(".")[2]
    classes = [found.saga for found in registry.definitions()]
    classes += [found.cls for found in subscribers.known().values()]
    meant = [f"{cls.__name__}.{name}" for cls in classes if hasattr(cls, name)]
    raise TypeError(
        f"{target!r} is only a name. Pass the class's attribute, as in "
        f"{' or '.join(meant[:5]) or 'PlaceOrder.capture'}."
    )


def _method(target: Target) -> Method:
    refuse_name(target)
    if isinstance(target, Step):
        method = target.action or target.options.get("undo")
        method = None if "child" in target.options else method
    else:
        method = getattr(target, "method", target)
    if not callable(method) or isinstance(method, type):
        raise TypeError(f"{target!r} runs no code that could fail. Name a step, undo or handler.")
    return getattr(method, "__func__", method)  # a batch undo is a classmethod


def _attempted() -> Iterator[tuple[Method | None, bool]]:
    """Each method that has attempts of its own, and whether it has them for each item."""
    for definition in registry.definitions():
        yield from _attempted_in(definition)
    for subscription in subscribers.known().values():
        for route in subscription.routes.values():
            yield route.handler.method, False
            if route.handler.takes_any_failure:
                yield route.on_refusal, False


def _attempted_in(definition: Definition) -> Iterator[tuple[Method | None, bool]]:
    for code in definition.code.values():
        for method in (code.step.action, code.undo, code.check, code.late):
            yield method, "for_each" in code.step.options


def _name(method: Method) -> str:
    return getattr(method, "__qualname__", repr(method))
