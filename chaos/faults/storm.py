"""Starts each fault when it is due, on a thread of its own, so that they overlap."""

import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from random import Random
from typing import Self

import psutil
import psycopg

from chaos.faults.kinds import Fault, schedule
from chaos.faults.strikes import Missed, Strike
from chaos.options import Options
from chaos.rig.broker import Unreachable
from chaos.rig.shop import Shop
from chaos.rig.supervisor import Busy

# What a fault meets when another has got to its target first.
MISSES = (Busy, Missed, Unreachable, psycopg.OperationalError, psutil.NoSuchProcess)


class Storm:
    """Leaving its block cuts the faults in progress short, and waits until each has mended."""

    def __init__(self, shop: Shop, options: Options) -> None:
        self.struck: Counter[str] = Counter()
        self._shop = shop
        self._schedule = schedule(options.seed, options.kinds, every=options.every)
        self._next = next(self._schedule, None)
        self._threads = ThreadPoolExecutor(64, "fault")
        self._ending = threading.Event()
        self._running: dict[Future[bool], Fault] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *rest: object) -> None:
        self._ending.set()
        self._threads.shutdown(cancel_futures=error is not None)
        if error is None:
            self._count()

    def advance(self, elapsed: float) -> None:
        while self._next and self._next.at <= elapsed:
            self._running[self._threads.submit(self._strike, self._next)] = self._next
            self._next = next(self._schedule)
        self._count()

    def _count(self) -> None:
        for future in [future for future in self._running if future.done()]:
            kind = self._running.pop(future).kind
            if future.result():
                self.struck[kind] += 1

    def _strike(self, fault: Fault) -> bool:
        began, clock = time.monotonic(), time.strftime("%H:%M:%S", time.gmtime())
        try:
            outcome = Strike(self._shop, Random(fault.seed), self._ending).make(fault.kind)
            struck = True
        except MISSES as miss:
            outcome, struck = f"not counted ({type(miss).__name__})", False
        with (self._shop.directory / "faults.log").open("a") as log:
            print(f"{clock} {fault.kind}, {time.monotonic() - began:.1f} s: {outcome}", file=log)
        return struck
