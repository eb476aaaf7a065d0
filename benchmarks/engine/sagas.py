from dataclasses import dataclass

from benchmarks.workload import steps
from orchestrator import Rejected, Saga, pivot, step


@dataclass(frozen=True)
class Order:
    number: int


def define(saga_name: str, queues: tuple[str, str, str]) -> type[Saga[Order]]:
    class PlaceOrder(Saga[Order]):
        name = saga_name
        version = 1

        @step(db="default", queue=queues[0])
        def reserve(self) -> None:
            steps.reserve(self.input.number)

        @reserve.undo
        def release(self, result: None) -> None:
            steps.release(self.input.number)

        @step(db="default", queue=queues[1])
        def charge(self) -> None:
            steps.charge(self.input.number)

        @charge.undo
        def refund(self, result: None) -> None:
            steps.refund(self.input.number)

        @pivot(db="default", queue=queues[2])
        def ship(self) -> None:
            try:
                steps.ship(self.input.number)
            except steps.Refused:
                raise Rejected("refused") from None

    return PlaceOrder


OnOneQueue = define("on_one_queue", ("celery", "celery", "celery"))
OnThreeQueues = define("on_three_queues", ("inventory", "payment", "shipping"))
