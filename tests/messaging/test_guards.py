"""Handlers' breakers and limits, in the test kit."""

import time
from dataclasses import dataclass
from datetime import timedelta

import pytest
from django.core import checks
from django.db import OperationalError, connections
from django.db.migrations.loader import MigrationLoader

from orchestrator import (
    Breaker,
    Failure,
    Limit,
    Retry,
    Saga,
    Subscriber,
    dead_letters,
    event,
    on,
    publish,
    step,
)
from orchestrator.authoring import subscribers
from orchestrator.messaging import admission
from orchestrator.models import Gate, GateTicket, InboxMessage, LateSuccess
from orchestrator.store import inboxes
from orchestrator.testing import tasks
from tests.admin.pages import rows

pytestmark = pytest.mark.usefixtures("forgetting")

MAIL = Breaker("mail", failures=2, cooldown=timedelta(minutes=1))
BREAKERS = "/admin/orchestrator/breaker/"


@event("guards.due")
@dataclass
class Due:
    number: int = 0
    shop: str = "a"


@pytest.fixture(params=["beside the sagas", "in another database", "with no sagas"])
def home(request, settings):
    """The subscriber's database."""
    if request.param == "with no sagas":
        settings.SAGAS = {"DATABASE": None}
    return "default" if request.param == "beside the sagas" else "payment"


def mailer(home, **options):
    sent = []

    class Mailer(Subscriber):
        name, db = "mailer", home

        @on(external=True, **options)
        def send(self, event: Due) -> None:
            sent.append((event.number, self.context.attempt, time.time()))

    return Mailer, sent


def publish_all(count, *, using="payment", key=None, **fields):
    for number in range(count):
        publish(Due(number, **fields), key=key or f"k{number}", using=using)


def test_an_outage_behind_a_breaker_uses_no_attempts_and_keeps_each_key_in_order(home, sagas):
    cls, sent = mailer(home, breaker=MAIL, retry=Retry(attempts=3))
    sagas.fail(cls.send)
    publish_all(3, key="k")
    sagas.advance(minutes=10)
    assert 10 <= len(sagas.trace()) <= 12  # two failures, and then a probe a minute

    sagas.heal()
    sagas.run()

    assert [each[:2] for each in sent] == [(0, 3), (1, 1), (2, 1)]
    assert not list(dead_letters())
    where = admission.home_of(subscribers.known()["mailer"])
    assert not Gate.objects.using(where).exists()
    assert not GateTicket.objects.using(where).exists()


def test_a_rate_spreads_events_out_in_their_order(home, sagas):
    _, sent = mailer(home, limits=[Limit(rate=2, per=timedelta(minutes=1))])
    publish_all(6)
    sagas.run()

    assert [each[:2] for each in sent] == [(number, 1) for number in range(6)]
    assert [round((at - sent[0][2]) / 60) for *_, at in sent] == [0, 0, 1, 1, 2, 2]


def test_a_keyed_limit_counts_each_key_apart(home, sagas):
    hourly = Limit(rate=1, per=timedelta(hours=1), key=lambda self: self.context.event.shop)
    _, sent = mailer(home, limits=[hourly])
    for number, shop in enumerate("aab"):
        publish(Due(number, shop), key=f"k{number}", using="payment")
    sagas.advance(minutes=1)
    assert [each[:2] for each in sent] == [(0, 1), (2, 1)]

    sagas.run()
    assert (sent[2][:2], sagas.trace()) == ((1, 1), ["send"] * 3)


@pytest.mark.parametrize(
    ("key", "code"), [(lambda self: "", "invalid_limit_key"), (lambda self: {}[1], "KeyError")]
)
def test_a_key_that_cannot_be_worked_out_parks_its_event_in_no_doubt(sagas, key, code):
    _, sent = mailer("payment", limits=[Limit(at_once=1, key=key)], retry=Retry(attempts=2))
    publish_all(1)
    sagas.run()

    (letter,) = dead_letters()
    assert (letter.failure.code, letter.in_doubt, sent) == (code, False, [])


