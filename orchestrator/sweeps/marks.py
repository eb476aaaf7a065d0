"""Clears the pending marks that services' rows still carry for sagas that have ended."""

import logging
from collections import Counter
from typing import Any
from uuid import UUID

from django.apps import apps
from django.db import router, transaction

from orchestrator.pending import PendingFor
from orchestrator.store import aftermath, db, homes, ids
from orchestrator.sweeps.passes import LIMIT

logger = logging.getLogger("orchestrator")

# A mark may name a saga whose start is still on its way from another database's outbox.
_UNKNOWN_SAGA_GRACE = 24 * 3600


def clear_orphaned_marks(*, dry_run: bool = False) -> Counter[str]:
    found: Counter[str] = Counter()
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if not isinstance(field, PendingFor):
                continue
            try:
                found["orphaned_marks"] += _clear(model, field, dry_run=dry_run)
            except Exception:
                db.drop_broken_connections()
                logger.exception("Could not clear the orphaned marks in %s.", field)
                found["errors"] += 1
    return found


def _clear(model: Any, field: PendingFor, *, dry_run: bool) -> int:
    using = router.db_for_write(model)
    rows = model._base_manager.using(using)
    marks = rows.order_by(field.name).values_list(field.name, flat=True).distinct()
    cleared, page = 0, list(marks.filter(**{f"{field.name}__isnull": False})[:LIMIT])
    while page and cleared < LIMIT:
        orphaned = rows.filter(**{f"{field.name}__in": _orphans(page)})
        if dry_run:
            cleared += orphaned.count()
        else:
            with transaction.atomic(using=using):
                # Locked first, so that two sweeps do not both call on_orphan for one row.
                locked = (
                    orphaned.order_by("pk")
                    .select_for_update(skip_locked=True)
                    .values_list("pk", flat=True)
                )
                if keys := list(locked):
                    if field.on_orphan:
                        field.on_orphan(rows.filter(pk__in=keys))
                    rows.filter(pk__in=keys).update(**{field.name: None})
                cleared += len(keys)
        page = list(marks.filter(**{f"{field.name}__gt": page[-1]})[:LIMIT])
    return cleared


def _orphans(marks: list[UUID]) -> list[UUID]:
    found = homes.in_each(lambda: aftermath.have_ended([str(mark) for mark in marks]))
    ended = {saga_id: has for some in found for saga_id, has in some.items()}
    recent = ids.first_id_at(db.now() - _UNKNOWN_SAGA_GRACE)
    return [mark for mark in marks if ended.get(str(mark), mark.version != 7 or mark < recent)]
