"""Reading steps' results, for steps and for callers."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from orchestrator import scope
from orchestrator.authoring.definition import Definition
from orchestrator.core import ledger
from orchestrator.core.effects import payload_name, signal_name
from orchestrator.core.state import UNTOUCHED, Phase, State
from orchestrator.core.values import Failure, Op, Ref
from orchestrator.errors import NoResult
from orchestrator.running.coroutines import off_loop
from orchestrator.store import payloads
from orchestrator.store.sagas import Saga

R_co = TypeVar("R_co", covariant=True)


@dataclass(frozen=True)
class ItemOutcome(Generic[R_co]):
    """What became of one item of a `for_each` step: a `result`, or else a `failure`."""

    item: Any
    result: R_co | None
    failure: Failure | None


class Values:
    """One saga's payloads, fetched when first asked for."""

    __slots__ = ("known", "saga_id", "shared_input")

    def __init__(self, saga_id: str) -> None:
        self.saga_id = saga_id
        self.known: dict[str, str] = {}
        self.shared_input: Any = None

    def get(self, names: list[str]) -> list[str | None]:
        fetch((self, name) for name in names)
        return [self.known.get(name) for name in names]


def fetch(wanted: Iterable[tuple[Values, str]]) -> None:
    """Load, in one query, whichever of these are not known yet."""
    missing = {(v.saga_id, name): v for v, name in wanted if name not in v.known}
    found = off_loop(lambda: payloads.read(missing)) if missing else {}
    for (saga_id, name), value in found.items():
        missing[saga_id, name].known[name] = value


class Results:
    """Those of the saga's latest generation, unless it is given another."""

    def __init__(
        self, definition: Definition, state: State, values: Values, generation: int | None = None
    ) -> None:
        self._definition = definition
        self._state = state
        self._values = values
        self._generation = state.generation if generation is None else generation
        self._steps = state.steps_of(self._generation)

    def is_skipped(self, step: str) -> bool:
        return self._steps.get(step, UNTOUCHED).phase is Phase.SKIPPED

    def has_succeeded(self, step: str) -> bool:
        partial = self._definition.plan.by_name[step].partial
        return self._is_over(step) and (partial or not self._failed(step))

    def read(self, step: str) -> Any:
        if self.is_skipped(step):
            raise NoResult(f"Step {step!r} was skipped. Use result_or_none() to allow for that.")
        if not self.has_succeeded(step):
            raise NoResult(f"Step {step!r} has not succeeded, so it has no result.")
        loaded = list(self._load(step, self._applied(step)).values())
        return loaded if self._definition.plan.by_name[step].fans_out else loaded[0]

    def outcomes(self, step: str) -> list[ItemOutcome[Any]]:
        progress = self._steps.get(step, UNTOUCHED)
        ran = progress.over and not self.is_skipped(step)  # a declined remedy may have begun
        if not (self._definition.plan.by_name[step].fans_out and ran):
            raise NoResult(f"Step {step!r} is not a for_each step that has run every item.")
        places = range(progress.begun)
        items = self._values.get([self._name(step, place, "item") for place in places])
        results, failures = self._load(step, self._applied(step)), self.failures(step)
        codec = self._definition.code[step].item
        return [
            ItemOutcome(codec.load(item), results.get(place), failures.get(place))
            for place, item in enumerate(items)
        ]

    def remedied_failure(self, step: str) -> Failure | None:
        """It is still known after a late success."""
        failures = self.failures(step) or self.failures(step, range(self._steps[step].count))
        return next(iter(failures.values()), None)

    def failures(self, step: str, places: Sequence[int] = ()) -> dict[int, Failure]:
        """Those that the saga went on from, by item."""
        places = places or self._failed(step)
        stored = self._values.get([self._name(step, place, "failure") for place in places])
        return {
            place: msgspec.json.decode(text, type=Failure)
            for place, text in zip(places, stored, strict=True)
            if text
        }

    def stored(self, step: str, places: list[int]) -> list[str | None]:
        if signals := self._steps[step].signals:
            taken = [
                text or "null"
                for text in self._values.get([signal_name(s.number) for s in signals])
            ]
            wait = self._definition.plan.by_name[step].wait
            return [f"[{','.join(taken)}]" if wait and wait.collects else taken[0]]
        if not self._definition.code[step].has_result:
            return [None] * len(places)
        return self._values.get([self._name(step, place, "result") for place in places])

    def _load(self, step: str, places: list[int]) -> dict[int, Any]:
        code, stored = self._definition.code[step], self.stored(step, places)
        if None in stored and not code.result.admits_none:
            raise NoResult(f"Step {step!r} succeeded, but its result could not be stored.")
        present = code.step.options.get("present", lambda value: value)
        return dict(zip(places, (present(code.result.load(text)) for text in stored), strict=True))

    def _failed(self, step: str) -> list[int]:
        return [action.ref.item for action in ledger.failures(self._state, step, self._generation)]

    def _applied(self, step: str) -> list[int]:
        failed = set(self._failed(step))
        return [place for place in range(self._steps[step].begun) if place not in failed]

    def _is_over(self, step: str) -> bool:
        progress = self._steps.get(step, UNTOUCHED)
        return progress.phase is Phase.ACTING and progress.over

    def _name(self, step: str, place: int, part: Any) -> str:
        return payload_name(self._state, Ref(step, Op.DO, place, self._generation), part)


@contextmanager
def masking_secrets_of(saga: Saga, definition: Definition) -> Iterator[None]:
    """For reading another service's error, which may quote whatever the saga has sent it."""
    state, token = saga.state(), scope.current.set(scope.Scope())
    try:
        results = Results(definition, state, Values(saga.id))
        definition.input.entrust(saga.input)
        for name, progress in state.steps.items():
            if (codec := definition.code[name].result).has_secrets:
                for text in results.stored(name, list(range(progress.begun))):
                    codec.entrust(text)
        yield
    finally:
        scope.current.reset(token)
