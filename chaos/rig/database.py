"""The run's Postgres, as the run itself reaches it: never through a proxy or a pool."""

import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg

from orchestrator.local import Postgres, create_database
from sagas_project.routers import SERVICES

NAME = "shop"
NAMES = (NAME, *(f"{NAME}_{service}" for service in SERVICES))
# The first two keep the log small, and the last keeps crash recovery short.
TUNING = {"log_min_error_statement": "panic", "log_checkpoints": "off", "max_wal_size": "256MB"}


class Database:
    def __init__(self, server: Postgres) -> None:
        self.server = server
        self.lock = threading.Lock()
        self.url, *_ = [create_database(server.url, name) for name in NAMES]
        for name, value in TUNING.items():
            self.query(f"ALTER SYSTEM SET {name} = '{value}'")
        self.query("SELECT pg_reload_conf()")

    def query(self, sql: str, *values: Any, on: str = NAME) -> list[Any]:
        with psycopg.connect(self.url, dbname=on, autocommit=True, connect_timeout=30) as session:
            cursor = session.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else []

    def stream(self, sql: str) -> Iterator[Any]:
        with psycopg.connect(self.url) as session, session.cursor("stream") as cursor:
            cursor.itersize = 5_000
            yield from cursor.execute(sql)

    def admit(self, network: str) -> None:
        [(rules,)] = self.query("SHOW hba_file")
        with Path(rules).open("a") as file:
            file.write(f"host all all {network} scram-sha-256\n")
        self.query("SELECT pg_reload_conf()")

    def disconnect(self, member: str) -> int:
        """End one process's sessions, and return how many there were."""
        ended = self.query(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = %s",
            member,
        )
        return sum(done for (done,) in ended)
