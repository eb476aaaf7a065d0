"""A subscriber that the warehouse gains while the shop is running."""

from dataclasses import dataclass

from warehouse.models import Parcel

from orchestrator import Subscriber, event, on


@event("shop.goods.returned")
@dataclass
class Returned:
    reason: str


class Inspection(Subscriber):
    name = "warehouse.inspection"
    db = "default"
    queue = "inspection"
    sources = ["shop"]

    @on
    def inspect(self, event: Returned) -> None:
        Parcel.objects.create(order=self.context.key, status=event.reason)
