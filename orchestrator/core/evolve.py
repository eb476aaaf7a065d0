"""From a state and an event to the next state."""

from collections.abc import Iterable

from msgspec.structs import replace

from orchestrator.core import events as e
from orchestrator.core.state import State


def evolve(state: State, event: e.Event) -> State:
    state = copy(state)
    apply(state, event)
    return state


def replay(history: Iterable[e.Event]) -> State:
    state = State()
    for event in history:
        apply(state, event)
    return state


def copy(state: State) -> State:
    """The other collections are never changed in place."""
    return replace(state, steps=state.steps.copy(), jobs=state.jobs.copy())


def apply(state: State, event: e.Event) -> None:
    """`evolve` in place, for a caller that owns a copy."""
    state.events += 1
    event.apply(state)
