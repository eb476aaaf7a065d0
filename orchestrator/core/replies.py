"""Jobs that another service finishes: by a reply to a command, or by a callback."""

from orchestrator.core import events as e
from orchestrator.core import evidence, jobs, tries
from orchestrator.core import outcomes as o
from orchestrator.core.decision import Decision
from orchestrator.core.records import Evidence
from orchestrator.core.triggers import Reply, Report
from orchestrator.core.values import Failure, Op, Ref

_NO_CALLBACK = Failure("timeout", "its callback did not come in time")
_BARRED = Failure("abandoned", "the participant never carried it out")
_FORGOTTEN = Failure("no_record", "the action succeeded, but its participant has no record of it")


def take(decision: Decision, reply: Reply) -> None:
    error, state = reply.error or _BARRED, decision.state
    if reply.answer not in ("refused", "absent"):
        jobs.report(decision, Report(reply.job, reply.holder, _outcome(reply, error)))
        return
    # A final answer is about the key, so it counts whichever attempt it replies to.
    if (
        ref := decision.in_plan(reply.job.action if reply.job.op is Op.CHECK else reply.job)
    ) is None:
        return
    step = decision.plan.by_name[ref.step]
    if state.record(ref).seals != reply.seals:
        return
    decision.health[reply.job] = True
    if reply.answer == "refused":
        said = Evidence.DENIED if step.policies[ref.op].calls else Evidence.REFUSED
        evidence.deny(decision, ref, decision.locate(ref, error), said)
    elif ref.op is Op.UNDO and step.undoes_remotely:
        _barred(decision, ref)
    else:
        _never_happened(decision, ref)


def _outcome(reply: Reply, error: Failure) -> o.Outcome:
    match reply.answer:
        case "done":
            return o.Done(reply.value, reply.found)
        case "unstorable":
            return o.Unstorable(error)
        case "try_again":
            return o.NotYet(error, reply.after)
        case "gave_up":
            return o.GaveUp(error)
    return o.Errored(error)


def _never_happened(decision: Decision, ref: Ref) -> None:
    known = decision.state.jobs.get(ref.id) or decision.state.record(ref)
    evidence.deny(decision, ref, known.error or decision.locate(ref, _BARRED), Evidence.FAILED)


def _barred(decision: Decision, undo: Ref) -> None:
    """The participant's barrier says that the action never happened, and now never can."""
    if decision.state.record(undo.action).took_effect:
        evidence.deny(decision, undo, decision.locate(undo, _FORGOTTEN), Evidence.FAILED)
        return
    if undo.id in decision.state.jobs:
        decision.emit(e.FoundNothing(undo))
    _never_happened(decision, undo.action)


def time_out(decision: Decision) -> None:
    state, now = decision.state, decision.now
    due = [
        j for j in state.jobs.values() if (at := state.times_out_at(j)) is not None and at <= now
    ]
    for job in due:
        policy = decision.plan.policy(job.ref)
        if job.holder is not None:
            error = Failure("timeout", f"no reply within {policy.timeout:g} s")
            jobs.report(decision, Report(job.ref, job.holder, o.Errored(error)))
        elif policy.external:
            jobs.set_back(decision, job, tries.Setback(_NO_CALLBACK))
