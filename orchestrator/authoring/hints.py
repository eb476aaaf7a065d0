"""Reading the types of inputs, items and results from a saga's annotations."""

import inspect
import re
from collections.abc import Callable
from functools import reduce
from operator import or_
from types import GenericAlias, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from orchestrator.authoring.later import Later
from orchestrator.authoring.steps import Step
from orchestrator.errors import Rejected


def result_type(step: Step[Any]) -> Any:
    given = step.options
    if "child" in given:
        return str  # the child's id
    if "payload" in given:
        return GenericAlias(list, given["payload"]) if given["until"] else given["payload"]
    hint = type(None) if step.action is None else of(step.action, "return")
    if given.get("batch"):
        return _without_refusals(next(iter(get_args(hint)), hint if hint is type(None) else Any))
    # Command[R] or Callback[R], the second perhaps in a union with R.
    for part in alternatives(hint):
        if inspect.isclass(cls := get_origin(part) or part) and issubclass(cls, Later):
            return next(iter(get_args(part)), Any)
    return hint


def item_type(step: Step[Any]) -> Any:
    """Or, for a wait, that of its signal's payload."""
    return step.options.get("payload") or of(None if step.options.get("batch") else step.action, 1)


def parameters(method: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(method).parameters)


def of(method: Callable[..., Any] | None, which: str | int) -> Any:
    """The annotation of the return value or of a parameter by place. Without one: any JSON."""
    if method is None or (isinstance(which, int) and which >= len(parameters(method))):
        return Any
    name = parameters(method)[which] if isinstance(which, int) else which
    return get_type_hints(method, include_extras=True).get(name, Any)


def returns_bool(method: object) -> bool:
    """By its return annotation alone, since its parameters' types may not be importable."""
    return "bool" in re.split(r"\W+", str(getattr(method, "__annotations__", {}).get("return")))


def input_type(saga: type) -> Any:
    for cls in saga.__mro__:
        for base in vars(cls).get("__orig_bases__", ()):
            arguments = get_args(base)
            is_saga = hasattr(get_origin(base), "idempotency_key")
            if is_saga and arguments and not isinstance(arguments[0], TypeVar):
                return arguments[0]
    return Any


def alternatives(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or else the type itself."""
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _without_refusals(hint: Any) -> Any:
    kept = [p for p in alternatives(hint) if not (inspect.isclass(p) and issubclass(p, Rejected))]
    return reduce(or_, kept) if kept and kept != [None] else type(None)
