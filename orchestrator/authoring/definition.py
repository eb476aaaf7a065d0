"""A saga class, compiled: its plan, its codecs, and what is wrong with it."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from orchestrator.authoring.codec import Codec
from orchestrator.authoring.steps import Locks, Step
from orchestrator.conf import options
from orchestrator.core.plan import Kind, Plan, Policy, StepPlan
from orchestrator.core.retry import Retry
from orchestrator.core.rules import broken_rules
from orchestrator.errors import DefinitionError

DEFAULT_TIMEOUT = timedelta(seconds=30)
DEFAULT_CONCURRENCY = 64
# Giving up on an undo or a retriable step calls a person, so they try for about 40 minutes.
PERSISTENT = Retry(attempts=20)
# The saga's own locks are taken by a first step with no action. No user step can have this name.
LOCKS_STEP = "locks"


@dataclass(frozen=True, kw_only=True, slots=True)
class Code:
    """The user's code for one step."""

    step: Step[Any]
    result: Codec
    item: Codec
    undo: Callable[..., Any] | None
    undo_takes_result: bool
    check: Callable[..., Any] | None

    @property
    def has_result(self) -> bool:
        return self.step.action is not None and self.result.annotation is not type(None)


class Definition:
    def __init__(self, saga: Any) -> None:
        self.saga = saga
        self.problems: list[str] = []
        self.warnings: list[str] = []
        steps = declared_steps(saga)
        if isinstance(saga.locks, Locks) and steps:
            queue = steps[0].options.get("queue", "")
            gate: Step[None] = Step(Kind.COMPENSABLE, None, {"locks": saga.locks, "queue": queue})
            gate.name = LOCKS_STEP
            steps.insert(0, gate)
        self.plan = Plan(
            name=saga.name,
            version=saga.version,
            steps=tuple(self._plan_steps(steps)),
            deadline=saga.deadline.total_seconds() if saga.deadline else None,
        )
        self.input = self._codec("its input", lambda: _input_type(saga))
        self.code = {step.name: self._code(step) for step in steps}
        self.problems += broken_rules(self.plan)

    @cached_property
    def result_sources(self) -> dict[str, list[str]]:
        """For each step, its dependencies that have a single result."""
        plan = self.plan
        sources = [s.name for s in plan.steps if self.code[s.name].has_result and not s.fans_out]
        return {name: [s for s in sources if s in found] for name, found in plan.ancestors.items()}

    def require_sound(self) -> "Definition":
        if self.problems:
            raise DefinitionError("\n".join(f"{self.plan}: {fault}" for fault in self.problems))
        return self

    def _plan_steps(self, steps: list[Step[Any]]) -> Iterator[StepPlan]:
        seen: set[str] = set()
        tips: list[str] = []  # depending on these is depending on every step so far
        for step in steps:
            given = step.options
            after = [other.name for other in given["after"]] if "after" in given else tips
            if missing := [name for name in after if name not in seen]:
                self.problems.append(
                    f"step {step.name!r} comes after {missing[0]!r}, which is not declared above "
                    "it in this saga. Move it up, or correct after=[...]."
                )
                after = tips
            after = after or ([LOCKS_STEP] if LOCKS_STEP in seen else [])
            yield _plan_step(step, tuple(dict.fromkeys(after)))
            seen.add(step.name)
            tips = [name for name in tips if name not in after] + [step.name]

    def _code(self, step: Step[Any]) -> Code:
        name, fans_out = step.name, "for_each" in step.options
        undo = getattr(self.saga, step.undo_name) if step.undo_name else None
        check = getattr(self.saga, step.check_name) if step.check_name else None
        if step.kind is Kind.COMPENSABLE and step.action is not None:
            if undo is None and not step.options.get("no_undo"):
                self.problems.append(
                    f"step {name!r} has no undo. Add one with @{name}.undo, or say no_undo=True "
                    "if it leaves nothing to reverse."
                )
            elif undo is not None and step.options.get("no_undo"):
                self.problems.append(f"step {name!r} says no_undo=True but has an undo. Drop one.")
        own = ("self", "item") if fans_out else ("self",)
        self._check_signature(step.action, own)
        self._check_signature(undo, own, optional="result")
        self._check_signature(check, own)
        takes_result = undo is not None and len(_parameters(undo)) > len(own)
        if undo is not None and takes_result and step.options.get("external"):
            self._check_takes_none(name, undo)
        return Code(
            step=step,
            result=self._codec(f"the result of {name!r}", lambda: _hint(step.action, "return")),
            item=self._codec(f"the item of {name!r}", lambda: _hint(step.action, 1)),
            undo=undo,
            undo_takes_result=takes_result,
            check=check,
        )

    def _codec(self, what: str, annotation: Callable[[], Any]) -> Codec:
        try:
            return Codec(annotation())
        except Exception as error:
            self.problems.append(
                f"{what} has a type that cannot be stored ({str(error).partition(chr(10))[0]}). "
                "Use plain values, or a dataclass, TypedDict or pydantic model that is importable "
                "at run time. For a model instance, pass its id."
            )
            return Codec(Any)

    def _check_signature(
        self, method: Callable[..., Any] | None, expected: tuple[str, ...], optional: str = ""
    ) -> None:
        if method is None:
            return
        if inspect.iscoroutinefunction(method) or inspect.isgeneratorfunction(method):
            self.problems.append(
                f"{method.__name__!r} would return before its body had run. Make it a plain def."
            )
        if len(_parameters(method)) not in {len(expected), len(expected) + bool(optional)}:
            wanted = ", ".join(filter(None, (*expected, optional)))
            self.problems.append(f"{method.__name__!r} must take ({wanted}).")

    def _check_takes_none(self, name: str, undo: Callable[..., Any]) -> None:
        if not self._codec(f"the result in {undo.__name__!r}", lambda: _hint(undo, -1)).admits_none:
            self.warnings.append(
                f"the undo of the external step {name!r} gets None when the action is in doubt. "
                "Add `| None` to its parameter, and find the effect by self.action_key."
            )


