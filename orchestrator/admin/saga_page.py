"""What one saga's page shows. It is bounded however many items the saga has."""

from itertools import groupby
from typing import Any

import msgspec
from django.core.paginator import Paginator

from orchestrator.admin import queries
from orchestrator.admin.times import moment, span
from orchestrator.api import history
from orchestrator.core.state import Op, Ref, State, Status
from orchestrator.models import SagaRun, StepRun
from orchestrator.observability import wording

ITEMS_PER_STEP = 10
EVENTS_PER_PAGE = 200
LOCKS_SHOWN = 20

_MEANINGS = {
    Status.PENDING: "No worker has taken it up yet.",
    Status.RUNNING: "Its steps are under way.",
    Status.WAITING: "It waits for a signal, a timer, a child or its turn, on no worker.",
    Status.COMPENSATING: "Its steps are being undone.",
    Status.COMPLETED: "Every step has succeeded or was skipped.",
    Status.COMPENSATED: "It did not go through, and its steps have been undone.",
    Status.FAILED: "It can neither go on nor be undone, and needs a person.",
    Status.COMPENSATION_FAILED: "An undo cannot succeed, and needs a person.",
}
_STEP_STATUSES = {"ready": "queued", "parked": "needs a person"}


def context(saga: SagaRun, *, history_page: str | None) -> dict[str, Any]:
    saga.refresh_from_db(fields=["state", "status", "ended_at", "updated_at", "revision"])
    state = msgspec.json.decode(saga.state, type=State)
    pages = Paginator(range(saga.revision), EVENTS_PER_PAGE, orphans=EVENTS_PER_PAGE // 4)
    page = pages.get_page(history_page or pages.num_pages)
    events = history.entries(
        str(saga.id), saga.shape, first=page.start_index(), last=page.end_index()
    )
    held, awaited = queries.locks_held(saga.id), queries.locks_awaited(saga.id)
    return {
        "saga": saga,
        "meaning": _MEANINGS.get(state.status, ""),
        "started": moment(saga.created_at),
        "updated": moment(saga.updated_at),
        "took": span(saga.created_at, saga.ended_at),
        "failure": state.failure or state.blocker,
        "undo_failure": state.blocker if state.failure else None,
        "held": held[:LOCKS_SHOWN],
        "awaited": awaited[:LOCKS_SHOWN],
        "more_locks": sum(max(rows.count() - LOCKS_SHOWN, 0) for rows in (held, awaited)),
        "lost_locks": state.lost_locks[:LOCKS_SHOWN],
        "steps": _steps(saga),
        "history": [_event(saga, entry) for entry in events],
        "history_page": page,
    }


def _steps(saga: SagaRun) -> list[dict[str, Any]]:
    groups = []
    found: list[Any] = queries.step_rows(saga.id, per_step=ITEMS_PER_STEP)
    for (step, op), group in groupby(found, lambda row: (row.step, row.op)):
        rows, name = list(group), wording.subject(Ref(step, Op(op)))
        numbered = any(row.item for row in rows)
        shown = [_step(row, f"{name}[{row.item}]" if numbered else name) for row in rows]
        groups.append({"name": name, "rows": shown, "more": rows[0].total - len(rows)})
    return groups


def _step(row: StepRun, name: str) -> dict[str, Any]:
    return {
        "row": row,
        "name": name,
        "status": _STEP_STATUSES.get(row.status, row.status),
        "started": row.started_at and moment(row.started_at),
        "took": span(row.started_at, row.finished_at),
        "due": moment(row.due_at) if row.status in ("ready", "waiting") and row.due_at else "",
    }


def _event(saga: SagaRun, entry: history.Entry) -> dict[str, Any]:
    return {
        "text": entry.text,
        "routine": entry.routine and not getattr(entry.event, "locks", ()),
        "at": moment(entry.at),
        "after": span(saga.created_at, entry.at),
        "error": getattr(entry.event, "error", None),
    }
