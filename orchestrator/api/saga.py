"""The base class of every saga."""

import re
from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from orchestrator.api.databases import chosen_database
from orchestrator.api.lineage import lineage_here
from orchestrator.api.run import Run
from orchestrator.api.stored import Stored, name_of
from orchestrator.authoring import registry
from orchestrator.authoring.handlers import NAME
from orchestrator.authoring.names import checked_name
from orchestrator.authoring.steps import Step
from orchestrator.authoring.values import Locks, Upgrade, is_duration
from orchestrator.conf import options
from orchestrator.core.state import Failure, Lineage, bounded
from orchestrator.errors import DefinitionError, InvalidInput
from orchestrator.execution import handover, inline, starts
from orchestrator.execution.attempt import Attempt, Context
from orchestrator.store import ids

Input = TypeVar("Input")
R = TypeVar("R")

# A step's name goes into idempotency keys, which travel in HTTP headers of at most 255 characters.
_STEP_NAME = re.compile(r"[A-Za-z0-9_]{1,100}")
_PRIORITIES = "a whole number from -1000 to 1000"


class Saga(Stored, Generic[Input]):
    """Subclass it in an app's `sagas.py`. The engine makes a new instance for every attempt.

    A subclass with no `name` is abstract: it can hold steps for other sagas to inherit.
    """

    version: ClassVar[int] = 1
    deadline: ClassVar[timedelta | None] = None
    locks: ClassVar[Locks | None] = None
    priority: ClassVar[int] = 0
    restarts: ClassVar[int] = 3
    upgrades: ClassVar[Sequence[Upgrade]] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # An inherited mapping would lead to the base class's steps, not to this version's.
        cls.upgrades = vars(cls).get("upgrades", ())
        _check_class(cls)
        if cls.name:
            registry.register(cls)

    def __init__(self, attempt: Attempt) -> None:
        self.__attempt = attempt

    @classmethod
    def start(
        cls,
        input: Input,
        *,
        key: str,
        using: str | None = None,
        priority: int | None = None,
        deadline: timedelta | None = None,
        first_step_now: bool = False,
        correlation_id: str | None = None,
    ) -> Run:
        """Start a saga as part of the caller's transaction, or return the one that has this key."""
        definition = registry.newest(name_of(cls))
        key = checked_name(key, what="The key")
        stored = definition.input.dump(input, what=f"The input of {cls.name}")
        using = chosen_database(using, call="start")
        priority = definition.saga.priority if priority is None else priority
        if not _is_priority(priority):
            raise InvalidInput(f"The priority is {priority!r}, not {_PRIORITIES}.")
        if deadline is not None and not is_duration(deadline):
            raise InvalidInput(f"The deadline is {deadline!r}, not a positive timedelta.")
        seconds = bounded(deadline.total_seconds()) if deadline else None
        inherited = lineage_here(correlation_id, span=f"start {cls.name}", key=key)
        lineage = None if inherited == Lineage() else inherited
        draft = starts.draft(
            definition, key, stored, priority=priority, deadline=seconds, lineage=lineage
        )
        if first_step_now:
            first, latest = inline.start_with_first_step(draft, using=using)
            return (
                Run(first, key=key) if first else Run(latest.saga, latest.state, started_in=using)
            )
        if using != options().database:
            message = handover.StartSaga(
                draft.saga.id, draft.saga.shape, key, stored, priority, seconds, lineage
            )
            handover.send(message, using=using, label=ids.key_hash(cls.name, key))
        elif (first := starts.create(draft)) is not None:
            return Run(first, key=key)
        return Run(draft.saga, draft.state, started_in=using)

    @cached_property
    def input(self) -> Input:
        loaded: Input = self.__attempt.input()
        return loaded

    @cached_property
    def context(self) -> Context:
        return Context(self.__attempt)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt of this action or undo, and unique to it."""
        return self.__attempt.key(self.__attempt.job.ref)

    @property
    def action_key(self) -> str:
        """In an undo or check: the idempotency key that the action ran under."""
        return self.__attempt.key(self.__attempt.job.ref.action)

    @property
    def failure(self) -> Failure:
        """In an undo: why the saga is being undone. In a remedy: why the remedied step failed."""
        if (failure := self.__attempt.failure) is None:
            raise AttributeError("self.failure can only be read in an undo or a remedy.")
        return failure

    @property
    def in_doubt(self) -> bool:
        """Whether the action may or may not have had its effect."""
        return self.__attempt.in_doubt

    def result(self, step: Step[R]) -> R:
        with self.__attempt.reading(step.name) as results:
            found: R = results.read(step.name)
        return found

    def result_or_none(self, step: Step[R]) -> R | None:
        """None for a step that was skipped or did not succeed."""
        with self.__attempt.reading(step.name) as results:
            return self.result(step) if results.has_succeeded(step.name) else None


def _is_priority(value: object) -> bool:
    return type(value) is int and abs(value) <= 1000


def _check_class(cls: type[Saga[Any]]) -> None:
    for attribute, step in vars(cls).items():
        if not isinstance(step, Step):
            continue
        if attribute != step.name:
            raise DefinitionError(
                f"{cls.__name__}.{attribute} is the step {step.name!r} under another name. "
                "Keep its name, or declare a new step."
            )
        for name in filter(None, (step.name, step.undo_name, step.check_name, step.late_name)):
            if hasattr(Saga, name):
                raise DefinitionError(
                    f"{cls.__name__}.{name} would hide Saga.{name}. Give the method another name."
                )
        if not _STEP_NAME.fullmatch(step.name):
            raise DefinitionError(
                f"{cls.__name__}.{step.name}: a step's name is up to 100 ASCII letters, digits "
                "and underscores."
            )
    rules = {
        "name": (
            isinstance(cls.name, str) and (not cls.name or NAME.fullmatch(cls.name)),
            "up to 100 ASCII letters, digits and _.:-",
        ),
        "version": (type(cls.version) is int and 0 < cls.version < 2**31, "a whole number from 1"),
        "deadline": (cls.deadline is None or is_duration(cls.deadline), "a positive timedelta"),
        "priority": (_is_priority(cls.priority), _PRIORITIES),
        "restarts": (type(cls.restarts) is int and cls.restarts >= 0, "a whole number from 0"),
        "upgrades": (
            isinstance(cls.upgrades, Sequence)
            and all(isinstance(u, Upgrade) for u in cls.upgrades),
            "a list of Upgrade(...)",
        ),
        "locks": (cls.locks is None or isinstance(cls.locks, Locks), "a Locks(...)"),
    }
    for attribute, (valid, expected) in rules.items():
        if not valid:
            value = getattr(cls, attribute)
            raise DefinitionError(f"{cls.__name__}.{attribute} is {value!r}, not {expected}.")
