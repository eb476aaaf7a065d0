from django.db import models

from tests.processes.models.base import Row, money


class Customer(Row):
    database = "payment"

    credit_limit = money()


class CreditReservation(Row):
    database = "payment"

    customer = models.ForeignKey(Customer, models.PROTECT, related_name="reservations")
    order_id = models.BigIntegerField(unique=True)
    amount = money()


class CreditOrder(Row):
    customer_id = models.BigIntegerField()
    total = money()
    state = models.TextField(default="PENDING")
    rejection_reason = models.TextField(default="")
