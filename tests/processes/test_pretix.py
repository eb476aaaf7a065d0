from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import Permission, User
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from orchestrator import Rejected
from tests.processes import faults
from tests.processes.models.pretix import Event, Voucher
from tests.processes.sagas import pretix
from tests.processes.sagas.pretix import OrderLife, run_of
from tests.processes.tools import eventually, finish, trace, waiting_at


@pytest.fixture
def event():
    return Event.objects.create(starts_at=timezone.now() + timedelta(days=60))


@pytest.fixture
def manager():
    user = User.objects.create(username="grace")
    user.user_permissions.add(Permission.objects.get(codename="approve_ticketorder"))
    return user


def place(event, **details):
    return pretix.place(event, total=Decimal("12.00"), voucher=Voucher.objects.create(), **details)


def pay(order, amount="12.00"):
    payment = order.payments.create(amount=Decimal(amount))
    pretix.confirm(payment)
    return payment


def await_payment(order):
    return waiting_at(run_of(order), OrderLife.payments)


def await_paid(order):
    eventually(run_of(order), lambda: order.fresh().status == "paid")
    waiting_at(run_of(order), OrderLife.event_starts)
    return order


def paid_order(event, **details):
    order = place(event, **details)
    await_payment(order)
    pay(order)
    return await_paid(order)


def end_term(order):
    await_payment(order)
    run_of(order).extend(OrderLife.payments, until=timezone.now())


def expired_order(event):
    order = place(event)
    end_term(order)
    finish(run_of(order))
    return order


def books(order):
    """The status, the invoices and the sum of the ledger."""
    invoices = [invoice.amount for invoice in order.invoices.order_by("pk")]
    return order.fresh().status, invoices, sum(entry.amount for entry in order.ledger.all())


def count(run, kind):
    return sum(entry.kind == kind for entry in run.history())


def has_handled_a_late_signal(run):
    return any(e.kind == "succeeded" and e.event.job.op == "late" for e in run.history())


def test_a_paid_order_is_complete_once_its_event_starts(event):
    order = paid_order(event)

    run_of(order).extend(OrderLife.event_starts, until=timezone.now())

    run = finish(run_of(order))
    assert run.status == "completed"
    assert trace(run) == [
        "open_order",
        "issue_invoice",
        "payments",
        "mark_paid",
        "event_starts",
    ]
    assert books(order) == ("paid", [12], 12)
    assert order.mails.get().subject == "Payment received"


def test_payments_less_refunds_must_cover_the_total(event):
    order = place(event)
    run = run_of(order)
    for taken, amount in enumerate(["8.00", "-3.00", "4.00"], start=1):
        pay(order, amount)
        eventually(run, lambda taken=taken: count(run, "signal_taken") == taken)
        await_payment(order)
    assert order.fresh().status == "pending"

    pay(order, "3.00")

    assert books(await_paid(order)) == ("paid", [12], 12)


def test_a_second_confirmation_and_a_later_failure_notice_are_ignored(event):
    order = place(event)
    payment = pay(order, "6.00")

    pretix.confirm(payment)
    pretix.report_failure(payment)
    pay(order, "6.00")

    assert count(run_of(await_paid(order)), "signal_received") == 2
    assert payment.fresh().state == "confirmed"
    assert order.mails.count() == 1


def test_an_order_is_invoiced_only_once_it_is_approved(event, manager):
    order = place(event, needs_approval=True)
    run = run_of(order)
    assert waiting_at(run, OrderLife.approval).choices == ("approve", "deny")
    with pytest.raises(PermissionDenied):
        run.decide("approval", "approve", user=User.objects.create(username="guest"))
    assert books(order) == ("pending", [], 12)

    run.decide("approval", "approve", user=manager)
    pay(order)

    assert books(await_paid(order)) == ("paid", [12], 12)
    assert run.refresh().result(OrderLife.approval).by == "grace"


def test_a_denied_order_gives_its_voucher_back(event, manager):
    order = place(event, needs_approval=True)
    run = run_of(order)
    waiting_at(run, OrderLife.approval)

    run.decide("approval", "deny", user=manager, comment="members only")

    assert (finish(run).failure.code, run.failure.step) == ("deny", "approval")
    assert run.result(OrderLife.approval).comment == "members only"
    assert books(order) == ("cancelled", [], 0)
    assert not order.voucher.fresh().redeemed


# 1 March 2049 is a Monday, and Berlin's clocks change on 28 March and 31 October.
@pytest.mark.parametrize(
    ("term", "placed", "deadline"),
    [
        ({"term_days": 5}, "03-01 12:00", "03-06 22:59:59"),
        ({"term_days": 5, "term_ends_on_weekdays": True}, "03-01 12:00", "03-08 22:59:59"),
        ({"term_days": 6, "term_ends_on_weekdays": True}, "03-01 12:00", "03-08 22:59:59"),
        ({"exact_term": timedelta(minutes=30)}, "03-01 12:00", "03-01 12:30:00"),
        ({"term_days": 5}, "03-26 12:00", "03-31 21:59:59"),
        ({"term_days": 5}, "10-29 12:00", "11-03 22:59:59"),
    ],
    ids=["days", "saturday", "sunday", "minutes", "into_dst", "out_of_dst"],
)
def test_the_deadline_is_computed_for_each_order(event, term, placed, deadline):
    def utc(text):
        return datetime.fromisoformat(f"2049-{text}").replace(tzinfo=UTC)

    event.change(**term)

    order = place(event, term_starts_at=utc(placed))

    assert await_payment(order).until == utc(deadline)


