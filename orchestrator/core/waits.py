"""Timers, and waits for signals."""

from orchestrator.core import events as e
from orchestrator.core import evidence
from orchestrator.core.decision import Decision
from orchestrator.core.effects import Keep, signal_name
from orchestrator.core.plan import StepPlan, Wait
from orchestrator.core.records import Evidence
from orchestrator.core.state import HeldSignal, Job, Mode, State
from orchestrator.core.triggers import Signal
from orchestrator.core.values import Failure, Op, Ref


def receive(decision: Decision, signal: Signal) -> None:
    state = decision.state
    if signal.id is None or f"{signal.name}:{signal.id}" not in state.signal_ids:
        decision.effects.append(Keep(signal_name(state.signal_count), signal.value))
        decision.emit(
            e.SignalReceived(
                signal.name,
                signal.id,
                signal.actor,
                signal.choice,
                signal.answers,
                signal.reason,
            )
        )


def attend(decision: Decision, step: StepPlan, wait: Wait) -> None:
    """Open a wait, give it the signals that it can take, and end it if its time is up."""
    state = decision.state
    ref = Ref(step.name, Op.DO, 0, state.generation)
    if not state.progress(ref).begun:
        decision.queue(ref)
        computed = state.steps[step.name].until
        until = fresh_deadline(decision, step.name, wait) if computed is None else computed
        decision.emit(e.Waiting(ref, until))
    job = state.jobs.get(ref.id)  # without one it has timed out, and a signal still moves it
    if job is not None and job.mode is not Mode.WAIT:
        return  # user code is judging the signals so far
    signals = [s for s in state.held_signals if s.name == wait.signal and _is_for(s, step, state)]
    # One at a time, so that a signal beyond what is needed is left for a later wait or handler.
    if signals:
        decision.emit(e.SignalTaken(ref, signals[0].number))
        if wait.collects:
            decision.resume(ref, job.until if job else decision.now)
        else:
            decision.emit(e.Succeeded(ref))
        if (choice := signals[0].choice) in wait.refusals:
            decision.turn(Failure(choice, f"the answer to {wait.signal!r}", step.name))
    elif job is not None and job.until is not None and job.until <= decision.now:
        _time_out(decision, job, wait)


def _is_for(signal: HeldSignal, step: StepPlan, state: State) -> bool:
    return signal.answers in (None, state.stored(Ref(step.name, generation=state.generation)))


def fresh_deadline(decision: Decision, step: str, wait: Wait) -> float | None:
    lasts = decision.state.steps[step].lasts if wait.computed else wait.timeout
    return None if lasts is None else decision.now + lasts


def _time_out(decision: Decision, job: Job, wait: Wait) -> None:
    ref = job.ref
    if wait.signal is None:
        decision.emit(e.Succeeded(ref))
    elif not wait.falls_back:
        error = Failure("timeout", f"the signal {wait.signal!r} did not come in time", ref.step)
        evidence.fail(decision, ref, error, Evidence.UNSENT)
    else:
        decision.emit(e.TimedOut(ref))
        decision.keep(ref, wait.fallback)
        if wait.fallback is None:
            decision.emit(e.Skipped(ref.step))


def hand_over_late_signals(decision: Decision, *, finished: bool) -> None:
    """A signal that no wait can take any more goes to its handler, or else to a person."""
    state = decision.state
    for signal in state.held_signals:
        if not (steps := decision.plan.waits.get(signal.name)):
            continue
        takers = tuple(step for step in steps if _is_for(signal, step, state))
        progress = (state.steps.get(step.name) for step in takers)
        last_try = decision.lost_cause or state.replaced
        if not last_try and any(state.failure or not (p and p.over) for p in progress):
            continue
        steps = takers or steps
        step = next((step for step in reversed(steps) if step.late), steps[-1])
        if step.late and state.failure and not finished:
            continue  # a handler must not judge by data that the undos are about to change
        decision.queue(ref := Ref(step.name, Op.LATE, signal.number, state.generation))
        if step.late is None:
            why = f"the signal {signal.name!r} came when nothing was waiting for it"
            evidence.fail(decision, ref, Failure("late_signal", why, step.name), Evidence.UNSENT)
