"""Saving and loading tables, with their times counted from the moment of the recording."""

import gzip
import json
import re

from django.db import connections

from tests.formats import DUMP
from tests.formats.world import SERVICE, TABLE

ALIASES = ("default", SERVICE)

# These columns hold JSON with Unix times in it.
_UNIX_TIMES_IN = {"orchestrator_gate": "state", "orchestrator_inbox": "tries"}
_UNIX_TIME = re.compile(r"(?<=[:\[])\d{10}\.\d+")


def read_dump():
    return json.loads(gzip.decompress(DUMP.read_bytes()))


def tables(alias):
    names = connections[alias].introspection.table_names()
    return [name for name in names if name.startswith("orchestrator_") or name == TABLE]


def save(alias):
    found = {}
    with connections[alias].cursor() as cursor:
        for table in tables(alias):
            cursor.execute(f"SELECT json_agg(t) FROM {table} t")
            if rows := cursor.fetchone()[0]:
                found[table] = rows
    return found


def load(alias, recordings, *, now):
    """Each recording is a pair: its Unix time, and its rows by table."""
    with connections[alias].cursor() as cursor:
        for table in tables(alias):
            cursor.execute(
                "SELECT column_name, data_type, is_identity FROM information_schema.columns"
                " WHERE table_name = %s ORDER BY ordinal_position",
                [table],
            )
            columns = cursor.fetchall()
            values = ", ".join(
                f"{name} + make_interval(secs => %(shift)s)" if "timestamp" in kind else name
                for name, kind, _ in columns
            )
            for at, saved in recordings:
                if rows := [_shifted(table, row, now - at) for row in saved.get(table, ())]:
                    cursor.execute(
                        f"INSERT INTO {table} SELECT {values}"
                        f" FROM json_populate_recordset(NULL::{table}, %(rows)s::json)",
                        {"rows": json.dumps(rows), "shift": now - at},
                    )
            for name in (name for name, _, identity in columns if identity == "YES"):
                # Past the rows that were deleted too: a fence remembers a freed lock's token.
                sequence = f"pg_get_serial_sequence('{table}', '{name}')"
                cursor.execute(f"SELECT setval({sequence}, 1000000)")


def _shifted(table, row, seconds):
    if (column := _UNIX_TIMES_IN.get(table)) is None:
        return row
    return row | {column: _UNIX_TIME.sub(lambda at: str(float(at[0]) + seconds), row[column])}
