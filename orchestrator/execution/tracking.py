"""Feeding a flow its events, in the transaction of the handler that got them."""

import time

from orchestrator.authoring.definition import Definition
from orchestrator.core.triggers import Observe
from orchestrator.errors import TryAgain
from orchestrator.execution import starts, transitions
from orchestrator.running import failures
from orchestrator.store import ids, sagas
from orchestrator.transport import wire


def observe(definition: Definition, envelope: wire.Envelope, event: object) -> None:
    saga = sagas.by_key_hash(ids.key_hash(definition.plan.name, envelope.key))
    if saga is None:
        draft = starts.draft(
            definition, envelope.key, "null", priority=0, deadline=None, lineage=envelope.lineage
        )
        saga = starts.create(draft) or draft.saga
    if saga.pruned:
        return
    failure = failures.failure(
        getattr(event, "code", None) or envelope.type, getattr(event, "message", "")
    )
    trigger = Observe(
        envelope.type,
        envelope.id,
        envelope.source,
        envelope.causationid or "",
        envelope.timestamp or time.time(),
        failure,
    )
    if not transitions.transact([saga.id], transitions.applying(saga.id, trigger)):
        raise TryAgain
