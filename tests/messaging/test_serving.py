"""What a participant answers to external commands in doubt. No worker runs."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from orchestrator import Participant, command, dead_letters
from orchestrator.core import outcomes as o
from orchestrator.messaging import relay, serving
from orchestrator.models import Delivery, IdempotencyRecord
from orchestrator.transport import wire

pytestmark = pytest.mark.django_db(transaction=True, databases="__all__")

SAGA = "01a2e4e5-3520-7d8e-b44e-af0455d671dc"
LOST = ConnectionError()


@pytest.fixture
def bank(forgetting, monkeypatch):
    """Each call takes the next of `does`: an answer, an error, or a function to call."""
    bank = SimpleNamespace(does=[], replies=[])
    monkeypatch.setattr(serving, "reply", lambda _, outcome: bank.replies.append(outcome))
    monkeypatch.setattr(relay, "after_commit", lambda using: None)

    def act():
        if isinstance(does := bank.does.pop(0), Exception):
            raise does
        return does() if callable(does) else does

    class Bank(Participant):
        name, db, queue = "bank", "default", "bank"

        @command(external=True)
        def pay(self) -> int:
            return act()

        @pay.undo
        def refund(self) -> bool | None:
            return act()

        @command(external=True)
        def hold(self) -> int:
            return act()

        @hold.undo
        def free(self) -> None:
            act()

        @command
        def note(self) -> int:
            return act()

    def send(name, operation="do", *does, key="do", age=0):
        bank.does += does
        serving.serve(
            wire.Command(
                specversion="1.0",
                id=key,
                source="/sagas/trial",
                type=name,
                subject="k",
                time=datetime.now(UTC) - timedelta(seconds=age),
                operation=operation,
                participant="bank",
                idempotencykey=f"{SAGA}:{key}",
                actionkey=f"{SAGA}:do",
                replyto="celery",
                replytoken="token",
            )
        )
        assert not bank.does
        return bank.replies[-1]

    return send


def test_a_look_that_found_nothing_is_its_keys_answer(bank):
    bank("pay", "do", LOST)

    assert bank("refund", "undo", False, key="look") == o.Done("false")
    assert bank("refund", "undo", key="look") == o.Done("false")
    assert bank("refund", "undo", True, key="next look") == o.Done("true")


def test_a_look_cannot_say_false_while_an_earlier_call_of_its_own_is_in_doubt(bank):
    bank("pay", "do", LOST)
    bank("refund", "undo", LOST, key="look")

    assert bank("refund", "undo", False, key="look") == o.Done("null")
    assert bank("refund", "undo", key="look") == o.Done("null")


def test_an_undo_that_does_not_answer_waits_for_a_call_in_doubt_to_settle(bank):
    bank("hold", "do", LOST)
    assert 10 < bank("free", "undo", key="undo").after <= 15

    IdempotencyRecord.objects.update(created_at=datetime.now(UTC) - timedelta(seconds=16))

    assert bank("free", "undo", None, key="undo") == o.Done("null")


def test_it_does_not_wait_for_an_action_that_has_answered(bank):
    bank("hold", "do", LOST)
    bank("hold", "do", 1)

    assert bank("free", "undo", None, key="undo") == o.Done("null")


@pytest.mark.parametrize("name", ["pay", "note"])
def test_a_check_bars_a_command_that_has_not_come(bank, name):
    assert bank(name, "check") == bank(name) == o.Absent()


def test_a_check_answers_from_the_record(bank):
    assert bank("pay", "do", 7) == bank("pay", "check") == o.Done("7")
    assert not Delivery.objects.exists()


def test_a_success_after_a_check_is_sent_until_it_is_heard(bank):
    bank("pay", "do", LOST)
    assert bank("pay", "check").error.code == "in_doubt"

    assert bank("pay", "do", 7) == o.Done("7")
    assert '"data":7' in Delivery.objects.get().body


@pytest.mark.parametrize("name", ["pay", "note"])
def test_so_is_the_success_of_an_old_command(bank, name):
    bank(name, "do", 7, age=60)

    assert '"data":7' in Delivery.objects.get().body


def test_a_late_success_that_cannot_be_sent_is_a_dead_letter(bank):
    bank("pay", "do", LOST)
    bank("pay", "check")
    bank("pay", "do", object())

    (letter,) = dead_letters()
    assert (letter.masked().failure.code, letter.subscriber) == ("late_success", "bank")
