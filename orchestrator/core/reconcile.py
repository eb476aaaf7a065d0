"""After any trigger: derive all work, the holds and the status from the plan and the ledger."""

import msgspec
from msgspec.structs import replace

from orchestrator.core import children, holds, jobs, ledger, replies, turning, waits
from orchestrator.core import events as e
from orchestrator.core.decision import Decision
from orchestrator.core.effects import FreeLocks, Keep, PublishHeld, payload_name
from orchestrator.core.ledger import Need
from orchestrator.core.plan import Kind, StepPlan
from orchestrator.core.records import Evidence, HoldKind, Record, Response
from orchestrator.core.state import Mode, Phase, State
from orchestrator.core.values import ENDED, HALT, Failure, Op, Ref, Status

_DEADLINE = Failure("deadline", "the saga did not finish before its deadline")
_DECLINED = Failure("declined", "a person did not want it")
_COVERED = Failure("withdrawn", "there is nothing left for it to undo")
_BEAR_ON_ALL = frozenset({e.Turned, e.StartedOver, e.Upgraded, e.Questioned, e.Curtailed})


def reconcile(decision: Decision, *, thorough: bool = False) -> None:
    """Unless it is `thorough`, it reviews only those keys that the decision has touched."""
    state, reviewed = decision.state, 0
    replies.time_out(decision)
    # One round can give the next something to do, unless all is going to plan.
    while True:
        seen, troubled = len(decision.events), _is_troubled(state)
        if troubled:
            subjects = _subjects(decision, decision.events[reviewed:], thorough and not reviewed)
            for subject in subjects:
                _review(decision, subject)
            holds.update(decision, subjects)
        finished, reviewed = _advance(decision), seen
        if len(decision.events) == seen or not (troubled or _is_troubled(state)):
            break
    if decision.plan.guarded or decision.plan.sends_commands:
        jobs.let_go(decision)
    if state.halted or decision.before.halted:
        _halt(decision)
    _show(decision, _status(state, finished))


def _is_troubled(state: State) -> bool:
    unusual = state.ledger or state.holds or state.halted_by or state.questioned
    return bool(unusual or state.failure or state.interruption)


def _subjects(decision: Decision, news: list[e.Event], everything: bool) -> list[Ref]:
    """What the news may bear on. Leaving the rest alone keeps a wide step's cost linear."""
    state, before = decision.state, decision.before
    if everything or not _BEAR_ON_ALL.isdisjoint(map(type, news)):
        refs = [record.ref for record in state.ledger.values()]
        refs += [hold.job for hold in state.holds if hold.kind is not HoldKind.CHILD]
    else:
        named = filter(None, (getattr(event, "job", None) for event in news))
        refs = [ref for ref in named if _has_record(state, ref) or _has_record(before, ref)]
    return list(dict.fromkeys(ref.subject for ref in refs))


def _has_record(state: State, ref: Ref) -> bool:
    return ref.id in state.ledger or ref.subject.id in state.ledger


def _review(decision: Decision, ref: Ref) -> None:
    state, record = decision.state, decision.state.record(ref)
    if ref.op is Op.DO:
        if record.word is Response.DECLINE and (job := state.jobs.get(ref.id)):
            jobs.withdraw(decision, job, _DECLINED)
        _review_action(decision, state.record(ref))
        if ref.id in state.ledger or ref.undo().id in state.ledger:
            _review_undo(decision, state.record(ref))
    elif (
        ref.op is Op.PREPARE
        and record.error
        and not (state.committed or state.failure_of(ref.generation))
    ):
        decision.turn(record.error)


def _review_action(decision: Decision, action: Record) -> None:
    state, ref, step = decision.state, action.ref, decision.plan.by_name[action.ref.step]
    match ledger.action_needs(decision.plan, state, action):
        case Need.LOOK:
            looks = state.record(ref.check).looks
            decision.queue(ref.check, ledger.next_look(step, action, looks, decision.now))
        case Need.COUNT:
            decision.emit(e.Counted(ref))
        case Need.WRITE_OFF:
            decision.emit(e.WrittenOff(ref))
            error = decision.locate(ref, _DECLINED) if action.word is Response.DECLINE else None
            if state.failure is None:
                stored = msgspec.json.encode(error or action.error).decode()
                decision.effects.append(Keep(payload_name(state, ref, "failure"), stored))
        case Need.TURN:
            decision.emit(e.WrittenOff(ref))
            assert action.error is not None
            # A pivot that may yet succeed must not run again under a new key.
            doubted = step.kind is Kind.PIVOT and action.evidence is Evidence.PERHAPS
            error = replace(action.error, restart=action.error.restart and not doubted)
            decision.turn(state.interruption or error)


def _review_undo(decision: Decision, action: Record) -> None:
    """A first undo in this generation waits for its turn, which `turning.backward` gives it."""
    state, ref, step = decision.state, action.ref, decision.plan.by_name[action.ref.step]
    need = ledger.undo_needs(decision.plan, state, action)
    rounds = len(ledger.undo_keys(state, ref))
    if (job := ledger.undo_job(state, ref)) is not None:
        if need is Need.NOTHING:
            jobs.withdraw(decision, job, _COVERED)
        elif action.stands and job.ready_at > decision.now and not job.executions:
            decision.emit(e.Hurried(job.ref, decision.now))  # there is no more to wait for
    elif need is Need.LOOK:
        decision.queue(ref.undo(rounds), ledger.next_look(step, action, rounds, decision.now))
    elif need is Need.UNDO_AGAIN:
        decision.queue(ref.undo(rounds))
    elif need is Need.UNDO and ref.generation < state.generation:
        turning.begin_undo(decision, ref)


