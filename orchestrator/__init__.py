"""Crash-safe sagas for Django, Celery and Postgres.

This is imported before Django's apps are ready, so nothing that it reaches may import models.
"""

from orchestrator.api.children import child
from orchestrator.api.run import Run
from orchestrator.api.saga import Saga
from orchestrator.authoring.steps import Step, pivot, retriable, step, undo_only
from orchestrator.authoring.values import Breaker, Limit, Locks, Poll, Upgrade
from orchestrator.authoring.waits import Answer, ask, sleep, wait_for
from orchestrator.core.retry import Retry
from orchestrator.core.state import Failure, Status
from orchestrator.errors import (
    DefinitionError,
    GiveUp,
    InvalidInput,
    KeyConflict,
    NoResult,
    Rejected,
    RunNotFound,
    SagaError,
    StartOver,
    TryAgain,
    WrongStatus,
    WrongTransaction,
)
from orchestrator.execution.results import ItemOutcome

__all__ = [
    "Answer",
    "Breaker",
    "DefinitionError",
    "Failure",
    "GiveUp",
    "InvalidInput",
    "ItemOutcome",
    "KeyConflict",
    "Limit",
    "Locks",
    "NoResult",
    "Poll",
    "Rejected",
    "Retry",
    "Run",
    "RunNotFound",
    "Saga",
    "SagaError",
    "StartOver",
    "Status",
    "Step",
    "TryAgain",
    "Upgrade",
    "WrongStatus",
    "WrongTransaction",
    "ask",
    "child",
    "pivot",
    "retriable",
    "sleep",
    "step",
    "undo_only",
    "wait_for",
]