def declared_steps(saga: type) -> list[Step[Any]]:
    """In the order written, a base class's first. An override keeps its place."""
    members = {name: value for cls in reversed(saga.__mro__) for name, value in vars(cls).items()}
    return [value for value in members.values() if isinstance(value, Step)]


def _plan_step(step: Step[Any], after: tuple[str, ...]) -> StepPlan:
    given = step.options
    policy = _policy(given, retry=PERSISTENT if step.kind is Kind.RETRIABLE else Retry())
    inherited: dict[str, Any] = {
        name: given[name] for name in ("queue", "timeout") if name in given
    }
    undo = _policy({**inherited, **step.undo_options}, retry=PERSISTENT) if step.undo_name else None
    return StepPlan(
        name=step.name,
        kind=step.kind,
        after=after,
        db=given.get("db"),
        policy=policy,
        undo=undo,
        acts=step.action is not None,
        conditional="when" in given,
        fans_out="for_each" in given,
        concurrency=given.get("concurrency", DEFAULT_CONCURRENCY),
        takes_locks="locks" in given,
        waits_for_locks="locks" not in given or given["locks"].wait,
        has_check=step.check_name is not None,
        settle=given.get("settle", options().settle).total_seconds(),
    )


def _policy(given: dict[str, Any], *, retry: Retry) -> Policy:
    return Policy(
        queue=given.get("queue", ""),
        retry=given.get("retry", retry),
        timeout=given.get("timeout", DEFAULT_TIMEOUT).total_seconds(),
    )


def _parameters(method: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(method).parameters)


def _hint(method: Callable[..., Any] | None, which: str | int) -> Any:
    """The annotation of the return value or of a parameter by place. Without one: any JSON."""
    if method is None or (isinstance(which, int) and which >= len(_parameters(method))):
        return Any
    name = _parameters(method)[which] if isinstance(which, int) else which
    return get_type_hints(method, include_extras=True).get(name, Any)


def _input_type(saga: type) -> Any:
    for cls in saga.__mro__:
        for base in vars(cls).get("__orig_bases__", ()):
            arguments = get_args(base)
            is_saga = hasattr(get_origin(base), "idempotency_key")
            if is_saga and arguments and not isinstance(arguments[0], TypeVar):
                return arguments[0]
    return Any
