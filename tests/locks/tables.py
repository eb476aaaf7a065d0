"""The lock manager on real tables, with bare rows for sagas."""

from uuid import uuid4

from django.utils import timezone

from orchestrator.core.triggers import GrantLocks
from orchestrator.execution import lock_manager
from orchestrator.models import SagaRun
from orchestrator.store import db
from orchestrator.store.lock_requests import Ask
from tests.core.families import GRANTED, Want


class Tables:
    def __init__(self):
        self.roots, self.ages = {}, {}

    def born(self, saga, parent, root):
        self.row(saga, parent, root).save(force_insert=True)

    def new(self, parent=None, *, many=1):
        ids = [str(uuid4()) for _ in range(many)]
        SagaRun.objects.bulk_create(self.row(id, parent, self.roots.get(parent, id)) for id in ids)
        return ids

    def row(self, saga, parent, root):
        self.roots[saga], self.ages[saga] = root, len(self.ages)
        now = timezone.now()
        return SagaRun(
            id=saga, key_hash=saga, version=1, shape=0, revision=0, created_at=now, updated_at=now,
            status="waiting", parent_id=parent, root_id=parent and root,
        )  # fmt: skip

    def settle(self, wants=(), leaving=(), ending=()):
        asks = [
            Ask(w.saga, self.roots[w.saga], w.step, 0, 0, self.ages[w.saga], w.names, w.wait)
            for w in wants
        ]
        with db.transaction():
            answers = lock_manager.settle(
                asks=asks, leaving=leaving, ending={saga: self.roots[saga] for saga in ending}
            )
        return [
            (notice.step, GRANTED if isinstance(notice, GrantLocks) else notice.error.code)
            for _, notice in answers
        ]

    def ask(self, sagas, *names):
        """Each saga's step has the saga's own name."""
        return self.settle([Want(saga, saga, names, True) for saga in sagas])
