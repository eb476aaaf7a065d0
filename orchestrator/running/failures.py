"""What an exception from a user's code means."""

import logging
import traceback

from django.conf import settings
from msgspec.structs import replace

from orchestrator import scope
from orchestrator.authoring.names import storable
from orchestrator.core import outcomes as o
from orchestrator.core.values import Failure, bounded
from orchestrator.errors import GiveUp, Rejected, StartOver, TryAgain

logger = logging.getLogger("orchestrator")

_CODE, _MESSAGE, _TRACEBACK = 100, 1000, 4000


class EngineOutage(Exception):
    """The saga database failed under a step, which costs the step none of its attempts."""


class UnstorableResult(Exception):
    pass


def outcome_of(error: BaseException) -> o.Outcome:
    match error:
        case Rejected():
            return o.Refused(refusal(error))
        case GiveUp():
            return o.GaveUp(failure(error.code, error.message))
        case TryAgain():
            after = None if error.after is None else bounded(error.after.total_seconds())
            return o.NotYet(failure("try_again", error), after)
        case EngineOutage():
            return disrupted(error, began=True)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("orchestrator."):
        frames = frames.tb_next
    # An exception's text may quote a payload, so outside development only the history has it.
    logger.warning(
        "The attempt raised %s.%s",
        type(error).__name__,
        "" if settings.DEBUG else "\n" + "".join(traceback.format_tb(frames)).rstrip(),
        exc_info=error if settings.DEBUG else None,
    )
    if isinstance(error, UnstorableResult):
        return o.Unstorable(failure("unstorable_result", error))
    trace = "".join(traceback.format_exception(type(error), error, frames))
    return o.Errored(failure(type(error).__name__, error, trace))


def refusal(error: Rejected) -> Failure:
    return replace(failure(error.code, error.message), restart=isinstance(error, StartOver))


def disrupted(error: BaseException, *, began: bool) -> o.Disrupted:
    return o.Disrupted(failure("database_unavailable", error), began)


def timed_out(attempt: scope.Scope) -> o.Errored:
    return o.Errored(Failure("timeout", f"no outcome within {attempt.policy.timeout:g} s"))


def failure(code: object, message: object, trace: str = "") -> Failure:
    """Whatever the exception holds, this can be stored, and shows none of the attempt's secrets."""
    return Failure(
        _text(code)[:_CODE], _text(message)[:_MESSAGE], traceback=_text(trace)[-_TRACEBACK:]
    )


def _text(value: object) -> str:
    try:
        text = str(value)
    except Exception:
        return f"<unprintable {type(value).__name__}>"
    # Masked before it is cut, since half a secret would not be recognised.
    work = scope.current.get()
    return storable(work.masked(text) if work and work.secrets else text)
