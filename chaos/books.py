"""Reads the books of a settled shop, and puts them through every check."""

from collections import Counter
from typing import Any

from chaos import census, checks, leases
from chaos.findings import Finding
from chaos.journal import Journal
from chaos.load import Load
from chaos.rig import files
from chaos.rig.shop import Shop
from inventory.models import Reservation
from orchestrator.local import ServiceError
from sagas_project.orders.audit import AuditIncomplete, audit
from sagas_project.orders.models import Adjustment, Order
from shipping.models import ReturnLabel, Shipment

ONE_AN_ORDER: dict[str, tuple[Any, str]] = {
    "reserved_twice": (Reservation, "order_number"),
    "shipped_twice": (Shipment, "order_number"),
    "labelled_twice": (ReturnLabel, "shipment__order_number"),
}


def examine(shop: Shop, seed: int) -> tuple[list[Finding], dict[str, Any]]:
    """What is wrong, and figures that show what the run exercised."""
    shop.gateway.heal()
    gateway, journal = shop.gateway.state(), Journal(shop.directory / files.JOURNAL)
    rows = Order.objects.values_list("number", "status", "rejection_code")
    orders = {number: (status, code) for number, status, code in rows}
    findings = [
        *census.leftovers(shop.database),
        *checks.check_accepted(journal, Load(seed), orders),
        *checks.check_requests(journal, Adjustment.objects.values_list("order__number", "kind")),
        *checks.check_movements(gateway.ledger),
        *leases.check_leases(shop.database.stream(leases.HISTORIES)),
    ]
    for kind, (model, field) in ONE_AN_ORDER.items():
        findings += checks.check_once(kind, model.objects.values_list(field, flat=True))
    try:
        audited = audit().violations
    except AuditIncomplete as error:
        raise ServiceError(str(error)) from error
    # The census has listed those sagas already, with the steps that they are at.
    findings += [
        Finding(v.kind, v.subject, v.detail) for v in audited if v.kind != "saga_unfinished"
    ]
    return findings, {
        "accepted_orders": journal.accepted,
        "orders": Counter(" ".join(outcome).strip() for outcome in orders.values()),
        "gateway_movements": Counter(movement.kind for movement in gateway.ledger),
        "gateway_requests_struck": gateway.faults,
    }
