from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from orchestrator import Saga, Secret, child, sleep, wait_for
from tests.lab.sagas import Local
from tests.lab.script import Script


@dataclass
class Bill:
    number: int
    total: Decimal
    note: str = ""
    iban: Secret[str] = ""


class Billing(Saga[Bill]):
    """It waits from its start, and so needs no worker."""

    name = "commands.billing"
    deadline = timedelta(days=7)

    paid = wait_for("paid", Decimal, timeout=timedelta(days=2))
    end = sleep(timedelta(days=1))


class Reminding(Saga[Bill]):
    name = "commands.reminding"

    paid = wait_for("paid")


class Family(Saga[Script]):
    name = "commands.family"

    @child(Local)
    def first(self) -> Script:
        return self.input
