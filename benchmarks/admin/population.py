"""Fills the database with copies of a few sagas that a worker has really run."""

from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from benchmarks import copies
from benchmarks.admin import sagas
from benchmarks.check import TrialFailed
from benchmarks.harness.processes import celery_worker, running
from orchestrator import Run, Saga
from orchestrator.api.operations import selecting
from orchestrator.core.values import Lineage
from orchestrator.execution import starts
from orchestrator.store import db, incidents, statistics

MONTH = 30 * 24.0


@dataclass(frozen=True)
class Kind:
    """`share` of all sagas are like this, and they started between so many `hours` ago."""

    saga: type[Saga[Any]]
    status: str
    share: float
    faults: dict[str, str] = field(default_factory=dict)
    hours: tuple[float, float] = (MONTH, 0)


_OLD, _NEW, _TODAY = (MONTH, 0.8 * MONTH), (0.8 * MONTH, 0), (6, 0.5)
KINDS = [
    Kind(sagas.PlaceOrder, "completed", 0.6345, hours=_NEW),
    Kind(sagas.PlaceOrderV1, "completed", 0.15, hours=_OLD),
    Kind(sagas.PayByTransfer, "completed", 0.06),
    Kind(sagas.Refund, "completed", 0.05),
    Kind(sagas.PlaceOrder, "compensated", 0.055, {"authorize": "card_declined"}, _NEW),
    Kind(sagas.PlaceOrder, "compensated", 0.025, {"reserve": "out_of_stock"}, _NEW),
    Kind(sagas.PlaceOrderV1, "compensated", 0.02, {"capture": "hold_expired"}, _OLD),
    Kind(sagas.PayByTransfer, "waiting", 0.003, hours=(72, 0)),
    Kind(sagas.PlaceOrder, "running", 0.001, {"authorize": "down"}, _TODAY),
    Kind(sagas.PlaceOrder, "compensating", 0.0002, {"capture": "x", "release": "down"}, _TODAY),
    Kind(sagas.PlaceOrder, "failed", 0.001, {"ship": "bad_address"}, _NEW),
    Kind(sagas.PlaceOrder, "compensation_failed", 0.0003, {"capture": "x", "release": "x"}, _NEW),
]
_PREFIXES = {"place_order": "order:", "pay_by_transfer": "order:", "refund": "refund:"}

# The copies all took as long as their originals, so the statistics get a spread of their own.
_TALLIES = """
    INSERT INTO orchestrator_tally (at, entries)
    SELECT date_trunc('minute', created_at), json_agg(json_build_array(
        json_build_array('started', name, '', 0),
        json_build_array(status, name, '', exp(7 * random() - 3)),
        json_build_array('action', name, step, exp(5 * random() - 5))))::text
    FROM orchestrator_saga s, LATERAL (
        SELECT min(step) AS step FROM orchestrator_step WHERE saga_id = s.id) AS first
    WHERE status IN ('completed', 'compensated', 'failed', 'compensation_failed') GROUP BY 1
"""


def populate(size: int, directory: Path) -> None:
    with running(directory, celery_worker("benchmarks.engine.celery:app", "--concurrency=1")):
        originals = [_run(kind, number) for number, kind in enumerate(KINDS)]
    copies.multiply(
        [
            copies.Original(run.id, _PREFIXES[run.name], kind.share, kind.hours)
            for kind, run in zip(KINDS, originals, strict=True)
        ],
        size,
    )
    db.run(_TALLIES)
    while statistics.fold(limit=2000):
        pass
    statistics.forget_old()
    incidents.find_in_sagas()
    copies.settle()


def _run(kind: Kind, number: int) -> Run:
    lines = [sagas.Line(f"SKU-{n:05}", n, Decimal("12.50")) for n in range(1, 6)]
    definition = selecting.definition(kind.saga.name, kind.saga.version)
    key = f"{_PREFIXES[kind.saga.name]}original-{number}"
    stored = definition.input.dump(sagas.Order("customer-17850", lines, kind.faults), what=key)
    # `start` would take the newest version.
    draft = starts.draft(
        definition, key, stored, priority=0, deadline=None, lineage=Lineage(copies.CORRELATION)
    )
    starts.create(draft)
    run = kind.saga.get(key)
    if kind.saga is sagas.PayByTransfer and kind.status == "completed":
        run.signal("paid")

    def is_there(run: Run) -> bool:
        backing_off = any(entry.kind == "rescheduled" for entry in run.history())
        return run.status == kind.status and backing_off == ("down" in kind.faults.values())

    if run.wait(60, until=is_there).status != kind.status:
        raise TrialFailed(f"{key} is {run.status} instead of {kind.status}.")
    return run
