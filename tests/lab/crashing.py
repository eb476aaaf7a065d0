"""Runs one part of the engine again and again, with a fault after each SQL statement in turn.

    python -m tests.lab.crashing SCENE FAULT

Each round is a forked process with a saga of its own, named and keyed SCENE-FAULT-N, which it
leaves as the fault left it. The last round is the first that ran out of statements.
"""

import gc
import itertools
import os
import signal
import sys
import traceback
from functools import partial
from importlib import import_module

import django
from celery import current_app
from django.db import OperationalError, connections, transaction
from django.utils import timezone

django.setup()

from orchestrator.authoring import registry  # noqa: E402
from orchestrator.execution.link import run_link  # noqa: E402
from orchestrator.models import StepRun  # noqa: E402
from orchestrator.sweeps.recovery import recover  # noqa: E402
from tests.lab import copies, mishaps  # noqa: E402
from tests.lab.models import Effect  # noqa: E402
from tests.lab.script import Script  # noqa: E402

FAULTS = {"kill": lambda connection: mishaps.die(), "cut": mishaps.lose_reply}
_UNTRIPPED = 7


def start(saga, using="default"):
    def place_order():
        with transaction.atomic(using=using):
            Effect.objects.using(using).create(key=saga.name, name="order")
            saga.start(Script(), key=saga.name, using=using)

    return place_order


def links(saga):
    """Locks, both kinds of step, a refusal and both kinds of undo."""
    run = saga.start(Script({"c": ["apply reject"]}), key=saga.name)

    def there_and_back():
        for queue in ("inventory", "payment", "inventory"):
            run_link(queue, [str(run.id)], next_queue=None)

    return there_and_back


def sweep(saga):
    """A dead worker's lease, an unread cancel and a start that is still in an outbox."""
    run = saga.start(Script({"b": ["apply kill", "apply"]}), key=saga.name)
    connections.close_all()
    if (pid := os.fork()) == 0:
        for queue in ("inventory", "payment") * 3:  # on a busy machine, a link stops early
            run_link(queue, [str(run.id)], next_queue=None)
        os._exit(1)
    assert _exit_code(pid) == -signal.SIGKILL
    assert StepRun.objects.filter(saga_id=run.id, status="running").update(due_at=timezone.now())
    run.cancel()
    # A start is not carried over while a transaction is open on the saga database.
    with transaction.atomic():
        saga.start(Script(), key=f"{saga.name}-relayed", using="inventory")
    return recover


SCENES = {
    "start": start,
    "outbox": partial(start, using="inventory"),
    "links": links,
    "sweep": sweep,
}


def play(scene, fault, nth):
    action = SCENES[scene](copies.define(f"{scene}-{fault}-{nth}"))
    tripwire = mishaps.Tripwire(nth, FAULTS[fault], aliases={"default", "inventory"})
    tripwire.arm()
    try:
        action()
    except OperationalError:
        if not tripwire.tripped:
            raise
    return 0 if tripwire.tripped else _UNTRIPPED


def _exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def main(scene, fault):
    # Or each of hundreds of rounds would load the broker's client and Celery's canvas anew.
    current_app.finalize()
    for module in ("kombu.transport.redis", "celery.app.amqp", "celery.backends.base"):
        import_module(module)
    for definition in registry.definitions():
        registry.unregister(definition.saga)
    gc.freeze()
    for nth in itertools.count(1):
        if (pid := os.fork()) == 0:
            try:
                os._exit(play(scene, fault, nth))
            finally:
                traceback.print_exc()
                os._exit(1)
        if (code := _exit_code(pid)) == _UNTRIPPED:
            print(f"rounds: {nth}.")
            return
        assert code == (-signal.SIGKILL if fault == "kill" else 0), f"round {nth} gave {code}"


if __name__ == "__main__":
    main(*sys.argv[1:])
