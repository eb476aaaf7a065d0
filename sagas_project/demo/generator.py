"""Made-up orders, the same for the same seed."""

from decimal import Decimal
from random import Random

from sagas_project.orders.cart import Cart, Line

FIRST_NUMBER = 100_001
COLOURS = ("red", "green", "blue", "ivory", "copper")
THINGS = ("teapot", "lantern", "doormat", "clock", "apron", "notebook", "cake tin", "coat hook")
COUNTRIES = ("United Kingdom", "United Kingdom", "United Kingdom", "France", "Germany", "Norway")
POSTAGE = Line("POST", 1, Decimal("4.95"), "Postage")


def generate_carts(count: int, seed: int) -> list[Cart]:
    """Of every twenty, one has no destination, one is too dear for the card and one is free."""
    random = Random(seed)
    names = [f"{colour} {thing}".capitalize() for thing in THINGS for colour in COLOURS]
    catalogue = [
        (str(code), Decimal(random.randint(35, 995)) / 100, name)
        for code, name in enumerate(names, start=20_001)
    ]

    def cart(index: int) -> Cart:
        lines = [
            Line(code, random.randint(1, 8), price, name)
            for code, price, name in random.sample(catalogue, random.randint(1, 12))
        ]
        country = random.choice(COUNTRIES)
        code, price, name = random.choice(catalogue)
        match index % 20:
            case 1:
                country = "Unspecified"
            case 7:
                lines.append(Line(code, 5_000, price, name))
            case 13:
                lines = [Line(code, 1, Decimal(0), f"{name} (sample)")]
            case _:
                lines.append(POSTAGE)
        customer = str(random.randint(12_000, 18_000))
        return Cart(str(FIRST_NUMBER + index), country, tuple(lines), customer)

    return [cart(index) for index in range(count)]
