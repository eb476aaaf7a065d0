"""Fills the database with copies of a few sagas that a worker has really run."""

from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from django.db.models import DateTimeField, Model

from benchmarks.admin import sagas
from benchmarks.check import TrialFailed
from benchmarks.system import celery_worker, running
from orchestrator import Run, Saga
from orchestrator.api import selecting
from orchestrator.api.verifying import verify
from orchestrator.core.state import Lineage
from orchestrator.execution import starts
from orchestrator.models import HistoryEntry, Payload, SagaRun, StepRun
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
_CORRELATION = "request-of-the-original"

# One row for each copy. Its id is a version 7 UUID of its time, as the engine's are.
_COPIES = """
    CREATE TEMPORARY TABLE copies AS
    SELECT original, at - created_at AS shift, key, 'request-' || md5(key) AS correlation,
        (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || '7'
            || substr(md5(key), 1, 3) || '8' || substr(md5(key), 4, 15))::uuid AS id
    FROM (
        SELECT *, prefix || row_number() OVER (ORDER BY at) AS key FROM (
            SELECT original, prefix, s.created_at,
                now() - (newest + random() * (oldest - newest)) * interval '1 hour' AS at
            FROM json_to_recordset(%(kinds)s::json)
                AS kind(original uuid, prefix text, count int, oldest float8, newest float8)
            JOIN orchestrator_saga s ON s.id = original, generate_series(1, count)) AS timed
        ) AS keyed
    ORDER BY at
"""
_RENAMED = "replace(replace(o.{}, original::text, c.id::text), %(correlation)s, c.correlation)"
_CHANGED = {
    "id": "c.id",
    "saga_id": "c.id",
    "key": "c.key",
    "key_hash": r"left(encode(sha256(o.name::bytea || '\x00' || c.key::bytea), 'hex'), 32)::uuid",
    **{column: _RENAMED.format(column) for column in ("state", "events", "correlation_id")},
}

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
    counts = [max(round(size * kind.share), 1) for kind in KINDS]
    counts[0] += size - sum(counts)
    kinds = [
        {"original": run.id, "prefix": _PREFIXES[run.name], "count": count}
        | dict(zip(("oldest", "newest"), kind.hours, strict=True))
        for kind, run, count in zip(KINDS, originals, counts, strict=True)
    ]
    db.run("SELECT setseed(0)")
    db.run(_COPIES, {"kinds": db.as_json(kinds)})
    db.run("ANALYZE")
    for model in (SagaRun, StepRun, HistoryEntry, Payload):
        _copy(model)
    db.run("DROP TABLE copies")
    db.run("ANALYZE")
    db.run(_TALLIES)
    while statistics.fold(limit=2000):
        pass
    statistics.forget_old()
    incidents.find_in_sagas()
    db.run("VACUUM ANALYZE")
    db.run("CHECKPOINT")
    sample = SagaRun.objects.order_by("key_hash").values_list("id", flat=True)[:1000]
    for report in (report for report in verify(sample) if report.faults):
        raise TrialFailed(f"The copy {report.key} is not sound: {report.faults[0]}")


def _run(kind: Kind, number: int) -> Run:
    lines = [sagas.Line(f"SKU-{n:05}", n, Decimal("12.50")) for n in range(1, 6)]
    definition = selecting.definition(kind.saga.name, kind.saga.version)
    key = f"{_PREFIXES[kind.saga.name]}original-{number}"
    stored = definition.input.dump(sagas.Order("customer-17850", lines, kind.faults), what=key)
    # `start` would take the newest version.
    draft = starts.draft(
        definition, key, stored, priority=0, deadline=None, lineage=Lineage(_CORRELATION)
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


def _copy(model: type[Model]) -> None:
    """Replace the originals' rows with their copies."""
    columns = {
        each.column: _CHANGED.get(each.column, f"o.{each.column}")
        + (" + shift" if isinstance(each, DateTimeField) else "")
        for each in model._meta.concrete_fields
        if each.column
    }
    table, owner = model._meta.db_table, "id" if model is SagaRun else "saga_id"
    # The lateral join keeps the copies in order of time on disk, as real rows are.
    db.run(
        f"""
        WITH originals AS (DELETE FROM {table} RETURNING *)
        INSERT INTO {table} ({", ".join(columns)}) SELECT {", ".join(columns.values())}
        FROM (SELECT * FROM copies ORDER BY id) AS c,
            LATERAL (SELECT * FROM originals WHERE {owner} = original OFFSET 0) AS o
        """,
        {"correlation": _CORRELATION},
    )
