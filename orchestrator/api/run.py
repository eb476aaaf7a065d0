"""A caller's view of one saga."""

import time
from datetime import timedelta
from typing import Any, Self, TypeVar
from uuid import UUID

from orchestrator.api import history
from orchestrator.api.databases import chosen_database
from orchestrator.authoring import registry
from orchestrator.authoring.definition import Definition
from orchestrator.authoring.names import checked_text
from orchestrator.authoring.steps import Step
from orchestrator.conf import options
from orchestrator.core import triggers
from orchestrator.core.state import NEEDS_PERSON, STOPPED, Failure, Mode, Op, State, Status
from orchestrator.errors import DefinitionError, NoResult, WrongStatus, WrongTransaction
from orchestrator.execution import inbox, relay, results
from orchestrator.store import db, ids, sagas

R = TypeVar("R")


class Run:
    """A snapshot, which `refresh()` and `wait()` bring up to date."""

    def __init__(
        self,
        saga: sagas.Saga,
        state: State | None = None,
        *,
        key: str | None = None,
        started_in: str | None = None,
    ) -> None:
        self._saga = saga
        self._state = state or saga.state()
        self._started_in = started_in
        self.name = saga.name
        self.key = key or saga.key
        #: False when `start` found that the key had been started before.
        self.created = started_in is not None

    def __repr__(self) -> str:
        return f"<Run {self.name} {self.key!r} {self.status}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and (self.name, self.key) == (other.name, other.key)

    def __hash__(self) -> int:
        return hash((self.name, self.key))

    @property
    def id(self) -> UUID:
        return UUID(self._saga.id)

    @property
    def version(self) -> int:
        return self._saga.version

    @property
    def status(self) -> Status:
        return self._state.status

    @property
    def failure(self) -> Failure | None:
        """Why the saga is or was being undone, or else why it has stopped as `failed`."""
        return self._state.failure or self._state.blocker

    @property
    def undo_failure(self) -> Failure | None:
        """Why undoing cannot go on."""
        return self._state.blocker if self._state.failure else None

    def refresh(self) -> Self:
        # By key, because a start that went through an outbox may turn out to be a second one.
        if saga := sagas.by_key_hash(ids.key_hash(self.name, self.key)):
            self._saga, self._state = saga, saga.state()
        return self

    def wait(self, timeout: float | timedelta = 30) -> Self:
        """Return once the saga has ended or stopped for a person, or raise TimeoutError."""
        self._require_committed()
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        started = time.monotonic()
        while self.refresh().status not in STOPPED or self._has_notices():
            waited = time.monotonic() - started
            if waited >= seconds:
                raise TimeoutError(
                    f"{self.name} {self.key!r} is still {self.status} after {seconds:g} s."
                )
            time.sleep(min(max(waited / 10, 0.003), 0.25, seconds - waited))
        return self

    def result(self, step: Step[R]) -> R:
        values = results.Values(self._saga.id)
        found: R = results.read(self._definition(step), self._state, values, step.name)
        return found

    def result_or_none(self, step: Step[R]) -> R | None:
        """None for a step that was skipped or has not succeeded."""
        self._definition(step)
        return self.result(step) if results.has_succeeded(self._state, step.name) else None

    def history(self) -> list[history.Entry]:
        return history.entries(self._saga.id)

    def timeline(self) -> str:
        return history.timeline(self.history())

    def cancel(self, reason: str = "", *, actor: str = "", using: str | None = None) -> None:
        """Undo the saga, unless its pivot has succeeded. Part of the caller's transaction."""
        self._notify(triggers.Cancel(*_signed(reason, actor)), using, "cancel")

    def retry(self, reason: str = "", *, actor: str = "", using: str | None = None) -> None:
        """Give whatever stopped the saga for a person a new budget of attempts."""
        self._require_person("retried")
        self._notify(triggers.Resume(*_signed(reason, actor)), using, "retry")

    def resolve(
        self,
        step: Step[R],
        *,
        done: bool,
        result: R | None = None,
        item: int = 0,
        reason: str = "",
        actor: str = "",
        using: str | None = None,
    ) -> None:
        """Say whether the action or undo that stopped the saga has in fact been carried out."""
        self._require_person("resolved")
        parked = (job.ref for job in self._state.jobs.values() if job.mode is Mode.PARKED)
        ref = next((r for r in parked if (r.step, r.item) == (step.name, item)), None)
        if ref is None or ref.op is Op.PREPARE:
            raise WrongStatus(f"No action or undo of {step.name!r} is waiting for a person.")
        value = None
        if done and ref.op is Op.DO and self._state.failure is None:
            codec = self._definition(step).code[step.name].result
            value = codec.dump(result, what=f"The result of {step.name!r}")
        self._notify(triggers.Resolve(ref, done, value, *_signed(reason, actor)), using, "resolve")

    def _notify(self, notice: triggers.Notice, using: str | None, call: str) -> None:
        using = chosen_database(using, call=call)
        if using == options().database:
            inbox.post(self.refresh()._saga, notice)
        else:
            relay.send(relay.NotifySaga(self.name, self.key, notice), using=using)

    def _has_notices(self) -> bool:
        """A retry that is not applied yet leaves the old status showing."""
        return self.status in NEEDS_PERSON and sagas.is_stale(self._saga.id, self._state.events)

    def _require_person(self, verb: str) -> None:
        if self.refresh().status not in NEEDS_PERSON:
            raise WrongStatus(
                f"{self.name} {self.key!r} is {self.status}. Only a saga that is failed or "
                f"compensation_failed can be {verb}."
            )

    def _require_committed(self) -> None:
        if db.awaits_commit(ids.key_hash(self.name, self.key)):
            raise WrongTransaction(
                f"wait() was called before the start of {self.name} {self.key!r} had committed, "
                "so no worker can see it yet. Wait after the transaction has ended (with "
                "ATOMIC_REQUESTS, in a view marked non_atomic_requests)."
            )
        if self._started_in == options().database and sagas.by_id(self.id) is None:
            raise WrongTransaction(f"The start of {self.name} {self.key!r} was rolled back.")

    def _definition(self, step: Step[Any]) -> Definition:
        definition = registry.runnable().get(self._saga.shape)
        if definition is None:
            raise DefinitionError(f"This process lacks {self.name} v{self.version} as it started.")
        if self._saga.pruned:
            raise NoResult(f"{self.name} {self.key!r} has been pruned, and its results with it.")
        if step.name not in definition.code:
            raise NoResult(f"{definition.plan} has no step {step.name!r}.")
        return definition


def _signed(reason: str, actor: str) -> tuple[str, str]:
    return checked_text(reason, what="The reason"), checked_text(actor, what="The actor")
