"""The courier's Celery app: `celery --app courier worker`."""

import json
import logging
import os
from datetime import timedelta

import psycopg
from celery import Celery

from . import commands, database, records

QUEUE = "courier"
RETENTION = timedelta(days=30)

logger = logging.getLogger(__name__)

app = Celery("courier", broker=os.environ["REDIS_URL"])
app.conf.update(task_default_queue=QUEUE, broker_connection_max_retries=None)


@app.task(name="orchestrator.command")
def command(text: str) -> None:
    message = json.loads(text)
    try:
        with database.connect() as db:
            answer = commands.carry_out(db, message)
    except psycopg.OperationalError as error:
        logger.warning("%s waits for its next copy: %s", message["id"], error)
        return
    except Exception as error:
        logger.exception("%s failed.", message["id"])
        answer = records.Answer("error", {"code": type(error).__name__, "message": str(error)})
    # Only after the commit. If the reply is lost, the command comes again and meets its record.
    reply = {
        "type": f"saga.reply.{answer.kind}",
        "replytoken": message["replytoken"],
        "data": answer.data,
    }
    _send("orchestrator.reply", message["replyto"], reply)


@app.task(name="courier.prune")
def prune() -> None:
    """Run it daily. Only a command's sender knows whether its saga has ended."""
    with database.connect() as db:
        old = records.sagas_by_sender(db, older_than=RETENTION)
    for sender, sagas in old.items():
        question = {"type": "ask_ended", "sagas": sagas, "queue": QUEUE, "database": "courier"}
        _send("orchestrator.upkeep", sender, question)


@app.task(name="orchestrator.upkeep")
def upkeep(text: str) -> None:
    message = json.loads(text)
    if message["type"] == "ended":
        ends = message["seconds_ago"]
        with database.connect() as db:
            records.forget(db, [saga for saga in ends if ends[saga] > RETENTION.total_seconds()])


def _send(task: str, queue: str, message: object) -> None:
    app.send_task(task, (json.dumps(message),), queue=queue, argsrepr="(...)")
