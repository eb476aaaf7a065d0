"""The orders of a run. Each follows from the seed and its index, so it can be sent again."""

from decimal import Decimal
from enum import StrEnum
from random import Random

from payment.gateway.cards import LIMIT_PENCE
from sagas_project.demo.generator import COUNTRIES, FIRST_NUMBER, POSTAGE
from sagas_project.orders.cart import Cart, Line


class Story(StrEnum):
    KEPT = "kept"
    DECLINED = "declined"
    OUT_OF_STOCK = "out of stock"
    UNSHIPPABLE = "unshippable"
    CANCELLED_AT_ONCE = "cancelled at once"
    CANCELLED_WHEN_PAID = "cancelled when paid"
    RETURNED = "returned"


# Of every 25 orders, one has each of the other stories.
DECK = [Story.KEPT] * 19 + [story for story in Story if story is not Story.KEPT]
# It shares no factor with the deck's size, so each story is choreographed in its turn.
CHOREOGRAPHED_EVERY = 21
REFUSALS = {
    Story.DECLINED: "card_declined",
    Story.OUT_OF_STOCK: "out_of_stock",
    Story.UNSHIPPABLE: "no_destination",
}
# With only a few products, one frozen worker's row locks would hold up every order.
PRODUCTS = [str(code) for code in range(20_001, 21_001)]
UNITS_IN_STOCK = 1_000_000
SOLD_OUT = "19999"


def number_of(index: int) -> str:
    return str(FIRST_NUMBER + index)


def is_choreographed(index: int) -> bool:
    return index % CHOREOGRAPHED_EVERY == CHOREOGRAPHED_EVERY - 1


class Load:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._deck = Random(seed).sample(DECK, len(DECK))

    def story(self, index: int) -> Story:
        return self._deck[index % len(self._deck)]

    def cart(self, index: int) -> Cart:
        random, story = Random(f"{self._seed}:{index}"), self.story(index)
        lines = [
            Line(code, random.randint(1, 4), Decimal(random.randint(35, 995)) / 100)
            for code in random.sample(PRODUCTS, random.randint(1, 2))
        ]
        if story is Story.DECLINED:
            lines[0] = Line(lines[0].code, 1, Decimal(LIMIT_PENCE) / 100)
        elif story is Story.OUT_OF_STOCK:
            lines.append(Line(SOLD_OUT, 1, Decimal(5)))
        country = "Unspecified" if story is Story.UNSHIPPABLE else random.choice(COUNTRIES)
        return Cart(number_of(index), country, (*lines, POSTAGE))
