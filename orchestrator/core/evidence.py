"""Putting what a service has shown into the ledger. Nothing here decides what follows from it."""

import msgspec

from orchestrator.core import events as e
from orchestrator.core import holds, ledger
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.effects import Keep, Notify, held_events_prefix
from orchestrator.core.plan import Kind, StepPlan
from orchestrator.core.records import Evidence, Record, Response
from orchestrator.core.state import UNTOUCHED, Job
from orchestrator.core.values import Failure, Op, Ref


def confirm(decision: Decision, ref: Ref, done: o.Done) -> None:
    """An effect is a fact, whoever reports it and whenever."""
    if ref.op is Op.UNDO:
        _confirm_undo(decision, ref, done.found)
        return
    state = decision.state
    record = state.record(ref)
    under_way = ref.id in state.jobs
    if not under_way and record.evidence in (Evidence.UNSENT, Evidence.CONFIRMED):
        return  # a repeat
    if _is_unwanted(decision, record) or not (ref.op is Op.LATE or state.is_open(ref)):
        _confirm_late(decision, ref, Evidence.CONFIRMED)
    else:
        decision.emit(e.Succeeded(ref))
    if record.word is not Response.DONE:  # or else the saga has gone on with a person's result
        decision.keep(ref, done.value)
    _hold_events(decision, ref, done.events)
    if not under_way:
        _stop_checking(decision, ref)


def confirm_without_result(decision: Decision, ref: Ref, error: Failure) -> None:
    state = decision.state
    record = state.record(ref)
    if state.is_open(ref):
        fail(decision, ref, error, Evidence.UNSTORED)
        if _is_unwanted(decision, record):
            contradict(decision, ref)
    elif not record.took_effect:
        _confirm_late(decision, ref, Evidence.UNSTORED)
        _stop_checking(decision, ref)


def _is_unwanted(decision: Decision, record: Record) -> bool:
    """Whether a person has spoken for it, or has yet to say if this remedy is still wanted."""
    ref, state = record.ref, decision.state
    held_back = ref.step in state.questioned and not decision.plan.by_name[ref.step].wait
    return record.word is not None or (held_back and ref.op is Op.DO)


def _confirm_late(decision: Decision, ref: Ref, evidence: Evidence) -> None:
    news = ref.op is Op.DO and not decision.state.record(ref).took_effect
    decision.emit(e.SucceededLate(ref, evidence))
    if news:
        _spread_late_success(decision, ref)


def contradict(decision: Decision, action: Ref) -> None:
    decision.emit(e.Contradicted(action))
    _spread_late_success(decision, action)


def _spread_late_success(decision: Decision, action: Ref) -> None:
    state, step = decision.state, decision.plan.by_name[action.step]
    question_remedies(decision, action)
    current = action.generation == state.generation
    if state.parent and state.failure and current and outlives_undoing(step):
        notice = t.ChildSucceededLate(state.parent.job, state.parent.seals)
        decision.effects.append(Notify(state.parent.id, notice))


def outlives_undoing(step: StepPlan) -> bool:
    """Whether an effect of this step can stand in a compensated saga with nobody told."""
    return step.kind is Kind.COMPENSABLE and (step.undo is None or step.child is not None)


def question_remedies(decision: Decision, action: Ref) -> None:
    """Hold back the unfinished remedies that would make up for it, and the remedies for those.

    One that has not been reached is simply skipped, if the action now counts as succeeded.
    """
    steps, found = decision.state.steps, []
    counts = decision.state.record(action).succeeded
    for other in decision.plan.steps:
        direct = other.remedies == action.step and (other.name in steps or not counts)
        if direct or other.remedies in found:
            found.append(other.name)
    if unfinished := tuple(name for name in found if not steps.get(name, UNTOUCHED).over):
        decision.emit(e.Questioned(unfinished))


