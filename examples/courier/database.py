import os

import psycopg
from psycopg.rows import TupleRow

Connection = psycopg.Connection[TupleRow]

SCHEMA = """
CREATE TABLE IF NOT EXISTS booking (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reference text NOT NULL,
    country text NOT NULL,
    status text NOT NULL DEFAULT 'booked'
);
CREATE TABLE IF NOT EXISTS record (
    key text PRIMARY KEY,
    saga text NOT NULL GENERATED ALWAYS AS (split_part(key, ':', 1)) STORED,
    sender text NOT NULL,
    answer text NOT NULL,
    data jsonb,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX IF NOT EXISTS record_saga ON record (saga);
"""


def connect() -> Connection:
    """As a context manager, it commits at the end of the block, or rolls back on an error."""
    return psycopg.connect(os.environ["COURIER_DATABASE_URL"], connect_timeout=5)
