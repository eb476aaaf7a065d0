from dataclasses import dataclass

from sagas_project.orders.cart import pounds


@dataclass(frozen=True)
class Violation:
    kind: str
    subject: str
    detail: str

    def __str__(self) -> str:
        text = f"{self.kind}: {self.subject}: {self.detail}"
        # The gateway's metadata is not ours, and may hold a terminal's control codes.
        return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


@dataclass(frozen=True)
class Report:
    orders: int
    confirmed: int
    rejected: int
    cancelled: int
    captured_pence: int
    refunded_pence: int
    sent_back_pence: int
    charged_back_pence: int
    violations: list[Violation]

    def __str__(self) -> str:
        counts = [f"{self.confirmed} confirmed", f"{self.rejected} rejected"]
        counts += [f"{self.cancelled} cancelled"] if self.cancelled else []
        outgoings = {
            "Refunded": self.refunded_pence,
            "Transfers sent back": self.sent_back_pence,
            "Charged back": self.charged_back_pence,
        }
        summary = (
            f"{self.orders} orders: {', '.join(counts)}. "
            f"The gateway has captured {pounds(self.captured_pence)}."
        ) + "".join(f" {name}: {pounds(pence)}." for name, pence in outgoings.items() if pence)
        verdict = (
            f"Violations: {len(self.violations)}."
            if self.violations
            else "Stock, orders, shipments, payments and the gateway's ledger agree."
        )
        return "\n".join([*map(str, self.violations), summary, verdict])
