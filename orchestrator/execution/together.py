"""Runs the attempts of a batch step in one transaction.

Whatever goes wrong, the batch is rolled back and split. An attempt that is left alone runs as any
other does, so it alone answers for its fault.
"""

import logging
import time
from collections.abc import Sequence

from orchestrator import scope
from orchestrator.core import outcomes as o
from orchestrator.core.state import Lineage
from orchestrator.errors import Rejected, TryAgain, WrongTransaction
from orchestrator.execution import user_code
from orchestrator.execution.attempt import Attempt
from orchestrator.observability import tracing
from orchestrator.running import failures
from orchestrator.running.barrier import Barrier, Outcomes
from orchestrator.running.work import Work
from orchestrator.store import db, records
from orchestrator.store.transactions import Series

logger = logging.getLogger("orchestrator")

_ORDINARY = (Rejected, TryAgain, records.Taken)


class _Refusals(Exception):
    """Rolls the transaction back, since the method may have written for those that it refused."""


class _Batch(Work):
    kind = "saga"

    def __init__(self, members: Sequence[Attempt]) -> None:
        first = members[0]
        self._members = {member.state.record_key(member.job): member for member in members}
        self._refused: dict[str, o.Outcome] = {}
        self.policy, self.owner, self.method = first.policy, first.owner, first.method
        self.business_key, self.number = f"({len(members)} sagas)", 1

    @property
    def lineage(self) -> Lineage:
        raise WrongTransaction(
            f"{self.method!r} is a batch step. Publish or start inside `with saga.context:`."
        )

    def commit(self, series: Series) -> list[o.Outcome]:
        assert self.policy.db is not None
        fences = [fence for member in self._members.values() for fence in member.fences]
        barrier = Barrier(self, series, using=self.policy.db, fences=fences)
        while True:
            try:
                outcomes = barrier.commit_all(self._act)
            except _Refusals:
                continue
            return [outcomes[key] for key in self._members]

    def _act(self) -> Outcomes:
        # A refusal may be due to the others' writes, so it stands only if it commits with them.
        rest = {key: member for key, member in self._members.items() if key not in self._refused}
        answers = dict(zip(rest, user_code.act_on_all(list(rest.values())), strict=True))
        outcomes = self._refused.copy()
        for key, answer in answers.items():
            if isinstance(answer, Rejected):
                self._refused[key] = o.Refused(failures.refusal(answer))
            else:
                outcomes[key] = answer
        if len(outcomes) < len(self._members):
            raise _Refusals
        return outcomes


def run(members: Sequence[Attempt], series: Series, *, whole: bool = True) -> list[o.Outcome]:
    if not members[0].time_left:
        return [member.timed_out() for member in members]
    if len(members) == 1:
        return [members[0].run(series)]
    batch, started = _Batch(members), time.monotonic()
    token = scope.current.set(batch)
    try:
        outcomes = batch.commit(series)
    except BaseException as error:
        db.drop_broken_connections()
        if whole and not isinstance(error, _ORDINARY):
            logger.warning("The batch raised %s, and is split.", type(error).__name__)
    else:
        took = time.monotonic() - started
        for member in members:
            member.took = took
        if tracing.is_on():
            for member, outcome in zip(members, outcomes, strict=True):
                tracing.attempt(member, lambda: outcome, ago=took)  # noqa: B023
        return outcomes
    finally:
        scope.current.reset(token)
    half = len(members) // 2
    return [*run(members[:half], series, whole=False), *run(members[half:], series, whole=False)]
