"""What the sweeps share."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import TypeVar

from django.db import Error

from orchestrator.authoring import usage
from orchestrator.observability import advice
from orchestrator.store import db, outbox

T = TypeVar("T")
logger = logging.getLogger("orchestrator")

# The most that one pass takes on of each kind of work.
LIMIT = 2000


def in_batches(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def in_service_database(work: Callable[[str], Counter[str]], alias: str) -> Counter[str]:
    if outbox.exists(using=alias):
        return work(alias)
    _report_if_needed(alias)
    return Counter()


@cache  # once is enough, and workers come by every second
def _report_if_needed(alias: str) -> None:
    if alias in usage.databases():
        logger.error("%s", advice.unmigrated(alias))


def each_service_database(work: Callable[[str], Counter[str]]) -> Counter[str]:
    """Run `work` on every database with the engine's tables. One that is down stops no other."""
    found: Counter[str] = Counter()
    for alias in db.aliases():
        try:
            found += in_service_database(work, alias)
        except Error as error:
            db.drop_broken_connections()
            logger.warning("A sweep passed over the database %r: %s", alias, error)
            found["unreachable_databases"] += 1
    return found
