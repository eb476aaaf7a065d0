"""Finds the table in a CSV file, however a spreadsheet laid it out."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MAX_BYTES = 16 * 1024 * 1024
HEADER_WITHIN = 50
SEPARATORS = ",;\t|"

REQUIRED = ("InvoiceNo", "StockCode", "Quantity", "UnitPrice", "Country")
OPTIONAL = ("Description", "CustomerID")
COLUMNS = {name.lower(): name for name in REQUIRED + OPTIONAL} | {
    # The second edition of the data set renamed these two.
    "invoice": "InvoiceNo",
    "price": "UnitPrice",
}


class BadFile(Exception):
    """The file cannot be imported. The message says where and why."""


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    separator: str
    rows: list[Row]


def read_table(path: Path) -> Table:
    lines = io.StringIO(_text(path), newline=None).readlines()
    start, separator, header = _find_header(lines)
    return Table(separator, list(_rows(lines, start + 1, separator, header)))


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadFile(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise BadFile(f"is larger than {MAX_BYTES // 2**20} MiB: split it between invoices")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadFile(f"line {line}: not UTF-8 text: save the file as 'CSV UTF-8'") from None


def _columns(cells: list[str]) -> list[str | None]:
    return [COLUMNS.get(re.sub(r"[\W_]", "", cell).lower()) for cell in cells]


def _find_header(lines: list[str]) -> tuple[int, str, list[str | None]]:
    """The first line, with its separator, that names the most required columns."""
    if not any(line.strip() for line in lines):
        raise BadFile("is empty")
    candidates = [
        (index, separator, _columns(next(csv.reader([cut], delimiter=separator), [])))
        for index, cut in enumerate(
            line[: csv.field_size_limit()] for line in lines[:HEADER_WITHIN]
        )
        for separator in SEPARATORS
    ]
    index, separator, header = max(candidates, key=lambda found: len({*found[2]} & {*REQUIRED}))
    missing = [name for name in REQUIRED if name not in header]
    if len(missing) == len(REQUIRED):
        raise BadFile(
            f"has no header in its first {HEADER_WITHIN} lines: expected UTF-8 text with the "
            f"columns {', '.join(REQUIRED)}, separated by commas, semicolons, tabs or bars"
        )
    if missing:
        raise BadFile(f"line {index + 1}: the header has no column {', '.join(missing)}")
    for name in REQUIRED + OPTIONAL:
        if header.count(name) > 1:
            raise BadFile(f"line {index + 1}: the header has two columns for {name}")
    return index, separator, header


def _rows(lines: list[str], start: int, separator: str, header: list[str | None]) -> Iterator[Row]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = start + reader.line_num + 1
        try:
            raw = next(reader, None)
        except csv.Error as error:
            raise BadFile(f"line {line}: a quotation mark is out of place ({error})") from None
        if raw is None:
            return
        # Two stray quotation marks make valid CSV in which one cell swallows the rows between.
        if any("\n" in cell and cell.count(separator) >= len(REQUIRED) - 1 for cell in raw):
            raise BadFile(f"line {line}: a quotation mark is not closed before the next row")
        cells = [" ".join(cell.split()) for cell in raw]
        if any(cells[len(header) :]):
            raise BadFile(
                f"line {line}: {len(cells)} cells under {len(header)} columns: "
                f"put quotation marks around a value that holds {separator!r}"
            )
        if any(cells):
            named = {name: cell for name, cell in zip(header, cells, strict=False) if name}
            yield Row(line, dict.fromkeys(REQUIRED + OPTIONAL, "") | named)
