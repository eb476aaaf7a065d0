"""One trial's servers, and the effects that are due on them."""

import os
import time
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import django
import psycopg
from django.core.management import call_command

from benchmarks.check import STALL_SECONDS, TrialFailed, check_effects, three_steps
from benchmarks.workload import ledger
from orchestrator import local

EFFECTS = "workload_effect"


class Site:
    def __init__(self, directory: Path, redis: local.Redis) -> None:
        self.directory = directory
        self.redis = redis
        self.expected: dict[int, Sequence[str]] = {}
        self.probe = psycopg.connect(
            os.environ["DATABASE_URL"], autocommit=True, options="-c pg_stat_statements.track=none"
        )
        # A database that is kept between trials has earlier effects.
        self._next: int = self.value(f"SELECT coalesce(max(saga) / 10 + 1, 0) * 10 FROM {EFFECTS}")
        self._first_id = self._seen_id = self._last_id()
        self._seen_calls = self._due = 0

    def rows(self, sql: str, *params: object) -> list[Any]:
        """The harness's own queries, which are left out of every count."""
        return self.probe.execute(sql, params or None).fetchall()

    def value(self, sql: str, *params: object) -> Any:
        return self.rows(sql, *params)[0][0]

    def take(self, count: int, effects: Callable[[int], Sequence[str]] = three_steps) -> range:
        """Numbers for new sagas, whose effects are due from now on."""
        sagas = range(self._next, self._next + count)
        self._next = sagas.stop
        for saga in sagas:
            self.expected[saga] = effects(saga)
            self._due += len(self.expected[saga])
        return sagas

    def wait(self, unfinished: str | None, *, each_poll: Callable[[], None] = lambda: None) -> None:
        """Return once all the effects that are due are there, and `unfinished` finds no row."""

        def progress() -> float:
            each_poll()
            calls = ledger.count() - self._seen_calls
            # The last id costs nothing to read, but it runs ahead after a rollback.
            if (done := calls + self._last_id() - self._seen_id) >= self._due:
                newer = f"SELECT count(*) FROM {EFFECTS} WHERE id > %s"
                done = calls + self.value(newer, self._seen_id)
            if done >= self._due and unfinished and self.value(f"SELECT EXISTS ({unfinished})"):
                done = self._due - 1
            return float(done / self._due)

        poll(progress)
        self._seen_id, self._seen_calls, self._due = self._last_id(), ledger.count(), 0

    def effects(self) -> list[tuple[int, str, float]]:
        newer = f"SELECT saga, name, at FROM {EFFECTS} WHERE id > %s ORDER BY id"
        return self.rows(newer, self._first_id) + ledger.read()

    def abandon(self, *, besides: Container[int]) -> None:
        """Of the sagas that were cut short, expect only the beginning of their effects."""
        # A killed worker's last commit may still be on its way.
        self.probe.execute(f"DO $$ BEGIN LOCK {EFFECTS}; END $$")
        made = Counter(saga for saga, _, _ in self.effects())
        for saga, effects in self.expected.items():
            if saga not in besides:
                self.expected[saga] = effects[: made[saga]]

    def check(self) -> None:
        check_effects(((saga, name) for saga, name, _ in self.effects()), self.expected)

    def _last_id(self) -> int:
        return int(self.value(f"SELECT coalesce(max(id), 0) FROM {EFFECTS}"))


@contextmanager
def prepared(directory: Path) -> Iterator[Site]:
    """Start a Redis that the trial may freeze or kill, set Django up, and create the tables."""
    with local.Redis(directory) as redis:
        os.environ.update(REDIS_URL=redis.url, BENCH_LEDGER=str(directory / "ledger"))
        django.setup()
        call_command("migrate", run_syncdb=True, verbosity=0)
        yield Site(directory, redis)


def poll(progress: Callable[[], float]) -> None:
    """Wait for a share of 1, asking rarely while the end is far and often when it is near."""
    best, began = 0.0, time.monotonic()
    progress_at = began
    while (share := progress()) < 1:
        now = time.monotonic()
        if share > best:
            best, progress_at = share, now
        elif now - progress_at > STALL_SECONDS:
            raise TrialFailed(f"{share:.1%} of the work was done, then none for a minute.")
        seconds_left = (now - began) * (1 - share) / max(share, 0.001)
        time.sleep(min(max(seconds_left / 8, 0.005), 0.1))
