"""The engine's two Celery tasks. Their names never change, whatever sagas a project has."""

from typing import Any

from celery import shared_task

from orchestrator.execution.link import run_link
from orchestrator.execution.threads import Threads
from orchestrator.sweeps import schedule
from orchestrator.transport import chains, sender

SWEEP_TASK = "orchestrator.sweep"

_sweepers = Threads("saga-sweep", keep_connections=True)


# Acknowledged on receipt: recovery comes from Postgres, never from the broker's redelivery.
@shared_task(name=chains.LINK_TASK, bind=True, ignore_result=True, acks_late=False)
def link(task: Any, saga_ids: list[str], *, queue: str) -> list[str]:
    next_queue = chains.next_queue(task.request)
    going_on = run_link(queue, saga_ids, next_queue=next_queue)
    if not (going_on and next_queue is not None and sender.may_pass_on(next_queue)):
        task.request.chain = None
    return going_on


@shared_task(name=SWEEP_TASK, ignore_result=True, acks_late=False)
def sweep(name: str) -> None:
    _sweepers.submit(lambda: schedule.tick(name)).result()
