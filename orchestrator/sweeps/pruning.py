"""Removes idempotency records and sagas that are past their retention."""

import time
from collections import Counter
from datetime import timedelta

from orchestrator.conf import options
from orchestrator.store import db, deliveries, homes, ids, records, retention
from orchestrator.sweeps.passes import LIMIT, each_service_database
from orchestrator.transport import sender, wire
from orchestrator.transport.chains import broker_queue

_SAGAS_PER_TRANSACTION = 200
_ID_LENGTH = 36


def prune(*, dry_run: bool = False, seconds: float = 30.0) -> Counter[str]:
    """Work for about `seconds` at most. The next pass takes what is left."""
    stop_at = time.monotonic() + seconds
    found = each_service_database(lambda using: _prune_records(using, stop_at, dry_run=dry_run))
    if (age := options().saga_retention) is not None:
        found["sagas"] = sum(homes.in_each(lambda: _prune_sagas(age, stop_at, dry_run=dry_run)))
    return +found


def _prune_sagas(age: timedelta, stop_at: float, *, dry_run: bool) -> int:
    if dry_run:
        return retention.count_older(age)
    count = 0
    while pruned := retention.prune_older(age, limit=_SAGAS_PER_TRANSACTION):
        count += pruned
        if time.monotonic() > stop_at:
            break
    return count


def _prune_records(using: str, stop_at: float, *, dry_run: bool) -> Counter[str]:
    age = options().record_retention
    asked: Counter[str] = Counter()
    pruned = _prune_steps_records(using, stop_at, asked, dry_run=dry_run)
    if dry_run:
        return asked + Counter(
            idempotency_records=pruned + records.count_of_events(age, using=using)
        )
    while count := records.delete_of_events(age, limit=LIMIT, using=using):
        pruned += count
        if time.monotonic() > stop_at:
            break
    while (
        deliveries.forget_streams(limit=LIMIT, using=using) == LIMIT and time.monotonic() < stop_at
    ):
        pass
    return asked + Counter(idempotency_records=pruned)


def _prune_steps_records(using: str, stop_at: float, asked: Counter[str], *, dry_run: bool) -> int:
    """A record goes only when its saga is known to have ended, and that long ago."""
    keep = options().record_retention.total_seconds()
    after, before = "", str(ids.first_id_at(time.time() - keep))
    pruned = 0
    while origins := records.keys_between(after, before, limit=LIMIT, using=using):
        asked += _ask_senders(origins, using, dry_run=dry_run)
        keys = [key for key, origin in origins.items() if not origin]
        ends = homes.seconds_since_end({key[:_ID_LENGTH] for key in keys}) if keys else {}
        old = {saga_id for saga_id, ago in ends.items() if ago is not None and ago > keep}
        doomed = [key for key in keys if key[:_ID_LENGTH] in old]
        pruned += len(doomed) if dry_run or not doomed else records.delete(doomed, old, using=using)
        after = max(origins)
        if time.monotonic() > stop_at:
            break
    return pruned


def _ask_senders(origins: dict[str, str], using: str, *, dry_run: bool) -> Counter[str]:
    """Only the project that sent a command knows when its saga ended. Its answer prunes."""
    found: Counter[str] = Counter()
    for queue in set(origins.values()) - {""}:
        saga_ids = sorted({key[:_ID_LENGTH] for key, origin in origins.items() if origin == queue})
        try:
            if not dry_run and sender.has_room(queue):
                question = wire.AskEnded(saga_ids, broker_queue(""), using)
                sender.post(wire.UPKEEP_TASK, queue, db.as_json(question))
            found["remote_sagas_once_their_end_is_confirmed"] += len(saga_ids)
        except sender.Unreachable:
            found["unreachable_broker"] = 1
    return found
