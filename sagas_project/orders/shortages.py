"""Goods that were paid for and then not found: substituting them, or crediting them."""

import secrets
from collections import Counter
from collections.abc import Mapping

from django.db import transaction

from orchestrator import Rejected
from sagas_project.orders import adjustments
from sagas_project.orders.adjustments import Claim
from sagas_project.orders.models import Adjustment, Order, OrderLine, Shortage, Voucher

VOUCHER_PENCE = 500


def report(number: str, missing: Mapping[str, int], saga_key: str) -> None:
    order = Order.objects.get(number=number)
    Shortage.objects.create(order=order, missing=missing, saga_key=saga_key)


def goods_in_place(missing: Mapping[str, int], substitutes: Mapping[str, str]) -> dict[str, int]:
    """Unit for unit, by stock code."""
    goods: Counter[str] = Counter()
    for code, substitute in substitutes.items():
        goods[substitute] += missing[code]
    return dict(goods)


def has_substitutes(number: str) -> bool:
    return bool(Shortage.objects.get(order__number=number).substitutes)


def chosen_goods(number: str) -> dict[str, int]:
    shortage = Shortage.objects.get(order__number=number)
    if not shortage.substitutes:
        raise Rejected("no_substitute", "No substitute was named.")
    return goods_in_place(shortage.missing, shortage.substitutes)


def note(number: str, text: str) -> None:
    Shortage.objects.filter(order__number=number).update(note=text)


@transaction.atomic
def settle(number: str, *, substituted: bool) -> Claim | None:
    """Write the substitutes into the order, and credit whatever has none, with a voucher."""
    shortage = Shortage.objects.select_for_update().get(order__number=number)
    order = shortage.order
    shortage.status = Shortage.Status.SETTLED
    shortage.substitutes = shortage.substitutes if substituted else {}
    shortage.save(update_fields=["status", "substitutes"])

    lines = adjustments.numbered_lines(order)
    unfilled = {}
    for position, units in _short_lines(lines, shortage.missing).items():
        if substitute := shortage.substitutes.get(lines[position].code):
            _substitute(lines[position], units, substitute)
        else:
            unfilled[position] = units
    if not unfilled:
        return None
    request = adjustments.request(order, Adjustment.Kind.SHORTAGE, "shortage", unfilled)
    claim = adjustments.accept(request)
    adjustments.credit(request)
    Voucher.objects.create(order=order, code=secrets.token_hex(8).upper(), pence=VOUCHER_PENCE)
    return claim


def _short_lines(lines: Mapping[int, OrderLine], missing: Mapping[str, int]) -> dict[int, int]:
    """Where one code was sold at two prices, the dearer units count as the missing ones."""
    unplaced, short = Counter(missing), {}
    for position, line in sorted(lines.items(), key=lambda each: -each[1].unit_price):
        if units := min(unplaced[line.code], line.quantity):
            short[position] = units
            unplaced[line.code] -= units
    return short


def _substitute(line: OrderLine, units: int, code: str) -> None:
    line.quantity -= units
    line.save(update_fields=["quantity"])
    line.order.lines.create(
        code=code,
        quantity=units,
        unit_price=line.unit_price,
        is_fee=False,
        substitute_for=line.code,
    )
