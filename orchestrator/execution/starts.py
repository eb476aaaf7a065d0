"""Creating a saga in whatever transaction is open on the saga database."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from orchestrator.authoring.definition import Definition
from orchestrator.conf import options
from orchestrator.core.effects import StartChild
from orchestrator.core.state import State
from orchestrator.core.triggers import Start
from orchestrator.core.values import Lineage, Status
from orchestrator.errors import KeyConflict
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.store import db, homes, ids, retention, sagas, writes
from orchestrator.store.sagas import Saga

Then = Callable[[list[Change]], object]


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
    above = replace(start.parent, key=parent.business_key)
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
    return create_all([change])[0]


def create_all(drafts: Sequence[Change], *, then: Then = dispatch) -> list[Saga | None]:
    """`create` for drafts of one type, in one statement. `then` gets the new ones, committed."""
    hashes = [ids.key_hash(change.saga.name, change.saga.key) for change in drafts]
    pairs = list(zip(drafts, hashes, strict=True))
    may_have_moved = options().database_for and drafts[0].state.parent is None
    taken = homes.started_elsewhere(drafts[0].saga.name, hashes) if may_have_moved else {}
    created = writes.create([pair for pair in pairs if pair[1] not in taken])
    new = {key_hash: change for change, key_hash in pairs if change.saga.id in created}
    firsts: list[Saga | None] = [None] * len(drafts)
    if len(new) < len(drafts):
        repeats = [(n, c, h) for n, (c, h) in enumerate(pairs) if c.saga.id not in created]
        taken |= sagas.by_key_hashes([key_hash for _, _, key_hash in repeats])
        for place, change, key_hash in repeats:
            firsts[place] = taken[key_hash]
            require_same_input(change.definition, taken[key_hash], change.saga)
    if new:
        db.after_commit(lambda: then(list(new.values())), using=options().database, labels=new)
    return firsts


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
