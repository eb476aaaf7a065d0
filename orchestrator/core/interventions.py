"""What callers and operators can do to a saga."""

from orchestrator.core import endings, progress
from orchestrator.core import events as e
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.outcomes import Done
from orchestrator.core.plan import Kind
from orchestrator.core.state import Effect, Failure, Mode, Op


def cancel(decision: Decision, trigger: t.Cancel) -> None:
    if decision.state.failure is None:
        decision.emit(e.Intervened("cancel", trigger.reason, trigger.actor))
        progress.interrupt(decision, Failure("cancelled", trigger.reason))


def resume(decision: Decision, trigger: t.Resume) -> None:
    parked = [job for job in decision.state.jobs.values() if job.mode is Mode.PARKED]
    if parked and not any(endings.overruled(decision, job) for job in parked):
        decision.emit(e.Intervened("retry", trigger.reason, trigger.actor))
        for job in parked:
            decision.emit(e.Resumed(job.ref, decision.now))


def resolve(decision: Decision, trigger: t.Resolve) -> None:
    ref = trigger.job
    job = decision.state.jobs.get(ref.id)
    if job is None or job.mode is not Mode.PARKED or ref.op is Op.PREPARE:
        return
    action = f"resolve {ref.step} as {'done' if trigger.done else 'not done'}"
    decision.emit(e.Intervened(action, trigger.reason, trigger.actor))
    if endings.overruled(decision, job):
        # The person has dealt with the stray effect. A saga that has turned cannot turn back.
        decision.emit(e.Withdrawn(ref, Effect.APPLIED))
        resume(decision, t.Resume(trigger.reason, trigger.actor))
    elif trigger.done:
        endings.succeed(decision, ref, Done(trigger.value, found=True))
    elif decision.plan.by_name[ref.step].kind is Kind.PIVOT:
        assert job.error is not None
        endings.fail(decision, ref, job.error, Effect.NONE)
    else:
        decision.emit(e.Resumed(ref, decision.now))
