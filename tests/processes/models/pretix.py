from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from django.db import models

from tests.processes.models.base import Row, money

SATURDAY = 5


class Event(Row):
    starts_at = models.DateTimeField()
    time_zone = models.TextField(default="Europe/Berlin")
    seats = models.IntegerField(default=1)
    term_days = models.IntegerField(default=14)
    term_ends_on_weekdays = models.BooleanField(default=False)
    exact_term = models.DurationField(null=True)

    def payment_deadline(self, start):
        """An exact term after `start`, or else the end of a day on the event's own clock."""
        if self.exact_term:
            return start + self.exact_term
        zone = ZoneInfo(self.time_zone)
        day = start.astimezone(zone).date() + timedelta(days=self.term_days)
        while self.term_ends_on_weekdays and day.weekday() >= SATURDAY:
            day += timedelta(days=1)
        return datetime.combine(day, time(23, 59, 59), zone)


class Voucher(Row):
    redeemed = models.BooleanField(default=False)


class TicketOrder(Row):
    event = models.ForeignKey(Event, models.PROTECT, related_name="orders")
    voucher = models.ForeignKey(Voucher, models.PROTECT, null=True)
    status = models.TextField(default="new")
    total = money()
    cancellation_fee = money(default=0)
    needs_approval = models.BooleanField(default=False)
    buys_gift_card = models.BooleanField(default=False)
    has_seat = models.BooleanField(default=False)
    term_starts_at = models.DateTimeField()
    run_key = models.TextField(default="")

    class Meta:
        permissions = [("approve_ticketorder", "Can approve an order")]

    @property
    def is_covered(self):
        confirmed = self.payments.filter(state="confirmed")
        return sum(payment.amount for payment in confirmed) >= self.total


class OrderPayment(Row):
    """A refund has a negative amount."""

    order = models.ForeignKey(TicketOrder, models.PROTECT, related_name="payments")
    amount = money()
    state = models.TextField(default="open")


class Invoice(Row):
    """A cancellation invoice has a negative amount."""

    order = models.ForeignKey(TicketOrder, models.PROTECT, related_name="invoices")
    amount = money()


class LedgerEntry(Row):
    order = models.ForeignKey(TicketOrder, models.PROTECT, related_name="ledger")
    amount = money()


class GiftCard(Row):
    order = models.ForeignKey(TicketOrder, models.PROTECT, related_name="gift_cards")
    balance = money()


class Mail(Row):
    order = models.ForeignKey(TicketOrder, models.PROTECT, related_name="mails")
    subject = models.TextField()


class OrderNote(Row):
    order = models.ForeignKey(TicketOrder, models.PROTECT, related_name="notes")
    text = models.TextField()
