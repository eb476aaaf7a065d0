"""At most once: an effect, its idempotency record and its result commit together.

The record is written last. Whoever writes it first decides the outcome; any other attempt,
however late, rolls back and reports that outcome instead of its own.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

import msgspec
from django.db import connections

from orchestrator.core import outcomes as o
from orchestrator.core.values import Failure
from orchestrator.errors import Rejected
from orchestrator.running import failures
from orchestrator.running.work import Work
from orchestrator.store import db, records
from orchestrator.store.transactions import Series

# "done" holds the result alone, and "done_with_events" a whole `Done`.
_DONE, _DONE_WITH_EVENTS = "done", "done_with_events"
_REFUSED, _ABANDONED = "refused", "abandoned"

Outcomes = Mapping[str, o.Outcome]  # by their records' keys


class Barrier:
    def __init__(
        self,
        work: Work,
        series: Series,
        *,
        using: str,
        key: str = "",
        fences: Sequence[records.Fence] = (),
        origin: str = "",
    ) -> None:
        self._work = work
        self._series = series
        self._key = key
        self._using = using
        self._fences = fences
        self._origin = origin
        self._connection = connections[using]
        self.began = False

    def through_outages(self, decide: Callable[[], o.Outcome]) -> o.Outcome:
        """Tell a database that is out of reach from a fault of the user's code."""
        outcome = self._try(decide)
        if isinstance(outcome, o.Disrupted) and not outcome.began:
            return self._try(decide)  # a kept connection goes stale when its database restarts
        return outcome

    def _try(self, decide: Callable[[], o.Outcome]) -> o.Outcome:
        connection, driver = self._connection, None
        try:
            if connection.connection is None:
                connection.ensure_connection()
            driver = connection.connection
            return decide()
        except BaseException as error:
            # Django reconnects as it leaves a broken transaction, so ask the old connection.
            if isinstance(error, db.OUTAGES) and (driver is None or driver.closed):
                db.drop_broken_connections()
                return failures.disrupted(error, began=self.began)
            if db.lacks_tables(error):
                return failures.disrupted(error, began=self.began and self._work.policy.external)
            raise

    def commit(self, act: Callable[[], o.Done]) -> o.Outcome:
        return self._unless_recorded(lambda: self.commit_all(lambda: {self._key: act()}))

    def commit_all(self, act: Callable[[], Outcomes]) -> Outcomes:
        """For jobs that share a transaction. Raises `records.Taken` if any has a record."""
        if self._fences:
            with self._transaction():
                records.raise_fences(self._series, self._fences)

        def fenced() -> Outcomes:
            if self._fences and not records.hold_fences(self._fences, using=self._using):
                raise Rejected("lock_lost", "another saga has taken over one of this saga's locks")
            self.began = True
            return act()

        return self._write(fenced)

    def commit_or_refuse(self, act: Callable[[], o.Done]) -> o.Outcome:
        try:
            return self.commit(act)
        except Rejected as refusal:
            return self.seal(o.Refused(failures.refusal(refusal)))

    def seal(self, outcome: o.Refused | o.Absent) -> o.Outcome:
        """Shut out every attempt, unless one has written the record already."""
        return self._unless_recorded(lambda: self._write(lambda: {self._key: outcome}))

    def recorded(self) -> o.Outcome | None:
        self._series.keep_only_for(None)
        record = records.read(self._key, using=self._using)
        return _outcome(*record) if record else None

    def _unless_recorded(self, write: Callable[[], Outcomes]) -> o.Outcome:
        try:
            return write()[self._key]
        except records.Taken:
            recorded = self.recorded()
            assert recorded is not None
            return recorded

    def _write(self, decide: Callable[[], Outcomes]) -> Outcomes:
        with self._transaction():
            earlier = len(self._connection.run_on_commit)
            outcomes = decide()
            db.isolate_commit_hooks(self._connection, after=earlier)
            rows = [(key, *stored(outcome), self._origin) for key, outcome in outcomes.items()]
            # This also raises if the code swallowed an error that had broken the transaction.
            records.commit_with(self._series, rows)
        return outcomes

    def _transaction(self) -> AbstractContextManager[None]:
        return self._series.transaction(self._connection, timeout=self._work.policy.timeout)


def stored(outcome: o.Outcome) -> tuple[str, str]:
    if isinstance(outcome, o.Done):
        plain = not outcome.events
        return (_DONE, outcome.value or "") if plain else (_DONE_WITH_EVENTS, db.as_json(outcome))
    if isinstance(outcome, o.Refused):
        return _REFUSED, db.as_json(outcome.error)
    return _ABANDONED, ""


def _outcome(outcome: str, value: str) -> o.Outcome:
    if outcome == _DONE:
        return o.Done(value or None)
    if outcome == _DONE_WITH_EVENTS:
        return msgspec.json.decode(value, type=o.Done)
    if outcome == _REFUSED:
        return o.Refused(msgspec.json.decode(value, type=Failure))
    return o.Absent()
