"""What an exception from a user's code means."""

import logging
import traceback

from msgspec.structs import replace

from orchestrator.authoring.names import storable
from orchestrator.core import outcomes as o
from orchestrator.core.state import Failure, bounded
from orchestrator.errors import GiveUp, Rejected, StartOver, TryAgain
from orchestrator.scope import Scope

logger = logging.getLogger("orchestrator")

_CODE, _MESSAGE, _TRACEBACK = 100, 1000, 4000


class EngineOutage(Exception):
    """The saga database failed under a step, which costs the step none of its attempts."""


class UnstorableResult(Exception):
    pass


def outcome_of(error: BaseException, attempt: Scope) -> o.Outcome:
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
    logger.warning(
        "%s %s: attempt %s of %s raised.",
        attempt.kind.capitalize(),
        *(f"{attempt.owner} {attempt.saga_id}".strip(), attempt.number, attempt.method),
        exc_info=error,
    )
    if isinstance(error, UnstorableResult):
        return o.Unstorable(failure("unstorable_result", error))
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("orchestrator."):
        frames = frames.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames))[-_TRACEBACK:]
    return o.Errored(failure(type(error).__name__, error, trace))


def refusal(error: Rejected) -> Failure:
    return replace(failure(error.code, error.message), restart=isinstance(error, StartOver))


def disrupted(error: BaseException, *, began: bool) -> o.Disrupted:
    return o.Disrupted(failure("database_unavailable", error), began)


def timed_out(attempt: Scope) -> o.Errored:
    return o.Errored(Failure("timeout", f"no outcome within {attempt.policy.timeout:g} s"))


def failure(code: object, message: object, trace: str = "") -> Failure:
    """Whatever the exception holds, this can be stored."""
    return Failure(_text(code)[:_CODE], _text(message)[:_MESSAGE], traceback=storable(trace))


def _text(value: object) -> str:
    try:
        return storable(str(value)[:_TRACEBACK])
    except Exception:
        return f"<unprintable {type(value).__name__}>"
