"""Runs one attempt to its outcome."""

from orchestrator.core.outcomes import Outcome
from orchestrator.core.state import Mode, Op
from orchestrator.execution import failures, user_code
from orchestrator.execution.attempt import Attempt
from orchestrator.execution.barrier import Barrier
from orchestrator.store import db


def execute(attempt: Attempt) -> Outcome:
    job = attempt.job
    if job.ref.op is not Op.PREPARE and attempt.step.db is not None:
        return Barrier(attempt, attempt.step.db).run()
    try:
        if job.ref.op is Op.PREPARE:
            return user_code.prepare(attempt)
        return user_code.check(attempt) if job.mode is Mode.CHECK else user_code.act(attempt)
    except BaseException as error:
        db.drop_broken_connections()
        return failures.outcome_of(error, attempt)
