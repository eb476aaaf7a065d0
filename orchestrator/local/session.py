"""Postgres and Redis for the length of a `with` block."""

import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.local.postgres import Postgres
from orchestrator.local.redis import Redis


@dataclass(frozen=True, kw_only=True)
class Services:
    """`postgres` and `redis` are None for a server that the environment supplied."""

    database_url: str = field(repr=False)
    redis_url: str = field(repr=False)
    postgres: Postgres | None
    redis: Redis | None


@contextmanager
def services(directory: Path, *, environ: Mapping[str, str] = os.environ) -> Iterator[Services]:
    """Use the servers that DATABASE_URL and REDIS_URL name, and start private ones otherwise.

    Inside the block SIGTERM acts as Ctrl-C does, unless the program has its own handler.
    """
    with ExitStack() as stack:
        stack.enter_context(_sigterm_interrupts())
        postgres = redis = None
        if not (database_url := environ.get("DATABASE_URL")):
            postgres = stack.enter_context(Postgres(directory))
            database_url = postgres.url
        if not (redis_url := environ.get("REDIS_URL")):
            redis = stack.enter_context(Redis(directory))
            redis_url = redis.url
        yield Services(
            database_url=database_url, redis_url=redis_url, postgres=postgres, redis=redis
        )


@contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