@pytest.mark.parametrize("first", ["step", "handler"])
def test_steps_and_handlers_wait_in_one_queue(sagas, first):
    shared = Limit(rate=1, per=timedelta(minutes=1), name="shared")
    mailer("payment", limits=[shared])

    class Letter(Saga):
        name = "letter"

        @step(external=True, no_undo=True, limits=[shared])
        def post(self) -> None: ...

    began = time.time()
    for number in range(4):
        if (number % 2 == 0) == (first == "step"):
            Letter.start({}, key=f"s{number}")
        else:
            publish(Due(), key=f"k{number}", using="payment")
        sagas.advance(seconds=1)
    sagas.run()

    assert sagas.trace() == (["post", "send"] if first == "step" else ["send", "post"]) * 2
    assert 180 < time.time() - began < 200


def test_a_failed_method_does_not_wait_for_the_breaker_that_its_handler_opened(sagas):
    handled = []

    class Payer(Subscriber):
        name, db = "payer", "payment"

        @on(external=True, breaker=MAIL, retry=Retry(attempts=2))
        def charge(self, event: Due) -> None:
            raise ConnectionError

        @charge.failed
        def give_up(self, event: Due, failure: Failure) -> None:
            handled.append(failure.code)

    publish_all(1)
    sagas.advance(seconds=5)

    assert handled == ["ConnectionError"]


def test_a_place_whose_claim_was_lost_is_freed_with_its_lease(home, sagas):
    _, sent = mailer(home, limits=[Limit(at_once=1)])
    subscription = subscribers.known()["mailer"]
    row = inboxes.Row(0, "r", "mailer", "k", "guards.due", "", "", "", None, inboxes.HandlerTries())
    admission.admit(subscription, [row], [0], "a worker that died before its inbox committed")
    publish_all(1)
    sagas.advance(seconds=5)
    assert (admission.recover(admission.home_of(subscription)), sent) == (0, [])

    sagas.advance(seconds=30)
    assert admission.recover(admission.home_of(subscription)) == 1
    sagas.run()

    assert [each[:2] for each in sent] == [(0, 1)]


def test_an_outage_of_the_gates_database_costs_no_attempt(sagas, monkeypatch):
    def down(*arguments):
        raise OperationalError

    _, sent = mailer("payment", limits=[Limit(at_once=1)], retry=Retry(attempts=1))
    publish_all(1)
    with monkeypatch.context() as patched:
        patched.setattr(admission, "admit", down)
        sagas.advance(seconds=5)
    assert not sent

    sagas.run()
    assert [each[:2] for each in sent] == [(0, 1)]


def test_events_that_a_removed_limit_held_go_on(sagas):
    cls, _ = mailer("payment", limits=[Limit(rate=1, per=timedelta(minutes=1))])
    publish_all(2)
    sagas.advance(seconds=1)
    subscribers.unregister(cls)
    _, sent = mailer("payment")

    sagas.advance(minutes=2)
    admission.answer_calls(subscribers.known()["mailer"])  # as the sweep's ring asks for
    (row,) = InboxMessage.objects.using("payment").all()
    sagas.driver.perform(tasks.claim_event(subscribers.known()["mailer"], row.id), None)

    assert [each[:2] for each in sent] == [(1, 1)]


def test_the_admin_shows_what_they_hold(home, sagas, admin_client):
    cls, _ = mailer(home, breaker=MAIL, limits=[Limit(at_once=9)])
    sagas.fail(cls.send)
    publish_all(3)
    sagas.advance(seconds=10)

    page = admin_client.get(BREAKERS)

    (breaker,) = (row for row in rows(page, "saga-breakers") if row[0] == "mail")
    assert (breaker[1].split()[0], breaker[3:5]) == ("open", ["0", "3"])
    assert breaker[-1] == "1 handler send mailer"
    assert "subscriber.mailer.send.0" in [row[0] for row in rows(page, "saga-limits")]


def test_a_shared_name_with_other_settings_fails_the_checks():
    mailer("payment", breaker=MAIL)

    class Letter(Saga):
        name = "letter"

        @step(external=True, no_undo=True, breaker=Breaker("mail"))
        def post(self) -> None: ...

    assert "sagas.E008" in [message.id for message in checks.run_checks(tags=["sagas"])]


@pytest.mark.django_db(databases="__all__")
def test_a_services_database_from_the_first_release_gains_the_gates_table():
    connection = connections["payment"]
    loader = MigrationLoader(connection)
    migration = loader.get_migration_by_prefix("orchestrator", "0002_format_2")
    with connection.schema_editor() as editor:
        for model in (Gate, GateTicket, LateSuccess):
            editor.delete_model(model)

    with connection.schema_editor() as editor:
        migration.apply(loader.project_state(migration.dependencies), editor)

    assert not Gate.objects.using("payment").exists()
