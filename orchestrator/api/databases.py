"""Which database's transaction a start or notice belongs to."""

from django.db import connections

from orchestrator.conf import options
from orchestrator.errors import WrongTransaction
from orchestrator.store import db


def chosen_database(using: str | None, *, call: str) -> str:
    home = options().database
    if using is not None:
        if using not in connections:
            raise WrongTransaction(f"{call}(using={using!r}): DATABASES has no such alias.")
        return using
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