def _advance(decision: Decision) -> bool:
    """Go on in the saga's direction. Returns whether it has come to the end of that."""
    state, pivot = decision.state, decision.plan.pivot
    if pivot and not state.committed and state.failure is None:
        progress = state.steps.get(pivot.name)
        if progress is not None and progress.over:
            decision.emit(e.Committed())
    # A saga whose last step has just succeeded is not overdue.
    due = state.deadline is not None and state.deadline <= decision.now
    if due and (state.jobs or state.holds or not decision.all_done):
        turning.interrupt(decision, _DEADLINE)
    if state.interruption is not None:
        turning.interrupt(decision, state.interruption)
    if state.failure is None:
        finished = decision.all_done if state.halted else _forward(decision)
        if finished and state.leftovers:
            children.close_leftovers(decision)
    else:
        finished = turning.backward(decision)
        if finished and state.failure.restart and not state.recalled:
            finished = False
            if not state.halted:
                turning.start_over(decision)
    if state.held_signals:
        waits.hand_over_late_signals(decision, finished=finished)
    return finished


def _forward(decision: Decision) -> bool:
    state = decision.state
    over: set[str] = set()
    for step in decision.plan.steps:
        progress = state.steps.get(step.name)
        if progress is None or not progress.over:
            if progress is None and not over.issuperset(step.after):
                continue
            _push(decision, step)
            if state.failure is not None:
                return False
            if not state.steps[step.name].over:
                continue
        over.add(step.name)
    return len(over) == len(decision.plan.steps)


def _push(decision: Decision, step: StepPlan) -> None:
    state, generation = decision.state, decision.state.generation
    progress = state.steps.get(step.name)
    if progress is None and step.remedies and not _needs_remedy(state, step.remedies):
        decision.emit(e.Skipped(step.name))
    elif progress is None and step.prepares:
        decision.queue(Ref(step.name, Op.PREPARE, 0, generation), state.not_before)
    elif progress is not None and progress.phase is not Phase.ACTING:
        return
    elif step.wait is not None:
        waits.attend(decision, step, step.wait)
    elif not step.acts:
        decision.emit(e.Passed(step.name))
    elif progress is None:
        decision.queue(Ref(step.name, Op.DO, 0, generation), state.not_before)
    else:
        stop = min(progress.count, progress.begun + step.concurrency - progress.open)
        for item in range(progress.begun, stop):
            decision.queue(Ref(step.name, Op.DO, item, generation), state.not_before)


def _needs_remedy(state: State, step: str) -> bool:
    failures = ledger.failures(state, step, state.generation)
    return any(action.word is not Response.DECLINE for action in failures)


def _halt(decision: Decision) -> None:
    """Keep all that could have an effect at a gate, or let it go. Finding out goes on."""
    state = decision.state
    halted = state.halted
    for job in list(state.jobs.values()):
        acts = job.mode is Mode.RUN and job.ref.op not in (Op.PREPARE, Op.CHECK)
        if halted and acts and job.idle and job.held != HALT:
            decision.emit(e.Held(job.ref, HALT))
        elif job.held == HALT and not halted:
            decision.emit(e.Called(job.ref))
    children.tell_of_halt(decision)


def _status(state: State, finished: bool) -> Status:
    undoing = state.failure is not None
    if state.halts:
        missed = (h.job.op is Op.UNDO and h.kind is HoldKind.LATE_SUCCESS for h in state.holds)
        return Status.COMPENSATION_FAILED if undoing and any(missed) else Status.FAILED
    waiting = False
    for job in state.jobs.values():
        if job.ref.op is Op.LATE or (state.ledger and ledger.is_watch(state, job.ref)):
            continue
        if undoing:
            return Status.COMPENSATING
        if not (job.mode is Mode.WAIT or job.polling or job.held):
            return Status.PENDING if state.status is Status.PENDING else Status.RUNNING
        waiting = True
    if state.blocker:
        return Status.COMPENSATION_FAILED if undoing else Status.FAILED
    if undoing:
        return Status.COMPENSATED if finished else Status.COMPENSATING
    return Status.COMPLETED if finished and not waiting else Status.WAITING


def _show(decision: Decision, status: Status) -> None:
    state = decision.state
    if status is state.status:
        return
    if status in ENDED:
        if state.asked_for_locks:
            decision.emit(e.LocksFreed())
            decision.effects.append(FreeLocks())
        if state.paused:
            decision.set_paused(False)  # a late signal's handler or a later look may be held
        if status is Status.COMPLETED and state.holds_events and state.parent is None:
            decision.effects.append(PublishHeld())
        if state.recalled and not state.replaced:
            turning.rewind(decision)
        children.tell_of_ending(decision)
    decision.emit(e.StatusChanged(status))
