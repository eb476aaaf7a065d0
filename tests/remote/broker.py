"""Looking into Redis, holding messages up in it, and carrying them by hand."""

import json
import signal
from base64 import b64decode
from contextlib import contextmanager

import psutil
from celery import current_app

from tests.remote.sagas import BY_HAND
from tests.support import wait_until

COMMAND, REPLY, EVENTS, UPKEEP = (
    f"orchestrator.{name}" for name in ("command", "reply", "events", "upkeep")
)
_HELD_REPLIES = "held_replies"


class Broker:
    def __init__(self, redis):
        self.redis = redis

    def waiting(self, queue, task, /, **attributes):
        """Oldest first. They stay in the queue."""
        found = []
        for stored in map(json.loads, reversed(self.redis.lrange(queue, 0, -1))):
            if stored["headers"]["task"] == task:
                (text,), _, _ = json.loads(b64decode(stored["body"]))
                found.append(json.loads(text))
        return [message for message in found if attributes.items() <= message.items()]

    def first(self, queue, task, /, **attributes):
        return wait_until(lambda: self.waiting(queue, task, **attributes))[0]

    def send(self, queue, task, message):
        current_app.send_task(task, (json.dumps(message),), queue=queue)

    def command(self, run, operation):
        return self.first(BY_HAND, COMMAND, subject=run.key, operation=operation)

    def ask(self, project, command):
        """Give a participant a command, and keep its reply from the saga."""
        self.redis.delete(_HELD_REPLIES)
        addresses = {"participant": project.name, "replyto": _HELD_REPLIES}
        self.send(project.name, COMMAND, command | addresses)
        return self.first(_HELD_REPLIES, REPLY, replytoken=command["replytoken"])

    def reply(self, reply):
        self.send("shop", REPLY, reply)

    def carry(self, project, run, operation):
        self.reply(reply := self.ask(project, self.command(run, operation)))
        return reply

    @contextmanager
    def frozen(self, worker):
        """What is sent to this worker stays in Redis."""
        worker.signal(signal.SIGSTOP)
        try:
            wait_until(lambda: psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED)
            # Its last BRPOP would still take one message. The other workers just ask again.
            for client in self.redis.client_list():
                self.redis.client_unblock(client["id"])
            yield
        finally:
            worker.signal(signal.SIGCONT)

    @contextmanager
    def taking_nothing(self):
        """Whoever sends a message waits, and the message is lost if its sender dies."""
        self.redis.client_pause(60_000, all=False)
        try:
            yield
        finally:
            self.redis.client_unpause()
