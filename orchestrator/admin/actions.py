"""What an operator can do to sagas: each action's permission, words, form and call."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from orchestrator.admin import action_forms as forms
from orchestrator.api.operations import answering, decisions
from orchestrator.api.operations.operating import Rehearsal
from orchestrator.authoring.codec import Json
from orchestrator.conf import options
from orchestrator.core.records import Response
from orchestrator.core.values import Op


@dataclass(frozen=True)
class Asked:
    given: dict[str, Any]  # the form's cleaned data
    user: Any
    reason: str = ""

    @property
    def hold(self) -> int | None:
        """The number of the one hold that is being answered, if a button named it."""
        return self.given.get("hold")

    @property
    def signed(self) -> dict[str, Any]:
        actor = str(self.user.get_username())
        return {"reason": self.reason, "actor": actor, "using": options().database}


@dataclass(frozen=True)
class Action:
    name: str
    label: str
    permission: str | None  # a decision takes its question's own
    explanation: str
    call: Callable[[Rehearsal, Asked], object]
    form: type[forms.ActionForm] = forms.ActionForm
    #: Whether it vouches for what the person saw, and so is refused once that has changed.
    vouches: bool = False

    def allows(self, user: Any) -> bool:
        if self.permission is None:
            return any(map(user.has_perm, decisions.permissions()))
        return bool(user.has_perm(f"orchestrator.{self.permission}"))


def _signal(run: Rehearsal, asked: Asked) -> None:
    given = asked.given
    payload = Json(given["payload"] or "null")
    run.signal(given["signal"], payload, id=given["signal_id"] or None, **asked.signed)


def _decide(run: Rehearsal, asked: Asked) -> None:
    question, choice = asked.given["question"], asked.given["choice"]
    run.decide(question, choice, user=asked.user, comment=asked.reason, using=options().database)


def _extend(run: Rehearsal, asked: Asked) -> None:
    given = asked.given
    run.extend(given["deadline"], by=timedelta(**{given["unit"]: given["amount"]}), **asked.signed)


def _settling(op: Op) -> Callable[[Rehearsal, Asked], None]:
    def settle(run: Rehearsal, asked: Asked) -> None:
        given = asked.given
        answer, chosen = Response(given["outcome"]), {"item": given["item"], "number": asked.hold}
        result = Json(given["result"]) if given.get("result") else None
        run.settle(op, given["step"], answer, result=result, **chosen, **asked.signed)

    return settle


def _dismiss(run: Rehearsal, asked: Asked) -> None:
    number = asked.given["number"]
    if asked.hold is not None:
        answering.numbered(run, asked.hold)
    run.dismiss_late(None if number is None else number - 1, **asked.signed)


def _retry(run: Rehearsal, asked: Asked) -> None:
    if asked.hold is None:
        run.retry(**asked.signed)
    else:
        run.answer(answering.numbered(run, asked.hold), Response.RETRY, **asked.signed)


_ALL = (
    Action(
        "retry",
        "Retry now",
        "retry_saga",
        "Whatever has stopped for a person gets a new budget, and any backoff is cut short.",
        _retry,
        vouches=True,
    ),
    Action(
        "settle",
        "Settle a step",
        "settle_step",
        "Look at the other service first: the saga goes by what you say here.",
        _settling(Op.DO),
        forms.SettlementForm,
        vouches=True,
    ),
    Action(
        "mark_undone",
        "Mark an undo",
        "mark_undone",
        "An undo that is marked as done never runs again, and the earlier steps' undos go on.",
        _settling(Op.UNDO),
        forms.UndoForm,
        vouches=True,
    ),
    Action(
        "decide",
        "Decide",
        None,
        "The saga goes on with your answer. Your reason is kept as its comment.",
        _decide,
        forms.DecisionForm,
        vouches=True,
    ),
    Action(
        "signal",
        "Signal",
        "signal_saga",
        "A signal is kept until its wait opens. One that no wait can take becomes a late signal.",
        _signal,
        forms.SignalForm,
    ),
    Action(
        "dismiss",
        "Dismiss late signal",
        "dismiss_signal",
        "Say that a person has dealt with it. No handler will run for it.",
        _dismiss,
        forms.DismissalForm,
        vouches=True,
    ),
    Action(
        "extend",
        "Extend",
        "extend_saga",
        "The time is added to the present deadline.",
        _extend,
        forms.ExtensionForm,
    ),
    Action(
        "pause",
        "Pause",
        "pause_saga",
        "No further attempt begins, in children either. Timers and deadlines run on.",
        lambda run, asked: run.pause(**asked.signed),
    ),
    Action(
        "resume",
        "Resume",
        "resume_saga",
        "Held steps go on, in children too.",
        lambda run, asked: run.resume(**asked.signed),
    ),
    Action(
        "cancel",
        "Cancel and compensate",
        "cancel_saga",
        "The steps so far are undone, unless the pivot has succeeded. This cannot be taken back.",
        lambda run, asked: run.cancel(**asked.signed),
    ),
)
ACTIONS = {action.name: action for action in _ALL}


def allowed(user: Any) -> list[Action]:
    return [action for action in _ALL if action.allows(user)]
