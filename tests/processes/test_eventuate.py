from decimal import Decimal

import pytest
from django.db import transaction

from tests.processes.models.eventuate import CreditOrder, Customer
from tests.processes.sagas.eventuate import CreateOrder, OrderDetails, create_order
from tests.processes.tools import finish, trace


@pytest.fixture
def customer():
    return Customer.objects.create(credit_limit=15)


def order_for(customer_id, total="12.34"):
    return create_order(OrderDetails(customer_id, Decimal(total)), request_id="request")


def test_the_caller_has_the_order_in_its_own_transaction_and_it_is_then_approved(customer):
    with transaction.atomic():
        order = order_for(customer.pk)
        assert order.state == "PENDING"

    run = finish(CreateOrder.get("request"))

    assert trace(run) == ["create", "reserve_credit", "approve"]
    assert order.fresh().state == "APPROVED"
    assert customer.reservations.get(order_id=order.pk).amount == Decimal("12.34")


@pytest.mark.parametrize("reason", ["INSUFFICIENT_CREDIT", "UNKNOWN_CUSTOMER"])
def test_the_undo_stores_why_credit_was_refused(customer, reason):
    order = order_for(0 if reason == "UNKNOWN_CUSTOMER" else customer.pk, total="15.01")

    run = finish(CreateOrder.get("request"))

    assert run.status == "compensated"
    assert trace(run) == ["create", "reserve_credit FAILS", "reject"]
    assert (order.fresh().state, order.fresh().rejection_reason) == ("REJECTED", reason)
    assert not customer.reservations.exists()


@pytest.mark.parametrize("total", ["12.34", "15.01"], ids=["approved", "rejected"])
def test_a_repeated_request_gets_the_same_order(customer, total):
    first = order_for(customer.pk, total)
    finish(CreateOrder.get("request"))

    assert order_for(customer.pk, total) == first == CreditOrder.objects.get()


def test_a_caller_that_rolls_back_leaves_neither_order_nor_saga(customer):
    with transaction.atomic():
        order_for(customer.pk)
        transaction.set_rollback(True)

    assert not CreditOrder.objects.exists()
    assert list(CreateOrder.runs()) == []
