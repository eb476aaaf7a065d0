"""The engine's Celery tasks. Their names never change, whatever sagas a project has."""

import logging
from collections.abc import Callable
from typing import Any

import msgspec
from celery import shared_task

from orchestrator.conf import in_database, options
from orchestrator.execution import replies
from orchestrator.execution.link import run_link
from orchestrator.messaging import consuming, serving
from orchestrator.running.crew import supervisors
from orchestrator.running.threads import Threads
from orchestrator.sweeps import messages, schedule
from orchestrator.transport import chains, sender, wire

logger = logging.getLogger("orchestrator")

SWEEP_TASK = "orchestrator.sweep"

_sweepers = Threads("saga-sweep", keep_connections=True)


# Acknowledged on receipt: recovery comes from Postgres, never from the broker's redelivery.
@shared_task(name=chains.LINK_TASK, bind=True, ignore_result=True, acks_late=False)
def link(task: Any, saga_ids: list[str], *, queue: str, database: str = "") -> list[str]:
    next_queue = chains.next_queue(task.request)
    with in_database(database or options().main_database):
        going_on = run_link(queue, saga_ids, next_queue=next_queue)
    if not (going_on and next_queue is not None and sender.may_pass_on(next_queue)):
        task.request.chain = None
    return going_on


@shared_task(name=SWEEP_TASK, ignore_result=True, acks_late=False)
def sweep(name: str) -> None:
    _sweepers.submit(lambda: schedule.tick(name)).result()


@shared_task(name=wire.EVENTS_TASK, ignore_result=True, acks_late=False)
def events(text: str) -> None:
    _take(text, wire.Batch, consuming.receive)


@shared_task(name=wire.COMMAND_TASK, ignore_result=True, acks_late=False)
def command(text: str) -> None:
    _take(text, wire.Command, serving.serve)


@shared_task(name=wire.REPLY_TASK, ignore_result=True, acks_late=False)
def reply(text: str) -> None:
    _take(text, wire.Reply, replies.take)


@shared_task(name=wire.UPKEEP_TASK, ignore_result=True, acks_late=False)
def upkeep(text: str) -> None:
    _take(text, wire.Upkeep, messages.answer)


def _take(text: str, form: Any, handle: Callable[[Any], None]) -> None:
    try:
        message = msgspec.json.decode(text, type=form)
    except (msgspec.DecodeError, TypeError, UnicodeError, RecursionError) as error:
        logger.error("A message was dropped, since it is not in the wire format: %s", error)
    else:
        supervisors.submit(lambda: handle(message)).result()
