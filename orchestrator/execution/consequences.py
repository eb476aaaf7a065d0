"""The effects of decisions that reach beyond their own saga, in the decisions' transaction."""

from collections.abc import Sequence

from orchestrator.core.effects import AskForLocks, FreeLocks, StopWaitingForLocks
from orchestrator.execution import lock_manager
from orchestrator.execution.change import Change
from orchestrator.store import notices


def carry_out(changes: Sequence[Change]) -> set[str]:
    """Returns the sagas that now have a notice."""
    asks: list[tuple[Change, AskForLocks]] = []
    leaving: set[str] = set()
    ending: set[str] = set()
    for change in changes:
        for effect in change.effects:
            match effect:
                case AskForLocks():
                    asks.append((change, effect))
                case StopWaitingForLocks():
                    leaving.add(change.saga.id)
                case FreeLocks():
                    ending.add(change.saga.id)
    if not (asks or leaving or ending):
        return set()
    answers = lock_manager.settle(asks=asks, leaving=leaving, ending=ending)
    notices.post(answers)
    return {saga_id for saga_id, _ in answers}
