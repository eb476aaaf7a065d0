"""Which of this process's definitions goes with a stored saga."""

from orchestrator.authoring import registry
from orchestrator.authoring.definition import Definition
from orchestrator.core.state import State
from orchestrator.core.values import ENDED
from orchestrator.errors import DefinitionError, WrongStatus
from orchestrator.observability import advice
from orchestrator.store.sagas import Saga


def started_on(saga: Saga) -> Definition:
    if (definition := registry.runnable().get(saga.shape)) is None:
        fix = advice.stranded(saga.name, saga.version, saga.shape)
        raise DefinitionError(f"This process cannot run {saga.name} v{saga.version}. {fix}")
    return definition


def is_retired(saga: Saga, state: State) -> bool:
    """Whether it has ended, and its class has gone since."""
    return saga.shape not in registry.runnable() and state.status in ENDED


def refuse_retired(saga: Saga, state: State) -> None:
    """Before a change that an ended saga refuses anyway: its class would be of no help."""
    if is_retired(saga, state) and not (state.jobs or state.holds):
        raise WrongStatus(f"{saga.name} {saga.key!r} is {state.status}, and waits for nothing.")


def versions_of(name: str) -> list[Definition]:
    """The sound ones, newest first."""
    return [found for found in reversed(registry.runnable().values()) if found.plan.name == name]
