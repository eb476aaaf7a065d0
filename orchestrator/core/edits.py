"""The changes to a state that several events make."""

from typing import Any

from msgspec.structs import replace

from orchestrator.core.state import UNTOUCHED, HeldSignal, State
from orchestrator.core.values import Op, Ref


def change_job(state: State, ref: Ref, **changes: Any) -> None:
    state.jobs[ref.id] = replace(state.jobs[ref.id], **changes)


def change_step(state: State, step: str, **changes: Any) -> None:
    state.steps[step] = replace(state.steps.get(step, UNTOUCHED), **changes)


def write(state: State, ref: Ref, **changes: Any) -> None:
    """End the key's job, if it has one, and put what is now known in the ledger."""
    record = state.record(ref)
    if (job := state.jobs.pop(ref.id, None)) is not None:
        record = replace(
            record,
            blind=job.blind,
            error=job.error,
            executions=job.executions,
            key_used_at=job.key_used_at,
            began_at=job.began_at,
        )
    state.ledger = {**state.ledger, ref.id: replace(record, **changes)}


def amend(state: State, ref: Ref, **changes: Any) -> None:
    state.ledger = {**state.ledger, ref.id: replace(state.record(ref), **changes)}


def leave_out(state: State, ref: Ref) -> None:
    """For a key whose record would say no more than the steps do."""
    if ref.id in state.ledger:
        state.ledger = {id: record for id, record in state.ledger.items() if id != ref.id}


def conclude(state: State, ref: Ref) -> None:
    if ref.op is Op.DO and state.is_open(ref):
        progress = state.steps[ref.step]
        state.steps[ref.step] = replace(progress, open=progress.open - 1)


def return_signals(state: State, step: str) -> None:
    if taken := state.steps[step].signals:
        state.held_signals = taken + state.held_signals
        change_step(state, step, signals=())


def release_signal(state: State, number: int) -> tuple[HeldSignal, ...]:
    found = tuple(signal for signal in state.held_signals if signal.number == number)
    state.held_signals = tuple(signal for signal in state.held_signals if signal not in found)
    return found
