"""A saga's definition as the core sees it: a graph and its policies, with no user code."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from hashlib import blake2b

import msgspec

from orchestrator.core.retry import Retry


class Kind(StrEnum):
    COMPENSABLE = "compensable"
    PIVOT = "pivot"
    RETRIABLE = "retriable"


@dataclass(frozen=True, kw_only=True, slots=True)
class Policy:
    """Where an action or undo runs and how hard it tries. The queue "" is the default queue."""

    queue: str = ""
    retry: Retry = field(default_factory=Retry)
    timeout: float = 30.0


@dataclass(frozen=True, kw_only=True, slots=True)
class StepPlan:
    name: str
    kind: Kind = Kind.COMPENSABLE
    after: tuple[str, ...] = ()
    db: str | None = None
    policy: Policy = Policy()
    undo: Policy | None = None
    acts: bool = True
    conditional: bool = False
    fans_out: bool = False
    concurrency: int = 1
    takes_locks: bool = False
    waits_for_locks: bool = True
    has_check: bool = False
    settle: float = 15.0

    @property
    def external(self) -> bool:
        return self.db is None

    @property
    def prepares(self) -> bool:
        """Whether user code must say, before the action, if it runs, on what, under which locks."""
        return self.conditional or self.fans_out or self.takes_locks


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`steps` lists every step after the steps that it depends on."""

    name: str
    version: int
    steps: tuple[StepPlan, ...]
    deadline: float | None = None

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"

    @cached_property
    def by_name(self) -> dict[str, StepPlan]:
        return {step.name: step for step in self.steps}

    @cached_property
    def pivot(self) -> StepPlan | None:
        return next((step for step in self.steps if step.kind is Kind.PIVOT), None)

    @cached_property
    def ancestors(self) -> dict[str, frozenset[str]]:
        found: dict[str, frozenset[str]] = {}
        for step in self.steps:
            found[step.name] = frozenset(step.after).union(*(found[name] for name in step.after))
        return found

    @cached_property
    def dependents(self) -> dict[str, tuple[str, ...]]:
        return {
            step.name: tuple(other.name for other in self.steps if step.name in other.after)
            for step in self.steps
        }

    @cached_property
    def graph(self) -> dict[str, dict[str, object]]:
        """All that a running saga relies on. Queues, retries and timeouts may change under it."""
        return {
            step.name: {
                trait: value
                for trait, value in {
                    "kind": step.kind.value,
                    "after": sorted(step.after),
                    "db": step.db,
                    "action": step.acts,
                    "undo": step.undo is not None,
                    "when": step.conditional,
                    "for_each": step.fans_out,
                    "locks": step.takes_locks,
                }.items()
                # Leaving out what is unset lets a release add a trait without changing a shape.
                if value
            }
            for step in self.steps
        }

    @cached_property
    def shape(self) -> int:
        """Identifies the name, version and graph. A saga runs only where its shape is known."""
        text = msgspec.json.encode([self.name, self.version, self.graph], order="sorted")
        return int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True)
