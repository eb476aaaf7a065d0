"""The effects of decisions that reach beyond their own saga, in the decisions' transaction.

Locks are always taken in one order: saga rows, gates, the lock manager's mutex, the relay's.
"""

from collections.abc import Sequence

from orchestrator.authoring import registry
from orchestrator.core import effects as fx
from orchestrator.core.triggers import Notice
from orchestrator.execution import announcements, gatekeeper, lock_manager, remote, starts
from orchestrator.execution.change import Change
from orchestrator.store import notices, payloads, sagas
from orchestrator.store.lock_requests import Ask

Effects = Sequence[tuple[Change, fx.SideEffect]]


def carry_out(changes: Sequence[Change]) -> set[str]:
    """Returns the sagas that now have a notice."""
    effects = [(c, e) for c in changes for e in c.effects if not isinstance(e, fx.Keep)]
    if not effects:
        return set()
    announcements.publish(effects)
    remote.send([(c, e) for c, e in effects if isinstance(e, fx.SendCommand)])
    sent = [*_tend_children(effects), *_tend_gates(effects, changes), *_tend_locks(effects)]
    notices.post(sent)
    remote.stop([(c, e) for c, e in effects if isinstance(e, fx.StopCommand)])
    return {saga_id for saga_id, _ in sent}


def _tend_children(effects: Effects) -> list[tuple[str, Notice]]:
    for parent, effect in effects:
        if isinstance(effect, fx.StartChild):
            saga = parent.definition.code[effect.step].step.options["child"]
            starts.create(starts.draft_child(registry.definition_of(saga), parent, effect))
        elif isinstance(effect, fx.CopyPayloads):
            payloads.copy(effect.names, source=effect.source, target=effect.target)
    wanted = [(c.saga.id, e.id_payload) for c, e in effects if isinstance(e, fx.NotifyChild)]
    ids = payloads.read(wanted)
    sent: list[tuple[str, Notice]] = []
    for change, effect in effects:
        match effect:
            case fx.Notify(saga_id, notice):
                sent.append((saga_id, notice))
            case fx.NotifyChild(id_payload, notice):
                sent.append((ids[change.saga.id, id_payload].strip('"'), notice))
            case fx.NotifyChildren(notice):
                sent += [(child, notice) for child in sagas.child_ids(change.saga)]
    return sent


def _tend_gates(effects: Effects, changes: Sequence[Change]) -> list[tuple[str, Notice]]:
    named = [e.gates for _, e in effects if isinstance(e, fx.StirGates | fx.LeaveGates)]
    return gatekeeper.stir(set().union(*named), changes) if named else []


def _tend_locks(effects: Effects) -> list[tuple[str, Notice]]:
    asks = [_ask(c, e) for c, e in effects if isinstance(e, fx.AskForLocks)]
    leaving = {c.saga.id for c, e in effects if isinstance(e, fx.StopWaitingForLocks)}
    ending = {c.saga.id: c.saga.root for c, e in effects if isinstance(e, fx.FreeLocks)}
    if not (asks or leaving or ending):
        return []
    return lock_manager.settle(asks=asks, leaving=leaving, ending=ending)


def _ask(change: Change, ask: fx.AskForLocks) -> Ask:
    return Ask(
        saga=change.saga.id,
        root=change.saga.root,
        step=ask.step,
        generation=change.state.generation,
        rank=-change.saga.priority,
        started=change.saga.started,
        resources=ask.resources,
        wait=ask.wait,
    )
