"""The statements that run for every saga, as PL/pgSQL functions.

Planning one takes longer than running it. Postgres keeps a function's plans for as long as its
connection lasts, and unlike a prepared statement, a function works behind any pooler.
"""

from hashlib import blake2b
from typing import Any, NoReturn

from django.core.exceptions import ImproperlyConfigured
from django.db import ProgrammingError, connections
from psycopg.errors import UndefinedFunction

from orchestrator.conf import in_database, options
from orchestrator.formats import FORMAT
from orchestrator.store import db, direct

# A plan made while the tables are small must still suit them when they are large.
_BY_INDEX = """
    SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
    SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off
"""

_known: list["Routine"] = []


class Routine:
    """Its name includes a hash of its text, so two releases of one format can run side by side."""

    def __init__(
        self, name: str, parameters: str, *, returns: str, body: str, variables: str = ""
    ) -> None:
        self._text = (
            f"({parameters}) RETURNS {returns} LANGUAGE plpgsql {_BY_INDEX} "
            f"AS $body$ #variable_conflict use_column\nDECLARE {variables} BEGIN {body}; END $body$"
        )
        digest = blake2b(self._text.encode(), digest_size=4).hexdigest()
        self.name = f"orchestrator_{name}_{FORMAT}_{digest}"
        _known.append(self)

    def install(self) -> None:
        if db.value("SELECT to_regproc(%(name)s) IS NULL", {"name": self.name}):
            db.run(f"CREATE FUNCTION {self.name}{self._text}")


def fetch(sql: str, params: dict[str, Any]) -> list[Any]:
    """Run a query that calls a routine."""
    try:
        return db.fetch(sql, params)
    except ProgrammingError as error:
        _raise_explained(error)


def call_at_once(sql: str, *values: bytes | None) -> str:
    """For a routine that returns text and waits for no lock. Its parameters are written $1, $2."""
    try:
        return direct.text(connections[options().database], sql, values)
    except ProgrammingError as error:
        _raise_explained(error)


def _raise_explained(error: ProgrammingError) -> NoReturn:
    if not isinstance(error.__cause__, UndefinedFunction):
        raise error
    raise ImproperlyConfigured(
        f"The database {options().database!r} is not set up for this release of the saga "
        f"engine. Run: manage.py migrate --database {options().database}"
    ) from error


def install(*, using: str, **signal_arguments: object) -> None:
    """For `post_migrate`."""
    if using in options().databases and db.is_postgres(using):
        with in_database(using):
            for routine in _known:
                routine.install()
