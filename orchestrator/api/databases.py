"""Which database's transaction a start, notice or event belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ImproperlyConfigured
from django.db import ProgrammingError, connections
from psycopg.errors import UndefinedTable

from orchestrator.conf import options
from orchestrator.errors import WrongTransaction
from orchestrator.observability import advice
from orchestrator.store import db


def open_database(using: str | None, *, call: str, preferred: str | None) -> str | None:
    """`using`, or else the database on which a transaction is open, if there is one."""
    if using is not None:
        return _known(using, call)
    initialized = connections.all(initialized_only=True)
    open_on = [found.alias for found in initialized if db.in_transaction(found.alias)]
    if preferred in open_on:
        return preferred
    if len(open_on) > 1:
        raise WrongTransaction(
            f"{call}() was called in transactions on {' and '.join(map(repr, open_on))}, and can "
            "be part of only one. Pass using= to name the one with the writes that it belongs to."
        )
    return _known(open_on[0], call) if open_on else None


def _known(using: str, call: str) -> str:
    if using not in connections:
        raise WrongTransaction(f"{call}(using={using!r}): DATABASES has no such alias.")
    if not db.is_postgres(using):
        raise WrongTransaction(f"{call}() cannot be part of {using!r}, which is not Postgres.")
    return using


def chosen_database(using: str | None, *, call: str) -> str:
    home = options().database
    if not db.is_postgres(home):
        raise ImproperlyConfigured(
            f"{call}() needs Postgres, which the database {home!r} is not. Set its ENGINE to "
            "'django.db.backends.postgresql', or name another in SAGAS['DATABASE']."
        )
    if using is not None:
        return _known(using, call)
    for connection in connections.all(initialized_only=True):
        if connection.alias != home and db.in_transaction(connection.alias):
            if db.in_transaction(home):
                raise WrongTransaction(
                    f"{call}() was called in transactions on both {home!r} and "
                    f"{connection.alias!r}, and can be part of only one. Pass using={home!r}, or "
                    f"using={connection.alias!r} if it belongs with the writes there."
                )
            raise WrongTransaction(
                f"{call}() was called in a transaction on {connection.alias!r}, but sagas are "
                f"stored in {home!r}, so it would survive a rollback. Pass "
                f"using={connection.alias!r} to make it part of that transaction, or "
                f"using={home!r} if it should not be."
            )
    return home


@contextmanager
def engine_tables_in(alias: str) -> Iterator[None]:
    try:
        yield
    except ProgrammingError as error:
        if not isinstance(error.__cause__, UndefinedTable):
            raise
        raise ImproperlyConfigured(advice.unmigrated(alias)) from error
