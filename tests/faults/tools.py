"""What the fault tests share."""

import base64
import json
import os
import re
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import StringIO

from django.core.management import call_command
from django.db import connection, connections
from django.db.models.functions import Now

from orchestrator.models import StepRun, Sweep
from tests.lab.tuning import settings_env
from tests.support import wait_until

DONE = ["a", "b", "c"]
UNDONE = ["a", "b", "undo_a", "undo_b"]
# For a worker that sweeps only as it starts, so that nothing is recovered unless the test does it.
NO_SWEEPS = settings_env(LEASE=3600, SWEEP_INTERVAL=3600)


def failures(run):
    return [entry.event for entry in run.history() if entry.kind == "attempt_failed"]


def spent(run):
    """The codes of the failures that used up an attempt."""
    return [event.error.code for event in failures(run) if event.counted]


def expire_lease(run):
    assert StepRun.objects.filter(saga_id=run.id, status="running").update(due_at=Now()) == 1


def reconcile():
    call_command("saga_reconcile", stdout=(output := StringIO()))
    return output.getvalue()


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def sweep_paused(*, before):
    """A real sweep, held up at the first statement for which `before(sql)` is true."""
    paused, resumed = threading.Event(), threading.Event()

    def pause(execute, sql, *rest):
        if not paused.is_set() and before(sql):
            paused.set()
            resumed.wait()
        return execute(sql, *rest)

    def sweep():
        try:
            with connection.execute_wrapper(pause):
                return reconcile()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(sweep)
        try:
            assert paused.wait(30), outcome.done() and outcome.result()
            yield outcome
        finally:
            resumed.set()


def wait_for_sweeps(count):
    seen = set()

    def enough():
        seen.update(Sweep.objects.filter(name__startswith="recover").values_list("ran_at"))
        return len(seen) > count

    wait_until(enough)


def wait_for_opening_sweeps():
    """A worker runs every sweep as it starts, and prunes last."""
    wait_until(Sweep.objects.filter(name="prune").exists)


class Tasks:
    """The ids of the tasks in a worker's log, from now on."""

    def __init__(self, worker, name="link", *, since_start=False):
        self._worker = worker
        self._name = name
        self._start = 0 if since_start else len(worker.output())

    def that(self, did):
        log = self._worker.output()[self._start :]
        return re.findall(rf"Task orchestrator\.{self._name}\[(\S+)\] {did}", log)

    def wait_until_over(self):
        wait_until(lambda: not Counter(self.that("received")) - Counter(self.that("succeeded")))


def opened(raw):
    """The headers of a message in Redis, and its body: arguments, keywords and canvas."""
    message = json.loads(raw)
    return message["headers"], json.loads(base64.b64decode(message["body"]))
