"""Reading the core's state: its canonical form, and what a worker or a person sees of it."""

from functools import lru_cache
from typing import cast

from msgspec.structs import replace

from orchestrator.core import holds, jobs, ledger, tries, upgrades
from orchestrator.core.plan import Plan
from orchestrator.core.records import Evidence, Hold, HoldKind, Record
from orchestrator.core.state import Job, Mode, Phase, State
from orchestrator.core.values import ENDED, PAUSE, Failure, Op, Ref, Status
from prove.adapter.plans import BEAT, CALL_TIMEOUT, NOW, RENAMED, next_version
from prove.specs import KEY_WINDOW, Spec
from prove.view import Action, Answer, Kind, Shown, View, Work

# Open holds are numbered from here, below the next event's number and above a stale answer's.
_FIRST_HOLD, _EVENTS = 100, 1000
_WINDOW = KEY_WINDOW * BEAT


def canonical(state: State, beats: int = 0) -> State:
    """The state so many beats later, without what cannot bear on any decision."""
    steps = {
        name: step if step.until is None else replace(step, until=_due(step.until, beats))
        for name, step in sorted(state.steps.items())
    }
    in_order = sorted(state.holds, key=lambda hold: (hold.urgency, hold.job.id, hold.kind))
    return replace(
        state,
        events=_EVENTS,
        steps=steps,
        jobs={name: _job(job, beats) for name, job in sorted(state.jobs.items())},
        ledger={name: _record(state, r, beats) for name, r in sorted(state.ledger.items())},
        holds=tuple(_hold(hold, n, beats) for n, hold in enumerate(in_order, _FIRST_HOLD)),
        deadline=state.deadline and _due(state.deadline, beats),
        not_before=0.0,
        failure=state.failure and Failure("failure", restart=state.failure.restart),
        interruption=state.interruption and Failure(state.interruption.code),
    )


def _record(state: State, record: Record, beats: int) -> Record:
    at = key_used_at = 0.0
    if record.evidence in (Evidence.PERHAPS, Evidence.UNSTORED):
        at, key_used_at = _past(record.at, beats), _past(record.key_used_at, beats)
    elif _is_latest_look(state, record):
        # Clamping its action's time must not move the window's end past a look that came after it.
        final = record.at >= state.record(record.ref.action).at + _WINDOW
        at = 2 * NOW if final else _past(record.at, beats)
    return replace(
        record,
        at=at,
        key_used_at=key_used_at,
        began_at=0.0 if record.error is None else _began(record.began_at, beats),
        executions=min(record.executions, 1),
        error=_bare(record.error),
    )


def _is_latest_look(state: State, record: Record) -> bool:
    ref, watched = record.ref, state.record(record.ref.action).in_doubt
    followed = ref.op is Op.UNDO and ref.undo(ref.round + 1).id in state.ledger
    return record.evidence is Evidence.NOTHING and watched and not followed


def _began(at: float, beats: int) -> float:
    return _past(at, beats) if at else 0.0  # equal zeros need not encode alike, so it is one


def _hold(hold: Hold, number: int, beats: int) -> Hold:
    lasts = _WINDOW - CALL_TIMEOUT
    retry_by = hold.retry_by and _past(hold.retry_by - lasts, beats) + lasts
    stuck = hold.kind in (HoldKind.FAILED, HoldKind.IN_DOUBT, HoldKind.LATE_SIGNAL)
    own = stuck and hold.error.code != "in_doubt"  # the others are the core's own words
    error = (_bare(hold.error) if own else None) or hold.error
    return replace(hold, number=number, retry_by=retry_by, error=error)


def _due(at: float, beats: int) -> float:
    return max(NOW, (round(at / BEAT) - beats) * BEAT)


def _past(at: float, beats: int) -> float:
    return max(NOW - _WINDOW, at - beats * BEAT)


def _bare(error: Failure | None) -> Failure | None:
    """Only the code that a refusal may have chosen to mislead the core is worth telling apart."""
    if error is None or error.code == "late_success":
        return error
    return Failure("error", step=error.step, item=error.item, restart=error.restart)


