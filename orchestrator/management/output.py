"""Tables for people, JSON Lines for programs, and progress."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice
from typing import Any, TypeVar

import msgspec
from django.core.management.base import OutputWrapper
from django.utils import timezone

from orchestrator.observability.wording import printable

T = TypeVar("T")
Record = Mapping[str, Any]

# A table streams, so its first rows set the columns' widths.
_ROWS_MEASURED = 200
_WIDEST_COLUMN = 48
_PROGRESS_SECONDS = 0.5


class ReaderGone(Exception):
    """The other end of the pipe has been closed."""


class Output:
    """With `must_finish`, a closed pipe ends the printing but not the work."""

    def __init__(
        self, stdout: OutputWrapper, stderr: OutputWrapper, *, as_json: bool, must_finish: bool
    ) -> None:
        self.as_json = as_json
        self._stdout, self._stderr = stdout, stderr
        self._must_finish = must_finish
        self._progress_shown = False

    def say(self, text: str = "") -> None:
        """A line for people, which JSON leaves out."""
        if not self.as_json:
            self._write(printable(text))

    def warn(self, text: str) -> None:
        self._clear_progress()
        self._stderr.write(printable(text))

    def result(self, record: object, text: str) -> None:
        if self.as_json:
            self.record(record)
        else:
            self.say(text)

    def record(self, record: object) -> None:
        if self.as_json:
            self._write(json.dumps(msgspec.to_builtins(record, enc_hook=str, str_keys=True)))

    def table(self, records: Iterable[Record], columns: Sequence[str]) -> int:
        """JSON gets every field, and a table only the `columns`. Returns the number of rows."""
        count = 0
        if self.as_json:
            for record in records:
                self.record(record)
                count += 1
            return count
        rows = ([cell(record[column]) for column in columns] for record in records)
        first = [[column.replace("_", " ").upper() for column in columns]]
        try:
            first += islice(rows, _ROWS_MEASURED)
        finally:
            # Also after an error, since these rows may tell of changes that have been made.
            widths = [min(max(map(len, each)), _WIDEST_COLUMN) for each in zip(*first, strict=True)]
            for row in chain(first, rows) if len(first) > 1 else ():
                self._write("  ".join(map(str.ljust, row, widths)).rstrip())
                count += 1
        return max(count - 1, 0)

    def fields(self, pairs: Mapping[str, object]) -> None:
        """A line for each value that is set."""
        shown = {name: cell(value) for name, value in pairs.items() if value not in (None, "")}
        width = max(map(len, shown), default=0)
        for name, value in shown.items():
            self.say(f"{name.replace('_', ' '):{width}}  {value}")

    def block(self, title: str, lines: Iterable[str]) -> None:
        self.say()
        self.say(f"{title[:1].upper()}{title[1:]}:")
        for line in lines:
            self.say(f"  {line}")

    def progress(self, work: Iterable[T], verb: str, total: Callable[[], int]) -> Iterator[T]:
        """Count on stderr, if that is a terminal and the work lasts."""
        if not self._stderr.isatty():
            yield from work
            return
        show_at, whole = time.monotonic() + _PROGRESS_SECONDS, 0
        for done, each in enumerate(work, start=1):
            if time.monotonic() >= show_at:
                whole = max(whole or total(), done)
                self._stderr.write(f"\r{verb} {done:,} of {whole:,}", str, ending="")
                self._stderr.flush()
                self._progress_shown, show_at = True, time.monotonic() + _PROGRESS_SECONDS
            yield each
        self._clear_progress()

    def flush(self) -> None:
        self._clear_progress()
        with self._pipe():
            self._stdout.flush()

    def _write(self, line: str) -> None:
        if self._progress_shown and self._stdout.isatty():
            self._clear_progress()
        with self._pipe():
            self._stdout.write(line)

    def _clear_progress(self) -> None:
        if self._progress_shown:
            self._stderr.write("\r\x1b[K", str, ending="")
            self._stderr.flush()
            self._progress_shown = False

    @contextmanager
    def _pipe(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            # Python flushes once more as it exits, and would complain then.
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stdout.fileno())
            if not self._must_finish:
                raise ReaderGone from None


def cell(value: object) -> str:
    match value:
        case None | "":
            return "-"
        case bool():
            return "yes" if value else "no"
        case datetime():
            local = timezone.localtime(value) if timezone.is_aware(value) else value
            return f"{local:%Y-%m-%d %H:%M:%S %Z}".rstrip()
        case float():
            return f"{value:,.1f}"
        case list() | tuple():
            return ", ".join(map(cell, value)) or "-"
    return printable(str(value))
