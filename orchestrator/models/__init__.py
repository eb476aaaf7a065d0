"""Fields, constraints and indexes. The engine reads and writes them through `store`.

No table has a foreign key: a saga's rows are written by one statement, so a key would only add
a lookup to every insert, and would make a notice to a saga wait for that saga's row lock.
"""

from orchestrator.models import pages
from orchestrator.models.gates import Gate, GateTicket
from orchestrator.models.locks import ChildLock, LockRequest, LockWait, SemanticLock
from orchestrator.models.messages import Delivery, InboxMessage, LateSuccess, Stream, Subscription
from orchestrator.models.operations import Incident, Pause, Statistic, Tally
from orchestrator.models.sagas import HistoryEntry, Notice, Payload, SagaRun, StepRun, Sweep
from orchestrator.models.services import Fence, IdempotencyRecord, OutboxMessage

__all__ = [
    "ChildLock",
    "Delivery",
    "Fence",
    "Gate",
    "GateTicket",
    "HistoryEntry",
    "IdempotencyRecord",
    "InboxMessage",
    "Incident",
    "LateSuccess",
    "LockRequest",
    "LockWait",
    "Notice",
    "OutboxMessage",
    "Pause",
    "Payload",
    "SagaRun",
    "SemanticLock",
    "Statistic",
    "StepRun",
    "Stream",
    "Subscription",
    "Sweep",
    "Tally",
    "pages",
]
