"""Paying by bank transfer. Each order has its own customer at the gateway, and so its own account.

Money that arrives stays in that customer's balance until `collect` takes it or `send_back`
returns it. The intent is confirmed only by `collect`, so the gateway never applies any by itself.
"""

from datetime import timedelta

import stripe

from orchestrator import Rejected
from payment import intents
from payment.client import Gateway, InDoubt
from payment.intents import keyed
from payment.values import BankDetails, Charge, Intent


def create_transfer_intent(
    order: str, pence: int, *, key: str, email: str = "", within: timedelta | None = None
) -> Intent:
    """An external step with no undo, followed by `record_intent`.

    Stripe writes to `email` for the bank details that a refund needs, and refuses one without it.
    """
    intents.require_pence(pence)
    keyed(key)  # With its suffix, an empty key would pass.
    gateway, customer_key = Gateway(within), f"{key}:customer"
    owner: stripe.params.CustomerCreateParams = {
        "cash_balance": {"settings": {"reconciliation_mode": "automatic"}},
        "metadata": {"order": order, "key": customer_key},
    }
    if email:
        owner["email"] = email
    customer = intents.create_once(
        gateway,
        customer_key,
        lambda client: client.v1.customers.create(owner, keyed(customer_key)),
        lambda client: client.v1.customers.list({"limit": 100}),
    )
    params: stripe.params.PaymentIntentCreateParams = {
        "amount": pence,
        "currency": "gbp",
        "customer": customer.id,
        "allowed_payment_method_types": ["customer_balance"],
        "metadata": {"order": order, "key": key},
    }
    intent_id = intents.create(gateway, params, key)
    return Intent(id=intent_id, order=order, pence=pence, account_id=customer.id)


def bank_details(intent: Intent, *, within: timedelta | None = None) -> BankDetails:
    """An external step with no undo. It follows `record_intent`, so every transfer has a row."""
    params: stripe.params.CustomerCreateFundingInstructionsParams = {
        "bank_transfer": {"type": "gb_bank_transfer"},
        "currency": "gbp",
        "funding_type": "bank_transfer",
    }
    # A customer always gets the same account, so a key could only make a 500 permanent.
    instructions = Gateway(within).write(
        lambda client: client.v1.customers.funding_instructions.create(intent.account_id, params)
    )
    for address in instructions.bank_transfer.financial_addresses:
        if account := getattr(address, "sort_code", None):
            return BankDetails(
                reference=intent.order,
                sort_code=account.sort_code,
                account_number=account.account_number,
                pence=intent.pence,
            )
    raise InDoubt(f"The gateway gave no UK account for {intent.account_id}.")


def collect(intent: Intent, *, key: str, within: timedelta | None = None) -> Charge:
    """The pivot: takes the intent's amount from what has arrived, and leaves any excess.

    Raises `Rejected("insufficient_funds")` if too little is there, and cancels the intent.
    """
    gateway = Gateway(within)
    params: stripe.params.PaymentIntentConfirmParams = {
        "payment_method_data": {"type": "customer_balance"},
        "payment_method_options": {
            "customer_balance": {
                "funding_type": "bank_transfer",
                "bank_transfer": {"type": "gb_bank_transfer"},
            }
        },
    }
    state = intents.change(
        gateway,
        intent.id,
        lambda client: client.v1.payment_intents.confirm(intent.id, params, keyed(key)),
    )
    if charge := intents.charge_of(state):
        return charge
    if state.status == "requires_action":
        # Left open, it would take the next transfer, which the saga means to send back.
        if charge := intents.settle(gateway, intent.id, key):
            return charge
        raise Rejected("insufficient_funds", f"Less than {intent.pence}p has arrived.")
    if state.status == "canceled":
        raise Rejected("payment_cancelled", f"{state.id} was cancelled.")
    raise intents.unsettled("collection", state, gateway)


def settle_collection(
    intent: Intent, *, key: str, within: timedelta | None = None
) -> Charge | None:
    """The check of `collect`: the charge if it happened, or else None, once it never can."""
    return intents.settle(Gateway(within), intent.id, key)