@lru_cache(maxsize=1 << 16)
def _job(job: Job, beats: int) -> Job:
    return replace(
        job,
        ready_at=_due(job.ready_at, beats),
        until=job.until and _due(job.until, beats),
        reply_by=_due(job.reply_by, beats) if job.reply_by and job.holder else None,
        key_used_at=_past(job.key_used_at, beats) if job.may_act or job.holder else 0.0,
        began_at=_began(job.began_at, beats),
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
    live = state.jobs.values()
    times = [job.ready_at for job in live if job.ready and job.ready_at > NOW]
    if (wake_at := state.wake_at) is not None:
        times.append(wake_at)
    waits = [j for j in live if j.ref.op is Op.DO and plan.by_name[j.ref.step].wait]
    resting = (job for job in waits if job.mode is Mode.WAIT)
    deadlines = [None, *(job.ref.step for job in waits)] if spec.extensions else []
    refs = (*(job.ref for job in live), *(hold.job for hold in state.holds))
    return View(
        id=state.id,
        parent=action_of(state.parent.id, state.parent.job) if state.parent else None,
        status=state.status.value,
        generation=state.generation,
        ended=state.status in ENDED,
        undoing=state.failure is not None,
        paused=state.paused,
        work=tuple(work_of(plan, state, job) for job in jobs.claimable(state, NOW)),
        running=tuple(work_of(plan, state, job) for job in live if job.holder),
        awaited=frozenset(job.ref for job in live if job.mode is Mode.WAIT),
        gated=tuple(job.ref for job in live if job.held and not job.held.startswith(PAUSE)),
        shown=tuple(_shown(state, hold) for hold in state.holds),
        due=round((min(times) - NOW) / BEAT) if times else None,
        succeeded=_succeeded(state) if state.status is Status.COMPLETED else frozenset(),
        skipped=frozenset(_name(n) for n, s in state.steps.items() if s.phase is Phase.SKIPPED),
        open_waits=() if state.halted else tuple(_name(job.ref.step) for job in resting),
        taken=tuple(
            (Action(state.id, _name(name), state.generation), len(step.signals))
            for name, step in state.steps.items()
            if step.signals and step.over
        ),
        late=tuple(action_of(state.id, ref) for ref in refs if ref.op is Op.LATE),
        deadlines=tuple(step for step in deadlines if state.deadline_of(step) is not None),
        upgradable=spec.upgrades and _upgradable(plan, state, spec.drops),
        dropped=spec.drops if plan.version > 1 else None,
    )


def _upgradable(plan: Plan, state: State, dropped: str | None) -> bool:
    if plan.version > 1 or state.status is not Status.WAITING:
        return False
    target, move = next_version(plan, dropped)
    return not any(upgrades.obstacles(target, state, move))


def _succeeded(state: State) -> frozenset[Action]:
    return frozenset(
        Action(state.id, _name(name), state.generation, item)
        for name, step in state.steps.items()
        if step.phase in (Phase.ACTING, Phase.DECLINED)
        for item in range(step.begun)
        if state.record(Ref(name, Op.DO, item, state.generation)).succeeded
    )


def work_of(plan: Plan, state: State, job: Job) -> Work:
    ref, step = job.ref, plan.by_name[job.ref.step]
    undoes, policy = ref.op is Op.UNDO, plan.policy(ref)
    key = state.key(ref) if policy.calls else state.record_key(job)
    mends = step.remedies is not None and ref.op is Op.DO
    return Work(
        kind=_kind(plan, job),
        action=action_of(state.id, ref),
        key=key,
        action_key=state.key(ref.action) if undoes else key,
        job=ref,
        ticket=job.seals,
        undoes=undoes,
        gets_result=undoes and state.record(ref.action).succeeded,
        sees_doubt=mends and ledger.sees_doubt(step, state, job),
        expired=ref.op is not Op.CHECK and tries.key_expired(job, policy, NOW),
    )


_KINDS: dict[Op, Kind] = {
    Op.PREPARE: "prepare",
    Op.CHECK: "check",
    Op.UNDO: "undo",
    Op.LATE: "handler",
}


def _kind(plan: Plan, job: Job) -> Kind:
    step = plan.by_name[job.ref.step]
    if job.mode is Mode.SETTLE:
        return "settle"
    return _KINDS.get(job.ref.op) or ("spawn" if step.child else "judge" if step.wait else "action")


def ticket_of(hold: Hold) -> tuple[Ref, str]:
    return hold.job, hold.kind.value


def _shown(state: State, hold: Hold) -> Shown:
    answers = cast(tuple[Answer, ...], tuple(map(str, holds.answers(state, hold, NOW))))
    action, undo = action_of(state.id, hold.job), hold.job.op is Op.UNDO
    return Shown(hold.kind.value, action, undo, answers, ticket_of(hold))
