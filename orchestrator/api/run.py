"""A caller's view of one saga."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import wraps
from typing import Any, Self, TypeVar, cast, overload
from uuid import UUID

from msgspec.structs import replace

from orchestrator.api import definitions, history, holds, notifying, signals, waiting
from orchestrator.api.databases import chosen_database
from orchestrator.api.holds import Hold
from orchestrator.api.reading import Reader, step_name
from orchestrator.authoring import registry
from orchestrator.authoring.codec import Json
from orchestrator.authoring.definition import Definition
from orchestrator.authoring.names import checked_text, signed
from orchestrator.authoring.steps import Step
from orchestrator.conf import in_database, options
from orchestrator.core import triggers
from orchestrator.core.records import Response
from orchestrator.core.state import State
from orchestrator.core.values import ENDED, Failure, Status
from orchestrator.errors import InvalidInput, RunNotFound, WrongStatus, WrongTransaction
from orchestrator.execution import starts, upgrades
from orchestrator.execution.results import ItemOutcome
from orchestrator.store import db, homes, ids, sagas

R = TypeVar("R")
Method = TypeVar("Method", bound=Callable[..., Any])


def _at_home(method: Method) -> Method:
    """For a method that reads or writes the database which stores the saga."""

    @wraps(method)
    def at_home(run: "Run", *args: Any, **kwargs: Any) -> Any:
        with in_database(run._saga.database):
            return method(run, *args, **kwargs)

    return cast(Method, at_home)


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
        self._answered: set[int] = set()  # the holds that this very object has answered
        self.name = saga.name
        self.key = key or saga.key
        in_outbox = started_in not in (None, saga.database)
        self._created = None if in_outbox else started_in is not None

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
    def created(self) -> bool:
        """False when `start` found that the key had been started before."""
        if self._created is None:
            raise WrongTransaction(
                f"The start of {self.name} {self.key!r} goes through the outbox of "
                f"{self._started_in!r}, so whether it is the first is not known yet. Ask after a "
                "wait() or refresh() has found the saga."
            )
        return self._created

    @property
    def version(self) -> int:
        return self._saga.version

    @property
    def input(self) -> Any:
        return self._reader.input()

    @property
    def status(self) -> Status:
        return self._state.status

    @property
    def correlation_id(self) -> str:
        """Shared by all the sagas and events that came of one request."""
        return self._state.origin.correlation

    @property
    def overdue(self) -> bool:
        """Whether its deadline passed after its pivot or, for a flow, its next event is late."""
        return self._state.overdue

    @property
    def paused(self) -> bool:
        return self._state.paused

    @property
    def ended(self) -> bool:
        """Whether it is completed or compensated."""
        return self.status in ENDED

    @property
    def failure(self) -> Failure | None:
        """Why the saga is or was being undone, or else why it has stopped as `failed`."""
        return self._state.failure or self._state.blocker

    @property
    def undo_failure(self) -> Failure | None:
        """Why undoing cannot go on."""
        return self._state.blocker if self._state.failure else None

    @_at_home
    def refresh(self) -> Self:
        # By key, because a start that went through an outbox may turn out to be a second one.
        saga = sagas.by_key_hash(ids.key_hash(self.name, self.key))
        if saga is None and options().database_for:
            saga = homes.by_key(self.name, self.key)
        if saga is None and self._started_in == self._saga.database:
            raise RunNotFound(f"The start of {self.name} {self.key!r} was rolled back.")
        if saga is not None:
            saga.key = self.key  # pruning drops it
            if saga.id != self._saga.id:
                starts.require_same_input(self._definition, saga, self._saga)
                self._created = False
            elif self._created is None:
                self._created = True
            self._see(saga, saga.state())
        return self

    @_at_home
    def wait(
        self, timeout: float | timedelta = 30, *, until: Callable[[Self], object] | None = None
    ) -> Self:
        """Return once the saga has stopped, or `until(run)` is true. Else raise TimeoutError."""
        waiting.require_committed(self._saga, self.key, started_in=self._started_in)
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        for _ in waiting.polls(seconds):
            self.refresh()
            if waiting.has_stopped(self._saga, self._state) or (until and until(self)):
                return self
        raise TimeoutError(
            f"{self.name} {self.key!r} is still {self.status} after {seconds:g} s."
            + waiting.holdup(self._saga, self._state)
        )

    @overload
    def result(self, step: Step[R]) -> R: ...
    @overload
    def result(self, step: str) -> Any: ...
    @_at_home
    def result(self, step: Step[Any] | str) -> Any:
        return self._reader.result(step)

    @overload
    def result_or_none(self, step: Step[R]) -> R | None: ...
    @overload
    def result_or_none(self, step: str) -> Any: ...
    @_at_home
    def result_or_none(self, step: Step[Any] | str) -> Any:
        """None for a step that was skipped, has not succeeded, or is only in another version."""
        return self._reader.result_or_none(step)

    @_at_home
    def outcomes(self, step: Step[list[R]] | str) -> list[ItemOutcome[R]]:
        """Each item of a `for_each` step, with its result or failure."""
        return self._reader.outcomes(step)

    @_at_home
    def waiting_for(self) -> list[signals.OpenWait]:
        return signals.open_waits(self._saga, self._state)

    @_at_home
    def late_signals(self) -> list[signals.LateSignal]:
        """Signals that came when nothing waited for them, and that no handler has dealt with."""
        return signals.late_signals(self._saga, self._state)

    def holds(self) -> list[Hold]:
        """All that it needs a person for, whether or not that has stopped it."""
        return holds.of(self._saga, self._state)

    @_at_home
    def children(self) -> list["Run"]:
        return [Run(saga) for saga in sagas.children_of(self._saga)]

    @_at_home
    def history(self) -> list[history.Entry]:
        return history.entries(self._saga.id, self._saga.shape)

    def timeline(self) -> str:
        return history.timeline(self.history())

    def cancel(self, reason: str = "", *, actor: str = "", using: str | None = None) -> None:
        """Undo the saga, unless its pivot has succeeded. Part of the caller's transaction."""
        definition = registry.runnable().get(self._saga.shape)
        if definition and (tracking := definition.plan.tracking) and not tracking.timeout_event:
            raise WrongStatus(f"The flow {self.name} has no timeout_event that could cancel it.")
        self._notify(triggers.Cancel(*signed(reason, actor)), using, "cancel", refreshed=False)

    @_at_home
    def signal(
        self,
        name: Step[Any] | str,
        payload: object = None,
        *,
        id: str | None = None,
        reason: str = "",
        actor: str = "",
        using: str | None = None,
    ) -> None:
        """Part of the caller's transaction. A repeat of the same name and `id` is dropped."""
        self.refresh()
        notice = signals.signal(self._saga, self._state, name, payload, id=id, actor=actor)
        reason = checked_text(reason, what="The reason")
        self._notify(replace(notice, reason=reason), using, "signal")

    @_at_home
    def decide(
        self,
        question: Step[Any] | str,
        choice: str,
        *,
        user: Any,
        comment: str = "",
        using: str | None = None,
    ) -> None:
        """Answer an `ask(...)` step. Raises PermissionDenied unless the user has its permission."""
        self.refresh()
        notice = signals.decision(self._saga, self._state, question, choice, user, comment)
        self._notify(notice, using, "decide")

    def extend(
        self,
        step: Step[Any] | str | None = None,
        *,
        by: timedelta | None = None,
        until: datetime | None = None,
        reason: str = "",
        actor: str = "",
        using: str | None = None,
    ) -> None:
        """Move the deadline of a wait that is open or, with no `step`, the saga's own."""
        self.refresh()
        move = signals.extension(self._saga, self._state, step, by, until)
        self._notify(triggers.Extend(*move, *signed(reason, actor)), using, "extend")

    @_at_home
    def upgrade(self, reason: str = "", *, actor: str = "", dry_run: bool = False) -> int:
        """Move a waiting saga through the author's `Upgrade`. Returns the version it moves to."""
        if db.in_transaction(options().database):
            raise WrongTransaction("upgrade() commits by itself. Call it outside a transaction.")
        reason, actor = signed(reason, actor)
        version = upgrades.upgrade(self._saga.id, reason=reason, actor=actor, dry_run=dry_run)
        self.refresh()
        return version

    def retry(self, reason: str = "", *, actor: str = "", using: str | None = None) -> None:
        """Give what stopped the saga for a person a new budget, and cut any backoff short."""
        seen = self._state
        numbers = holds.to_retry(self.refresh()._saga, self._state, seen=seen)
        self._notify(triggers.Retry(*signed(reason, actor), numbers), using, "retry")
        self._answered.update(numbers)

    def pause(self, reason: str = "", *, actor: str = "", using: str | None = None) -> None:
        """Begin no further attempt in it or its children. Timers and deadlines run on."""
        self._set_paused(triggers.Pause(True, *signed(reason, actor)), using)

    def resume(self, reason: str = "", *, actor: str = "", using: str | None = None) -> None:
        self._set_paused(triggers.Pause(False, *signed(reason, actor)), using)

    def resolve(
        self,
        step: Step[R] | str | Hold,
        *,
        done: bool,
        result: R | Json | None = None,
        item: int = 0,
        reason: str = "",
        actor: str = "",
        using: str | None = None,
    ) -> None:
        """Say whether the action or undo that stopped the saga has in fact been carried out."""
        seen = self._state
        saga, state = self.refresh()._saga, self._state
        if isinstance(step, Hold):
            hold = holds.still_open(saga, state, step.job, step.number)
        else:
            hold = holds.find(saga, state, step_name(step), item)
            # The caller went by this snapshot, unless they had already answered what it showed.
            shown = holds.named(saga, seen, step_name(step), item) or hold
            changed = (shown.job, shown.kind, shown.evidence) != (
                hold.job,
                hold.kind,
                hold.evidence,
            )
            if changed and shown.number not in self._answered:
                holds.still_open(saga, state, shown.job, shown.number)
        value = holds.stored_result(saga, state, hold, done, result)
        answer = triggers.Resolve(hold.job, done, value, *signed(reason, actor), hold.number)
        self._notify(answer, using, "resolve")
        self._answered.add(hold.number)

    def dismiss(
        self,
        late: signals.LateSignal | Hold,
        reason: str = "",
        *,
        actor: str = "",
        using: str | None = None,
    ) -> None:
        """Say that a person has dealt with a late signal, or with a hold that allows this."""
        if isinstance(late, Hold) and Response.DISMISS not in late.answers:
            raise InvalidInput(
                f"A hold of the kind {late.kind} cannot be dismissed. Its answers: "
                f"{', '.join(late.answers) or 'none for now'}."
            )
        notice = triggers.Resolve(late.job, True, None, *signed(reason, actor), late.number)
        self._notify(notice, using, "dismiss", refreshed=False)

    @property
    def _definition(self) -> Definition:
        return definitions.started_on(self._saga)

    def _see(self, saga: sagas.Saga, state: State) -> None:
        self._saga, self._state = saga, state

    @_at_home
    def _notify(
        self, notice: triggers.Notice, using: str | None, call: str, *, refreshed: bool = True
    ) -> None:
        using = chosen_database(using, call=call)
        if using == options().database and not refreshed:
            self.refresh()
        self._send(self._saga, notice, using)

    def _send(self, saga: sagas.Saga, notice: triggers.Notice, using: str) -> None:
        notifying.send(saga, self._state, notice, key=saga.key or self.key, using=using)

    @_at_home
    def _set_paused(self, notice: triggers.Pause, using: str | None) -> None:
        using = chosen_database(using, call="pause" if notice.paused else "resume")
        self.refresh()
        if definitions.is_retired(self._saga, self._state):
            return
        if self._definition.plan.tracking:
            raise WrongStatus(f"{self.name} is a flow, which has no steps to pause.")
        for saga in (self._saga, *sagas.unfinished_below(self._saga)):
            self._send(saga, notice, using)

    @property
    def _reader(self) -> Reader:
        return Reader(self._saga, self._state, self.key)
