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
    captured_pence: int
    violations: list[Violation]

    def __str__(self) -> str:
        summary = (
            f"{self.orders} orders: {self.confirmed} confirmed, {self.rejected} rejected. "
            f"The gateway has captured {pounds(self.captured_pence)}."
        )
        verdict = (
            f"Violations: {len(self.violations)}."
            if self.violations
            else "Stock, orders, shipments, payments and the gateway's ledger agree."
        )
        return "\n".join([*map(str, self.violations), summary, verdict])
