"""Crash-safe sagas for Django, Celery and Postgres.

This is imported before Django's apps are ready, so nothing that it reaches may import models.
"""

from orchestrator.api.run import Run
from orchestrator.api.saga import Saga
from orchestrator.authoring.steps import Locks, Step, pivot, retriable, step
from orchestrator.core.retry import Retry
from orchestrator.core.state import Failure, Status
from orchestrator.errors import (
    DefinitionError,
    InvalidInput,
    KeyConflict,
    NoResult,
    Rejected,
    RunNotFound,
    SagaError,
    TryAgain,
    WrongStatus,
    WrongTransaction,
)

__all__ = [
    "DefinitionError",
    "Failure",
    "InvalidInput",
    "KeyConflict",
    "Locks",
    "NoResult",
    "Rejected",
    "Retry",
    "Run",
    "RunNotFound",
    "Saga",
    "SagaError",
    "Status",
    "Step",
    "TryAgain",
    "WrongStatus",
    "WrongTransaction",
    "pivot",
    "retriable",
    "step",
]
