"""Carrying out the author's mapping of a waiting saga onto a newer version."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from orchestrator.authoring import registry
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.definition import Definition
from orchestrator.authoring.step_code import Code
from orchestrator.authoring.values import Upgrade
from orchestrator.core import triggers, upgrades
from orchestrator.core.effects import Keep, payload_name, signal_name
from orchestrator.core.plan import Plan
from orchestrator.core.state import Phase, State
from orchestrator.core.values import Ref
from orchestrator.errors import WrongStatus
from orchestrator.execution import opening, transitions
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.execution.results import Values
from orchestrator.observability import advice
from orchestrator.store import sagas

_TRIES = 5


def upgrade(saga_id: str, *, reason: str, actor: str, dry_run: bool = False) -> int:
    """Move a saga one mapping on, and return its new version."""
    for _ in range(_TRIES):
        saga = sagas.by_id(saga_id)
        assert saga is not None
        # The mapping is user code, so it runs before the row is locked.
        change = _draft(saga, reason, actor)
        if dry_run or transitions.replace_definition(change):
            return change.saga.version
        dispatch(transitions.transact([saga_id]))
    raise WrongStatus(f"Saga {saga_id} kept changing while it was being upgraded. Try again.")


def _draft(saga: sagas.Saga, reason: str, actor: str) -> Change:
    what = f"{saga.name} {saga.key!r} cannot be upgraded from v{saga.version}"
    if (source := registry.runnable().get(saga.shape)) is None:
        raise WrongStatus(f"{what}. {advice.stranded(saga.name, saga.version, saga.shape)}")
    targets = (
        d for d in reversed(registry.definitions()) if d.plan.name == saga.name and d.plan.steps
    )
    found = (
        (d, m)
        for d in targets
        for m in d.saga.upgrades
        if m.version == saga.version < d.plan.version
    )
    target, mapping = next(found, (source, None))
    if mapping is None:
        raise WrongStatus(f"{what}: no newer version lists Upgrade(version={saga.version}).")
    change = opening.change_of(saga, source)
    plan, state = target.require_sound().plan, change.state
    skipped = _already_past(plan, state, mapping)
    move = triggers.Upgrade(source.plan, dict(mapping.renamed), skipped, reason, actor)
    names = upgrades.kept_names(plan, state, move)
    if reasons := list(upgrades.obstacles(plan, state, move)):
        raise WrongStatus(f"{what}: {'; '.join(reasons)}.")
    stored = _convert(saga.input, source.input, target.input, mapping.input, "The upgraded input")
    change.saga = replace(saga, version=plan.version, shape=plan.shape, input=stored)
    change.definition = target
    change.effects += _converted_payloads(state, source, target, mapping, names)
    change.apply(move)
    if change.broken:
        raise WrongStatus(f"{what}: the engine could not work out the move. See the log.")
    return change


def _already_past(target: Plan, state: State, mapping: Upgrade) -> tuple[str, ...]:
    """One mapping serves sagas at different waits, so a new step that is still ahead does run."""
    reached = {mapping.renamed.get(old, old): progress for old, progress in state.steps.items()}
    over = {name for name, progress in reached.items() if progress.over}
    past: list[str] = []
    for step in (step for step in target.steps if step.name in mapping.skipped):
        overtaken = not target.descendants[step.name].isdisjoint(reached)
        if overtaken or over.union(past).issuperset(step.after):
            past.append(step.name)
    return tuple(past)


def _converted_payloads(
    state: State, source: Definition, target: Definition, mapping: Upgrade, names: dict[str, str]
) -> list[Keep]:
    """Every stored value must load under the new annotations."""
    wanted: list[tuple[str, Codec, Codec, Any]] = []
    implied: dict[str, str] = {}
    for old, new in ((old, new) for old, new in names.items() if old in state.steps):
        before, after, convert = source.code[old], target.code[new], mapping.results.get(new)
        # A wait that collects is mapped signal by signal, and so is its fallback.
        whole = _each(convert) if convert and before.step.options.get("until") else convert
        for item in range(state.steps[old].count):
            ref = Ref(old, item=item, generation=state.generation)
            result = payload_name(state, ref, "result")
            wanted.append((result, before.result, after.result, whole))
            if _may_have_given_none(before, state, ref):
                implied[result] = "null"
            wanted.append((payload_name(state, ref, "item"), before.item, after.item, None))
        for signal in state.steps[old].signals:
            wanted.append((signal_name(signal.number), before.item, after.item, convert))
    for signal in state.held_signals:
        old, new = (d.plan.waits[signal.name][0].name for d in (source, target))
        before, after = source.code[old], target.code[new]
        wanted.append(
            (signal_name(signal.number), before.item, after.item, mapping.results.get(new))
        )
    found = Values(state.id).get([name for name, *_ in wanted])
    stored = [text or implied.get(name) for text, (name, *_) in zip(found, wanted, strict=True)]
    return [
        Keep(name, _convert(text, old_codec, new_codec, convert, f"The upgraded value {name!r}"))
        for text, (name, old_codec, new_codec, convert) in zip(stored, wanted, strict=True)
        if text is not None
    ]


def _may_have_given_none(code: Code, state: State, ref: Ref) -> bool:
    """A result of None is not stored."""
    progress = state.progress(ref)
    returned = progress.phase is Phase.ACTING and progress.over and not progress.signals
    return returned and code.result.admits_none and state.record(ref).succeeded


def _each(convert: Callable[[Any], object]) -> Callable[[Any], object]:
    return lambda values: [convert(value) for value in values]


def _convert(
    stored: str, old: Codec, new: Codec, convert: Callable[[Any], object] | None, what: str
) -> str:
    value = old.load(stored)
    return new.dump(convert(value) if convert else value, what=what)
