"""The graph of a definition, or of a run with the state of each step. A flow's is of events."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.authoring import events, flows
from orchestrator.authoring.definition import Definition
from orchestrator.core.events import Observed
from orchestrator.core.plan import Plan, StepPlan, Tracking
from orchestrator.core.state import Job, Mode, Op, Phase, Progress
from orchestrator.store import history

_FLOW_EVENTS_READ = 500
# A step takes the state of its job that comes first here.
_PRESSING = ("parked", "retrying", "running", "held", "waiting", "queued")


@dataclass(frozen=True, kw_only=True)
class Items:
    total: int
    succeeded: int
    failed: int
    undone: int

    def __str__(self) -> str:
        counts = {"failed": self.failed, "undone": self.undone}
        rest = "".join(f", {count:,} {word}" for word, count in counts.items() if count)
        return f"{self.succeeded:,} of {self.total:,} done{rest}"


@dataclass(frozen=True, kw_only=True)
class Node:
    """A step, or a flow's event type. In a definition's graph it has no `state`.

    The states are not_reached, queued, running, retrying, held, waiting, parked, succeeded,
    skipped, withdrawn, failed, in_doubt, undoing, undone and, for an event, seen.
    """

    name: str
    kind: str  # compensable, pivot or retriable; event, failure or ending; "" if it is not known
    after: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    undo: str | None = None
    state: str = ""
    note: str = ""
    items: Items | None = None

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


def job_state(job: Job) -> str:
    if job.mode is Mode.PARKED:
        return "parked"
    if job.mode is Mode.WAIT or job.sent or job.polling:
        return "waiting"
    if job.holder is not None:
        return "running"
    if job.held is not None:
        return "held"
    return "retrying" if job.error else "queued"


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
    step = seen.plan.by_name[node.name]
    if (progress := seen.state.steps.get(step.name)) is None:
        return replace(node, state="not_reached")
    jobs = [job for job in seen.jobs.get(step.name, ()) if job.ref.op is not Op.LATE]
    effects = Counter(unit.effect for unit in progress.unusual.values())
    acting = sum(job.ref.op is Op.DO and not job.stray for job in jobs)
    items = Items(
        total=progress.count,
        succeeded=progress.begun - acting - (effects.total() - effects[Effect.APPLIED]),
        failed=effects[Effect.FAILED] + effects[Effect.REFUSED] + effects[Effect.DOUBT],
        undone=_undos_begun(step, progress) - sum(job.ref.op is Op.UNDO for job in jobs),
    )
    state, note = _open(jobs) if jobs else _closed(seen, step, progress, items)
    counted = step.fans_out and progress.phase in (Phase.ACTING, Phase.LOCKING)
    return replace(node, state=state, note=note, items=items if counted else None)


def _undos_begun(step: StepPlan, progress: Progress) -> int:
    if (first := progress.undone_from) is None:
        return 0
    spared = {Effect.NONE} if step.undo_refused else {Effect.NONE, Effect.REFUSED, Effect.FAILED}
    passed = sum(n >= first and unit.effect in spared for n, unit in progress.unusual.items())
    return progress.begun - first - passed


def _open(jobs: list[Job]) -> tuple[str, str]:
    job = min(jobs, key=lambda each: _PRESSING.index(job_state(each)))
    state = job_state(job)
    if job.ref.op is Op.UNDO:
        note = "" if state == "running" else state
        return ("parked", "undo") if state == "parked" else ("undoing", note)
    if state == "parked":
        return state, "in doubt" if job.may_act else ""
    return state, f"{job.attempts} failed" if state == "retrying" and job.attempts else ""


def _closed(seen: Snapshot, step: StepPlan, progress: Progress, items: Items) -> tuple[str, str]:
    failure = seen.state.failure
    to_blame = failure is not None and failure.step == step.name
    doubt = any(unit.effect is Effect.DOUBT for unit in progress.unusual.values())
    if progress.phase is Phase.SKIPPED:
        return "skipped", ""
    if progress.phase is Phase.LOCKING and failure is None:
        return "waiting", "for a lock"
    if to_blame or (items.failed and not (items.succeeded or items.undone)):
        state = "in_doubt" if doubt and not items.undone else "failed"
        return state, "undone" if items.undone else ""
    if items.undone:
        return "undone", ""
    if not items.succeeded and (progress.count or progress.phase is not Phase.ACTING):
        return "withdrawn", ""
    if step.wait and step.wait.signal and not progress.signals:
        return "succeeded", "no signal"
    if failure is not None and step.undo is not None and progress.count:
        return "succeeded", "undo to come"
    return "succeeded", progress.signals[0].choice if progress.signals else ""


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
