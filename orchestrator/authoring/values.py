"""The values that configure a step or a saga."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Any

from orchestrator.core.gates import Rule
from orchestrator.core.values import bounded
from orchestrator.errors import DefinitionError


def is_duration(value: object) -> bool:
    return isinstance(value, timedelta) and value > timedelta(0)


def is_count(value: object) -> bool:
    return type(value) is int and value > 0


def is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def is_function(value: object, arguments: int = 1) -> bool:
    """Whether calling it with so many arguments gives an answer, as far as can be told."""
    if not callable(value) or inspect.iscoroutinefunction(value):
        return False
    try:
        signature = inspect.signature(value, follow_wrapped=False)
    except (TypeError, ValueError):
        return True  # some built-ins do not say
    try:
        signature.bind(*range(arguments))
    except TypeError:
        return False
    return True


def _require(valid: object, value: object, usage: str) -> None:
    if not valid:
        raise DefinitionError(f"{value!r} is not valid. Write it like {usage}.")


@dataclass(frozen=True)
class Locks:
    """The resources that a saga holds from here until it ends. They are taken together.

    When another saga holds one, this saga waits its turn, or with `wait=False` is refused.
    """

    resources: Callable[[Any], str | Iterable[str]]
    _: KW_ONLY
    wait: bool = True

    def __post_init__(self) -> None:
        if not is_function(self.resources):
            raise DefinitionError(
                "Locks takes a function of the saga: Locks(lambda self: f'order:{self.input.id}')."
            )


@dataclass(frozen=True, kw_only=True)
class Poll:
    """`TryAgain` means "still pending": ask again `every` so often, for up to `within`."""

    every: timedelta
    within: timedelta

    def __post_init__(self) -> None:
        usage = "Poll(every=timedelta(seconds=30), within=timedelta(hours=1))"
        _require(is_duration(self.every) and is_duration(self.within), self, usage)


@dataclass(frozen=True)
class Breaker:
    """Opens after so many `failures` in a row, for all that name it, on every worker.

    After the `cooldown` it lets one attempt through, and closes if that gets an answer.
    """

    name: str
    _: KW_ONLY
    failures: int = 5
    cooldown: timedelta = timedelta(seconds=5)

    def __post_init__(self) -> None:
        valid = is_name(self.name) and is_count(self.failures) and is_duration(self.cooldown)
        _require(valid, self, "Breaker('gateway', failures=5, cooldown=timedelta(seconds=5))")

    @property
    def rule(self) -> Rule:
        return Rule(failures=self.failures, cooldown=bounded(self.cooldown.total_seconds()))


@dataclass(frozen=True, kw_only=True)
class Limit:
    """At most `at_once` attempts running, and `rate` starting in any period `per`, on all workers.

    With a `key`, each of its values has a limit of its own. All that give one `name` share it.
    """

    at_once: int | None = None
    rate: int | None = None
    per: timedelta = timedelta(seconds=1)
    key: Callable[[Any], object] | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        counts = [count for count in (self.at_once, self.rate) if count is not None]
        valid = (
            counts
            and all(map(is_count, counts))
            and is_duration(self.per)
            and (self.key is None or is_function(self.key))
            and (self.name is None or is_name(self.name))
        )
        usage = "Limit(at_once=5) or Limit(rate=100, per=timedelta(minutes=1))"
        _require(valid, self, f"{usage}, adding key=lambda self: ... for a limit per key")

    @property
    def rule(self) -> Rule:
        return Rule(at_once=self.at_once, rate=self.rate, per=bounded(self.per.total_seconds()))


@dataclass(frozen=True, kw_only=True)
class Upgrade:
    """How a waiting saga of an older `version` maps onto the class that lists this.

    `renamed` gives new names by old ones. `skipped` lists new steps that it may be past already.
    `input` and `results`, by new step name, convert old values into new ones.
    """

    version: int
    input: Callable[[Any], object] | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    skipped: Sequence[str] = ()
    results: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        valid = (
            is_count(self.version)
            and (self.input is None or is_function(self.input))
            and _maps_names(self.renamed, is_name)
            and _maps_names(self.results, is_function)
            and isinstance(self.skipped, Collection)
            and not isinstance(self.skipped, str)
            and all(map(is_name, self.skipped))
        )
        usage = "Upgrade(version=1, renamed={'old': 'new'}, skipped=['more'], results={'new': str})"
        _require(valid, self, usage)


def _maps_names(value: object, is_valid: Callable[[Any], bool]) -> bool:
    return isinstance(value, Mapping) and all(is_name(k) and is_valid(v) for k, v in value.items())
