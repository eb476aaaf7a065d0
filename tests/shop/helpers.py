from decimal import Decimal

from sagas_project.orders.cart import Cart, Line

HEADER = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country"


def cart(number="1", *lines, country="France"):
    """Lines are (code, quantity, price). By default: two of A and postage, for 1000p."""
    lines = lines or [("A", 2, "2.50"), ("POST", 1, "5")]
    return Cart(number, country, tuple(Line(c, n, Decimal(price)) for c, n, price in lines))


def row(invoice="1", code="A", quantity="2", price="2.5", customer="", country="France", text=""):
    return f"{invoice},{code},{text},{quantity},2011-03-04 08:26:00,{price},{customer},{country}"


def order_file(directory, *rows, name="orders.csv"):
    path = directory / name
    path.write_text("\n".join([HEADER, *rows]) + "\n", encoding="utf-8")
    return path
