"""Read sagas, decide through the core, write. Nothing else changes a stored saga."""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from itertools import islice

import msgspec

from orchestrator.authoring import registry
from orchestrator.conf import options
from orchestrator.core.effects import Keep
from orchestrator.core.triggers import Tick, Trigger
from orchestrator.execution import consequences, gatekeeper, opening, pausing
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.formats.old_notices import decide_notice
from orchestrator.observability import advice, log
from orchestrator.store import db, gates, notices, sagas, steps, taking, writes
from orchestrator.store.taking import NO_TOP_UP, TopUp

logger = logging.getLogger("orchestrator")

# Applies triggers to sagas. It is called again, on fresh state, for any that had changed.
Steer = Callable[[list[Change]], None]


def _no_steering(changes: list[Change]) -> None:
    pass


def applying(saga_id: str, trigger: Trigger) -> Steer:
    def steer(changes: list[Change]) -> None:
        for change in changes:
            if change.saga.id == saga_id:
                change.apply(trigger)

    return steer


def transact(
    saga_ids: Collection[str], steer: Steer = _no_steering, top_up: TopUp = NO_TOP_UP
) -> list[Change]:
    """Lock the sagas, and any others due; apply their notices, the time and `steer`; commit."""
    return _with_woken(*_locked(saga_ids, steer, top_up), steer)


def proceed(previous: Sequence[Change], steer: Steer, *, also: set[str]) -> list[Change]:
    """`transact` for sagas that this process wrote last: usually one statement, and no read."""
    done, woken = _unlocked([change.following() for change in previous], steer)
    overtaken = {change.saga.id for change in previous} - {change.saga.id for change in done}
    return _with_woken(done, woken | overtaken | also, steer)


def try_alone(saga_id: str, steer: Steer, top_up: TopUp) -> list[Change]:
    """`transact` in half the round trips, if nothing else is going on. Otherwise it is empty."""
    asked_at = time.monotonic()
    if not ((saga := taking.read_lone(saga_id, top_up)) and (change := _open(saga))):
        return []
    pausing.note_none(as_of=asked_at)
    return _with_woken(*_unlocked([change], steer), steer)


def wake_gates(*, limit: int = 64) -> list[Change]:
    """Call the jobs for which time has made room."""
    if not (names := gates.due(limit=limit)):
        return []
    with db.transaction():
        calls = gatekeeper.stir(names)
        notices.post(calls)
    return _with_woken([], {saga_id for saga_id, _ in calls}, _no_steering)


def replace_definition(change: Change) -> bool:
    """Commit an upgrade, unless the saga has changed since it was read."""
    with db.transaction():
        taking.lock([change.saga.id])
        if sagas.is_stale(change.saga.id, change.state.events - len(change.events)):
            return False
        writes.redefine(change.saga)
        writes.save([change], locked=True)
        woken = consequences.carry_out([change])
    dispatch(_with_woken([change], woken, _no_steering))
    return True


def _with_woken(changes: list[Change], woken: set[str], steer: Steer) -> list[Change]:
    """Go on to the sagas that these changes sent notices to."""
    latest = {change.saga.id: change for change in changes}
    while woken:
        batch = set(islice(woken, options().upkeep_batch_size))
        changes, more = _locked(batch, steer, NO_TOP_UP)
        woken = woken - batch | more
        for change in changes:
            if (before := latest.get(change.saga.id)) is not None:
                change.earlier = before.earlier + before.events
            latest[change.saga.id] = change
    return list(latest.values())


def _unlocked(changes: list[Change], steer: Steer) -> tuple[list[Change], set[str]]:
    """Returns those that committed, and the sagas that they woke."""
    changes = [change for change in changes if not change.plan.limited]
    try:
        steer(changes)
    except gatekeeper.NeedsTransaction:
        return [], set()
    sound = [change for change in changes if change.events and not change.broken]
    plain = all(isinstance(effect, Keep) for change in sound for effect in change.effects)
    with nullcontext() if plain else db.transaction():
        saved = writes.save(sound, locked=False)
        done = [change for change in sound if change.saga.id in saved]
        woken = set() if plain else consequences.carry_out(done)
    _announce(done)
    return done, woken


def _locked(
    saga_ids: Collection[str], steer: Steer, top_up: TopUp
) -> tuple[list[Change], set[str]]:
    with db.transaction():
        rows = taking.lock(saga_ids, top_up)
        opened = {saga.id: change for saga, _ in rows if (change := _open(saga))}
        inbox = [(n, s.id, stored) for s, own in rows if s.id in opened for n, stored in own]
        for _, saga_id, stored in inbox:
            try:
                opened[saga_id].apply(notices.decode(stored), decide_notice)
            except msgspec.DecodeError:
                logger.exception("Saga %s has an unreadable notice and is left alone.", saga_id)
                opened[saga_id].broken = True
        for change in opened.values():
            if (wake_at := change.state.wake_at) is not None and wake_at <= change.now:
                change.apply(Tick())
        steer(list(opened.values()))
        changes = [change for change in opened.values() if not change.broken]
        writes.save([change for change in changes if change.events], locked=True)
        notices.delete([notice for notice, saga_id, _ in inbox if not opened[saga_id].broken])
        if len(changes) < len(rows):
            known = {saga.id for saga, _ in rows if saga.shape in registry.runnable()}
            steps.postpone(known - {change.saga.id for change in changes})
        woken = consequences.carry_out(changes)
    _announce(changes)
    return changes, woken


def _open(saga: sagas.Saga) -> Change | None:
    if saga.pruned:
        return None
    if (definition := registry.runnable().get(saga.shape)) is None:
        logger.warning(
            "Saga %s is left alone, since this process cannot run %s v%s. %s",
            *(saga.id, saga.name, saga.version),
            advice.stranded(saga.name, saga.version, saga.shape),
        )
        return None
    try:
        return opening.change_of(saga, definition)
    except (msgspec.DecodeError, LookupError, AssertionError):
        logger.exception("Saga %s has an unreadable state and is left alone.", saga.id)
        return None


def _announce(changes: list[Change]) -> None:
    def tell() -> None:
        for saga, event in notable:
            log.committed(saga.name, saga.id, event)

    if notable := [(c.saga, e) for c in changes for e in c.events if type(e) in log.NOTABLE]:
        db.after_commit(tell, using=options().database)
