"""An attempt, as the threads that run it see it."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from orchestrator import scope
from orchestrator.core.outcomes import Outcome
from orchestrator.observability import tracing
from orchestrator.running import failures
from orchestrator.store import db
from orchestrator.store.transactions import Series


class Work(scope.Scope):
    ends_at = float("inf")
    took: float | None = None

    def begin(self) -> None:
        self.ends_at = time.monotonic() + self.policy.timeout

    @property
    def time_left(self) -> timedelta:
        left = min(self.ends_at - time.monotonic(), self.policy.timeout)
        return timedelta(seconds=max(left, 0.0))

    def run(self, series: Series) -> Outcome:
        token, started = scope.current.set(self), time.monotonic()
        try:
            if tracing.is_on():
                return tracing.attempt(self, lambda: self._outcome(series))
            return self._outcome(series)
        finally:
            self.took = time.monotonic() - started
            scope.current.reset(token)

    def _outcome(self, series: Series) -> Outcome:
        try:
            series.keep_only_for(self.policy.db, self.policy.timeout)
            return self.execute(series)
        except BaseException as error:
            db.drop_broken_connections()
            return failures.outcome_of(error)

    def invoke(self, method: Callable[..., Any], *arguments: object) -> Any:
        """Every call of a method that has effects goes through here, for the test kit's faults."""
        return method(*arguments)

    def execute(self, series: Series) -> Outcome:
        raise NotImplementedError
