"""Reading the core's state: its canonical form, and what a worker or a person sees of it."""

from functools import lru_cache

from msgspec.structs import replace

from orchestrator.core import attempts, interventions, upgrades
from orchestrator.core.plan import Plan
from orchestrator.core.state import (
    ENDED,
    PAUSE,
    Effect,
    Failure,
    Job,
    Mode,
    Op,
    Phase,
    Ref,
    State,
    Status,
)
from prove.adapter.plans import BEAT, NOW, RENAMED, next_version
from prove.specs import KEY_WINDOW, Spec
from prove.view import Action, Answer, Kind, Reason, Shown, View, Work


def canonical(state: State, beats: int = 0) -> State:
    """The state so many beats later, without what cannot bear on any decision."""
    steps = {
        name: step if step.until is None else replace(step, until=_due(step.until, beats))
        for name, step in sorted(state.steps.items())
    }
    return replace(
        state,
        events=1,
        steps=steps,
        jobs={name: _job(job, beats) for name, job in sorted(state.jobs.items())},
        deadline=state.deadline and _due(state.deadline, beats),
        not_before=0.0,
        failure=_bare(state.failure),
        interruption=_bare(state.interruption),
    )


def _due(at: float, beats: int) -> float:
    return max(NOW, (round(at / BEAT) - beats) * BEAT)


def _past(at: float, beats: int) -> float:
    return max(NOW - KEY_WINDOW * BEAT, at - beats * BEAT)


def _bare(error: Failure | None) -> Failure | None:
    return error and Failure(error.code, restart=error.restart)


@lru_cache(maxsize=1 << 16)
def _job(job: Job, beats: int) -> Job:
    return replace(
        job,
        ready_at=_due(job.ready_at, beats),
        until=job.until and _due(job.until, beats),
        reply_by=_due(job.reply_by, beats) if job.reply_by and job.holder else None,
        key_used_at=_past(job.key_used_at, beats) if job.may_act or job.holder else 0.0,
        error=_bare(job.error),
        alone=False,
        called=False,
    )


def action_of(saga: str, ref: Ref) -> Action:
    late = ref.op is Op.LATE
    return Action(saga, _name(ref.step), 0 if late else ref.generation, ref.item, late)


def _name(step: str) -> str:
    return step.removesuffix(RENAMED)


def view_of(spec: Spec, plan: Plan, state: State) -> View:
    jobs = state.jobs.values()
    times = [job.ready_at for job in jobs if job.ready and job.ready_at > NOW]
    if (wake_at := state.wake_at) is not None:
        times.append(wake_at)
    waits = [j for j in jobs if j.ref.op is Op.DO and plan.by_name[j.ref.step].wait]
    deadlines = [None, *(job.ref.step for job in waits)] if spec.extensions else []
    return View(
        id=state.id,
        parent=action_of(state.parent.id, state.parent.job) if state.parent else None,
        status=state.status.value,
        generation=state.generation,
        ended=state.status in ENDED,
        undoing=state.failure is not None,
        paused=state.paused,
        work=tuple(work_of(plan, state, job) for job in attempts.claimable(state, NOW)),
        running=frozenset(job.ref for job in jobs if job.holder),
        awaited=frozenset(job.ref for job in jobs if job.mode is Mode.WAIT),
        gated=tuple(job.ref for job in jobs if job.held not in (None, PAUSE)),
        shown=tuple(_shown(plan, state, job) for job in jobs if job.mode is Mode.PARKED),
        due=round((min(times) - NOW) / BEAT) if times else None,
        succeeded=_succeeded(state) if state.status is Status.COMPLETED else frozenset(),
        skipped=frozenset(_name(n) for n, s in state.steps.items() if s.phase is Phase.SKIPPED),
        open_waits=tuple(_name(job.ref.step) for job in waits if job.mode is Mode.WAIT),
        taken=tuple(
            (Action(state.id, _name(name), state.generation), len(step.signals))
            for name, step in state.steps.items()
            if step.signals and Ref(name, generation=state.generation).id not in state.jobs
        ),
        late=tuple(action_of(state.id, job.ref) for job in jobs if job.ref.op is Op.LATE),
        deadlines=tuple(step for step in deadlines if state.deadline_of(step) is not None),
        upgradable=spec.upgrades and _upgradable(plan, state),
    )


def _upgradable(plan: Plan, state: State) -> bool:
    if plan.version > 1 or state.status is not Status.WAITING:
        return False
    target, move = next_version(plan)
    return not any(upgrades.obstacles(target, state, move))


def _succeeded(state: State) -> frozenset[Action]:
    return frozenset(
        Action(state.id, _name(name), state.generation, item)
        for name, step in state.steps.items()
        if step.phase is Phase.ACTING
        for item in range(step.begun)
        if step.unit(item).effect is Effect.APPLIED
    )


def work_of(plan: Plan, state: State, job: Job) -> Work:
    ref, step = job.ref, plan.by_name[job.ref.step]
    undoes, doubt = ref.op is Op.UNDO, False
    if step.remedies and ref.op is Op.DO:
        units = state.steps[step.remedies].unusual.values()
        doubt = not units or any(unit.effect is Effect.DOUBT for unit in units)
    key = state.record_key(job) if not plan.policy(ref).calls else state.key(ref)
    return Work(
        kind=_kind(plan, job),
        action=action_of(state.id, ref),
        key=key,
        action_key=state.key(ref.action) if undoes else key,
        job=ref,
        ticket=job.seals,
        undoes=undoes,
        gets_result=undoes and state.steps[ref.step].unit(ref.item).effect is Effect.APPLIED,
        sees_doubt=doubt,
        expired=job.mode is Mode.RUN and attempts.key_expired(plan, job, NOW),
    )


def _kind(plan: Plan, job: Job) -> Kind:
    step = plan.by_name[job.ref.step]
    if job.mode is not Mode.RUN:
        return "settle" if job.mode is Mode.SETTLE else "check"
    if job.ref.op is Op.DO:
        return "spawn" if step.child else "judge" if step.wait else "action"
    return "undo" if job.ref.op is Op.UNDO else "handler" if job.ref.op is Op.LATE else "prepare"


def _shown(plan: Plan, state: State, job: Job) -> Shown:
    op, reason = job.ref.op, _reason(job)
    answers: list[Answer] = ["retry"] if job in interventions.retryable(plan, state, NOW)[0] else []
    if reason in ("late_success", "late_signal"):
        answers.append("dismiss")
    elif reason == "held_back":
        if op is Op.DO:
            answers.append("decline")
        elif not any(other.stray for other in state.jobs.values()):
            answers += ["done", "not_done"]
    elif op is not Op.PREPARE:
        answers += ["done", "not_done"]
    action = action_of(state.id, job.ref)
    return Shown(reason, action, op is Op.UNDO, tuple(answers), job.ref)


def _reason(job: Job) -> Reason:
    if job.came_late:
        return "late_success"
    if job.held_back:
        return "held_back"
    return "late_signal" if job.ref.op is Op.LATE else "in_doubt" if job.doubt else "failed"
