"""Watches the processes between faults. It never restarts a worker."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from chaos.findings import Finding
from chaos.rig.members import Member, Worker
from chaos.rig.shop import Shop
from orchestrator.local import Process, ServiceError

# Celery waits up to 32 s between its attempts to reconnect.
DEAF_AFTER = 90.0


class Busy(Exception):
    """Another fault has the target."""


@contextmanager
def holding(lock: threading.Lock, *, wait: float = 0) -> Iterator[None]:
    if not lock.acquire(timeout=wait):
        raise Busy
    try:
        yield
    finally:
        lock.release()


class Supervisor:
    def __init__(self, shop: Shop) -> None:
        self.findings: dict[str, Finding] = {}
        self.beat_exits = 0
        self.longest_silence = 0.0
        self._shop = shop
        self._looked_at = time.monotonic()
        self._heard_at = dict.fromkeys(shop.workers, 0.0)
        self._silence = dict.fromkeys(shop.workers, 0.0)

    def look(self) -> None:
        now, shop = time.monotonic(), self._shop
        elapsed, self._looked_at = now - self._looked_at, now
        self._check_servers()
        for member in shop.members:
            member.trim_log()
            with suppress(Busy), holding(member.lock):
                self._check_alive(member)
        for worker in shop.workers:
            self._listen(worker, elapsed)

    def all_heard_since(self, moment: float) -> bool:
        return all(w.heard_at >= moment or w.name in self.findings for w in self._shop.workers)

    def _check_servers(self) -> None:
        shop = self._shop
        guards: list[tuple[AbstractContextManager[None], Process]] = [
            (nullcontext(), shop.gateway_process),
            (holding(shop.database.lock), shop.database.server.process),
            (holding(shop.broker.lock), shop.broker.server.process),
        ]
        if shop.pooler:
            guards.append((holding(shop.pooler.lock), shop.pooler.process))
        for guard, process in guards:
            with suppress(Busy), guard:
                if not process.running:
                    raise ServiceError(f"{process.name} has stopped by itself.")

    def _check_alive(self, member: Member) -> None:
        if member.process.running:
            return
        if member is self._shop.beat:
            # django-celery-beat cannot start without its database. The workers sweep meanwhile.
            if not self._shop.database.lock.locked():
                self.beat_exits += 1
                member.start()
        else:
            last_words = member.process.output().strip().rpartition("\n")[2]
            self._report("process_exited", member, f"it exited by itself: {last_words[:200]}")

    def _listen(self, worker: Worker, elapsed: float) -> None:
        shop, heard_at = self._shop, max(worker.heard_at, worker.started_at)
        excuses = [worker.lock, worker.pool_lock, shop.broker.lock, shop.database.lock]
        excuses += [worker.host.lock] if worker.host else []
        if heard_at != self._heard_at[worker]:
            self._heard_at[worker], self._silence[worker] = heard_at, 0.0
        elif not any(lock.locked() for lock in excuses) and worker.name not in self.findings:
            self._silence[worker] += elapsed
        self.longest_silence = max(self.longest_silence, self._silence[worker])
        if self._silence[worker] > DEAF_AFTER:
            self._report("worker_deaf", worker, f"it has run no probe for {DEAF_AFTER:g} s")

    def _report(self, kind: str, member: Member, detail: str) -> None:
        self.findings.setdefault(member.name, Finding(kind, member.name, detail))
