"""From a method and a path to an operation on the account."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from payment.gateway import params
from payment.gateway.account import Account
from payment.gateway.faults import Operation
from payment.gateway.replies import ApiError, Json


@dataclass(frozen=True)
class Route:
    operation: Operation
    shape: type[params.Params]
    run: Callable[[Account, str, Any], Json]


_ROUTES = {
    "POST payment_intents": Route("create", params.Create, lambda a, _, p: a.create(p)),
    "GET payment_intents": Route("list", params.Page, lambda a, _, p: a.intents.page(p)),
    "GET payment_intents/ID": Route(
        "retrieve", params.OnIntent, lambda a, id, p: a.intents.get(id).render(p)
    ),
    "POST payment_intents/ID/confirm": Route("confirm", params.Confirm, Account.confirm),
    "POST payment_intents/ID/capture": Route("capture", params.Capture, Account.capture),
    "POST payment_intents/ID/cancel": Route("cancel", params.Cancel, Account.cancel),
    "POST refunds": Route("refund", params.CreateRefund, lambda a, _, p: a.refunds.create(p)),
    "GET refunds": Route("list_refunds", params.RefundPage, lambda a, _, p: a.refunds.page(p)),
    "GET refunds/ID": Route(
        "retrieve_refund", params.Params, lambda a, id, _: a.refunds.all.get(id).render()
    ),
    "GET disputes": Route("list_disputes", params.Page, lambda a, _, p: a.disputes.all.page(p)),
    "POST customers": Route(
        "create_customer", params.CreateCustomer, lambda a, _, p: a.bank.create_customer(p)
    ),
    "GET customers": Route("list_customers", params.Page, lambda a, _, p: a.bank.customers.page(p)),
    "POST customers/ID/funding_instructions": Route(
        "bank_details", params.Instructions, lambda a, id, _: a.bank.instructions(id)
    ),
    "GET customers/ID/cash_balance_transactions": Route(
        "list_transfers", params.Page, lambda a, id, p: a.bank.customers.get(id).changes.page(p)
    ),
}
_PATH = re.compile(r"/v1/(\w+)(?:/([^/]+)(/\w+)?)?")


def resolve(method: str, path: str) -> tuple[Route, str]:
    """The route, and the id in the path if it has one."""
    if match := _PATH.fullmatch(path):
        collection, id, action = match.groups("")
        if route := _ROUTES.get(f"{method} {collection}{'/ID' if id else ''}{action}"):
            return route, id
    raise ApiError(404, f"Unrecognized request URL ({method}: {path}).")
