"""An operator's action on many sagas, with a preview that the core itself works out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import blake2b
from itertools import islice
from typing import Any
from uuid import UUID, uuid4

import msgspec
from django.core.exceptions import PermissionDenied

from orchestrator.api import answers, definitions, holds, signals
from orchestrator.api.operations import answering
from orchestrator.api.run import Run
from orchestrator.authoring.codec import Json
from orchestrator.conf import options
from orchestrator.core import events as e
from orchestrator.core.decide import decide
from orchestrator.core.plan import Plan
from orchestrator.core.records import Response
from orchestrator.core.state import State
from orchestrator.core.triggers import Cancel, Notice, Pause, Retry, Signal
from orchestrator.core.values import Op, Status
from orchestrator.errors import SagaError, WrongStatus
from orchestrator.execution import inbox, transitions
from orchestrator.execution.dispatch import dispatch
from orchestrator.observability import wording
from orchestrator.store import db, notices, payloads, sagas

_EVENTS_TOLD = 4
_UNTOLD = (e.Intervened, e.HoldClosed, e.WrittenOff)
_REPEATED = "This has been done already."


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What an action does to one saga, or why it does not apply. `run` is as it was before."""

    run: Run
    applies: bool
    text: str
    status_after: Status
    mark: str = ""  # changes when the saga starts over, or what it needs a person for changes
    until: datetime | None = None  # a deadline that the action moves
    repeated: bool = False  # an earlier call with the same `once` has done it

    @property
    def gist(self) -> str:
        """The text without the saga's name and key, which is the same for sagas that fare alike."""
        named = f"{self.run.name} {self.run.key!r}"
        return self.text.replace(f"{named}: ", "").replace(named, "It")


class Rehearsal(Run):
    """Collects the notices that a run would send."""

    def __init__(self, saga: sagas.Saga) -> None:
        super().__init__(saga)
        self.sent: list[Notice] = []
        self.sent_on: list[tuple[sagas.Saga, Notice]] = []  # to its children

    def refresh(self) -> "Rehearsal":
        return self

    @property
    def mark(self) -> str:
        numbers = [(hold.number, hold.job.id) for hold in self._state.holds]
        return blake2b(repr((self._state.generation, numbers)).encode(), digest_size=6).hexdigest()

    def hold_on(self, method: str, item: int) -> holds.Hold:
        found = holds.find(self._saga, self._state, method, item)
        return holds.shown(self._saga, self._state, found)

    def answer(
        self, hold: holds.Hold, answer: Response, result: Json | None = None, **signed: Any
    ) -> None:
        """Raises unless the hold lists this very answer."""
        answering.taking(answer, [hold], with_result=result is not None)
        if answer is not Response.RETRY:
            self.resolve(hold, done=answer is not Response.NOT_DONE, result=result, **signed)
            return
        self.retry(**signed)
        retry = self.sent.pop()
        assert isinstance(retry, Retry)
        self.sent.append(msgspec.structs.replace(retry, holds=(hold.number,)))

    def settle(
        self,
        op: Op,
        step: str,
        answer: Response,
        *,
        item: int | None = None,
        number: int | None = None,
        result: Json | None = None,
        **signed: Any,
    ) -> None:
        """Answer the holds on a step's action, or those on its undo. With no `item`, each."""
        found = answering.at_step(self, op, step, item=item, number=number)
        for hold in answering.taking(answer, found, with_result=result is not None):
            self.answer(hold, answer, result, **signed)

    def decide_for(
        self, user: Any, question: str | None, choice: str, *, reason: str, actor: str
    ) -> None:
        """`decide` by an operator in a user's name. With no `question`, the one that is open."""
        asked = question or signals.only_question(self._saga, self._state)
        self.decide(asked, choice, user=user, comment=reason, using=self._saga.database)
        decision = self.sent.pop()
        assert isinstance(decision, Signal)
        entered = ": ".join(filter(None, (f"entered by {actor}", reason)))
        self.sent.append(msgspec.structs.replace(decision, reason=entered))

    def dismiss_late(self, number: int | None, **signed: Any) -> None:
        """The late signal with this number, counted from 0, or else all of them."""
        if not (found := [x for x in self.late_signals() if number in (None, x.job.item)]):
            raise WrongStatus("It has no such late signal.")
        for late in found:
            self.dismiss(late, **signed)

    def _send(self, saga: sagas.Saga, notice: Notice, using: str) -> None:
        if saga.id == self._saga.id:
            self.sent.append(notice)
        else:
            self.sent_on.append((saga, notice))


#: A call of one of `Run`'s methods, such as `lambda run: run.cancel(reason, actor=name)`.
Action = Callable[[Rehearsal], object]
_Sending = list[tuple[sagas.Saga, Notice]]


