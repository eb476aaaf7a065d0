"""The one Postgres that every trial of a run uses."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import psycopg
from psycopg import sql

from orchestrator import local

_COUNTERS = ("pg_stat_statements", "pg_walinspect")
# A table that is filled in the transaction that emptied it then needs no WAL.
_FOR_LOADING = {"wal_level": "minimal", "max_wal_senders": "0", "autovacuum": "off"}


class Server:
    def __init__(self, postgres: local.Postgres) -> None:
        self._postgres = postgres
        with psycopg.connect(postgres.url) as connection:
            self.version = str(connection.info.parameter_status("server_version")).split()[0]
            available = connection.execute("SELECT name FROM pg_available_extensions").fetchall()
        self._extensions = [name for name in _COUNTERS if (name,) in available]
        # Commits are counted in the WAL after a run, so a checkpoint must not remove it.
        settings = {"wal_keep_size": "1GB"}
        if "pg_stat_statements" in self._extensions:
            settings["shared_preload_libraries"] = "pg_stat_statements"
        self._restart_with(settings)

    def create(self, name: str) -> str:
        url = local.create_database(self._postgres.url, name)
        with psycopg.connect(url) as connection:
            for extension in self._extensions:
                connection.execute(sql.SQL("CREATE EXTENSION {}").format(sql.Identifier(extension)))
        return url

    @contextmanager
    def empty_database(self) -> Iterator[str]:
        yield self.create("benchmark")
        local.drop_database(self._postgres.url, "benchmark")

    @contextmanager
    def loading(self) -> Iterator[None]:
        self._restart_with(_FOR_LOADING)
        yield
        self._restart_with(dict.fromkeys(_FOR_LOADING))

    def _restart_with(self, settings: Mapping[str, str | None]) -> None:
        with psycopg.connect(self._postgres.url, autocommit=True) as connection:
            for name, value in settings.items():
                setting = sql.Identifier(name), sql.DEFAULT if value is None else value
                connection.execute(sql.SQL("ALTER SYSTEM SET {} = {}").format(*setting))
            connection.execute("CHECKPOINT")
        self._postgres.restart()
