"""Faults at exact points, made with Django's and Celery's own hooks."""

import os
import signal
import time
from pathlib import Path

from celery.signals import before_task_publish
from django.db import OperationalError, connections
from django.db.backends.signals import connection_created

from tests.support import wait_until


def die():
    os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(60)


def wait_for_file(path):
    """A gate that works while Postgres is down."""
    wait_until(Path(path).exists, timeout=60)


def die_before_publishing(saga_id):
    def look(body, **kwargs):
        if saga_id in repr(body):
            die()

    before_task_publish.connect(look, weak=False)


def lose_reply(connection):
    """The server has done what it was asked, and the client hears only a closed connection."""
    connection.connection.close()
    raise OperationalError("server closed the connection unexpectedly")


def lose_next_commit_reply(alias):
    connection = connections[alias]

    def commit():
        del connection.commit
        connection.commit()
        lose_reply(connection)

    connection.commit = commit


class Tripwire:
    """Calls `fault(connection)` after this process's nth statement, on whichever thread."""

    def __init__(self, nth, fault, *, aliases):
        self.tripped = False
        self._left = nth
        self._fault = fault
        self._aliases = aliases

    def arm(self):
        connection_created.connect(self._watch, weak=False)
        for connection in connections.all(initialized_only=True):
            self._watch(connection)

    def _watch(self, connection, **kwargs):
        if connection.alias not in self._aliases or self._execute in connection.execute_wrappers:
            return
        connection.execute_wrappers.append(self._execute)
        # Execute wrappers see neither COMMIT nor the barrier's record, which travels with it.
        plain_commit = connection.commit

        def commit():
            plain_commit()
            self._count(connection)

        connection.commit = commit

    def _execute(self, execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        self._count(context["connection"])
        return result

    def _count(self, connection):
        self._left -= 1
        if self._left == 0:
            self.tripped = True
            self._fault(connection)
