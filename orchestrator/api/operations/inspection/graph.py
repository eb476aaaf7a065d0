"""The graph of a definition, or of a run with the state of each step. A flow's is of events."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from orchestrator.api.operations.inspection import standing
from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.authoring import events, flows
from orchestrator.authoring.definition import Definition
from orchestrator.core.events import Observed
from orchestrator.core.plan import Plan, StepPlan, Tracking
from orchestrator.store import history

_FLOW_EVENTS_READ = 500


@dataclass(frozen=True, kw_only=True)
class Node:
    """A step, or a flow's event type. In a definition's graph it has no `state`.

    The states are not_reached, queued, running, retrying, held, waiting, parked, succeeded,
    done_by_hand, declined, skipped, withdrawn, failed, in_doubt, undoing, undone and, for an
    event, seen. A step is parked while it has a hold.
    """

    name: str
    kind: str  # compensable, pivot or retriable; event, failure or ending; "" if it is not known
    after: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    undo: str | None = None
    state: str = ""
    note: str = ""
    items: standing.Items | None = None

    @property
    def summary(self) -> str:
        if self.note == "undo":
            return "its undo needs a person"
        state = "needs a person" if self.state == "parked" else self.state.replace("_", " ")
        return ", ".join(filter(None, (state, self.note)))


@dataclass(frozen=True, kw_only=True)
class Graph:
    """Each node comes after those that lead to it."""

    name: str
    version: int
    nodes: tuple[Node, ...]

    @property
    def edges(self) -> list[tuple[str, str]]:
        return [(before, node.name) for node in self.nodes for before in node.after]


def of_definition(definition: Definition) -> Graph:
    plan = definition.plan
    if plan.tracking is not None:
        types = dict.fromkeys(map(events.type_of, flows.event_classes(definition.saga)))
        nodes = [Node(name=name, kind=_event_kind(name, plan.tracking)) for name in types]
    else:
        nodes = [_step(definition, step) for step in plan.steps]
    return Graph(name=plan.name, version=plan.version, nodes=tuple(nodes))


def of_run(seen: Snapshot) -> Graph:
    plan = seen.plan
    if seen.is_flow:
        nodes = _events(seen)
    elif seen.definition is None:
        nodes = [_with_state(seen, Node(name=step.name, kind="")) for step in plan.steps]
    else:
        nodes = [_with_state(seen, node) for node in of_definition(seen.definition).nodes]
    return Graph(name=plan.name, version=plan.version, nodes=tuple(nodes))


def _step(definition: Definition, step: StepPlan) -> Node:
    return Node(
        name=step.name,
        kind=step.kind.value,
        after=_nearest(definition.plan, step),
        traits=tuple(_traits(step)),
        undo=(definition.code[step.name].step.undo_name or "undo") if step.undo else None,
    )


def _nearest(plan: Plan, step: StepPlan) -> tuple[str, ...]:
    """Its dependencies, without those that another of them implies."""
    implied = frozenset().union(*(plan.ancestors[name] for name in step.after))
    return tuple(name for name in step.after if name not in implied)


def _traits(step: StepPlan) -> Iterator[str]:
    if step.wait:
        yield "decision" if step.wait.personal else "signal" if step.wait.signal else "timer"
    elif step.child:
        yield f"child {step.child}"
    elif not step.acts:
        yield "undo only"
    elif step.policy.remote:
        yield f"remote {step.policy.remote}"
    elif step.policy.medium:
        yield f"db {step.policy.db}" if step.policy.db else "external"
    optional = {
        "for each": step.fans_out,
        "conditional": step.conditional,
        "locks": step.takes_locks,
        "polls": step.poll,
        f"remedies {step.remedies}": step.remedies,
    }
    yield from (trait for trait, present in optional.items() if present)


def _with_state(seen: Snapshot, node: Node) -> Node:
    state, note, items = standing.of(seen, seen.plan.by_name[node.name])
    return replace(node, state=state, note=note, items=items)


def _events(seen: Snapshot) -> list[Node]:
    """An edge leads from an event to those that its handlers published."""
    stored = history.read(seen.saga.id, last=_FLOW_EVENTS_READ)
    observed = sorted((e for _, _, e in stored if isinstance(e, Observed)), key=lambda e: e.time)
    types = {event.id: event.type for event in observed}
    causes: dict[str, list[str]] = {}
    for event in observed:
        earlier = list(causes)[: list(causes).index(event.type)] if event.type in causes else causes
        cause = types.get(event.causation, "")
        found = [cause] if cause in earlier else []
        causes.setdefault(event.type, []).extend(found)
    counts = Counter(event.type for event in observed)
    sources = {event.type: event.source for event in observed}
    return [
        Node(
            name=name,
            kind=_event_kind(name, seen.plan.tracking),
            after=tuple(dict.fromkeys(causes.get(name, ()))),
            traits=(f"from {sources[name]}",) if name in sources else (),
            state="seen",
            note=f"{counts[name]} times" if counts[name] > 1 else "",
        )
        for name in dict.fromkeys([*causes, *seen.state.seen])
    ]


def _event_kind(name: str, tracking: Tracking | None) -> str:
    if tracking is None:
        return "event"
    if name in tracking.failures or name in (tracking.timeout_event or ())[:1]:
        return "failure"
    endings = (*tracking.completed, *tracking.compensated)
    return "ending" if any(name in ending for ending in endings) else "event"
