"""Running SQL on Django's connections."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar

import msgspec
from django.db import Error, InterfaceError, InternalError, OperationalError, connections
from django.db import transaction as django_transaction
from psycopg import IsolationLevel, errors, pq

from orchestrator.conf import options

T = TypeVar("T")
logger = logging.getLogger("orchestrator")

# What a restart, failover, timeout or deadlock looks like. Trying again can help with these.
OUTAGES = (OperationalError, InterfaceError, InternalError)
# No user code runs in the engine's own transactions, so one that idles this long is frozen.
_ENGINE_IDLE_MS = 5000
_LONGEST_TIMEOUT_MS = 2**31 - 1

_ENCODER = msgspec.json.Encoder()


def as_json(value: object) -> str:
    """Many rows as one parameter: far cheaper than having the driver adapt each value."""
    return _ENCODER.encode(value).decode()


def array(values: Any) -> str:
    """An array literal of UUIDs or integers."""
    return "{" + ",".join(map(str, values)) + "}"


def run(sql: str, params: Mapping[str, Any] | None = None, *, using: str | None = None) -> int:
    with connections[using or options().database].cursor() as cursor:
        cursor.execute(sql, params)
        return int(cursor.rowcount)


def fetch(
    sql: str, params: Mapping[str, Any] | None = None, *, using: str | None = None
) -> list[Any]:
    with connections[using or options().database].cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())


@contextmanager
def transaction(using: str | None = None) -> Iterator[None]:
    """One of the engine's own transactions."""
    begin = (
        "BEGIN ISOLATION LEVEL READ COMMITTED; "
        f"SET LOCAL idle_in_transaction_session_timeout = {_ENGINE_IDLE_MS}"
    )
    with _atomic(using or options().database, lambda level: begin):
        yield


def step_transaction(using: str, *, timeout: float) -> AbstractContextManager[None]:
    """A transaction that Postgres itself ends if its worker freezes, which frees its row locks."""
    limit = min(max(int(timeout * 1000), 1), _LONGEST_TIMEOUT_MS)

    def begin(level: IsolationLevel | None) -> str:
        isolation = f" ISOLATION LEVEL {level.name.replace('_', ' ')}" if level else ""
        return (
            f"BEGIN{isolation}; SET LOCAL statement_timeout = {limit}; "
            f"SET LOCAL idle_in_transaction_session_timeout = {limit}"
        )

    return _atomic(using, begin)


@contextmanager
def _atomic(using: str, begin: Callable[[IsolationLevel | None], str]) -> Iterator[None]:
    connection = connections[using]
    with django_transaction.atomic(using=using):
        # The driver would spend a round trip on BEGIN alone. It sends none once one is open.
        if connection.connection.pgconn.transaction_status == pq.TransactionStatus.IDLE:
            _send(connection, begin(connection.connection.isolation_level).encode())
        yield


def run_last(sql: bytes, *values: str, using: str) -> None:
    """The last statement of an `atomic` block. If that is the outermost, COMMIT goes with it."""
    connection = connections[using]
    connection.validate_no_broken_transaction()
    driver = connection.connection
    quote = pq.Escaping(driver.pgconn).escape_literal
    statement = sql % tuple(quote(value.encode(driver.info.encoding)) for value in values)
    outermost = not connection.savepoint_ids and connection.commit_on_exit
    _send(connection, statement + b"; COMMIT" if outermost else statement)


def _send(connection: Any, statements: bytes) -> None:
    """Round trips and cursors are most of a short step's cost, so these few bypass the cursor."""
    with connection.wrap_database_errors:
        driver = connection.connection
        result = driver.pgconn.exec_(statements)
        if result.status != pq.ExecStatus.COMMAND_OK:
            if driver.closed:
                raise errors.OperationalError(result.get_error_message())
            raise errors.error_from_result(result)


def in_transaction(using: str) -> bool:
    """Whether the caller has a transaction open. TestCase's own does not count."""
    connection = connections[using]
    if connection.in_atomic_block:
        return any(not getattr(block, "_from_testcase", 0) for block in connection.atomic_blocks)
    return connection.connection is not None and not connection.autocommit


def after_commit(action: Callable[[], object], *, using: str, label: object = None) -> None:
    """Run `action`, which only speeds things up, once the caller's transaction has committed."""

    def hook() -> None:
        action()

    hook.label = label  # type: ignore[attr-defined]
    # Django has no hook for a transaction that is managed by hand. The sweep covers those.
    if connections[using].in_atomic_block or not in_transaction(using):
        django_transaction.on_commit(hook, using=using, robust=True)


def awaits_commit(label: object) -> bool:
    """Whether one of this thread's open transactions has an `after_commit` with this label."""
    return any(
        getattr(hook, "label", None) == label
        for connection in connections.all(initialized_only=True)
        for _, hook, _ in connection.run_on_commit
    )


def drop_broken_connections() -> None:
    for connection in connections.all(initialized_only=True):
        idle = connection.connection is not None and not connection.in_atomic_block
        if idle and not connection.is_usable():
            with suppress(Error):
                connection.close()


def patiently(work: Callable[[], T], *, seconds: float) -> T:
    """Run `work`, which must be safe to repeat, through an outage of up to `seconds`."""
    give_up_at, pause = time.monotonic() + seconds, 0.0
    while True:
        try:
            return work()
        except OUTAGES as error:
            drop_broken_connections()
            if pause and time.monotonic() + pause > give_up_at:
                raise
            if pause:
                logger.warning("The saga database is out of reach; trying again: %s", error)
            time.sleep(pause)
            pause = min(max(pause * 2, 0.05), 1.0)
