"""Creating and dropping databases on a Postgres server."""

from urllib.parse import quote, urlsplit

import psycopg
from psycopg import sql

from orchestrator.local.errors import ServiceError

# Postgres cuts a longer name short without an error, so two names could mean one database.
MAX_NAME_BYTES = 63


def create_database(server_url: str, name: str) -> str:
    """Create an empty database and return its URL. One that exists already is an error."""
    _execute(server_url, sql.SQL("CREATE DATABASE {}"), name, doing="create")
    server = urlsplit(server_url)
    query = f"?{server.query}" if server.query else ""
    return f"{server.scheme}://{server.netloc}/{quote(name, safe='')}{query}"


def drop_database(server_url: str, name: str) -> None:
    """Drop the database if it exists, and disconnect its clients."""
    _execute(server_url, sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)"), name, doing="drop")


def _execute(server_url: str, statement: sql.SQL, name: str, *, doing: str) -> None:
    if not 0 < len(name.encode()) <= MAX_NAME_BYTES or "\0" in name:
        raise ServiceError(
            f"{name!r} cannot name a database: use 1 to {MAX_NAME_BYTES} bytes, none of them NUL."
        )
    if not server_url.startswith(("postgres://", "postgresql://")):
        raise ServiceError("A database URL must start with postgresql:// or postgres://.")
    try:
        with psycopg.connect(server_url, autocommit=True, connect_timeout=10) as connection:
            connection.execute(statement.format(sql.Identifier(name)))
    except psycopg.Error as error:
        raise ServiceError(f"Could not {doing} the database {name!r}: {error}") from error
