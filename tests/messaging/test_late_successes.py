"""An external handler that succeeds when it has been given up."""

from dataclasses import dataclass
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from orchestrator import (
    Failure,
    Retry,
    Subscriber,
    TryAgain,
    WrongStatus,
    dead_letters,
    event,
    on,
    publish,
)
from orchestrator.api.operations import overview, parked
from orchestrator.models import InboxMessage
from orchestrator.store import erasure

pytestmark = pytest.mark.usefixtures("forgetting")


@event("late.ordered")
@dataclass
class Ordered:
    pass


@event("late.paid")
@dataclass
class Paid:
    pass


@pytest.fixture
def keys():
    return []


def payer(keys, *, role=None, attempts=1):
    class Payer(Subscriber):
        name, db = "payer", "payment"

        @on(external=True, retry=Retry(attempts=attempts))
        def charge(self, event: Ordered) -> None:
            keys.append(self.idempotency_key)
            publish(Paid())

        if role:

            @getattr(charge, role)
            def give_up(self, event: Ordered, failure: Failure) -> None: ...

    return Payer


def hang(sagas, cls):
    sagas.hang(cls.charge, times=1)
    publish(Ordered(), key="k")


@pytest.fixture
def letter(sagas, keys):
    hang(sagas, payer(keys, role="failed"))
    sagas.run()
    assert not list(dead_letters())
    sagas.release()
    (letter,) = dead_letters()
    return letter


def test_after_its_failed_method_it_tells_a_person_what_to_do(sagas, letter, keys):
    assert (letter.failure.code, letter.subscriber, letter.key) == ("late_success", "payer", "k")
    assert f"Look up the idempotency key {keys[0]}" in letter.masked().failure.message
    assert sagas.published(Paid) == []
    assert sum(box.dead_letters for box in overview.mailboxes()) == 1
    assert parked.search(code="late_success", limit=9).ids == [letter.id]


def test_after_its_refused_method(sagas, keys):
    hang(sagas, cls := payer(keys, role="refused", attempts=2))
    sagas.refuse(cls.charge, times=1)
    sagas.run()
    sagas.release()

    assert [letter.failure.code for letter in dead_letters()] == ["late_success"]


def test_after_its_dead_letter_was_discarded(sagas, keys):
    hang(sagas, payer(keys))
    sagas.run()
    next(dead_letters()).discard()
    sagas.release()

    (letter,) = dead_letters()
    assert "after its dead letter had been discarded" in letter.failure.message


def test_while_its_failed_method_is_being_tried(sagas, keys):
    hang(sagas, cls := payer(keys, role="failed"))
    sagas.fail(cls.give_up)
    sagas.run()
    sagas.release()

    (letter,) = dead_letters()
    assert "may have reversed the call" in letter.failure.message
    assert sagas.published(Paid) == [Paid()]


def test_while_it_is_parked_it_simply_counts(sagas, keys):
    hang(sagas, payer(keys))
    sagas.run()
    sagas.release()

    assert (list(dead_letters()), sagas.published(Paid)) == ([], [Paid()])


def test_it_can_be_discarded_but_not_replayed(sagas, letter, keys):
    for not_done in (False, True):
        with pytest.raises(WrongStatus, match="late success"):
            letter.replay(not_done=not_done)
    with pytest.raises(CommandError, match="never replayed"):
        call_command("saga_dead_letters", letter.id, "--replay")

    letter.discard()
    sagas.run()

    assert (len(keys), list(dead_letters())) == (1, [])
    with pytest.raises(WrongStatus):
        letter.discard()


def test_it_holds_up_no_later_event(sagas, letter, keys):
    publish(Ordered(), key="k")
    sagas.run()

    assert (len(keys), letter.holding_up) == (2, 0)


def test_the_admin_offers_only_to_discard_it(letter, admin_client):
    page = admin_client.get(f"/admin/orchestrator/deadletter/letter/{letter.id}/").text

    assert ("Discard…" in page, "Replay…" in page) == (True, False)
    assert len(list(parked.act_on(parked.marks([letter.id])[0], type(letter).discard))) == 1


def test_it_is_erased_with_its_key(letter):
    assert erasure.erase("k", [], dry_run=False, using="payment")["dead_letters"] == 1


def test_a_row_in_the_first_releases_form_goes_on(sagas, keys):
    sagas.fail(payer(keys, role="failed", attempts=9).charge, TryAgain(timedelta(hours=1)))
    publish(Ordered(), key="k")
    sagas.advance(seconds=1)
    stored = (
        '{"attempts":1,"executions":4,"shared":true,"alone":true,"doubt":true,"key_used_at":1.5,'
        '"error":{"code":"timeout"},"spent":{"code":"timeout"}}'
    )
    assert InboxMessage.objects.using("payment").update(tries=stored) == 1
    sagas.run()

    assert sagas.trace() == ["charge: not yet", "give_up"]
