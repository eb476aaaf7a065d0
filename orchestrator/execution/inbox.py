"""Sending a saga a notice in whatever transaction is open on the saga database."""

from orchestrator.authoring import registry
from orchestrator.conf import options
from orchestrator.core.triggers import Notice
from orchestrator.store import db, notices
from orchestrator.store.sagas import Saga
from orchestrator.transport import sender


def post(saga: Saga, notice: Notice) -> None:
    if saga.pruned:
        return
    notices.post([(saga.id, notice)])
    if (definition := registry.runnable().get(saga.shape)) is not None:
        # Any link applies a saga's notices, and the first step's queue surely has a worker.
        route = (definition.plan.steps[0].policy.queue,)
        db.after_commit(lambda: sender.send(route, [saga.id]), using=options().database)
