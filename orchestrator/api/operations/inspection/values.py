"""A saga's signals, and its private data with the secrets masked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from django.db.models import Func, IntegerField

from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.definition import Definition
from orchestrator.core.effects import payload_name, signal_name
from orchestrator.core.values import Op, Ref
from orchestrator.models import Payload, StepRun

#: How many stored bytes are read in all. No one value takes over a quarter of them.
BUDGET = 200_000
SIGNALS_SHOWN = 50
ITEMS_SHOWN = 5

_LATE = {"parked": "late", "succeeded": "handled", "answered": "dismissed"}


@dataclass(frozen=True)
class Signal:
    """Its `state` is early, taken, handling, handled, dismissed or, if it needs a person, late."""

    number: int
    name: str
    state: str
    step: str = ""
    choice: str = ""


@dataclass(frozen=True, kw_only=True)
class Value:
    """`data` is plain data, unless `withheld` says why there is none."""

    id: str
    kind: str  # input, item, result or signal
    name: str  # of the step, with its item, or of the signal
    size: int
    data: Any = None
    withheld: str = ""
    too_large: bool = False


def signals(seen: Snapshot) -> list[Signal]:
    """In the order of their arrival. Of many: the late ones, and then the newest."""
    state = seen.state
    if not state.signal_count:
        return []
    found = [Signal(s.number, s.name, "early", "", s.choice) for s in state.held_signals]
    for step, progress in state.steps.items():
        found += [Signal(s.number, s.name, "taken", step, s.choice) for s in progress.signals]
    rows = StepRun.objects.using(seen.database).filter(saga_id=seen.saga.id, op=Op.LATE)
    for step, number, status in rows.values_list("step", "item", "status"):
        wait = seen.plan.by_name[step].wait if step in seen.plan.by_name else None
        name = (wait and wait.signal) or step
        found.append(Signal(number, name, _LATE.get(status, "handling"), step))
    found.sort(key=lambda signal: (signal.state != "late", -signal.number))
    return sorted(found[:SIGNALS_SHOWN], key=lambda signal: signal.number)


def read(seen: Snapshot, shown: list[Signal], *, budget: int | None, only: str) -> list[Value]:
    if seen.is_flow:
        return []
    size = len(seen.saga.input.encode())
    if seen.definition is None:
        why = (
            "Only its definition says which fields are secret, and this process lacks it. In "
            "Python, run.input and run.result() still read a saga that has ended."
        )
        return [Value(id="input", kind="input", name="", size=size, withheld=why)]
    wanted = {
        name: rest for name, *rest in _wanted(seen, seen.definition, shown) if only in ("", name)
    }
    rows = Payload.objects.using(seen.database).filter(saga_id=seen.saga.id)
    length = Func("value", function="octet_length", output_field=IntegerField())
    stored = rows.filter(name__in=wanted).annotate(size=length).values_list("name", "size")
    sizes = {"input": size, **dict(stored)}
    sizes = {name: sizes[name] for name in wanted if name in sizes}
    fitting = _fitting(sizes, budget)
    texts = dict(rows.filter(name__in=fitting).values_list("name", "value"))
    if "input" in fitting:
        texts["input"] = seen.saga.input
    return [_value(name, size, texts.get(name), *wanted[name]) for name, size in sizes.items()]


def _wanted(
    seen: Snapshot, definition: Definition, shown: list[Signal]
) -> Iterator[tuple[str, Any, Any, Any]]:
    yield "input", "input", "", definition.input
    for step in definition.plan.steps:
        if (progress := seen.state.steps.get(step.name)) is None:
            continue
        code = definition.code[step.name]
        troubled = [job.ref.item for job in seen.jobs.get(step.name, ()) if job.error]
        troubled += [h.job.item for h in seen.holds.get(step.name, ()) if h.job.op is not Op.LATE]
        listed = (action.ref.item for action in seen.actions.get(step.name, ()))
        first = range(min(progress.count, ITEMS_SHOWN))
        pressing = list(dict.fromkeys([*troubled, *listed, *progress.written_off, *first]))
        for item in sorted(pressing[:ITEMS_SHOWN]):
            ref = Ref(step.name, Op.DO, item, seen.state.generation)
            if step.fans_out:
                yield payload_name(seen.state, ref, "item"), "item", seen.subject(ref), code.item
            if code.has_result and not step.child:
                name = payload_name(seen.state, ref, "result")
                yield name, "result", seen.subject(ref), code.result
    for signal in shown:
        if waits := definition.plan.waits.get(signal.name):
            codec = definition.code[waits[0].name].item
            yield signal_name(signal.number), "signal", f"{signal.name} #{signal.number + 1}", codec


def _fitting(sizes: dict[str, int], budget: int | None) -> list[str]:
    if budget is None:
        return list(sizes)
    found, left = [], budget
    for name, size in sizes.items():
        if size <= min(left, budget // 4):
            found.append(name)
            left -= size
    return found


def _value(id: str, size: int, text: str | None, kind: str, name: str, codec: Codec) -> Value:
    about: dict[str, Any] = {"id": id, "kind": kind, "name": name, "size": size}
    if text is None:
        return Value(**about, withheld=f"It takes {size:,} bytes.", too_large=True)
    try:
        return Value(**about, data=codec.shown(text))
    except (msgspec.MsgspecError, TypeError, ValueError):
        return Value(**about, withheld="It no longer fits its type, so it cannot be masked.")
