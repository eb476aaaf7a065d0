"""Crash-safe sagas for Django, Celery and Postgres.

This is imported before Django's apps are ready, so nothing that it reaches may import models.
"""

from orchestrator.api.callbacks import callback
from orchestrator.api.children import child
from orchestrator.api.dead_letters import DeadLetter, dead_letters
from orchestrator.api.erasing import erase
from orchestrator.api.events import publish
from orchestrator.api.flows import Flow
from orchestrator.api.holds import Hold
from orchestrator.api.pauses import pause, resume
from orchestrator.api.run import Run
from orchestrator.api.saga import Saga
from orchestrator.api.services import Participant, Subscriber
from orchestrator.authoring.events import event
from orchestrator.authoring.later import Callback, Command
from orchestrator.authoring.participants import command
from orchestrator.authoring.secrets import Secret
from orchestrator.authoring.steps import Step, pivot, retriable, step, undo_only
from orchestrator.authoring.subscribers import on
from orchestrator.authoring.values import Breaker, Limit, Locks, Poll, Upgrade
from orchestrator.authoring.waits import Answer, ask, sleep, wait_for
from orchestrator.core.retry import Retry
from orchestrator.core.values import Failure, Status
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
from orchestrator.observability.alerts import Alert, alert_raised

__all__ = [
    "Alert",
    "Answer",
    "Breaker",
    "Callback",
    "Command",
    "DeadLetter",
    "DefinitionError",
    "Failure",
    "Flow",
    "GiveUp",
    "Hold",
    "InvalidInput",
    "ItemOutcome",
    "KeyConflict",
    "Limit",
    "Locks",
    "NoResult",
    "Participant",
    "Poll",
    "Rejected",
    "Retry",
    "Run",
    "RunNotFound",
    "Saga",
    "SagaError",
    "Secret",
    "StartOver",
    "Status",
    "Step",
    "Subscriber",
    "TryAgain",
    "Upgrade",
    "WrongStatus",
    "WrongTransaction",
    "alert_raised",
    "ask",
    "callback",
    "child",
    "command",
    "dead_letters",
    "erase",
    "event",
    "on",
    "pause",
    "pivot",
    "publish",
    "resume",
    "retriable",
    "sleep",
    "step",
    "undo_only",
    "wait_for",
]
