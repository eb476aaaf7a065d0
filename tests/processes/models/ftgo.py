from django.db import models

from tests.processes.models.base import Row, money


class Consumer(Row):
    in_good_standing = models.BooleanField(default=True)


class MealOrder(Row):
    consumer = models.ForeignKey(Consumer, models.PROTECT)
    state = models.TextField(default="APPROVAL_PENDING")
    price = money()
    quantity = models.IntegerField()

    @property
    def total(self):
        return self.price * self.quantity


class Ticket(Row):
    database = "inventory"

    order_id = models.BigIntegerField(unique=True)
    state = models.TextField(default="CREATE_PENDING")
    quantity = models.IntegerField()


class Card(Row):
    database = "payment"

    consumer_id = models.BigIntegerField(unique=True)
    limit = money()


class Authorization(Row):
    database = "payment"

    card = models.ForeignKey(Card, models.PROTECT)
    order_id = models.BigIntegerField(unique=True)
    amount = money()
