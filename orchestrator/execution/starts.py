"""Creating a saga in whatever transaction is open on the saga database."""

import time

from msgspec.structs import replace

from orchestrator.authoring.definition import Definition
from orchestrator.conf import options
from orchestrator.core.effects import StartChild
from orchestrator.core.state import Lineage, Parent, State, Status
from orchestrator.core.triggers import Start
from orchestrator.errors import KeyConflict
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.store import db, ids, retention, sagas, writes
from orchestrator.store.sagas import Saga


def draft(
    definition: Definition,
    key: str,
    stored_input: str,
    *,
    priority: int,
    deadline: float | None,
    saga_id: str = "",
    lineage: Lineage | None = None,
) -> Change:
    """A new saga, decided but not stored. Its times count from zero, so it needs no clock."""
    change = _blank(definition, key, stored_input, priority, saga_id or str(ids.new_id()))
    change.apply(Start(change.saga.id, deadline=deadline, lineage=lineage))
    return change


def draft_child(definition: Definition, parent: Change, start: StartChild) -> Change:
    change = _blank(definition, start.key, start.input, parent.saga.priority, start.child)
    change.saga.root = parent.saga.root
    above = Parent(parent.saga.id, start.job, start.seals, parent.business_key)
    lineage = replace(parent.state.origin, causation=parent.saga.id)
    change.apply(Start(start.child, above, parent.state.locks, lineage=lineage))
    return change


def _blank(definition: Definition, key: str, stored: str, priority: int, saga_id: str) -> Change:
    plan = definition.plan
    saga = Saga(
        id=saga_id,
        root=saga_id,
        name=plan.name,
        version=plan.version,
        shape=plan.shape,
        key=key,
        priority=priority,
        input=stored,
        stored_state="",
        status=Status.PENDING,
        pruned=False,
        started=time.time(),
        age=0.0,
    )
    return Change(saga, definition, State(), 0.0)


def create(change: Change) -> Saga | None:
    """Store a draft. If its key is taken, return the saga that has it."""
    saga = change.saga
    key_hash = ids.key_hash(saga.name, saga.key)
    if writes.create(change, key_hash):
        db.after_commit(lambda: dispatch([change]), using=options().database, label=key_hash)
        return None
    first = sagas.by_key_hash(key_hash)
    assert first is not None
    require_same_input(change.definition, first, saga)
    return first


def require_same_input(definition: Definition, first: Saga, second: Saga) -> None:
    if not _same_input(definition, first, second.input):
        raise KeyConflict(
            f"{second.name} was already started with the key {second.key!r} and a different "
            "input. Use a new key for a new business transaction."
        )


def _same_input(definition: Definition, first: Saga, stored_input: str) -> bool:
    if first.pruned:
        return first.input == retention.digest(stored_input)
    if first.input == stored_input:
        return True
    try:
        return bool(definition.input.load(first.input) == definition.input.load(stored_input))
    except ValueError:
        return False