def _confirm_undo(decision: Decision, ref: Ref, found: bool | None) -> None:
    state, step = decision.state, decision.plan.by_name[ref.step]
    job, record = state.jobs.get(ref.id), state.record(ref)
    blind = job.blind if job else record.blind
    if found is False:
        assert job is not None
        # After an attempt in doubt, "nothing" may mean that nothing is left. A participant knows.
        if not blind or step.undoes_remotely or not job.doubt:
            find_nothing(decision, ref, Evidence.NOTHING if blind else Evidence.DENIED)
            return
    elif found:
        # An undo that also runs for a refusal may have found only what the refusal left behind.
        blind &= step.undo_refused
    # It may repeat what a person, or another key, has done meanwhile.
    others = (key for key in ledger.undo_keys(state, ref.action) if key.ref != ref)
    news = found is None or record.evidence is not Evidence.CONFIRMED
    repeats = news and any(map(ledger.is_done, others))
    if record.word or repeats or record.evidence is Evidence.NOTHING:
        decision.emit(e.SucceededLate(ref, blind=blind))
    elif job or record.evidence in (Evidence.PERHAPS, Evidence.DENIED) or record.blind > blind:
        decision.emit(e.Succeeded(ref, blind))
    elif blind:
        # Another request under its key may have reversed what a person has just seen standing.
        for hold in (hold for hold in state.holds if hold.job == ref):
            holds.close(decision, hold)


def find_nothing(decision: Decision, look: Ref, evidence: Evidence = Evidence.NOTHING) -> None:
    """The effect is found by its key, so a look misses one that is older than the key window."""
    state, action = decision.state, decision.state.record(look.action)
    earlier = state.record(look if look.op is Op.CHECK else look.undo(look.round - 1))
    since = earlier.at if earlier.looks else action.key_used_at
    window = decision.plan.policy(action.ref).key_window
    lapsed = earlier.lapsed or (action.in_doubt and decision.now - since >= window)
    decision.emit(e.FoundNothing(look, evidence, lapsed))


def fail(decision: Decision, ref: Ref, error: Failure, evidence: Evidence) -> None:
    """The key's job, if it has one, ends without a result."""
    step = decision.plan.by_name[ref.step]
    policy, sure = step.policies[ref.op], evidence in (Evidence.FAILED, Evidence.REFUSED)
    sealed = bool(policy.db or (step.child and ref.op is Op.DO) or (policy.remote and sure))
    evidence = _with_earlier(decision, ref, evidence)
    decision.emit(e.Failed(ref, error, evidence, decision.now, sealed))
    if ref.op is Op.DO:
        _stop_checking(decision, ref)


def deny(decision: Decision, ref: Ref, error: Failure, evidence: Evidence) -> None:
    """The service says that nothing has happened under the key. That outranks a person's word."""
    record = decision.state.record(ref)
    if ref.id in decision.state.jobs or record.evidence is Evidence.PERHAPS:
        fail(decision, ref, error, evidence)
        if record.word is Response.DONE:
            decision.emit(e.Contradicted(ref))


def drop(decision: Decision, job: Job) -> None:
    """End a job whose work is no longer wanted."""
    ref, evidence = job.ref, Evidence.UNSENT
    if decision.plan.policy(ref).medium and job.executions and ref.op is not Op.CHECK:
        evidence = Evidence.PERHAPS if job.may_act else Evidence.FAILED
    decision.emit(e.Withdrawn(ref, _with_earlier(decision, ref, evidence), decision.now))


def _with_earlier(decision: Decision, ref: Ref, evidence: Evidence) -> Evidence:
    """A retry that comes to nothing does not unsay what was heard before it."""
    earlier = decision.state.record(ref).evidence
    stays = earlier is Evidence.DENIED and evidence not in (Evidence.PERHAPS, Evidence.UNSTORED)
    return earlier if stays or earlier is Evidence.UNSTORED else evidence


def _stop_checking(decision: Decision, action: Ref) -> None:
    if (check := decision.state.jobs.get(action.check.id)) is not None:
        decision.emit(e.Withdrawn(check.ref))


def _hold_events(decision: Decision, job: Ref, events: tuple[o.Outgoing, ...]) -> None:
    if events:
        decision.emit(e.EventsHeld(job.step, tuple(dict.fromkeys(event.type for event in events))))
        name = f"{held_events_prefix(job.generation)}{decision.state.events:010}"
        decision.effects.append(Keep(name, msgspec.json.encode((decision.now, events)).decode()))
