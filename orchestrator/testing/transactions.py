"""Working inside a test's transaction, which never commits, as if it were not there."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connections, transaction
from psycopg.pq import TransactionStatus

from orchestrator.conf import options
from orchestrator.store import db
from orchestrator.testing.savepoints import deferring_releases


def usable_aliases() -> list[str]:
    """Django's test cases block the databases that they do not list."""
    return [alias for alias in db.aliases() if "cursor" not in vars(connections[alias])]


def saga_databases() -> list[str]:
    usable = usable_aliases()
    return [home for home in options().databases if home in usable]


@contextmanager
def _unseen(alias: str) -> Iterator[None]:
    block: Any = transaction.atomic(using=alias)
    block._from_testcase = True  # neither Django nor the engine counts such a block as the caller's
    with block:
        yield


@contextmanager
def rolled_back() -> Iterator[None]:
    with ExitStack() as stack:
        for alias in usable_aliases():
            stack.enter_context(_unseen(alias))
            stack.callback(transaction.set_rollback, True, using=alias)
            stack.enter_context(deferring_releases(connections[alias]))
        yield


@contextmanager
def like_autocommit() -> Iterator[None]:
    """A query that fails in the block must not break the test's transaction."""
    wrapped = [connections[a] for a in usable_aliases() if connections[a].in_atomic_block]
    with ExitStack() as stack:
        for connection in wrapped:
            stack.enter_context(_unseen(connection.alias))
        yield
        for connection in wrapped:
            if connection.connection.info.transaction_status == TransactionStatus.INERROR:
                connection.needs_rollback = True


def run_commit_hooks() -> None:
    """Of the transactions that would have committed by now."""
    for connection in map(connections.__getitem__, usable_aliases()):
        while connection.run_on_commit:
            _, hook, _ = connection.run_on_commit.pop(0)
            hook()
