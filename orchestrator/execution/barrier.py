"""Database steps: the effect, the idempotency record and the result commit together.

The record is written last. Whoever writes it first decides the job's outcome; any other attempt,
however late, rolls back and reports that outcome instead of its own.
"""

from contextlib import AbstractContextManager

import msgspec
from django.db import connections

from orchestrator.core import outcomes as o
from orchestrator.core.state import Failure, Mode, Op
from orchestrator.errors import Rejected
from orchestrator.execution import failures, user_code
from orchestrator.execution.attempt import Attempt
from orchestrator.store import db, records
from orchestrator.store.transactions import Series

_DONE, _REFUSED, _ABANDONED = "done", "refused", "abandoned"


class Barrier:
    def __init__(self, attempt: Attempt, using: str, series: Series) -> None:
        job = attempt.job
        self._attempt = attempt
        self._using = using
        self._series = series
        self._connection = connections[using]
        self._key = attempt.key(job.ref) + (f"#{job.seals}" if job.seals else "")
        # An undo is not fenced: it reverses only its own saga's effects, and must be able to.
        self._tokens = attempt.state.locks if job.ref.op is Op.DO else {}
        self._began = False

    def run(self) -> o.Outcome:
        outcome = self._try()
        if isinstance(outcome, o.Disrupted) and not outcome.began:
            return self._try()  # a kept connection goes stale when its database restarts
        return outcome

    def _try(self) -> o.Outcome:
        connection, driver = self._connection, None
        try:
            connection.ensure_connection()
            driver = connection.connection
            return self._decide()
        except BaseException as error:
            db.drop_broken_connections()
            # Django reconnects as it leaves a broken transaction, so ask the old connection.
            if isinstance(error, db.OUTAGES) and (driver is None or driver.closed):
                return failures.disrupted(error, began=self._began)
            return failures.outcome_of(error, self._attempt)

    def _decide(self) -> o.Outcome:
        job = self._attempt.job
        if job.executions > 1 and (recorded := self._recorded()):
            return recorded
        try:
            if job.mode is Mode.SETTLE:
                return self._seal(_ABANDONED, "")
            try:
                return self._commit()
            except Rejected as refusal:
                return self._seal(_REFUSED, db.as_json(failures.refusal(refusal)))
        except records.Taken:
            recorded = self._recorded()
            assert recorded is not None
            return recorded

    def _commit(self) -> o.Done:
        if self._tokens:
            with self._transaction():
                records.raise_fences(self._tokens, self._attempt.saga.id, using=self._using)
        with self._transaction():
            if self._tokens and not records.hold_fences(self._tokens, using=self._using):
                raise Rejected("lock_lost", "another saga has taken over one of this saga's locks")
            self._began = True
            done = user_code.act(self._attempt)
            # This also raises if the step swallowed an error that had broken the transaction.
            records.commit_with(self._series, self._key, _DONE, done.value or "")
        return done

    def _seal(self, outcome: str, value: str) -> o.Outcome:
        with self._transaction():
            records.commit_with(self._series, self._key, outcome, value)
        return _outcome(outcome, value)

    def _recorded(self) -> o.Outcome | None:
        self._series.keep_only_for(None)
        record = records.read(self._key, using=self._using)
        return _outcome(*record) if record else None

    def _transaction(self) -> AbstractContextManager[None]:
        return self._series.transaction(self._connection, timeout=self._attempt.policy.timeout)


def _outcome(outcome: str, value: str) -> o.Outcome:
    if outcome == _DONE:
        return o.Done(value or None)
    if outcome == _REFUSED:
        return o.Refused(msgspec.json.decode(value, type=Failure))
    return o.Absent()
