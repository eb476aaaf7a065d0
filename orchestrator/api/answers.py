"""Letting only one person answer what a saga asks: a decision, or how a step turned out.

The stored state is not enough to go by, since an earlier answer may still be on its way to it.
"""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from orchestrator.api import definitions
from orchestrator.core.plan import Plan
from orchestrator.core.state import State
from orchestrator.core.triggers import Notice, Resolve, Signal
from orchestrator.core.values import Op, Ref
from orchestrator.errors import WrongStatus
from orchestrator.execution import handover
from orchestrator.formats.old_notices import decide_notice
from orchestrator.store import notices, outbox, sagas
from orchestrator.store.sagas import Saga


def is_answer(notice: Notice) -> bool:
    if isinstance(notice, Resolve):
        return notice.job.op is not Op.LATE
    return isinstance(notice, Signal) and bool(notice.choice)


def take_turn(seen: Saga, state: State, answer: Notice, *, using: str) -> None:
    """Raise unless what `state` asked is still open. Call it in the transaction that answers."""
    notices.lock_answers(seen.id, using=using)
    # Read in the order in which a notice travels, so that one that moves meanwhile is not missed.
    outgoing = [] if using == seen.database else list(_in_outbox(seen, using))
    coming = [*notices.unapplied(seen.id), *outgoing]
    if isinstance(answer, Resolve) and answer in coming:
        return  # the same person says the same again, which does nothing
    saga = sagas.by_id(seen.id) or seen  # its start may be in the outbox too
    plan, soon = definitions.started_on(saga).plan, saga.state()
    for notice in coming:
        soon = decide_notice(plan, soon, notice, saga.now()).state
    if not _asking(definitions.started_on(seen).plan, state, answer) & _asking(plan, soon, answer):
        raise WrongStatus(
            f"{seen.name} {seen.key!r} no longer waits for this answer. Another one came first, "
            "or the saga has moved on."
        )


def _asking(plan: Plan, state: State, answer: Notice) -> set[Ref]:
    if isinstance(answer, Resolve):
        return {h.job for h in state.holds if (h.job, h.number) == (answer.job, answer.hold)}
    assert isinstance(answer, Signal)
    steps = plan.waits.get(answer.name, ())
    refs = (Ref(step.name, generation=state.generation) for step in steps)
    return set(filter(state.is_open, refs))


def _in_outbox(saga: Saga, using: str) -> Iterator[Notice]:
    for body in outbox.pending_for(saga.key, using=using):
        with suppress(msgspec.DecodeError):  # a newer release may have written it
            message = msgspec.json.decode(body, type=handover.Message)
            if isinstance(message, handover.NotifySaga) and message.name == saga.name:
                yield message.notice
