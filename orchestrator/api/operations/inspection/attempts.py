"""A saga's actions and undos as lanes in time, each with its attempts and pauses."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from django.db.models import Case, Count, Q, When, Window
from django.db.models.functions import RowNumber

from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.core import events as e
from orchestrator.core.records import Evidence, HoldKind, Response
from orchestrator.core.values import Op, Ref
from orchestrator.models import StepRun
from orchestrator.store import history

_ITEMS_PER_STEP = 10
_LANES = 120
_STRETCHES_PER_LANE = 30
# Lanes whose events are older than these are drawn from their step rows, as one stretch.
_EVENTS_READ = 1500

_OPENS: dict[type, str] = {
    e.Queued: "queued",
    e.HandedBack: "queued",
    e.Called: "queued",
    e.Hurried: "queued",
    e.Resumed: "queued",
    e.AttemptStarted: "running",
    e.Rescheduled: "backoff",
    e.StillPending: "waiting",
    e.Waiting: "waiting",
    e.AwaitingCallback: "waiting",
    e.ChildStarted: "waiting",
    e.Held: "held",
    e.HoldOpened: "parked",
}
_CLOSES = (
    *(e.Succeeded, e.SucceededLate, e.FoundNothing),
    *(e.Failed, e.Withdrawn, e.TimedOut, e.AttemptFailed, e.HoldClosed),
)
_WORDS = {
    Response.DONE: "done_by_hand",
    Response.NOT_DONE: "not_done",
    Response.DECLINE: "declined",
    Response.DISMISS: "dismissed",
}


@dataclass(frozen=True)
class Stretch:
    """`kind` is queued, running, succeeded, failed, backoff, waiting, held, parked or earlier.

    That of a flow's event is seen or failed.
    """

    kind: str
    start: datetime
    end: datetime | None = None  # None while it lasts
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Lane:
    """One job, or one of a flow's events. `more` counts the step's items that are left out."""

    name: str
    op: str = ""
    status: str
    attempts: int = 0
    error: str = ""
    stretches: list[Stretch] = field(default_factory=list)
    more: int = 0


def lanes(seen: Snapshot) -> list[Lane]:
    last = seen.state.events
    events = history.read(seen.saga.id, first=max(last - _EVENTS_READ + 1, 1), last=last)
    if seen.is_flow:
        return _flow_lanes(seen, [event for _, _, event in events])
    stretches = _stretches(events)
    rows = _rows(seen)
    order = {step.name: place for place, step in enumerate(seen.plan.steps)}
    began: dict[tuple[str, str], datetime] = {}
    for row in rows:
        began[row.step, row.op] = min(row.queued_at, began.get((row.step, row.op), row.queued_at))
    rows.sort(key=lambda r: (began[r.step, r.op], r.op, order.get(r.step, 0), r.item, r.job))
    shown = Counter((row.step, row.op) for row in rows)
    lasts = {(row.step, row.op): row for row in rows}
    return [
        Lane(
            name=seen.subject(Ref(row.step, Op(row.op), row.item)),
            op=row.op,
            status=_status(seen, row),
            attempts=row.attempts,
            error=row.error,
            stretches=_bounded(stretches.get(row.job) or _outline(row), row),
            more=row.total - shown[row.step, row.op] if lasts[row.step, row.op] is row else 0,
        )
        for row in rows
    ]


def _status(seen: Snapshot, row: StepRun) -> str:
    """A row says only that a person answered, or that an undo or check ran."""
    record = seen.state.ledger.get(row.job)
    if row.status == "answered":
        word = record.word if record else None
        return _WORDS[word or Response.DISMISS]
    if row.status == "succeeded" and record and record.evidence is Evidence.NOTHING:
        return "found_nothing"
    return row.status


def _rows(seen: Snapshot) -> list[Any]:
    """Of each action and undo, the items that most need a look."""
    wide = sum(progress.count > 1 for progress in seen.state.steps.values())
    group = ["step", "op"]
    urgency = Case(
        When(status="parked", then=0),
        When(status="failed", then=1),
        When(~Q(error=""), then=2),
        When(finished_at=None, then=3),
        default=4,
    )
    return list(
        StepRun.objects.using(seen.database)
        .filter(saga_id=seen.saga.id)
        .exclude(op="prepare", status="succeeded", error="")
        .annotate(
            place=Window(RowNumber(), partition_by=group, order_by=[urgency, "item"]),
            total=Window(Count("job"), partition_by=group),
        )
        .filter(place__lte=max(min(_ITEMS_PER_STEP, _LANES // max(wide, 1)), 1))
    )


def _stretches(events: list[tuple[int, datetime, e.Event]]) -> dict[str, list[Stretch]]:
    found: dict[str, list[Stretch]] = {}
    for _, at, event in events:
        ref: Ref | None = getattr(event, "job", None)
        opens = _OPENS.get(type(event))
        if ref is None or not (opens or isinstance(event, _CLOSES)):
            continue
        if isinstance(event, e.HoldOpened) and event.hold.kind is HoldKind.CHILD:
            continue  # it is shown on the child's page
        own = found.setdefault(ref.id, [])
        closes_another = isinstance(event, e.HoldClosed) and own and own[-1].kind != "parked"
        if own and own[-1].end is None and not closes_another:
            own[-1] = _ended(own[-1], at, event)
        if opens:
            own.append(Stretch(opens, at, note=getattr(event, "gate", "")))
    return found


def _ended(stretch: Stretch, at: datetime, event: e.Event) -> Stretch:
    if stretch.kind != "running":
        return replace(stretch, end=at)
    if error := getattr(event, "error", None):
        return Stretch("failed", stretch.start, at, str(error))
    return Stretch("queued" if isinstance(event, e.HandedBack) else "succeeded", stretch.start, at)


def _bounded(stretches: list[Stretch], row: StepRun) -> list[Stretch]:
    """Whatever came before the latest ones, or before the events that were read, is one stretch."""
    kept = stretches[-_STRETCHES_PER_LANE:]
    if row.started_at is None or row.started_at >= kept[0].start:
        return kept
    return [Stretch("earlier", row.started_at, kept[0].start), *kept]


def _outline(row: StepRun) -> list[Stretch]:
    kinds = {"ready": "queued", "sent": "running", "withdrawn": "queued", "answered": "parked"}
    start = row.started_at or row.queued_at
    return [Stretch(kinds.get(row.status, row.status), start, row.finished_at)]


def _flow_lanes(seen: Snapshot, events: list[e.Event]) -> list[Lane]:
    """Each event's stretch runs from its cause's time to its own, by their publishers' clocks."""
    observed = sorted((x for x in events if isinstance(x, e.Observed)), key=lambda x: x.time)
    times = {event.id: seen.saga.datetime_at(event.time - seen.saga.started) for event in observed}
    return [
        Lane(
            name=event.type,
            status="seen",
            error=str(event.failure or ""),
            stretches=[
                Stretch(
                    "failed" if event.failure else "seen",
                    min(times.get(event.causation, times[event.id]), times[event.id]),
                    times[event.id],
                    f"from {event.source}",
                )
            ],
        )
        for event in observed[-_LANES:]
    ]
