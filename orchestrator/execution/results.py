"""Reading steps' results, for steps and for callers."""

from collections.abc import Iterable
from typing import Any

from orchestrator.authoring.definition import Definition
from orchestrator.core.effects import result_name
from orchestrator.core.state import Effect, Op, Phase, Ref, State
from orchestrator.errors import NoResult
from orchestrator.store import payloads


class Values:
    """One saga's payloads, fetched when first asked for. A stored payload never changes."""

    __slots__ = ("known", "saga_id")

    def __init__(self, saga_id: str) -> None:
        self.saga_id = saga_id
        self.known: dict[str, str] = {}

    def get(self, names: list[str]) -> list[str | None]:
        fetch((self, name) for name in names)
        return [self.known.get(name) for name in names]


def fetch(wanted: Iterable[tuple[Values, str]]) -> None:
    """Load, in one query, whichever of these are not known yet."""
    missing = {(v.saga_id, name): v for v, name in wanted if name not in v.known}
    for (saga_id, name), value in payloads.read(missing).items():
        missing[saga_id, name].known[name] = value


def is_skipped(state: State, step: str) -> bool:
    return step in state.steps and state.steps[step].phase is Phase.SKIPPED


def has_succeeded(state: State, step: str) -> bool:
    progress = state.steps.get(step)
    return (
        progress is not None
        and progress.phase is Phase.ACTING
        and progress.begun == progress.count
        and all(unit.effect is Effect.APPLIED for unit in progress.unusual.values())
        and not any(j.ref.step == step and j.ref.op is Op.DO for j in state.jobs.values())
    )


def read(definition: Definition, state: State, values: Values, step: str) -> Any:
    if is_skipped(state, step):
        raise NoResult(f"Step {step!r} was skipped. Use result_or_none() to allow for that.")
    if not has_succeeded(state, step):
        raise NoResult(f"Step {step!r} has not succeeded, so it has no result.")
    code, count = definition.code[step], state.steps[step].count
    codec = code.result
    names = [result_name(Ref(step, Op.DO, item, state.generation)) for item in range(count)]
    stored = values.get(names) if code.has_result else [None] * count
    if None in stored and not codec.admits_none:
        raise NoResult(f"Step {step!r} succeeded, but its result could not be stored.")
    loaded = [codec.load(text) for text in stored]
    return loaded if definition.plan.by_name[step].fans_out else loaded[0]
