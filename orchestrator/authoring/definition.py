"""A saga class, compiled: its plan, its codecs, and what is wrong with it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from types import GenericAlias, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from orchestrator.authoring.codec import Codec
from orchestrator.authoring.later import Later
from orchestrator.authoring.options import names_medium
from orchestrator.authoring.planning import (
    DEFAULT_KEY_WINDOW,
    declared_steps,
    limits_of,
    plan_steps,
)
from orchestrator.authoring.steps import Step
from orchestrator.authoring.values import Limit
from orchestrator.conf import options
from orchestrator.core.plan import Kind, Plan
from orchestrator.core.rules import broken_rules
from orchestrator.core.state import Op, bounded
from orchestrator.errors import DefinitionError, InvalidInput, Rejected

_BATCH = ("cls", "sagas")


@dataclass(frozen=True, kw_only=True, slots=True)
class Code:
    """The user's code for one step. `item` is the codec of an item, or of a wait's signal."""

    step: Step[Any]
    result: Codec
    item: Codec
    undo: Callable[..., Any] | None
    undo_takes_result: bool
    check: Callable[..., Any] | None
    late: Callable[..., Any] | None
    limits: dict[str, Limit]

    def method(self, op: Op) -> Callable[..., Any] | None:
        return self.step.action if op is Op.DO else self.undo if op is Op.UNDO else self.late

    @property
    def has_result(self) -> bool:
        return self.result.annotation is not type(None)


class Definition:
    def __init__(self, saga: Any) -> None:
        self.saga = saga
        self.problems: list[str] = []
        self.warnings: list[str] = []
        steps = declared_steps(saga)
        self.input = self._codec("its input", lambda: _input_type(saga))
        self.code = {step.name: self._code(step) for step in steps}
        self.plan = Plan(
            name=saga.name,
            version=saga.version,
            steps=tuple(plan_steps(saga, steps, self._fallbacks(), self.problems)),
            deadline=bounded(saga.deadline.total_seconds()) if saga.deadline else None,
            restarts=saga.restarts,
        )
        self.problems += broken_rules(self.plan)
        self._check_signals()
        self._check_upgrades()
        self._check_database()

    @cached_property
    def result_sources(self) -> dict[str, list[str]]:
        """For each step, its dependencies that have a single result."""
        plan = self.plan
        sources = [
            s.name
            for s in plan.steps
            if self.code[s.name].has_result and not (s.fans_out or s.wait)
        ]
        return {name: [s for s in sources if s in found] for name, found in plan.ancestors.items()}

    def require_sound(self) -> "Definition":
        if self.problems:
            raise DefinitionError("\n".join(f"{self.plan}: {fault}" for fault in self.problems))
        return self

    def _fallbacks(self) -> dict[str, str]:
        stored = {}
        for name, code in self.code.items():
            if (fallback := code.step.options.get("fallback")) is not None:
                try:
                    stored[name] = code.result.dump(fallback, what=f"the fallback of {name!r}")
                except InvalidInput as error:
                    self.problems.append(str(error))
        return stored

    def _check_signals(self) -> None:
        for signal, steps in self.plan.waits.items():
            given = [self.code[step.name].step.options for step in steps]
            if len({(o["payload"], o.get("choices"), o.get("permission")) for o in given}) > 1:
                self.problems.append(
                    f"the waits for {signal!r} expect different payloads, choices or permissions. "
                    "Make them alike, or give the signals different names."
                )

    def _check_database(self) -> None:
        settings, steps = options(), self.plan.steps
        if not (settings.database_for and settings.coordinates):
            return
        home = settings.database_of(self.plan.name)
        protected = self.plan.limited or any(step.takes_locks for step in steps)
        if protected and home != settings.main_database:
            self.problems.append(
                f"it has locks or limits, which bind only the sagas in {settings.main_database!r}. "
                "Take it out of SAGAS['DATABASE_FOR'], and move other types instead."
            )
        for child in (step.child for step in steps if step.child):
            if settings.database_of(child) != home:
                self.problems.append(
                    f"its child {child} is stored with it, in {home!r}. Give both the same "
                    "database in SAGAS['DATABASE_FOR']."
                )

    def _check_upgrades(self) -> None:
        versions = [upgrade.version for upgrade in self.saga.upgrades]
        for version in sorted(set(versions)):
            if version >= self.plan.version:
                self.problems.append(
                    f"its Upgrade(version={version}) could never apply. Name the version that "
                    "sagas move from, which must be an older version."
                )
            elif versions.count(version) > 1:
                self.problems.append(f"it has more than one Upgrade(version={version}). Keep one.")
        for upgrade in self.saga.upgrades:
            named = {*upgrade.renamed.values(), *upgrade.skipped, *upgrade.results}
            for name in sorted(named - self.code.keys()):
                self.problems.append(
                    f"its Upgrade(version={upgrade.version}) names {name!r}, which is not one of "
                    "its steps. Correct the mapping."
                )

    def _code(self, step: Step[Any]) -> Code:
        name, fans_out = step.name, "for_each" in step.options
        undo, check, late = (
            getattr(self.saga, method) if method else None
            for method in (step.undo_name, step.check_name, step.late_name)
        )
        batch, batch_undo = step.options.get("batch"), step.undo_options.get("batch")
        if inspect.isfunction(undo) if batch_undo else inspect.ismethod(undo):
            self.problems.append(
                f"the undo {step.undo_name!r} must be a @classmethod if, and only if, it was "
                "declared with batch=True. Keep that form, or declare the step again."
            )
        undo = step.options.get("undo", getattr(undo, "__func__", undo))
        if step.kind is Kind.COMPENSABLE and step.action is not None:
            if undo is None and not step.options.get("no_undo"):
                self.problems.append(
                    f"step {name!r} has no undo. Add one with @{name}.undo, or say no_undo=True "
                    "if it leaves nothing to reverse."
                )
            elif undo is not None and step.options.get("no_undo"):
                self.problems.append(f"step {name!r} says no_undo=True but has an undo. Drop one.")
        own, calls = ("self", "item") if fans_out else ("self",), step.options.get("external")
        self._check_signature(step.action, _BATCH if batch else own, calls=calls)
        self._check_signature(
            undo,
            _BATCH if batch_undo else own,
            optional="" if "undo" in step.options or batch_undo else "result",
            calls=step.undo_options.get("external", calls and not names_medium(step.undo_options)),
        )
        self._check_signature(late, ("self", "payload"), calls=step.late_options.get("external"))
        self._check_signature(check, own, calls=True)
        takes_result = undo is not None and not batch_undo and len(_parameters(undo)) > len(own)
        if (
            step.options.get("external")
            and step.action
            and "return" not in step.action.__annotations__
        ):
            self.warnings.append(
                f"the external step {name!r} has no return annotation, so a result that is not "
                "plain JSON would be refused only after its effect. Annotate it."
            )
        on_refusal, remote = step.undo_options.get("on_refusal"), step.options.get("remote")
        if remote and on_refusal:
            self.problems.append(
                f"the undo of {name!r} says on_refusal=True, but a participant's refusal means "
                "that it did nothing. Remove it."
            )
        if remote and "key_window" in step.options:
            self.problems.append(
                f"step {name!r} is remote, so key_window= belongs on the participant's @command."
            )
        poll, window = step.options.get("poll"), step.options.get("key_window", DEFAULT_KEY_WINDOW)
        if poll and step.options.get("external") and poll.within > window:
            self.problems.append(
                f"step {name!r} polls for longer than its key_window of {window}, after which the "
                "other service could take a poll for a new request. If not, raise key_window=."
            )
        gets_none = step.options.get("external") or remote or on_refusal
        if undo is not None and takes_result and gets_none:
            self._check_takes_none(name, undo)
        return Code(
            step=step,
            late=late,
            limits=limits_of(self.saga, step),
            result=self._codec(f"the result of {name!r}", lambda: _result_type(step)),
            item=self._codec(
                f"the item of {name!r}",
                lambda: step.options.get("payload") or _hint(None if batch else step.action, 1),
            ),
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
        self,
        method: Callable[..., Any] | None,
        expected: tuple[str, ...],
        *,
        optional: str = "",
        calls: object,
    ) -> None:
        if method is None:
            return
        if inspect.iscoroutinefunction(method) and not calls:
            self.problems.append(
                f"{method.__name__!r} is async, which only code with external=True can be: Django "
                "has no async transactions. Make it a plain def."
            )
        if inspect.isgeneratorfunction(method) or inspect.isasyncgenfunction(method):
            self.problems.append(
                f"{method.__name__!r} would return before its body had run. Make it a plain def."
            )
        if len(_parameters(method)) not in {len(expected), len(expected) + bool(optional)}:
            wanted = ", ".join(filter(None, (*expected, optional)))
            self.problems.append(f"{method.__name__!r} must take ({wanted}).")

    def _check_takes_none(self, name: str, undo: Callable[..., Any]) -> None:
        if not self._codec(f"the result in {undo.__name__!r}", lambda: _hint(undo, -1)).admits_none:
            self.warnings.append(
                f"the undo of {name!r} gets None when the action is in doubt or was refused. "
                "Add `| None` to its parameter, and find the effect by self.action_key."
            )


def _result_type(step: Step[Any]) -> Any:
    given = step.options
    if "child" in given:
        return str  # the child's id
    if "payload" in given:
        return GenericAlias(list, given["payload"]) if given["until"] else given["payload"]
    hint = type(None) if step.action is None else _hint(step.action, "return")
    if given.get("batch"):
        return _without_refusals(next(iter(get_args(hint)), hint if hint is type(None) else Any))
    # Command[R] or Callback[R], the second perhaps in a union with R.
    for part in (
        hint,
        *(get_args(hint) if isinstance(hint, UnionType) or get_origin(hint) is Union else ()),
    ):
        if inspect.isclass(cls := get_origin(part) or part) and issubclass(cls, Later):
            return next(iter(get_args(part)), Any)
    return hint


def _without_refusals(hint: Any) -> Any:
    parts = get_args(hint) if isinstance(hint, UnionType) or get_origin(hint) is Union else [hint]
    kept = [p for p in parts if not (inspect.isclass(p) and issubclass(p, Rejected))]
    return reduce(or_, kept) if kept and kept != [None] else type(None)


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
