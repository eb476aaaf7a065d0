from contextlib import suppress

import pytest
from django.db import DataError, InternalError, connections, transaction

from orchestrator import InvalidInput, publish
from orchestrator.testing import Violation, explore
from sagas_project.orders.audit import audit
from sagas_project.orders.placing import import_carts
from tests.lab.models import Effect
from tests.lab.script import effects
from tests.messaging.services import Insisted, Reader
from tests.shop.helpers import cart
from tests.testing import bank
from tests.testing.bank import provider, rows

pytestmark = pytest.mark.django_db


def exploring(saga, **options):
    def start(sagas):
        provider.__init__()
        saga.start(100, key="k")

    def stock_and_money_balance():
        sold = saga.get("k").status == "completed"
        assert (provider.balance, len(rows())) == (100 * sold, 2 * sold)

    return explore(start, stock_and_money_balance, **options)


def test_a_sound_saga_survives_every_fault():
    tried = exploring(bank.Sale, combinations=5).schedules

    for step in ("reserve", "charge", "confirm", "mail"):
        for fault in (
            "refuse",
            "error",
            "crash_before",
            "crash_after",
            "duplicate",
            "cancel",
            "deadline",
        ):
            assert f"kit_sale.{step}={fault}" in tried
    assert {"kit_sale.charge=late", "kit_sale.mail=overtaken"} <= set(tried)
    assert any(schedule.endswith("kit_sale.refund=lose_reply") for schedule in tried)
    assert any(schedule.count("=") >= 3 for schedule in tried)
    assert not list(bank.Sale.runs())


@pytest.mark.parametrize(
    ("saga", "words", "faults"),
    [
        (bank.IgnoresItsKey, "just after kit_ignores_key.charge has taken effect", 1),
        (bank.FailsOnNone, "'NoneType' object has no attribute 'strip'", 1),
        (bank.RefundsTwice, "just after kit_refunds_twice.refund has taken effect", 2),
        (bank.ForgetsTheMeal, "cancelled while kit_forgets.reserve runs", 1),
    ],
)
def test_a_planted_bug_is_found_and_can_be_replayed(saga, words, faults):
    with pytest.raises(Violation) as found:
        exploring(saga, combinations=0)
    with pytest.raises(Violation) as replayed:
        exploring(saga, replay=found.value.replay)

    assert words in str(found.value)
    assert len(found.value.replay.split()) == faults
    assert str(replayed.value).splitlines()[:3] == str(found.value).splitlines()[:3]


def test_the_order_of_parallel_branches():
    with pytest.raises(Violation, match="another order") as found:
        explore(lambda sagas: bank.Racy.start(None, key="k"), lambda: "saw 0" not in rows())

    assert found.value.replay == "order=1"


def test_a_combination_is_shrunk_to_what_matters():
    held = []

    def start(sagas):
        held[:] = [sagas]
        bank.Pair.start(None, key="k")

    def not_both():
        return len({call.partition(":")[0] for call in held[0].trace() if ":" in call}) < 2

    with pytest.raises(Violation) as found:
        explore(start, not_both, when_waiting=lambda run: run.signal("go"))

    labels = sorted(part.partition("=")[0] for part in found.value.replay.split())
    assert labels == ["kit_pair.first", "kit_pair.second"]


def test_a_saga_that_waits_for_ever_is_named():
    with pytest.raises(Violation, match="when_waiting="):
        explore(lambda sagas: bank.Pair.start(None, key="k"), lambda: True)


def test_an_exploration_of_nothing_does_not_pass():
    with pytest.raises(AssertionError, match="Nothing ran"):
        explore(lambda sagas: None, lambda: True)
    with pytest.raises(AssertionError, match="never ran"):
        exploring(bank.Sale, replay="kit_sale.chrage=refuse")
    with pytest.raises(InvalidInput):
        exploring(bank.Sale, replay="kit_sale.charge=explode")


def test_a_handler_runs_out_of_attempts_and_its_failed_method_has_faults_of_its_own():
    def start(sagas):
        publish(Insisted("a"), key="k")

    def gave_up_at_most_once():
        return sum("in doubt" in effect for effect in effects("k")) <= 1

    tried = explore(start, gave_up_at_most_once, unreached=[Reader], combinations=0).schedules

    assert {"reader.insist=errors", "reader.insist=late", "reader.insist=overtaken"} <= set(tried)
    assert "reader.insist=lose_replies reader.gave_up=crash_after" in tried


def test_savepoints_still_undo_what_they_should_in_a_trial():
    def write(name):
        with transaction.atomic(using="inventory"):
            Effect.objects.using("inventory").create(key="k", name=name)

    @transaction.atomic(using="inventory")
    def swallow_an_error():
        write("broken")
        with suppress(DataError), connections["inventory"].cursor() as cursor:
            cursor.execute("SELECT 1 / 0")

    def start(sagas):
        write("kept")
        with suppress(KeyError), transaction.atomic(using="inventory"):
            write("undone")
            raise KeyError
        with pytest.raises(InternalError):
            swallow_an_error()
        write("later")

    explore(start, lambda: rows() == ["kept", "later"], replay="")
    assert rows() == []


@pytest.mark.parametrize(
    "schedule",
    [
        "place_order.authorize=late",
        "place_order.capture=lose_replies place_order.captured=crash_after",
        "place_order.book_shipment=cancel place_order.void=lose_reply",
        "shop.payment.capture=lose_replies shop.payment.fail=crash_after",
        "shop.inventory.commit=refuse make_good.pack_what_is_there=refuse",
        "shop.inventory.commit=refuse make_good.pack_what_is_there=cancel",
    ],
)
def test_the_shops_checkout(gateway, schedule):
    def start(sagas):
        gateway.reset()
        import_carts([cart()], choreographed=schedule.startswith("shop."))

    assert explore(start, lambda: not audit().violations, replay=schedule).schedules == (schedule,)
