"""Creating a saga in whatever transaction is open on the saga database."""

from datetime import UTC, datetime

from orchestrator.authoring.definition import Definition
from orchestrator.conf import options
from orchestrator.core.state import State, Status
from orchestrator.core.triggers import Start
from orchestrator.errors import KeyConflict
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.store import db, ids, retention, sagas, writes
from orchestrator.store.sagas import Saga


def draft(definition: Definition, key: str, stored_input: str, saga_id: str = "") -> Change:
    """A new saga, decided but not stored. Its times count from zero, so it needs no clock."""
    plan = definition.plan
    saga = Saga(
        id=saga_id or str(ids.new_id()),
        name=plan.name,
        version=plan.version,
        shape=plan.shape,
        key=key,
        priority=0,
        input=stored_input,
        stored_state="",
        status=Status.PENDING,
        pruned=False,
        created_at=datetime.now(UTC),
        age=0.0,
    )
    change = Change(saga, definition, State(), 0.0)
    change.apply(Start(saga.id))
    return change


def create(change: Change) -> Saga | None:
    """Store a draft. If its key is taken, return the saga that has it."""
    saga = change.saga
    key_hash = ids.key_hash(saga.name, saga.key)
    if writes.create(change, key_hash):
        db.after_commit(lambda: dispatch([change]), using=options().database, label=key_hash)
        return None
    first = sagas.by_key_hash(key_hash)
    assert first is not None
    if not _same_input(change.definition, first, saga.input):
        raise KeyConflict(
            f"{saga.name} was already started with the key {saga.key!r} and a different input. "
            "Use a new key for a new business transaction."
        )
    return first


def _same_input(definition: Definition, first: Saga, stored_input: str) -> bool:
    if first.pruned:
        return first.input == retention.digest(stored_input)
    if first.input == stored_input:
        return True
    try:
        return bool(definition.input.load(first.input) == definition.input.load(stored_input))
    except ValueError:
        return False
