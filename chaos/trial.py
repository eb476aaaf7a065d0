"""One run, from the first order to the verdict."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from chaos import census
from chaos.faults.storm import Storm
from chaos.findings import Finding
from chaos.options import Options
from chaos.result import Result
from chaos.rig import files
from chaos.rig.shop import Shop
from chaos.rig.supervisor import Supervisor

TICK = 0.1
PROGRESS_EVERY = 10.0
# However steadily things go on ending, settling takes no more than so many times the patience.
PATIENCES = 5


class Trial:
    def __init__(self, shop: Shop, options: Options) -> None:
        self._shop = shop
        self._options = options
        self._supervisor = Supervisor(shop)
        self._storm = Storm(shop, options)
        self._statuses: Counter[str] = Counter()
        self._began = time.monotonic()
        self._count_at = self._report_at = 0.0

    def run(self) -> Result:
        from chaos import books  # Its models need Django to be set up.

        with self._probing():
            self._await_workers(since=time.time())
            self._began = time.monotonic()
            with self._storm:
                self._load()
                (self._shop.directory / files.CLOSING).touch()
            loaded, healed_at = self._elapsed, time.time()
            self._settle()
            self._await_workers(since=healed_at)
        settled = self._elapsed
        _say("Checking the books.")
        findings, figures = books.examine(self._shop, self._options.seed)
        findings = [*self._supervisor.findings.values(), *self._unserved(), *findings]
        if findings:
            histories = self._shop.directory / "histories.txt"
            census.save_histories(self._shop.database, findings, histories)
        sagas = census.sagas_by("name", self._shop.database)
        details = {
            "seed": self._options.seed,
            "load_seconds": round(loaded, 1),
            "settle_seconds": round(settled - loaded, 1),
            "longest_silence_seconds": round(self._supervisor.longest_silence, 1),
            "beat_exits": self._supervisor.beat_exits,
            **figures,
        }
        return Result(sagas, self._storm.struck, findings, self._lacking(sagas.total()), details)

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    @contextmanager
    def _probing(self) -> Iterator[None]:
        stop, queues = threading.Event(), [worker.probe_queue for worker in self._shop.workers]
        threading.Thread(target=self._shop.broker.probe, args=(queues, stop), daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _await_workers(self, *, since: float) -> None:
        while not self._supervisor.all_heard_since(since):
            self._tick()

    def _load(self) -> None:
        options = self._options
        # A process that is lost stays lost, and the run has failed by then.
        while self._elapsed < options.limit and not self._supervisor.findings:
            if self._elapsed >= options.seconds and not self._lacking(self._statuses.total()):
                return
            self._storm.advance(self._elapsed)
            self._tick()
            self._report("load")

    def _lacking(self, sagas: int) -> list[str]:
        minimums = {
            "sagas": (sagas, max(self._options.sagas, 1)),
            "faults": (self._storm.struck.total(), self._options.faults),
        }
        return [f"{n} {name} of {least}" for name, (n, least) in minimums.items() if n < least]

    def _settle(self) -> None:
        shop, patience = self._shop, self._options.patience
        last_chance = self._elapsed + PATIENCES * patience
        give_up_at, before, empty = 0.0, None, False
        while any(worker.name not in self._supervisor.findings for worker in shop.workers):
            left = {*self._unserved(), *census.leftovers(shop.database)}
            # Twice in a row, since work can pass from one database to another between the reads.
            if not left and empty:
                return
            subjects, empty = {(each.kind, each.subject) for each in left}, not left
            if before is None or before - subjects:
                give_up_at = min(self._elapsed + patience, last_chance)
            if self._elapsed > give_up_at:
                return
            before = subjects
            for _ in range(1 if empty else 15):
                self._tick()
            self._report("settling")

    def _unserved(self) -> list[Finding]:
        if (self._shop.directory / files.SERVED).exists():
            return []
        return [Finding("request_unfinished", "starter", "it still has requests to make")]

    def _tick(self) -> None:
        time.sleep(TICK)
        self._supervisor.look()

    def _report(self, phase: str) -> None:
        if self._elapsed >= self._count_at:
            # Less often as the table grows.
            self._count_at = self._elapsed + min(1 + self._elapsed / 50, PROGRESS_EVERY)
            with suppress(psycopg.OperationalError):
                self._statuses = census.sagas_by("status", self._shop.database)
        if self._elapsed < self._report_at:
            return
        self._report_at = self._elapsed + PROGRESS_EVERY
        statuses = self._statuses
        ended, stopped = (sum(statuses[s] for s in of) for of in (census.ENDED, census.STOPPED))
        _say(
            f"{self._elapsed:5.0f} s, {phase}: {statuses.total():,} sagas, "
            f"{statuses.total() - ended - stopped:,} in flight, {stopped} stopped for a person, "
            f"{self._storm.struck.total()} faults"
        )


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
