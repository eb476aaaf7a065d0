"""A saga's definition as the core sees it: a graph and its policies, with no user code."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise

import msgspec

from orchestrator.core.gates import Rule
from orchestrator.core.retry import Retry
from orchestrator.core.values import Op, Ref


class Kind(StrEnum):
    COMPENSABLE = "compensable"
    PIVOT = "pivot"
    RETRIABLE = "retriable"


@dataclass(frozen=True, kw_only=True, slots=True)
class Guard:
    """A breaker or limit that attempts pass through. A keyed one is a gate per key."""

    name: str
    rule: Rule
    keyed: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Policy:
    """Where a job runs and how hard it tries. The queue "" is the default queue.

    With neither `db` nor `external`, its code only computes and has no effect. A `remote` job
    is external too: its code computes a command for the participant on that queue.
    """

    db: str | None = None
    external: bool = False
    remote: str | None = None
    queue: str = ""
    retry: Retry = field(default_factory=Retry)
    timeout: float = 30.0
    key_window: float = 86400.0  # for how long the other service remembers a key
    guards: tuple[Guard, ...] = ()
    batch: bool = False  # its code takes many sagas at once

    @property
    def medium(self) -> str | bool:
        return self.db or ("remote participant" if self.remote else self.external)

    def outlived(self, key_used_at: float, now: float) -> bool:
        """Whether the other service could take an attempt begun now for a new request."""
        return self.calls and now + self.timeout > key_used_at + self.key_window

    @property
    def calls(self) -> bool:
        """Whether its code itself waits for another service."""
        return self.external and self.remote is None


@dataclass(frozen=True, kw_only=True, slots=True)
class Wait:
    """With no `signal` it is a timer, which succeeds when its time is up."""

    signal: str | None = None
    timeout: float | None = None
    computed: bool = False  # user code gives the timeout
    collects: bool = False  # user code says when enough signals have come
    personal: bool = False  # a person's decision, which is about what they saw at the time
    refusals: tuple[str, ...] = ()  # the choices that undo the saga
    falls_back: bool = False
    fallback: str | None = None  # the stored result on timeout; without one the step is skipped


@dataclass(frozen=True, kw_only=True)
class StepPlan:
    name: str
    kind: Kind = Kind.COMPENSABLE
    after: tuple[str, ...] = ()
    policy: Policy = field(default_factory=Policy)
    undo: Policy | None = None
    undo_after: tuple[str, ...] | None = None
    undo_refused: bool = False
    undo_answers: bool = False  # it is declared to say whether it found the action's effect
    late: Policy | None = None
    acts: bool = True
    conditional: bool = False
    fans_out: bool = False
    concurrency: int = 1
    partial: bool = False
    takes_locks: bool = False
    waits_for_locks: bool = True
    check: Retry | None = None  # the budget for asking whether an action in doubt happened
    settle: float = 15.0
    poll: tuple[float, float] | None = None  # how often, and for how long
    wait: Wait | None = None
    child: str | None = None
    remedies: str | None = None

    @cached_property
    def prepares(self) -> bool:
        """Whether user code must say, before the action, if it runs, on what, under which locks."""
        keyed = any(guard.keyed for guard in self.guards)
        computed = self.wait is not None and self.wait.computed
        return self.conditional or self.fans_out or self.takes_locks or keyed or computed

    @property
    def undoes_remotely(self) -> bool:
        """Whether its undo goes to the action's own participant, and so through its barrier."""
        remote = self.policy.remote
        return remote is not None and self.undo is not None and self.undo.remote == remote

    @property
    def is_checked(self) -> bool:
        """Whether the saga asks about an action in doubt before it acts on the failure.

        A participant is asked about a pivot, and before an undo that its barrier cannot stop.
        """
        undone_elsewhere = self.undo is not None and not self.undoes_remotely
        needed = self.policy.remote is None or self.kind is Kind.PIVOT or undone_elsewhere
        return self.check is not None and needed

    @cached_property
    def guards(self) -> tuple[Guard, ...]:
        return self.policy.guards + (self.undo.guards if self.undo else ())

    @cached_property
    def policies(self) -> dict[Op, Policy]:
        pure = replace(self.policy, db=None, external=False, remote=None, guards=(), batch=False)
        return {
            Op.PREPARE: pure,
            Op.DO: self.policy,
            Op.CHECK: replace(self.policy, retry=self.check) if self.check else pure,
            Op.UNDO: self.undo or pure,
            Op.LATE: self.late or pure,
        }


