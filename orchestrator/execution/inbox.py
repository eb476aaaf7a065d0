"""Sending a saga a notice in whatever transaction is open on the saga database."""

from orchestrator.authoring import registry
from orchestrator.conf import options
from orchestrator.core.triggers import Notice, Reply, Signal
from orchestrator.core.values import ENDED
from orchestrator.errors import RunNotFound
from orchestrator.store import db, notices, sagas
from orchestrator.store.sagas import Saga
from orchestrator.transport import sender


def post(saga: Saga, notice: Notice) -> None:
    ended = saga.status in ENDED
    if saga.pruned or (ended and not sagas.hold_back_pruning(saga.id)):
        if isinstance(notice, Signal | Reply):
            raise RunNotFound(f"Saga {saga.id} has been pruned and can take no more signals.")
        return
    notices.post([(saga.id, notice)])
    if (definition := registry.runnable().get(saga.shape)) is not None:
        # Any link applies a saga's notices, and the first step's queue surely has a worker.
        steps = definition.plan.steps
        route = (steps[0].policy.queue if steps else definition.saga.queue,)
        db.after_commit(lambda: sender.send(route, [saga.id]), using=options().database)
