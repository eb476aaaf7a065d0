"""One claimed job, and all that its code may ask about it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Token
from datetime import timedelta
from typing import Any, TypeVar, overload
from uuid import UUID

from msgspec.structs import replace

from orchestrator import scope
from orchestrator.authoring.classes import members
from orchestrator.authoring.steps import Step
from orchestrator.conf import options
from orchestrator.core import ledger
from orchestrator.core.effects import payload_name, signal_name
from orchestrator.core.state import Job, Mode
from orchestrator.core.values import Failure, Lineage, Op, Ref
from orchestrator.errors import NoResult, WrongTransaction
from orchestrator.execution import callbacks
from orchestrator.execution.change import Change
from orchestrator.execution.results import ItemOutcome, Results, Values
from orchestrator.observability.wording import subject
from orchestrator.running.coroutines import off_loop
from orchestrator.running.failures import EngineOutage
from orchestrator.running.work import Work
from orchestrator.store import db
from orchestrator.store.records import Fence

R = TypeVar("R")

_PREFETCHED_RESULTS = 8
# Decoding a larger input for each of its own items would take time in the square of its size.
_SHARED_INPUT_BYTES = 16 * 1024


class Attempt(Work):
    kind = "saga"
    exit: BaseException | None = None  # a request to end the process, met in the action

    def __init__(self, change: Change, job: Job, values: Values) -> None:
        ref = job.ref
        self.saga = saga = change.saga
        self.definition = change.definition
        self.state = change.state
        self.job = job
        self.values = values
        self.step = self.definition.plan.by_name[ref.step]
        self.code = self.definition.code[ref.step]
        self.policy = self.step.policies[ref.op]
        self.owner, self.saga_id, self.business_key = saga.name, saga.id, change.business_key
        self.method, self.number = subject(ref), job.attempts
        self.traceparent = self.state.lineage.trace if self.state.lineage else ""
        self.is_action = ref.op in (Op.DO, Op.CHECK)
        # A second execution must first look for its record, and may be the batch's bad member.
        if self.policy.batch and job.executions == 1 and job.mode is Mode.RUN:
            self.batch = (saga.shape, ref.step, ref.op)

    @property
    def fences(self) -> list[Fence]:
        # An undo is not fenced: it reverses only its own saga's effects, and must be able to.
        locks = self.state.locks.items() if self.is_action else ()
        return [(resource, token, self.saga_id) for resource, token in locks]

    @property
    def lineage(self) -> Lineage:
        return replace(self.state.origin, causation=self.key(self.job.ref))

    def key(self, ref: Ref) -> str:
        return self.state.key(ref)

    def input(self) -> Any:
        stored, values = self.saga.input, self.values
        if not self.step.fans_out or len(stored) < _SHARED_INPUT_BYTES:
            return self.definition.input.load(stored)
        if values.shared_input is None:
            values.shared_input = self.definition.input.load(stored)
        self.definition.input.entrust(stored)
        return values.shared_input

    def likely_payloads(self) -> Iterator[str]:
        """Worth fetching for the whole batch at once. Any other is fetched when asked for."""
        ref, state = self.job.ref, self.state
        if self.step.fans_out and ref.op is not Op.PREPARE:
            yield payload_name(state, ref, "item")
        wants_result = self.code.undo_takes_result or self.policy.batch
        if ref.op is Op.UNDO and wants_result and self.code.has_result:
            yield payload_name(state, ref, "result")
        for name in self.definition.result_sources[ref.step][-_PREFETCHED_RESULTS:]:
            if state.progress(source := Ref(name, Op.DO, 0, ref.generation)).begun:
                yield payload_name(state, source, "result")

    def arguments(self) -> list[Any]:
        ref, code = self.job.ref, self.code
        arguments: list[Any] = []
        if self.is_action and not (self.step.fans_out or self.step.wait):
            return arguments
        with self.reading() as results:
            if ref.op is Op.LATE:
                arguments.append(code.item.load(*self.values.get([signal_name(ref.item)])))
            elif self.step.fans_out:
                name = payload_name(self.state, ref, "item")
                arguments.append(code.item.load(*self.values.get([name])))
            elif self.step.wait and ref.op is Op.DO:
                arguments.append(code.result.load(*results.stored(ref.step, [0])))
            if ref.op is Op.UNDO and code.undo_takes_result:
                succeeded = self.state.record(ref.action).succeeded
                stored = results.stored(ref.step, [ref.item])[0] if succeeded else None
                arguments.append(None if stored is None else code.result.load(stored))
        return arguments

    @property
    def in_doubt(self) -> bool:
        return ledger.sees_doubt(self.step, self.state, self.job)

    @property
    def failure(self) -> Failure | None:
        if self.step.remedies is None or self.job.ref.op is Op.LATE:
            late = self.job.ref.op is Op.LATE
            return self.state.failure if late else self.state.failure_of(self.job.ref.generation)
        with self.reading() as results:
            return results.remedied_failure(self.step.remedies)

    def name_of(self, step: object) -> str:
        name, saga = step.name if isinstance(step, Step) else step, self.definition.saga
        if isinstance(name, str) and name in self.definition.code:
            return name
        raise NoResult(
            f"{getattr(name, '__name__', name)!r} is not a step of {saga.__name__}. Pass one "
            f"of its steps, or the name of one: {', '.join(members(saga, Step))}."
        )

    @contextmanager
    def reading(self, step: str | None = None) -> Iterator[Results]:
        ref = self.job.ref
        # An undo or late handler may look at any step, to learn how far its saga had come.
        free = ref.op in (Op.UNDO, Op.LATE) and step in self.definition.code
        if step is not None and not free and step not in self.definition.plan.ancestors[ref.step]:
            raise NoResult(
                f"Step {ref.step!r} does not depend on {step!r}, so it cannot read its result. "
                f"Declare it below {step!r}, add {step!r} to its after=[...], or, if {ref.step!r} "
                f"is inherited, name it in the before=[...] of {step!r}."
            )
        try:
            yield Results(self.definition, self.state, self.values, ref.generation)
        except db.OUTAGES as error:
            raise EngineOutage(error) from error


class Context:
    """Whatever else a step can ask about its saga and its attempt."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.saga_id = UUID(attempt.saga.id)
        self.key = attempt.saga.key
        self.step = attempt.step.name
        #: The item's place in its `for_each` list.
        self.item = attempt.job.ref.item
        self.attempt = attempt.job.attempts
        #: How often the saga has started over.
        self.generation = attempt.job.ref.generation
        self._token = ""
        self._outside: list[Token[scope.Scope | None]] = []

    def __enter__(self) -> None:
        """In a batch step: what the block publishes, starts and logs is this saga's."""
        if (batch := scope.current.get()) is not None:
            self._attempt.secrets = tuple({*self._attempt.secrets, *batch.secrets})
        self._outside.append(scope.current.set(self._attempt))

    def __exit__(self, *exception: object) -> None:
        scope.current.reset(self._outside.pop())
        if (batch := scope.current.get()) is not None:
            batch.secrets = tuple({*self._attempt.secrets, *batch.secrets})

    @property
    def time_left(self) -> timedelta:
        """Until this attempt times out. Give calls to other services no longer than this."""
        return self._attempt.time_left

    @property
    def correlation_id(self) -> str:
        return self._attempt.state.origin.correlation

    @property
    def callback_token(self) -> str:
        """Whoever has it can finish this step. It is the same on every attempt."""
        attempt = self._attempt
        if self._token:
            return self._token
        if not (attempt.policy.calls and attempt.is_action):
            raise WrongTransaction("Only the action of an external step has a callback token.")
        if db.in_transaction(options().database):
            raise WrongTransaction(
                "Read callback_token outside a transaction, so that it is stored."
            )
        action = attempt.job.ref.action
        with attempt.reading():
            self._token = off_loop(lambda: callbacks.token_for(attempt.state, action))
        attempt.secrets += (lambda: {self._token},)
        return self._token

    def succeeded(self, step: Step[Any] | str) -> bool:
        with self._attempt.reading(name := self._attempt.name_of(step)) as results:
            return results.has_succeeded(name)

    @overload
    def outcomes(self, step: Step[list[R]]) -> list[ItemOutcome[R]]: ...
    @overload
    def outcomes(self, step: str) -> list[ItemOutcome[Any]]: ...
    def outcomes(self, step: Step[Any] | str) -> list[ItemOutcome[Any]]:
        """Each item of a `for_each` step, with its result or failure."""
        with self._attempt.reading(name := self._attempt.name_of(step)) as results:
            return results.outcomes(name)
