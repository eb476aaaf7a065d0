"""A clean slate after each transactional test."""

import os
import signal

import psycopg
from django.db import OperationalError, connections
from psycopg.errors import DeadlockDetected
from redis import Redis

# Filled by `migrate`. Django's flush empties them too, and then spends its time refilling them.
KEPT_TABLES = {"django_migrations", "django_content_type", "auth_permission"}
DEADLOCK_ATTEMPTS = 5
SWEEPS = "orchestrator_sweep"


def clean(services, *, under_workers=False):
    """Bring back a server that the test left down or frozen, and empty the queues and tables.

    Workers that live on keep the record of their slow sweeps, or they would tidy and prune every
    database again for each test.
    """
    for server in (services.postgres, services.redis):
        server.process.signal(signal.SIGCONT)
        server.start()
    _empty_queues(services.redis_url)
    for connection in connections.all():
        _reset_session(connection)
        _empty_tables(connection, under_workers)


def forget_sweeps():
    # Outside a test, Django's connections are closed to us.
    with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        connection.execute(f"DELETE FROM {SWEEPS}")


def _reset_session(connection):
    if connection.connection is None:
        return
    if connection.get_autocommit() and connection.is_usable():
        with connection.cursor() as cursor:
            cursor.execute("DISCARD ALL")
    else:
        connection.close()


def _empty_queues(url):
    with Redis.from_url(url, socket_timeout=30) as redis:
        # A worker that outlives the test declares its bindings only once.
        if keys := [key for key in redis.keys() if b"_kombu.binding" not in key]:  # noqa: SIM118
            redis.delete(*keys)


def _empty_tables(connection, under_workers):
    tables = sorted(set(connection.introspection.table_names()) - KEPT_TABLES)
    conditions = {SWEEPS: "WHERE name NOT IN ('tidy', 'prune')"} if under_workers else {}
    # TRUNCATE replaces every table's and index's file, where DELETE on a few rows costs nothing.
    # The replica role turns off foreign keys and triggers, so the order does not matter.
    statements = [
        "SET LOCAL session_replication_role = replica",
        *(
            f"DELETE FROM {connection.ops.quote_name(table)} {conditions.get(table, '')}"
            for table in tables
        ),
    ]
    for attempt in range(1, DEADLOCK_ATTEMPTS + 1):
        try:
            with connection.cursor() as cursor:
                cursor.execute("; ".join(statements))
            return
        except OperationalError as error:
            # A worker that outlives the test may be in the middle of a transaction.
            if not isinstance(error.__cause__, DeadlockDetected) or attempt == DEADLOCK_ATTEMPTS:
                raise
