"""Removes idempotency records and sagas that are past their retention."""

import time
from collections import Counter

from orchestrator.conf import options
from orchestrator.store import ids, records, retention, sagas
from orchestrator.sweeps.passes import LIMIT, each_service_database

_SAGAS_PER_TRANSACTION = 200
_ID_LENGTH = 36


def prune(*, dry_run: bool = False, seconds: float = 30.0) -> Counter[str]:
    """Work for about `seconds` at most. The next pass takes what is left."""
    stop_at = time.monotonic() + seconds
    found = each_service_database(lambda using: _prune_records(using, stop_at, dry_run=dry_run))
    if (age := options().saga_retention) is None:
        return found
    if dry_run:
        return found + Counter(sagas=retention.count_older(age))
    while pruned := retention.prune_older(age, limit=_SAGAS_PER_TRANSACTION):
        found["sagas"] += pruned
        if time.monotonic() > stop_at:
            break
    return found


def _prune_records(using: str, stop_at: float, *, dry_run: bool) -> Counter[str]:
    """A record goes only when its saga is known to have ended, and that long ago."""
    keep = options().record_retention.total_seconds()
    after, before = "", str(ids.first_id_at(time.time() - keep))
    pruned = 0
    while keys := records.keys_between(after, before, limit=LIMIT, using=using):
        ends = sagas.seconds_since_end({key[:_ID_LENGTH] for key in keys})
        old = {saga_id for saga_id, ago in ends.items() if ago is not None and ago > keep}
        doomed = [key for key in keys if key[:_ID_LENGTH] in old]
        pruned += len(doomed) if dry_run or not doomed else records.delete(doomed, old, using=using)
        after = keys[-1]
        if time.monotonic() > stop_at:
            break
    return Counter(idempotency_records=pruned)
