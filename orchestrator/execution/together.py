"""Runs the attempts of a batch step in one transaction.

Whatever goes wrong, the batch is rolled back and split. An attempt that is left alone runs as any
other does, so it alone answers for its fault.
"""

import logging
import time
from collections.abc import Sequence
from functools import partial

from orchestrator import scope
from orchestrator.core import outcomes as o
from orchestrator.core.values import Lineage
from orchestrator.errors import DefinitionError, Rejected, TryAgain, WrongTransaction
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
    """Rolls the transaction back, since the method may have written for those that it refused.

    One may have been refused for want of what was written for another, and that is now gone. So
    they `stand` only if all were refused and nothing was written.
    """

    def __init__(self, outcomes: Outcomes, *, stand: bool) -> None:
        self.outcomes, self.stand = outcomes, stand


class _Batch(Work):
    kind = "saga"

    def __init__(self, members: Sequence[Attempt]) -> None:
        first = members[0]
        assert first.policy.db is not None
        self._members = {member.state.record_key(member.job): member for member in members}
        self._using = first.policy.db
        self.policy, self.owner, self.method = first.policy, first.owner, first.method
        self.business_key, self.number = f"({len(members)} sagas)", 1

    @property
    def lineage(self) -> Lineage:
        raise WrongTransaction(
            f"{self.method!r} is a batch step. Publish or start inside `with saga.context:`."
        )

    def commit(self, series: Series) -> dict[Attempt, o.Outcome]:
        started = time.monotonic()
        fences = [fence for member in self._members.values() for fence in member.fences]
        barrier = Barrier(self, series, using=self._using, fences=fences)
        try:
            outcomes = barrier.commit_all(self._act)
        except _Refusals as refusals:
            if not refusals.stand:
                raise
            refused = refusals.outcomes
            outcomes = barrier.commit_all(lambda: refused)
        took = time.monotonic() - started
        for key, member in self._members.items():
            member.took = took
            if tracing.is_on():
                tracing.attempt(member, partial(outcomes.__getitem__, key), ago=took)
        return {member: outcomes[key] for key, member in self._members.items()}

    def parts(self, error: BaseException) -> list[Sequence[Attempt]]:
        """What to run in its place, in turn."""
        members = list(self._members.values())
        if not isinstance(error, _Refusals):
            return [members[: len(members) // 2], members[len(members) // 2 :]]
        if rest := [member for key, member in self._members.items() if key not in error.outcomes]:
            return [rest, [self._members[key] for key in error.outcomes]]
        return [[member] for member in members]

    def _act(self) -> Outcomes:
        answers = user_code.act_on_all(list(self._members.values()))
        done: dict[str, o.Outcome] = {}
        refused: dict[str, o.Outcome] = {}
        for key, answer in zip(self._members, answers, strict=True):
            if isinstance(answer, Rejected):
                refused[key] = o.Refused(failures.refusal(answer))
            else:
                done[key] = answer
        if refused:
            raise _Refusals(refused, stand=not (done or db.may_have_written(self._using)))
        return done


def run(members: Sequence[Attempt], series: Series) -> list[o.Outcome]:
    outcomes: dict[Attempt, o.Outcome] = {}
    parts, warned = [members], False
    while parts:
        part = parts.pop()
        if not part[0].time_left:
            outcomes |= {member: member.timed_out() for member in part}
        elif len(part) == 1:
            outcomes[part[0]] = part[0].run(series)
        else:
            batch = _Batch(part)
            token = scope.current.set(batch)
            try:
                outcomes |= batch.commit(series)
            except BaseException as error:
                if not isinstance(error, _Refusals):
                    db.drop_broken_connections()
                if not (warned or isinstance(error, (_Refusals, *_ORDINARY))):
                    warned = True
                    _warn(error)
                parts += reversed(batch.parts(error))
            finally:
                scope.current.reset(token)
    return [outcomes[member] for member in members]


def _warn(error: BaseException) -> None:
    # These mistakes do not show in a batch of one, and their text holds nobody's data.
    advice = f" {error}" if isinstance(error, DefinitionError | WrongTransaction) else ""
    logger.warning("The batch raised %s, and is split.%s", type(error).__name__, advice)
