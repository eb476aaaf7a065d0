"""One saga, explained for people: for the admin and the commands."""

from uuid import UUID

from orchestrator.api import holds
from orchestrator.api.caching import cached_property
from orchestrator.api.operations.inspection import (
    attempts,
    graph,
    outlook,
    relations,
    targets,
    values,
)
from orchestrator.api.operations.inspection.graph import Graph, Node
from orchestrator.api.operations.inspection.graph import of_definition as graph_of
from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.core.records import HoldKind
from orchestrator.errors import RunNotFound
from orchestrator.store import sagas

__all__ = ["Graph", "Inspection", "Node", "graph_of", "inspect"]

_HOLDS_SHOWN = 50


class Inspection(Snapshot):
    """Each part is read when first asked for, and is bounded however many items the saga has."""

    @cached_property
    def graph(self) -> Graph:
        return graph.of_run(self)

    @cached_property
    def outlook(self) -> list[outlook.Next]:
        """What happens next and when, the most pressing first."""
        return outlook.of(self, self.locks, self.children)

    @cached_property
    def needs(self) -> list[holds.Hold]:
        """Its holds, in the order in which to answer them. Of very many, the first."""
        first = sorted(self.state.holds, key=lambda hold: hold.urgency)[:_HOLDS_SHOWN]
        return [holds.shown(self.saga, self.state, hold) for hold in first]

    @property
    def unconfirmed(self) -> bool:
        return any(hold.kind is HoldKind.UNCONFIRMED for hold in self.state.holds)

    @property
    def more_needs(self) -> int:
        return len(self.state.holds) - len(self.needs)

    @cached_property
    def lanes(self) -> list[attempts.Lane]:
        return attempts.lanes(self)

    @cached_property
    def locks(self) -> relations.Locks:
        return relations.locks(self)

    @cached_property
    def parent(self) -> relations.Relative | None:
        return relations.relative(self, self.state.parent.id) if self.state.parent else None

    @cached_property
    def root(self) -> relations.Relative | None:
        """None unless it is a child."""
        return self.parent and relations.relative(self, self.saga.root)

    @cached_property
    def children(self) -> relations.Children:
        return relations.children(self)

    @cached_property
    def signals(self) -> list[values.Signal]:
        return values.signals(self)

    @cached_property
    def targets(self) -> targets.Targets:
        return targets.of([self])

    @cached_property
    def open_actions(self) -> set[str]:
        return targets.open_actions(self, self.targets)

    def values(self, *, budget: int | None = values.BUDGET, only: str = "") -> list[values.Value]:
        """The input, items, results and signals' payloads, with their secrets masked."""
        return values.read(self, self.signals, budget=budget, only=only)


def inspect(saga_id: UUID | str) -> Inspection:
    if (saga := sagas.by_id(saga_id)) is None or saga.pruned:
        raise RunNotFound(f"There is no saga {saga_id}, or it has been pruned.")
    return Inspection(saga)
