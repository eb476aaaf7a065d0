"""Cheap savepoints. In a trial every transaction is one, which is a quarter of all statements."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from psycopg import errors, pq


class _Savepoints:
    """A RELEASE changes nothing that a query can see, so it goes with the next SAVEPOINT."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._release = ""

    def create(self, name: str) -> None:
        self._send(f'{self._release}SAVEPOINT "{name}"')

    def release(self, name: str) -> None:
        # Releasing a savepoint releases those inside it too.
        self._release = f'RELEASE SAVEPOINT "{name}";'
        if self._connection.connection.info.transaction_status == pq.TransactionStatus.INERROR:
            self._send(self._release)  # Django learns of a swallowed error from its failure

    def roll_back(self, name: str) -> None:
        self._send(f'ROLLBACK TO SAVEPOINT "{name}"')

    def _send(self, statements: str) -> None:
        self._release = ""
        with self._connection.wrap_database_errors:
            result = self._connection.connection.pgconn.exec_(statements.encode())
            if result.status != pq.ExecStatus.COMMAND_OK:
                raise errors.error_from_result(result)


@contextmanager
def deferring_releases(connection: Any) -> Iterator[None]:
    """Only inside a block that is going to be rolled back."""
    own = _Savepoints(connection)
    with patch.multiple(
        connection,
        _savepoint=own.create,
        _savepoint_commit=own.release,
        _savepoint_rollback=own.roll_back,
    ):
        yield
