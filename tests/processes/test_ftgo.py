from decimal import Decimal

import pytest
from django.db import transaction

from tests.processes import faults
from tests.processes.models.ftgo import Authorization, Card, Consumer, MealOrder, Ticket
from tests.processes.sagas.ftgo import CancelOrder, CreateOrder, ReviseOrder, Revision, create_order
from tests.processes.tools import eventually, finish, trace


def place(quantity=5, **consumer):
    consumer = Consumer.objects.create(**consumer)
    Card.objects.create(consumer_id=consumer.pk, limit=100)
    return create_order(consumer, price=Decimal("12.34"), quantity=quantity)


def states():
    return MealOrder.objects.get().state, Ticket.objects.get().state


def authorized():
    return Authorization.objects.get().amount


@pytest.fixture
def order():
    order, run = place()
    finish(run)
    return order


def test_an_order_is_approved():
    run = finish(place()[1])

    assert trace(run) == [
        "validate_consumer",
        "create_ticket",
        "authorize_card",
        "confirm_ticket",
        "approve_order",
    ]
    assert states() == ("APPROVED", "AWAITING_ACCEPTANCE")
    assert authorized() == Decimal("61.70")


def test_a_bad_consumer_has_the_order_rejected():
    order, run = place(in_good_standing=False)

    assert trace(finish(run)) == ["validate_consumer FAILS", "reject_order"]
    assert order.fresh().state == "REJECTED"
    assert not Ticket.objects.exists()


def test_a_declined_card_cancels_the_ticket_and_rejects_the_order():
    run = finish(place(quantity=9)[1])

    assert trace(run) == [
        "validate_consumer",
        "create_ticket",
        "authorize_card FAILS",
        "cancel_ticket",
        "reject_order",
    ]
    assert states() == ("REJECTED", "CANCELLED")


def test_the_order_and_its_saga_are_rolled_back_together():
    with transaction.atomic():
        place()
        transaction.set_rollback(True)

    assert not MealOrder.objects.exists()
    assert list(CreateOrder.runs()) == []


def test_an_order_is_revised_and_then_cancelled(order):
    revised = finish(ReviseOrder.start(Revision(order.pk, quantity=7), key="revise"))

    assert trace(revised) == [
        "begin_revise",
        "begin_revise_ticket",
        "revise_authorization",
        "confirm_ticket_revision",
        "confirm_order_revision",
    ]
    assert order.fresh().total == authorized() == Decimal("86.38")
    assert Ticket.objects.get().quantity == 7

    cancelled = finish(CancelOrder.start(order.pk, key="cancel"))

    assert trace(cancelled) == [
        "begin_cancel",
        "begin_cancel_ticket",
        "reverse_authorization",
        "confirm_ticket_cancel",
        "confirm_order_cancel",
    ]
    assert states() == ("CANCELLED", "CANCELLED")
    assert authorized() == 0


def test_a_declined_revision_leaves_the_order_as_it_was(order):
    run = finish(ReviseOrder.start(Revision(order.pk, quantity=9), key="revise"))

    assert trace(run)[2:] == [
        "revise_authorization FAILS",
        "undo_begin_revise_ticket",
        "undo_begin_revise",
    ]
    assert states() == ("APPROVED", "AWAITING_ACCEPTANCE")
    assert order.fresh().total == authorized() == Decimal("61.70")


def test_a_meal_that_is_being_cooked_cannot_be_cancelled(order):
    Ticket.objects.update(state="PREPARING")

    run = finish(CancelOrder.start(order.pk, key="cancel"))

    assert trace(run) == [
        "begin_cancel",
        "begin_cancel_ticket FAILS",
        "undo_begin_cancel",
    ]
    assert states() == ("APPROVED", "PREPARING")


def test_a_pending_revision_locks_out_a_cancellation(order):
    faults.inject("accounting", "pending")
    revision = ReviseOrder.start(Revision(order.pk, quantity=7), key="revise")
    eventually(revision, lambda: order.fresh().state == "REVISION_PENDING")

    cancellation = finish(CancelOrder.start(order.pk, key="cancel"))
    faults.clear("accounting")

    assert trace(cancellation) == ["begin_cancel FAILS"]
    assert cancellation.failure.message.endswith("is REVISION_PENDING")
    assert finish(revision).status == "completed"
    assert states() == ("APPROVED", "AWAITING_ACCEPTANCE")
