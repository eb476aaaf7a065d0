"""Customers, and the balances that their bank transfers arrive in."""

from payment.gateway import params
from payment.gateway.books import Books
from payment.gateway.objects import BalanceChange, Customer, Intent, Movement, MovementKind, Table
from payment.gateway.replies import ApiError, Json

SORT_CODE = "108800"

_CHANGES: dict[MovementKind, tuple[str, int]] = {
    "transfer": ("funded", 1),
    "collect": ("applied_to_payment", -1),
    "send_back": ("return_initiated", -1),
    "send_back_failed": ("return_canceled", 1),
}


class Bank:
    def __init__(self, books: Books) -> None:
        self._books = books
        self.customers: Table[Customer] = Table("customer")

    def create_customer(self, given: params.CreateCustomer) -> Json:
        customer = Customer(created=self._books.now(), email=given.email, metadata=given.metadata)
        self.customers.add(customer)
        return customer.render()

    def instructions(self, id: str) -> Json:
        customer = self.customers.get(id)
        customer.account_number = f"{self.customers.place(id) + 1:08}"
        account = {"sort_code": SORT_CODE, "account_number": customer.account_number}
        return {
            "object": "funding_instructions",
            "currency": "gbp",
            "funding_type": "bank_transfer",
            "bank_transfer": {
                "country": "GB",
                "type": "gb_bank_transfer",
                "financial_addresses": [{"type": "sort_code", "sort_code": account}],
            },
        }

    def receive(self, order: str, pence: int) -> str:
        for customer in reversed(self.customers.items):
            if customer.order == order and customer.account_number:
                sender = {"bank_transfer": {"type": "gb_bank_transfer", "reference": order}}
                change = self.change(customer, "transfer", pence, funded=sender)
                for intent in customer.intents:
                    if intent.status == "requires_action":
                        self.collect(intent)
                return change.id
        raise ApiError(400, f"No bank details have been issued for the order {order!r}.")

    def collect(self, intent: Intent) -> None:
        customer = self.customers.get(str(intent.customer))
        if customer.available < intent.amount:
            intent.status = "requires_action"
        else:
            intent.status, intent.amount_received = "succeeded", intent.amount
            self.change(customer, "collect", intent.amount)

    def change(
        self, customer: Customer, kind: MovementKind, pence: int, funded: Json | None = None
    ) -> BalanceChange:
        type, sign = _CHANGES[kind]
        customer.available += sign * pence
        change = BalanceChange(
            created=self._books.now(),
            customer=customer.id,
            type=type,
            net_amount=sign * pence,
            ending_balance=customer.available,
            funded=funded,
        )
        customer.changes.add(change)
        self._books.ledger.append(Movement(kind, "", customer.order, pence))
        self._books.announce("customer_cash_balance_transaction.created", change.render())
        return change
