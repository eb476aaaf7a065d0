"""Makes every log line written during an attempt say which one, with its secrets masked."""

import logging
from collections.abc import Mapping
from typing import Any

from orchestrator import scope
from orchestrator.observability.wording import printable

_FORMATTER = logging.Formatter()


class _Record(logging.LogRecord):
    """`msg` stays as it was, so that error trackers still group by it."""

    saga_context: dict[str, object]

    def getMessage(self) -> str:
        message, tail = super().getMessage(), _tail(self.saga_context)
        # A queue handler puts the whole formatted line back into `msg`.
        return message if tail in message else message + tail


def install() -> None:
    inner = logging.getLogRecordFactory()
    if inner.__module__ == __name__:
        return

    def make(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = inner(*args, **kwargs)
        if (work := scope.current.get()) is not None and work.owner:
            _annotate(record, work)
        return record

    logging.setLogRecordFactory(make)


def _annotate(record: logging.LogRecord, work: scope.Scope) -> None:
    record.saga_context = context = {
        work.kind: work.owner,
        **({"saga_id": work.saga_id} if work.saga_id else {}),
        "key": work.business_key,
        "step": work.method,
        "attempt": work.number,
    }
    if work.secrets:
        _mask(record, work)
    if type(record) is logging.LogRecord:
        record.__class__ = _Record
    else:
        tail = _tail(context)
        record.msg = f"{record.msg}{tail.replace('%', '%%') if record.args else tail}"


def _mask(record: logging.LogRecord, work: scope.Scope) -> None:
    try:
        message = record.getMessage()
    except Exception:
        message = f"{record.msg} {record.args!r}"
    if (safe := work.masked(message)) != message:
        record.msg, record.args = safe, ()
    if record.exc_info and record.exc_info[0]:
        trace = _FORMATTER.formatException(record.exc_info)
        if (safe := work.masked(trace)) != trace:
            record.exc_text, record.exc_info = safe, None


def _tail(context: Mapping[str, object]) -> str:
    return printable(f" [{' '.join(f'{name}={value}' for name, value in context.items())}]")
