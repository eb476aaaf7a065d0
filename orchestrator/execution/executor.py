"""Runs one attempt to its outcome."""

from orchestrator.core.outcomes import Outcome
from orchestrator.core.state import Mode, Op
from orchestrator.execution import failures, user_code
from orchestrator.execution.attempt import Attempt
from orchestrator.execution.barrier import Barrier
from orchestrator.store import db
from orchestrator.store.transactions import Series


def execute(attempt: Attempt, series: Series) -> Outcome:
    series.keep_only_for(attempt.policy.db, attempt.policy.timeout)
    if attempt.policy.db is not None:
        return Barrier(attempt, attempt.policy.db, series).run()
    try:
        if attempt.policy.external:
            checking = attempt.job.mode is Mode.CHECK
            return user_code.check(attempt) if checking else user_code.act(attempt)
        if attempt.job.ref.op is Op.PREPARE:
            return user_code.prepare(attempt)
        return user_code.spawn(attempt) if attempt.step.child else user_code.judge(attempt)
    except BaseException as error:
        db.drop_broken_connections()
        return failures.outcome_of(error, attempt)
