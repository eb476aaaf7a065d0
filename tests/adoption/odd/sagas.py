from datetime import timedelta

from orchestrator import Rejected, Saga, pivot, step, wait_for
from tests.adoption.odd.models import Member


class Enrol(Saga[str]):
    name = "enrol"

    @step(db="default", queue="members")
    def register(self) -> None:
        Member.objects.create(email=self.input)

    @register.undo
    def strike_off(self) -> None:
        Member.objects.using("default").filter(email=self.input).delete()

    @pivot(external=True)
    def welcome(self) -> str:
        if self.input.startswith("banned"):
            raise Rejected("banned")
        return f"Welcome, {self.input}"


class Probation(Saga[int]):
    name = "probation"

    review = wait_for("reviewed", str, timeout=timedelta(days=30))