def test_an_extended_deadline_survives_a_part_payment(event):
    order = place(event)
    run, extended = run_of(order), await_payment(order).until + timedelta(days=7)

    run.extend(OrderLife.payments, by=timedelta(days=7))
    pay(order, "1.00")

    eventually(run, lambda: count(run, "signal_taken"))
    assert await_payment(order).until == extended


def test_an_unpaid_order_expires(event):
    event.change(exact_term=timedelta(seconds=0.5))
    order = place(event)

    run = finish(run_of(order))

    assert trace(run)[2:] == [
        "payments FAILS",
        "cancel_open_payments",
        "issue_cancellation_invoice",
        "close_order",
    ]
    assert books(order) == ("expired", [12, -12], 0)
    assert order.voucher.fresh().redeemed


def test_a_payment_after_expiry_revives_the_order(event):
    order = expired_order(event)
    first_run = run_of(order)

    pay(order)

    assert books(await_paid(order)) == ("paid", [12, -12, 12], 12)
    assert first_run.refresh().status == "compensated"
    assert first_run.late_signals() == []


def test_a_payment_during_expiry_revives_the_order(event):
    faults.inject("cancellation invoice", "slow")
    order = place(event)
    run = run_of(order)
    end_term(order)
    eventually(run, lambda: faults.calls("cancellation invoice"))

    pay(order)
    eventually(run, lambda: count(run, "signal_received"))
    faults.clear("cancellation invoice")

    finish(run)
    eventually(run, lambda: has_handled_a_late_signal(run))
    assert run_of(order) != run
    assert books(await_paid(order)) == ("paid", [12, -12, 12], 12)


def test_a_payment_after_expiry_goes_to_a_person_if_the_seat_is_gone(event):
    order = expired_order(event)
    place(event)
    run = run_of(order)

    payment = pay(order)

    [late] = eventually(run, run.late_signals)
    assert (late.payload, late.error.code) == (payment.pk, "quota_exceeded")
    assert books(order) == ("expired", [12, -12], 0)

    run.dismiss(late, "refunded")

    eventually(run, lambda: not run.late_signals())


def test_an_order_is_revived_only_while_a_seat_is_free(event):
    order = expired_order(event)
    rival = place(event)
    with pytest.raises(Rejected, match="quota_exceeded"):
        pretix.revive(order, key="revival")
    assert books(order) == ("expired", [12, -12], 0)
    pretix.cancel(rival)
    finish(run_of(rival))

    pretix.revive(order, key="revival")

    await_payment(order)
    with pytest.raises(Rejected, match="already_open"):
        pretix.revive(order, key="second revival")
    assert books(order) == ("pending", [12, -12, 12], 12)


def test_a_cancelled_order_can_be_revived(event):
    order = paid_order(event)
    pretix.cancel(order)
    finish(run_of(order))
    assert books(order) == ("cancelled", [12, -12], 0)

    pretix.revive(order, key="revival")

    assert books(await_paid(order)) == ("paid", [12, -12, 12], 12)
    assert order.voucher.fresh().redeemed


def test_cancelling_cancels_each_open_payment_and_notes_a_failure(event):
    order = place(event)
    await_payment(order)
    stuck, other = (order.payments.create(amount=6) for _ in range(2))
    faults.inject("cancel payment", "down", times=1)

    pretix.cancel(order)

    assert finish(run_of(order)).status == "compensated"
    assert (stuck.fresh().state, other.fresh().state) == ("open", "cancelled")
    assert order.notes.get().text == f"{stuck} is still open: cancel payment is down"
    assert books(order) == ("cancelled", [12, -12], 0)
    assert not order.voucher.fresh().redeemed


def test_cancelling_may_keep_a_fee(event):
    order = paid_order(event, buys_gift_card=True)

    pretix.cancel(order, fee=Decimal("2.50"))

    assert finish(run_of(order)).status == "compensated"
    assert books(order) == ("paid", [12, -12, Decimal("2.50")], Decimal("2.50"))
    assert order.gift_cards.get().balance == 0
    assert not order.fresh().has_seat


def test_a_spent_gift_card_refuses_the_cancellation(event):
    order = paid_order(event, buys_gift_card=True)
    order.gift_cards.update(balance=5)

    with pytest.raises(Rejected, match="gift_card_spent"):
        pretix.cancel(order)
    assert run_of(order).status == "waiting"

    run_of(order).cancel("as if the card had been spent just after that check")

    run = finish(run_of(order))
    assert (run.status, run.undo_failure.code) == ("compensation_failed", "gift_card_spent")
    assert trace(run)[-2:] == ["issue_gift_card", "void_gift_card STOPS"]
    assert books(order) == ("paid", [12], 12)

    order.gift_cards.update(balance=12)
    run.retry("the purchase was returned")

    assert finish(run).status == "compensated"
    assert books(order) == ("cancelled", [12, -12], 0)