def act_on(
    saga_ids: Iterable[UUID | str],
    action: Action,
    *,
    dry_run: bool = False,
    marks: Mapping[str, str] | None = None,
    once: str | None = None,
) -> Iterator[Effect]:
    """Sagas that it does not apply to are left alone. It works as the iterator is read.

    `marks` are a preview's, by saga id: a saga whose mark has changed since is left alone too.
    Of all calls with the same `once`, however they overlap, only one acts on each saga.
    """
    remaining, receipt = iter(saga_ids), once and f"once:{once}"
    while batch := [str(saga_id) for saga_id in islice(remaining, options().upkeep_batch_size)]:
        found = sagas.by_ids(batch)
        rehearsed = {saga.id: _rehearse(saga, action, (marks or {}).get(saga.id)) for saga in found}
        # Read after the sagas, so that a change made by the first call is known to be its.
        repeated = {id for id, _ in payloads.read([(id, receipt) for id in rehearsed if receipt])}
        sending = {id: sent for id, (_, sent) in rehearsed.items() if sent and id not in repeated}
        refused = dict.fromkeys(repeated, _REPEATED)
        if sending and not dry_run:
            refused |= _commit(sending, receipt)
        for id, (effect, _) in rehearsed.items():
            yield _refused(effect, refused[id]) if id in refused else effect


def preview(saga: sagas.Saga, action: Action) -> Effect:
    return _rehearse(saga, action, None)[0]


def _refused(effect: Effect, why: str) -> Effect:
    status = effect.run.status
    return replace(effect, applies=False, repeated=why == _REPEATED, text=why, status_after=status)


def _rehearse(saga: sagas.Saga, action: Action, mark: str | None) -> tuple[Effect, _Sending]:
    rehearsal, run = Rehearsal(saga), Run(saga)

    def refusal(why: object) -> tuple[Effect, _Sending]:
        return Effect(run=run, applies=False, text=str(why), status_after=run.status), []

    if saga.pruned:
        return refusal("It has been pruned.")
    if mark not in (None, rehearsal.mark):
        return refusal("It has changed since the preview. Look at it again.")
    try:
        action(rehearsal)  # first, since a late signal does need the class
        definitions.refuse_retired(saga, saga.state())
        plan = definitions.started_on(saga).plan
    except (SagaError, PermissionDenied) as error:
        return refusal(error)
    state, events = saga.state(), []
    for notice in rehearsal.sent:
        decision = decide(plan, state, notice, saga.now())
        # Settling a pivot as done makes an earlier cancel too late, and applies all the same.
        if isinstance(notice, Cancel) and any(isinstance(x, e.TooLate) for x in decision.events):
            return refusal("It is too late: it has ended, or passed its pivot.")
        state = decision.state
        events += decision.events
    told = [wording.describe(x) for x in events if not isinstance(x, _UNTOLD)]
    if not told and any(_changes(child, notice) for child, notice in rehearsal.sent_on):
        told = ["only its children change"]
    if not told:
        return refusal(f"It is {wording.status(run.status)}, and this would change nothing.")
    until = next((x.until for x in events if isinstance(x, e.Extended)), None)
    if until is not None and (first := _ends_sooner(plan, state, until)):
        told.append(f"{first} still runs out before that")
    effect = Effect(
        run=run,
        applies=True,
        text="; ".join(told[:_EVENTS_TOLD]) + ("; …" if len(told) > _EVENTS_TOLD else ""),
        status_after=state.status,
        mark=rehearsal.mark,
        until=None if until is None else saga.datetime_at(until),
    )
    return effect, [*((saga, notice) for notice in rehearsal.sent), *rehearsal.sent_on]


def _changes(child: sagas.Saga, notice: Notice) -> bool:
    return isinstance(notice, Pause) and child.state().paused != notice.paused


def _ends_sooner(plan: Plan, state: State, until: float) -> str | None:
    """The saga's deadline and its waits' are separate, and the earliest applies."""
    waits = (step.name for steps in plan.waits.values() for step in steps)
    for wait in (None, *waits):
        if (deadline := state.deadline_of(wait)) is not None and deadline < until:
            return f"the wait {wait}" if wait else "the saga's own deadline"
    return None


def _commit(sending: dict[str, _Sending], receipt: str | None) -> dict[str, str]:
    """Each notice is decided again under its saga's lock, so a worker that got there first wins.

    Returns why any saga was left alone: another call has its receipt, or has answered it.
    """
    nested, own = db.in_transaction(options().database), uuid4().hex
    with db.transaction():
        # An overlapping call waits here for this one's commit. Both go in the order of the ids.
        refused = {id: why for id, pairs in sending.items() if (why := _answered(pairs))}
        for id in sending:
            if receipt and id not in refused and payloads.keep_first(id, receipt, own) != own:
                refused[id] = _REPEATED
        sent = [pair for id, pairs in sending.items() if id not in refused for pair in pairs]
        if nested:
            for saga, notice in sent:
                inbox.post(saga, notice)
        else:
            notices.post((saga.id, notice) for saga, notice in sent)
    if sent and not nested:
        dispatch(transitions.transact({saga.id for saga, _ in sent}))
    return refused


def _answered(pairs: _Sending) -> str | None:
    try:
        for saga, notice in pairs:
            if answers.is_answer(notice):
                answers.take_turn(saga, saga.state(), notice, using=saga.database)
    except WrongStatus as error:
        return str(error)
    return None
