"""Checks the books of every service, and the gateway's, against one another.

No snapshot spans the databases and the gateway, so audit a shop that has no order in flight.
"""

from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError

from orchestrator import TryAgain
from payment import api as payment
from sagas_project.orders.audit.adjustments import check_after_sales, check_credits, taken_goods
from sagas_project.orders.audit.goods import (
    check_labels,
    check_reservations,
    check_restocks,
    check_shipments,
    check_stock,
)
from sagas_project.orders.audit.money import check_charges, check_payments, check_repayments
from sagas_project.orders.audit.orders import check_events, check_orders, check_sagas, ordered_goods
from sagas_project.orders.audit.report import Report, Violation
from sagas_project.orders.models import Order

__all__ = ["AuditIncomplete", "Report", "Violation", "audit"]


class AuditIncomplete(Exception):
    """Some books could not be read, so nothing is known either way."""


def audit() -> Report:
    try:
        return _compare_books()
    except (TryAgain, payment.InDoubt) as error:
        raise AuditIncomplete(f"The gateway's ledger cannot be read. {error}") from error
    except (DatabaseError, ImproperlyConfigured) as error:
        raise AuditIncomplete(f"The books cannot be read: {error}") from error


def _compare_books() -> Report:
    orders = {order.number: order for order in Order.objects.order_by("number")}
    goods, taken = ordered_goods(), taken_goods()
    ledger = payment.gateway_ledger()
    statuses = [order.status for order in orders.values()]
    return Report(
        orders=len(orders),
        confirmed=statuses.count(Order.Status.CONFIRMED),
        rejected=statuses.count(Order.Status.REJECTED),
        cancelled=statuses.count(Order.Status.CANCELLED),
        captured_pence=sum(entry.captured_pence for entry in ledger),
        refunded_pence=sum(entry.refunded_pence for entry in ledger),
        sent_back_pence=sum(entry.returned_pence for entry in ledger),
        charged_back_pence=sum(entry.disputed_pence for entry in ledger),
        violations=[
            *check_orders(orders),
            *check_sagas(orders),
            *check_events(),
            *check_credits(orders),
            *check_after_sales(),
            *check_stock(),
            *check_reservations(orders, goods, taken),
            *check_restocks(orders, taken),
            *check_shipments(orders, goods, taken),
            *check_labels(taken),
            *check_payments(payment.payment_records(), ledger),
            *check_charges(orders, ledger),
            *check_repayments(orders, ledger),
        ],
    )
