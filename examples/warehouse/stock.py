"""Rows are locked in the order of their codes, so two orders cannot deadlock."""

from operator import attrgetter

from django.db.models import F

from orchestrator import Rejected

from .messages import Line
from .models import Item


def take(lines: list[Line]) -> None:
    for line in sorted(lines, key=attrgetter("code")):
        enough = Item.objects.filter(code=line.code, available__gte=line.quantity)
        if not enough.update(available=F("available") - line.quantity):
            raise Rejected("out_of_stock", f"fewer than {line.quantity} of {line.code} are left")


def put_back(lines: list[Line]) -> None:
    for line in sorted(lines, key=attrgetter("code")):
        Item.objects.get_or_create(code=line.code)
        Item.objects.filter(code=line.code).update(available=F("available") + line.quantity)
