from dataclasses import fields

import pytest

from orchestrator import Rejected
from payment import api
from payment.values import Books


def paid_by_card(order="1", pence=1000):
    intent = api.create_intent(order, pence, key=f"{order}:create")
    api.record_intent(intent)
    charge = api.capture(api.authorize(intent, key=f"{order}:hold"), key=f"{order}:capture")
    api.record_capture(charge)
    return charge


def awaiting_transfer(order="1", pence=1000):
    intent = api.create_transfer_intent(order, pence, key=f"{order}:create", email="a@example.com")
    api.record_intent(intent)
    api.bank_details(intent)
    return intent


def settled_books(gateway):
    """The only payment's record, once it has been seen to equal the gateway's ledger."""
    gateway.wait_for_webhooks()
    [record], [entry] = api.payment_records(), api.gateway_ledger()
    names = [field.name for field in fields(Books) if field.name != "status"]
    assert {n: getattr(record, n) for n in names} == {n: getattr(entry, n) for n in names}
    return record


def rejected(code):
    return pytest.raises(Rejected, match=f"^{code}: ")
