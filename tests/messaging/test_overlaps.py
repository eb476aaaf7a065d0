"""Attempts at one event or command that overlap or repeat. No worker runs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import msgspec
import pytest
from django.contrib.auth.models import Group
from django.db import transaction

from orchestrator import (
    Command,
    Participant,
    Saga,
    Subscriber,
    command,
    event,
    on,
    publish,
    step,
)
from orchestrator.core import outcomes as o
from orchestrator.messaging import serving
from orchestrator.transport import wire

pytestmark = pytest.mark.usefixtures("forgetting")


@event("overlaps.paid")
@dataclass
class Paid:
    pass


def test_an_event_from_each_attempt_at_an_external_command_is_handled_once(sagas):
    attempts, heard = [], []

    class Bank(Participant):
        name, db, queue = "bank", "payment", "bank"

        @command(external=True)
        def pay(self) -> None:
            with transaction.atomic(using="payment"):
                publish(Paid())
            attempts.append(self.context.attempt)
            if len(attempts) == 1:
                raise ConnectionError

    class Ledger(Subscriber):
        name, db = "ledger", "default"

        @on
        def note(self, event: Paid) -> None:
            heard.append(event)

    class Trial(Saga):
        name = "trial"

        @step(remote="bank", no_undo=True)
        def pay(self) -> Command[None]:
            return Command("pay")

    sagas.finish(Trial.start({}, key="k"))
    sagas.run()

    assert (attempts, heard) == ([1, 2], [Paid()])


@pytest.mark.django_db(transaction=True)
def test_the_copy_of_a_slow_command_gives_the_firsts_answer_and_not_its_own_error(monkeypatch):
    began, copied, replies = Event(), Event(), []
    monkeypatch.setattr(serving, "reply", lambda _, outcome: replies.append(outcome))

    class Club(Participant):
        name, db, queue = "club", "default", "club"

        @command
        def found(self) -> str:
            if began.is_set():
                copied.set()
            group = Group.objects.create(name="unique")
            began.set()
            copied.wait(10)
            return group.name

    key = "01a2e4e5-3520-7d8e-b44e-af0455d671dc:0:found:0:do"
    sent = wire.Command(
        specversion="1.0",
        id=key,
        source="/sagas/trial",
        type="found",
        operation="do",
        participant="club",
        idempotencykey=key,
        actionkey=key,
        replyto="celery",
        replytoken="token",
        data=msgspec.Raw(b"null"),
    )
    with ThreadPoolExecutor() as pool:
        pool.submit(serving.serve, sent)
        began.wait(10)
        serving.serve(sent)

    assert replies == [o.Done('"unique"')] * 2
