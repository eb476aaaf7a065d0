import csv
import io

import pytest

from sagas_project.orders.cart import MAX_LINES
from sagas_project.orders.importer import BadFile, read_orders
from sagas_project.orders.importer.table import MAX_BYTES
from tests.shop.helpers import HEADER, order_file, row

SAMPLE = f"""{HEADER}
600001,85123A,CREAM LANTERN,6,2011-03-04 08:26:00,2.55,17850.0,United Kingdom
600001,71053,"MIRROR, 7"" ROUND",1440,2011-03-04 08:26:00,0.39,17850.0,United Kingdom
600001,PADS,PADS TO MATCH,1,2011-03-04 08:26:00,0.001,17850.0,United Kingdom
600002,22633,CAFÉ SIGN,2,2011-03-04 09:01:00,1.85,,France
600002,POST,POSTAGE,1,2011-03-04 09:01:00,1218.0,,France
C600003,22633,CAFÉ SIGN,-1,2011-03-04 09:41:00,1.85,13026.0,EIRE
600004,DCGS0003,,3,2011-03-04 10:00:00,0.0,,Unspecified
A600005,B,Adjust bad debt,1,2011-03-04 14:51:00,-11062.06,,United Kingdom
A600006,B,Adjust bad debt,1,2011-03-04 14:52:00,11062.06,,United Kingdom
600007,22633,,5,2011-03-04 15:00:00,1.85,,France
600007,85123A,damaged,0,2011-03-04 15:00:00,0.0,,France
"""
ROWS = list(csv.reader(io.StringIO(SAMPLE)))


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def decimal_commas(rows):
    return [[cell.replace(".", ",") for cell in cells] for cells in rows]


SPELLINGS = {
    "as published": SAMPLE,
    "byte-order mark and CRLF": "\ufeff" + saved(),
    "carriage returns": saved(lineterminator="\r"),
    "tabs": saved(delimiter="\t"),
    "everything quoted": saved(quoting=csv.QUOTE_ALL),
    "semicolons and decimal commas": saved(decimal_commas(ROWS), delimiter=";"),
    "quoted decimal commas": saved(decimal_commas(ROWS)),
    "points between thousands": saved(decimal_commas(ROWS), delimiter=";").replace("1440", "1.440"),
    "commas between thousands": SAMPLE.replace("1440", '"1,440"').replace("1218.0", '"£1,218.00"'),
    "exponents": SAMPLE.replace("0.001", "1.00E-03"),
    "accounting": SAMPLE.replace("-11062.06", "(11062.06)"),
    "lower case": SAMPLE.lower(),
    "second edition": SAMPLE.replace("InvoiceNo", "Invoice").replace("UnitPrice", "Price"),
    "spaced header": SAMPLE.replace("CustomerID", " Customer ID "),
    "other dates": SAMPLE.replace("2011-03-04", "4/3/11"),
    "whole customer numbers": SAMPLE.replace("17850.0", "17850"),
    "decimal invoice numbers": SAMPLE.replace("600001", "600001.0"),
    "title and empty rows": "sep=,\nSales, March\n\n" + SAMPLE.replace("\n", "\n,,,,,,,\n\n"),
    "rows reversed": saved([ROWS[0], *ROWS[:0:-1]]),
    "columns reversed": saved([cells[::-1] for cells in ROWS]),
    "extra columns": saved([["", *cells, "note"] for cells in ROWS]),
}


def read(directory, text):
    path = directory / "saved.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_orders(path)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_file_gives_the_same_orders(tmp_path, spelling):
    file = read(tmp_path, SPELLINGS[spelling])

    assert [(c.number, c.customer, c.total_pence, c.goods) for c in file.carts] == [
        ("600001", "17850", 57690, {"71053": 1440, "85123A": 6}),
        ("600002", "", 122170, {"22633": 2}),
        ("600004", "", 0, {"DCGS0003": 3}),
        ("A600006", "", 1106206, {}),
    ]
    assert file.skipped == 3
    original = read(tmp_path, SAMPLE)
    assert [c.fingerprint for c in file.carts] == [c.fingerprint for c in original.carts]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (row(quantity="two"), "Quantity 'two' is not a number"),
        (row(quantity="1.5"), "Quantity '1.5' is not a whole number"),
        (row(quantity="1000001"), "quantity 1000001 is not from 1 to 1,000,000"),
        (row(price=""), "UnitPrice is empty"),
        (row(price="NaN"), "UnitPrice 'NaN' is not a number"),
        (row(price="$2.50"), "is not a number"),
        (row(price="0.00001"), "more than 4 decimal places"),
        (row(price='"2,5"'), "does not use the decimal point"),
        (row("C2", quantity="-1", price="x"), "UnitPrice 'x' is not a number"),
        (row(code=""), "stock code is empty"),
        (row(code="A" * 33), "longer than 32"),
        (row(invoice=""), "order number ''"),
        (row(invoice="5.7E+05"), "order number '5.7E+05'"),
        (row(country=""), "country is empty"),
        (row(country="Spain"), "invoice 1 (from line 2) has 'France'"),
        (row(customer="8"), "CustomerID is '8'"),
        (row(text="\x1b[2J\0"), r"'\x1b[2J\x00' holds a control character"),
        (row(text="RED, LARGE"), "9 cells under 8 columns"),
        (row(text='"RED'), "quotation mark"),
        (row(text='"RED') + "\n" + row(text='7"'), "quotation mark is not closed"),
        ("1,A,,2", "UnitPrice is empty"),
        (HEADER, "Quantity 'Quantity' is not a number"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, bad, message):
    path = order_file(tmp_path, row(customer="7", text='"two\nlines"'), "", bad, row())

    with pytest.raises(BadFile) as error:
        read_orders(path)

    assert str(error.value).startswith(f"{path}: line 5: ")
    assert message in str(error.value)


def test_the_first_ten_bad_rows_are_listed(tmp_path):
    with pytest.raises(BadFile, match=r"line 11: Quantity .*\n.*and 3 more bad rows$"):
        read_orders(order_file(tmp_path, *[row(quantity="x")] * 13))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "is empty"),
        ("a,b\n1,2\n", "has no header"),
        (SAMPLE.replace("Quantity", "Amount"), "line 1: the header has no column Quantity"),
        (SAMPLE.replace("InvoiceDate", "Price"), "two columns for UnitPrice"),
        (SAMPLE.encode("cp1252"), "line 5: not UTF-8"),
        (SAMPLE.encode("utf-16"), "line 1: not UTF-8"),
        (f"{HEADER}\n{row(price='1.250')}".replace(",", ";"), "could be 1.250 or 1250"),
    ],
    ids=["empty", "no header", "missing", "doubled", "cp1252", "utf-16", "ambiguous"],
)
def test_a_bad_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(BadFile, match=message):
        read(tmp_path, content)


def test_the_published_layout_settles_a_price_with_three_decimals(tmp_path):
    assert read_orders(order_file(tmp_path, row(price="1.250"))).carts[0].total_pence == 250


def test_a_missing_file_is_reported(tmp_path):
    with pytest.raises(BadFile, match="cannot be read: No such file"):
        read_orders(tmp_path / "absent.csv")


def test_size_limits(tmp_path):
    assert len(read_orders(order_file(tmp_path, *[row()] * MAX_LINES)).carts[0].lines) == MAX_LINES
    with pytest.raises(BadFile, match="line 2: order 1 has 5,001 lines"):
        read_orders(order_file(tmp_path, *[row()] * (MAX_LINES + 1)))
    with pytest.raises(BadFile, match="larger than 16 MiB"):
        read(tmp_path, b" " * (MAX_BYTES + 1))
