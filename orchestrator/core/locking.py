"""How a saga takes the answers about its locks."""

from orchestrator.core import events as e
from orchestrator.core import evidence, turning
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.records import Evidence
from orchestrator.core.state import Phase
from orchestrator.core.values import Failure, Op, Ref


def answer(decision: Decision, trigger: t.GrantLocks | t.DenyLocks) -> None:
    state = decision.state
    step = state.steps.get(trigger.step)
    waiting = step is not None and step.phase is Phase.LOCKING
    if not waiting or state.failure is not None or trigger.generation != state.generation:
        return
    if isinstance(trigger, t.GrantLocks):
        decision.emit(e.LocksTaken(trigger.step, trigger.tokens))
        return
    # It counts as a failed preparation, so an operator's retry asks for the locks again.
    decision.queue(ref := Ref(trigger.step, Op.PREPARE, 0, state.generation))
    evidence.fail(decision, ref, decision.locate(ref, trigger.error), Evidence.REFUSED)


def lose(decision: Decision, trigger: t.LoseLocks) -> None:
    state = decision.state
    # It may be one that a child has passed up, and that the saga never named itself.
    lost = tuple(name for name in trigger.resources if name not in state.lost_locks)
    if lost and state.asked_for_locks:
        decision.emit(e.LocksLost(lost))
        turning.interrupt(decision, Failure("lock_lost", f"another saga holds {', '.join(lost)}"))
