"""One claimed job, and all that its code may ask about it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from orchestrator.core.decision import policy_of
from orchestrator.core.effects import item_name, result_name
from orchestrator.core.state import Effect, Job, Op, Ref
from orchestrator.errors import NoResult
from orchestrator.execution import results
from orchestrator.execution.change import Change
from orchestrator.store import db

_PREFETCHED_RESULTS = 8


class EngineOutage(Exception):
    """The saga database failed under a step, which costs the step none of its attempts."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Context:
    """Facts about the running attempt."""

    saga_id: UUID
    key: str
    step: str
    item: int
    attempt: int
    _ends_at: float

    @property
    def time_left(self) -> timedelta:
        """Until this attempt times out. Give calls to other services no longer than this."""
        return timedelta(seconds=max(self._ends_at - time.monotonic(), 0.0))


class Attempt:
    def __init__(self, change: Change, job: Job, values: results.Values) -> None:
        self.saga = change.saga
        self.definition = change.definition
        self.state = change.state
        self.job = job
        self.values = values
        self.step = self.definition.plan.by_name[job.ref.step]
        self.code = self.definition.code[job.ref.step]
        self.timeout = policy_of(self.definition.plan, job.ref).timeout
        self.ends_at = float("inf")

    def begin(self) -> None:
        self.ends_at = time.monotonic() + self.timeout

    def key(self, ref: Ref) -> str:
        return f"{self.saga.id}:{ref.id}"

    def context(self) -> Context:
        return Context(
            saga_id=UUID(self.saga.id),
            key=self.saga.key,
            step=self.step.name,
            item=self.job.ref.item,
            attempt=self.job.attempts,
            _ends_at=self.ends_at,
        )

    def likely_payloads(self) -> Iterator[str]:
        """Worth fetching for the whole batch at once. Any other is fetched when asked for."""
        ref = self.job.ref
        if self.step.fans_out and ref.op is not Op.PREPARE:
            yield item_name(ref)
        if ref.op is Op.UNDO and self.code.undo_takes_result and self.code.has_result:
            yield result_name(ref)
        for name in self.definition.result_sources[ref.step][-_PREFETCHED_RESULTS:]:
            if not results.is_skipped(self.state, name):
                yield result_name(Ref(name, Op.DO, 0, ref.generation))

    def arguments(self) -> list[Any]:
        ref, code = self.job.ref, self.code
        arguments = [code.item.load(self._stored(item_name(ref)))] if self.step.fans_out else []
        if ref.op is Op.UNDO and code.undo_takes_result:
            stored = None if self.in_doubt else self._own_result()
            arguments.append(None if stored is None else code.result.load(stored))
        return arguments

    @property
    def in_doubt(self) -> bool:
        ref = self.job.ref
        if ref.op is not Op.UNDO:
            return self.job.doubt
        effect = self.state.steps[ref.step].unit(ref.item).effect
        if effect is Effect.APPLIED and self.step.external and not self.code.result.admits_none:
            return self._own_result() is None  # it succeeded late with an unstorable result
        return effect is Effect.DOUBT

    def result(self, step: str, *, or_none: bool) -> Any:
        ref = self.job.ref
        # An undo may look at any step, to learn how far its saga had come.
        undoing = ref.op is Op.UNDO and step in self.definition.code
        if not undoing and step not in self.definition.plan.ancestors[ref.step]:
            raise NoResult(
                f"Step {ref.step!r} does not depend on {step!r}, so it cannot read its result. "
                f"Declare it below {step!r}, or add {step!r} to its after=[...]."
            )
        if or_none and not results.has_succeeded(self.state, step):
            return None
        try:
            return results.read(self.definition, self.state, self.values, step)
        except db.OUTAGES as error:
            raise EngineOutage(error) from error

    def _own_result(self) -> str | None:
        return self._stored(result_name(self.job.ref)) if self.code.has_result else None

    def _stored(self, name: str) -> str | None:
        try:
            return self.values.get([name])[0]
        except db.OUTAGES as error:
            raise EngineOutage(error) from error
