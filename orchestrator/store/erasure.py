"""What a service's database keeps about one business key."""

from collections import Counter
from collections.abc import Sequence

from django.db import transaction

from orchestrator.core.values import Failure
from orchestrator.store import db, inboxes, late_successes


def messages_on_their_way(key: str, *, using: str) -> bool:
    sql = """
        SELECT EXISTS (SELECT FROM orchestrator_delivery WHERE key = %(key)s)
            OR EXISTS (SELECT FROM orchestrator_outbox WHERE key = %(key)s AND error = '')
            OR EXISTS (
                SELECT FROM orchestrator_inbox
                WHERE key = %(key)s AND status IN ('ready', 'held', 'running'))
    """
    return bool(db.value(sql, {"key": key}, using=using))


def erase(key: str, saga_ids: Sequence[str], *, dry_run: bool, using: str) -> Counter[str]:
    """Records stay without their values, since each still shuts out a late attempt or repeat."""
    params = {"key": key, "ids": list(saga_ids), "refusal": db.as_json(Failure("erased"))}
    with db.transaction(using):
        results = db.run(
            """
            UPDATE orchestrator_idempotency_record r
            SET outcome = CASE outcome WHEN 'refused' THEN outcome ELSE 'done' END,
                value = CASE outcome WHEN 'refused' THEN %(refusal)s ELSE '' END
            FROM unnest(%(ids)s::text[]) AS saga
            WHERE r.key > saga || ':' AND r.key < saga || ';'
              AND r.value NOT IN ('', %(refusal)s)
              AND r.outcome IN ('done', 'done_with_events', 'refused')
            """,
            params,
            using=using,
        )
        letters = db.run(
            "DELETE FROM orchestrator_outbox WHERE key = %(key)s AND error <> ''",
            params,
            using=using,
        )
        letters += late_successes.erase(key, using=using)
        sql = "SELECT subscriber FROM orchestrator_inbox WHERE key = %(key)s AND status = 'dead'"
        for (subscriber,) in sorted(db.fetch(sql, params, using=using)):
            inboxes.serialize(subscriber, using=using)
            letters += inboxes.discard(subscriber, key, whole_line=True, using=using)
        db.run(
            """
            WITH fences AS (DELETE FROM orchestrator_fence WHERE saga_id = ANY(%(ids)s::uuid[]))
            DELETE FROM orchestrator_stream WHERE key = %(key)s
            """,
            params,
            using=using,
        )
        transaction.set_rollback(dry_run, using=using)
    return Counter(stored_results=results, dead_letters=letters)
