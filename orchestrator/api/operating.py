"""An operator's action on many sagas, with a preview that the core itself works out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from uuid import UUID

from django.core.exceptions import PermissionDenied

from orchestrator.api.run import Run
from orchestrator.api.signals import definition_of
from orchestrator.conf import options
from orchestrator.core import events as e
from orchestrator.core.decide import decide
from orchestrator.core.state import Status
from orchestrator.core.triggers import Notice
from orchestrator.errors import SagaError
from orchestrator.execution import inbox, transitions
from orchestrator.execution.dispatch import dispatch
from orchestrator.observability import wording
from orchestrator.store import db, notices, sagas

#: A call of one of `Run`'s methods, such as `lambda run: run.cancel(reason, actor=name)`.
Action = Callable[[Run], object]

_EVENTS_TOLD = 4


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What an action does to one saga, or why it does not apply. `run` is as it was before."""

    run: Run
    applies: bool
    text: str
    status_after: Status


class _Rehearsal(Run):
    """Collects the notices that a run would send."""

    def __init__(self, saga: sagas.Saga) -> None:
        super().__init__(saga)
        self.sent: list[tuple[sagas.Saga, Notice]] = []

    def refresh(self) -> "_Rehearsal":
        return self

    def _send(self, saga: sagas.Saga, notice: Notice, using: str) -> None:
        self.sent.append((saga, notice))


def act_on(
    saga_ids: Iterable[UUID | str], action: Action, *, dry_run: bool = False
) -> Iterator[Effect]:
    """Sagas that it does not apply to are left alone. It works as the iterator is read."""
    remaining = iter(saga_ids)
    while batch := [str(saga_id) for saga_id in islice(remaining, options().batch_size)]:
        rehearsed = [_rehearse(saga, action) for saga in sagas.by_ids(batch)]
        sending = [sent for effect, sent in rehearsed if effect.applies]
        if sending and not dry_run:
            _commit([pair for sent in sending for pair in sent])
        yield from (effect for effect, _ in rehearsed)


def _rehearse(saga: sagas.Saga, action: Action) -> tuple[Effect, list[tuple[sagas.Saga, Notice]]]:
    rehearsal, run = _Rehearsal(saga), Run(saga)

    def refusal(why: object) -> tuple[Effect, list[tuple[sagas.Saga, Notice]]]:
        return Effect(run=run, applies=False, text=str(why), status_after=run.status), []

    if saga.pruned:
        return refusal("It has been pruned.")
    try:
        plan = definition_of(saga).plan
        action(rehearsal)
    except (SagaError, PermissionDenied) as error:
        return refusal(error)
    state, events = saga.state(), []
    for notice in (notice for to, notice in rehearsal.sent if to.id == saga.id):
        decision = decide(plan, state, notice, saga.now())
        state = decision.state
        events += decision.events
    if late := next((event for event in events if isinstance(event, e.TooLate)), None):
        return refusal(f"It is {wording.describe(late)}.")
    if not events:
        return refusal(f"It is {run.status.replace('_', ' ')}, and this would change nothing.")
    told = [wording.describe(event) for event in events if not isinstance(event, e.Intervened)]
    text = "; ".join(told[:_EVENTS_TOLD]) + ("; …" if len(told) > _EVENTS_TOLD else "")
    return Effect(run=run, applies=True, text=text, status_after=state.status), rehearsal.sent


def _commit(sent: list[tuple[sagas.Saga, Notice]]) -> None:
    """Each notice is decided again under its saga's lock, so a worker that got there first wins."""
    nested = db.in_transaction(options().database)
    with db.transaction():
        if nested:
            for saga, notice in sent:
                inbox.post(saga, notice)
        else:
            notices.post((saga.id, notice) for saga, notice in sent)
    if not nested:
        dispatch(transitions.transact({saga.id for saga, _ in sent}))
