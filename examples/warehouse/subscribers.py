from orchestrator import Subscriber, on, publish

from . import stock
from .messages import GoodsRestocked, GoodsReturned


class Returns(Subscriber):
    name = "warehouse.returns"
    db = "default"
    sources = ["shop"]

    @on
    def restock(self, event: GoodsReturned) -> None:
        stock.put_back(event.lines)
        publish(GoodsRestocked(sum(line.quantity for line in event.lines)))
