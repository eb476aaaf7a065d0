"""Turns the rows of an order file into carts."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from sagas_project.orders.cart import Cart, Line
from sagas_project.orders.importer.numbers import decimal_mark, identifier, read_number
from sagas_project.orders.importer.table import BadFile, Row, Table, read_table

FAULTS_SHOWN = 10
NO_CUSTOMER = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "-"})


@dataclass(frozen=True)
class OrderFile:
    carts: list[Cart]
    skipped: int = 0
    """Invoices that are not orders: cancellations, write-offs and credits."""


@dataclass
class Invoice:
    first_line: int
    heading: Cart
    lines: list[Line] = field(default_factory=list)
    takes_back: bool = False


def read_orders(path: Path) -> OrderFile:
    """Read the whole file, or raise BadFile. Carts come in order of their numbers."""
    try:
        invoices = _invoices(read_table(path))
        carts = [_cart(invoice) for invoice in invoices if not invoice.takes_back]
    except BadFile as error:
        raise BadFile("\n".join(f"{path}: {fault}" for fault in error.args)) from None
    orders = sorted((cart for cart in carts if cart.total_pence >= 0), key=lambda c: c.number)
    return OrderFile(orders, skipped=len(invoices) - len(orders))


def _invoices(table: Table) -> list[Invoice]:
    prices = [row.cells["UnitPrice"] for row in table.rows]
    mark = decimal_mark(prices)
    if mark is None and table.separator == "," and not any("," in price for price in prices):
        mark = "."
    invoices: dict[str, Invoice] = {}
    faults = []
    for row in table.rows:
        try:
            _add(row, mark, invoices)
        except ValueError as error:
            faults.append(f"line {row.line}: {error}")
    if len(faults) > FAULTS_SHOWN:
        faults[FAULTS_SHOWN:] = [f"and {len(faults) - FAULTS_SHOWN:,} more bad rows"]
    if faults:
        raise BadFile(*faults)
    return list(invoices.values())


def _add(row: Row, mark: str | None, invoices: dict[str, Invoice]) -> None:
    cells = row.cells
    quantity = read_number("Quantity", cells["Quantity"], mark)
    if quantity != int(quantity):
        raise ValueError(f"Quantity {cells['Quantity']!r} is not a whole number")
    line = Line(
        code=identifier(cells["StockCode"]).upper(),
        # A row that takes goods back is never ordered, but it is checked like any other.
        quantity=max(int(quantity), 1),
        unit_price=read_number("UnitPrice", cells["UnitPrice"], mark),
        description=cells["Description"],
    )
    customer = identifier(cells["CustomerID"])
    heading = Cart(
        number=identifier(cells["InvoiceNo"]).upper(),
        country=cells["Country"],
        customer="" if customer.lower() in NO_CUSTOMER else customer,
        lines=(line,),
    )
    invoice = invoices.setdefault(heading.number, Invoice(row.line, heading))
    _check_agreement(invoice, "Country", heading.country, invoice.heading.country)
    if heading.customer and not invoice.heading.customer:
        invoice.heading = heading
    elif heading.customer:
        _check_agreement(invoice, "CustomerID", heading.customer, invoice.heading.customer)
    invoice.lines.append(line)
    invoice.takes_back |= quantity <= 0


def _check_agreement(invoice: Invoice, column: str, value: str, earlier: str) -> None:
    if value.casefold() != earlier.casefold():
        raise ValueError(
            f"{column} is {value!r}, but invoice {invoice.heading.number} "
            f"(from line {invoice.first_line}) has {earlier!r}"
        )


def _cart(invoice: Invoice) -> Cart:
    try:
        return replace(invoice.heading, lines=tuple(invoice.lines))
    except ValueError as error:
        raise BadFile(f"line {invoice.first_line}: {error}") from None