@dataclass(frozen=True, kw_only=True, slots=True)
class Tracking:
    """How a choreography's event types give its status. Each ending is a set that must all come."""

    failures: frozenset[str] = frozenset()
    pivot: frozenset[str] = frozenset()
    completed: tuple[frozenset[str], ...] = ()
    compensated: tuple[frozenset[str], ...] = ()
    quiet_after: float = 300.0
    timeout_event: tuple[str, str] | None = None  # its type and data


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`steps` lists every step after the steps that it depends on. A flow has only `tracking`."""

    name: str
    version: int
    steps: tuple[StepPlan, ...]
    deadline: float | None = None
    restarts: int = 0
    tracking: Tracking | None = None

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"

    def policy(self, job: Ref) -> Policy:
        return self.by_name[job.step].policies[job.op]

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
    def descendants(self) -> dict[str, frozenset[str]]:
        return {
            name: frozenset(other for other, above in self.ancestors.items() if name in above)
            for name in self.by_name
        }

    @cached_property
    def successors(self) -> dict[str, Policy]:
        """By step: the policy of the next one's action, if that needs no preparation."""
        pairs = pairwise(self.steps)
        return {step.name: then.policy for step, then in pairs if not then.prepares}

    @cached_property
    def follow_ups(self) -> frozenset[tuple[str, Op]]:
        """The steps and operations that come after another job of the saga on the same queue."""
        working = [step for step in self.steps if step.acts or step.prepares]
        # A plain wait ends without a worker, so it is no turn on its queue.
        queued = [s for s in working if s.prepares or s.wait is None or s.wait.collects]
        found = {(step.name, Op.DO) for step in working if step.prepares}
        for step in working:
            earlier = self.ancestors[step.name]
            if any(s.name in earlier and s.policy.queue == step.policy.queue for s in queued):
                found |= {(step.name, Op.PREPARE), (step.name, Op.DO)}
        return frozenset(found)

    @cached_property
    def undo_waits_for(self) -> dict[str, frozenset[str]]:
        """The steps whose undos go before each step's own."""
        return {
            step.name: self.descendants[step.name]
            if step.undo_after is None
            else frozenset(step.undo_after)
            for step in self.steps
        }

    @cached_property
    def waits(self) -> dict[str, tuple[StepPlan, ...]]:
        """The steps that wait for each signal."""
        found: dict[str, tuple[StepPlan, ...]] = {}
        for step in self.steps:
            if step.wait and step.wait.signal:
                found[step.wait.signal] = (*found.get(step.wait.signal, ()), step)
        return found

    @cached_property
    def remedied(self) -> frozenset[str]:
        return frozenset(step.remedies for step in self.steps if step.remedies)

    @cached_property
    def sends_commands(self) -> bool:
        return any(policy.remote for step in self.steps for policy in step.policies.values())

    @cached_property
    def has_children(self) -> bool:
        return any(step.child for step in self.steps)

    @cached_property
    def breakers(self) -> dict[str, Rule]:
        return {g.name: g.rule for step in self.steps for g in step.guards if g.rule.failures}

    @cached_property
    def guarded(self) -> bool:
        return any(step.guards for step in self.steps)

    @cached_property
    def limited(self) -> bool:
        return any(not guard.rule.failures for step in self.steps for guard in step.guards)

    @cached_property
    def graph(self) -> dict[str, dict[str, object]]:
        """All that a running saga relies on. Queues, retries and timeouts may change under it."""
        return {
            step.name: {
                trait: value
                for trait, value in {
                    "kind": step.kind.value,
                    "after": sorted(step.after),
                    "effects": step.policy.medium,
                    "action": step.acts,
                    "undo": step.undo and (step.undo.medium or "child"),
                    "when": step.conditional,
                    "for_each": step.fans_out,
                    "locks": step.takes_locks,
                    "partial": step.partial,
                    "wait": step.wait and (step.wait.signal or True),
                    "until": step.wait and step.wait.collects,
                    "child": step.child,
                    "remedies": step.remedies,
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
