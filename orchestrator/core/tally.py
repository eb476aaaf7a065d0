"""What a transition adds to the statistics. It is stored with the state, so no count is lost."""

from collections.abc import Iterable
from enum import StrEnum

from orchestrator.core import events as e
from orchestrator.core.plan import Plan
from orchestrator.core.records import Hold, HoldKind
from orchestrator.core.state import Mode
from orchestrator.core.values import STOPPED, Op


class Measure(StrEnum):
    STARTED = "started"
    COMPLETED = "completed"  # these two come with the saga's duration
    COMPENSATED = "compensated"
    FAILED = "failed"
    COMPENSATION_FAILED = "compensation_failed"
    PIVOT_FAILURE = "pivot_failure"
    RETRY = "retry"
    ACTION = "action"  # these two come with an attempt's duration
    UNDO = "undo"


# The measure, the saga's name, the step's, and seconds.
Entry = tuple[str, str, str, float]
TIMED = {Op.DO: Measure.ACTION, Op.CHECK: Measure.ACTION, Op.UNDO: Measure.UNDO}
_COUNTED = frozenset({e.StatusChanged, e.Rescheduled, e.HoldOpened, e.Turned, e.Answered})


def of_events(plan: Plan, events: Iterable[e.Event], now: float) -> list[Entry]:
    entries: list[Entry] = []
    by_hand = False  # a person's word on a pivot that stopped the saga is no further failure of it
    for event in events:
        if type(event) not in _COUNTED:
            continue
        match event:
            case e.StatusChanged(status) if status in STOPPED:
                entries.append((status, plan.name, "", now))
            case e.Rescheduled(job, _, Mode.RUN) if job.op is not Op.CHECK:
                entries.append((Measure.RETRY, plan.name, job.step, 0.0))
            case e.Answered():
                by_hand = True
            case e.Turned(error) | e.HoldOpened(Hold(HoldKind.IN_DOUBT, _, error)) if not by_hand:
                if plan.pivot and error.step == plan.pivot.name:
                    entries.append((Measure.PIVOT_FAILURE, plan.name, plan.pivot.name, 0.0))
    return entries
