"""Only the shop's worker loads this. Every other test would meet it as part of its project."""

from dataclasses import dataclass

from orchestrator import Subscriber, event, on
from tests.lab.models import Effect


@event("warehouse.goods.restocked")
@dataclass
class Restocked:
    quantity: int


@event("warehouse.parcel.dispatched")
@dataclass
class Dispatched:
    pass


class News(Subscriber):
    name = "shop.news"
    db = "default"
    sources = ["warehouse"]

    @on
    def restocked(self, event: Restocked) -> None:
        self._note(f"{event.quantity} restocked, caused by {self.context.causation_id}")

    @on
    def dispatched(self, event: Dispatched) -> None:
        self._note(f"dispatched in {self.context.correlation_id}")

    def _note(self, text):
        Effect.objects.create(key=self.context.key, name=text)
