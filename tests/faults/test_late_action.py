"""The link runs in this process, so that an attempt can be held before its transaction begins."""

import threading
from contextlib import contextmanager

from django.db.backends.signals import connection_created

from orchestrator.execution.link import run_link
from orchestrator.models import IdempotencyRecord
from tests.lab.sagas import Hasty
from tests.lab.script import effects, trace
from tests.lab.tools import finish, reached, start
from tests.support import wait_until


@contextmanager
def next_connection_held(alias):
    held, resumed = [], threading.Event()

    def hold(connection, **kwargs):
        if connection.alias == alias and not held:
            held.append(connection)
            resumed.wait()

    connection_created.connect(hold)
    try:
        yield held
    finally:
        connection_created.disconnect(hold)
        resumed.set()


def test_an_action_that_begins_after_its_saga_was_undone_is_refused():
    run = start(Hasty)

    def compensated():
        run_link("", [str(run.id)], next_queue=None)
        return run.refresh().status == "compensated"

    with next_connection_held("inventory") as held:
        wait_until(compensated)
    history = finish(run).history()
    reached("k", "reserve")
    wait_until(lambda: held[0].connection is None)  # closed once the attempt is over

    assert (run.failure.code, run.undo_failure) == ("timeout", None)
    assert (trace("k"), effects("k"), run.history()) == (["reserve"], [], history)
    assert IdempotencyRecord.objects.using("inventory").get().outcome == "abandoned"
