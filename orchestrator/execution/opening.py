"""Beginning a change to a stored saga, of either format."""

from datetime import datetime

from orchestrator.authoring.definition import Definition
from orchestrator.execution.change import Change
from orchestrator.formats import conversion, old_history, old_state
from orchestrator.store import history
from orchestrator.store.sagas import Saga


def change_of(saga: Saga, definition: Definition) -> Change:
    """For a saga in format 1 it begins with the conversion."""
    if not saga.in_old_format:
        return Change(saga, definition, saga.state(), saga.now())
    was = old_state.State(saga.stored_state)
    last = was.frame.events
    past = history.read(
        saga.id, first=1 if conversion.needs_grounds(was, definition.plan) else last, last=last
    )
    grounds = old_history.grounds((_seconds(saga, at), event) for _, at, event in past)
    change = Change(saga, definition, was.frame, saga.now())
    change.take(conversion.adopt(was, definition.plan, grounds))
    return change


def _seconds(saga: Saga, at: datetime) -> float:
    return round(at.timestamp() - saga.started, 6)
