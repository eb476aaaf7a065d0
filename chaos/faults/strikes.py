"""What each kind of fault does. It mends what it broke, and then says what it did."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from random import Random

import psutil

from chaos.rig.hosts import Host
from chaos.rig.members import Member, Worker
from chaos.rig.proxy import Cuts
from chaos.rig.shop import Shop
from chaos.rig.supervisor import holding
from orchestrator.conf import options
from orchestrator.local import Process
from orchestrator.local.server import Server
from payment.gateway.faults import Kind as GatewayFault

SKEWS = (-86_400, -3_600, -45, 45, 3_600, 86_400)
COMMITS_CUT = 0.2
WAIT_FOR_TARGET = 5.0


class Missed(Exception):
    """The fault found nothing to strike, and is not counted."""


class Strike:
    def __init__(self, shop: Shop, random: Random, ending: threading.Event) -> None:
        self._shop = shop
        self._random = random
        self._ending = ending
        self._worker = random.choice(shop.workers)
        self._lease = options().lease.total_seconds()
        self._past_lease = self._lease * random.uniform(1.2, 1.6)

    def make(self, kind: str) -> str:
        fault: Callable[[], str] = getattr(self, kind.replace("-", "_"))
        return fault()

    def kill_worker(self) -> str:
        self._await_answer(self._worker)
        return self._kill(self._worker)

    def freeze_worker(self) -> str:
        return self._freeze(self._worker.process, self._worker.lock, self._past_lease)

    def kill_child(self) -> str:
        self._await_answer(self._worker)
        child = self._child()
        child.kill()
        return f"process {child.pid} of {self._worker.name}"

    def freeze_child(self) -> str:
        with self._turn(self._worker.pool_lock):
            child = self._child()
            child.suspend()
            self._ending.wait(self._past_lease)
            with suppress(psutil.NoSuchProcess):
                child.resume()
        return f"process {child.pid} of {self._worker.name}"

    def kill_beat(self) -> str:
        return self._kill(self._shop.beat)

    def freeze_beat(self) -> str:
        return self._freeze(self._shop.beat.process, self._shop.beat.lock, self._past_lease)

    def kill_starter(self) -> str:
        return self._kill(self._shop.starter)

    def freeze_starter(self) -> str:
        return self._freeze(self._shop.starter.process, self._shop.starter.lock, self._past_lease)

    def empty_broker(self) -> str:
        self._shop.broker.empty()
        return "every queue"

    def restart_broker(self) -> str:
        return self._crash(self._shop.broker.server, self._shop.broker.lock)

    def pause_broker(self) -> str:
        # The shop's sockets time out after five seconds.
        broker, seconds = self._shop.broker, self._random.uniform(1, 7)
        return self._freeze(broker.server.process, broker.lock, seconds)

    def crash_postgres(self) -> str:
        return self._crash(self._shop.database.server, self._shop.database.lock)

    def restart_pgbouncer(self) -> str:
        assert self._shop.pooler
        return self._crash(self._shop.pooler, self._shop.pooler.lock)

    def end_sessions(self) -> str:
        member = self._random.choice(self._shop.members)
        return f"{_some(self._shop.database.disconnect(member.name))} of {member.name}"

    def drop_commit(self) -> str:
        return self._cut_commits(after=False)

    def drop_commit_reply(self) -> str:
        return self._cut_commits(after=True)

    def double_messages(self) -> str:
        return self._intercept(copies_at_once=2)

    def delay_messages(self) -> str:
        return self._intercept(copies_at_once=0)

    def skew_clock(self) -> str:
        with self._turn(self._worker.clock_lock):
            self._worker.skew(seconds := self._random.choice(SKEWS))
            self._ending.wait(2 * self._past_lease)
            self._worker.skew(0)
        return f"{self._worker.name} by {seconds:+} s"

    def lose_gateway_replies(self) -> str:
        return self._upset_gateway("lost_reply")

    def lose_gateway_requests(self) -> str:
        return self._upset_gateway("lost_request")

    def delay_gateway(self) -> str:
        # Within the settling period, beyond which the engine promises nothing.
        seconds = options().settle.total_seconds() * self._random.uniform(0.5, 0.9)
        return self._upset_gateway(self._random.choice(["delay_before", "delay_after"]), seconds)

    def partition(self) -> str:
        return self._partition(Host.cut_off)

    def partition_replies(self) -> str:
        return self._partition(Host.unanswered)

    def _await_answer(self, worker: Worker) -> None:
        """A kill must never be what cures a deaf worker, so only one that answers is killed."""
        asked_at = time.time()
        while worker.heard_at < asked_at:
            if self._ending.wait(0.1) or time.time() > asked_at + 30:
                raise Missed
        # Or it would always die just as it had finished a task.
        self._ending.wait(self._random.uniform(0, 0.5))

    @contextmanager
    def _turn(self, lock: threading.Lock) -> Iterator[None]:
        with holding(lock, wait=WAIT_FOR_TARGET):
            if self._ending.is_set():
                raise Missed
            yield

    @contextmanager
    def _alive(self, process: Process, lock: threading.Lock) -> Iterator[None]:
        with self._turn(lock):
            if not process.running:
                raise Missed
            yield

    def _child(self) -> psutil.Process:
        with self._alive(self._worker.process, self._worker.lock):
            children = self._worker.children()
        _some(len(children))
        return self._random.choice(children)

    def _kill(self, member: Member) -> str:
        with self._alive(member.process, member.lock):
            member.process.kill()
            self._ending.wait(self._random.uniform(0, 1))
            member.start()
        return member.name

    def _freeze(self, process: Process, lock: threading.Lock, seconds: float) -> str:
        with self._alive(process, lock):
            process.signal(signal.SIGSTOP)
            self._ending.wait(seconds)
            process.signal(signal.SIGCONT)
        return process.name

    def _crash(self, server: Server, lock: threading.Lock) -> str:
        with self._alive(server.process, lock):
            server.kill()
            self._ending.wait(self._random.uniform(0, 1.5))
            server.start()
        return server.process.name

    def _cut_commits(self, *, after: bool) -> str:
        shop, cuts = self._shop, Cuts(after, COMMITS_CUT, self._random)
        member = self._random.choice([*shop.workers, *shop.workers, shop.starter])
        with self._turn(shop.proxy.lock), shop.proxy.cutting(cuts):
            # Only new connections pass through the proxy, and a pooler's clients outlive a session.
            if shop.pooler:
                with self._alive(shop.pooler.process, shop.pooler.lock):
                    shop.pooler.kill()
                    shop.pooler.start()
            else:
                shop.database.disconnect(member.name)
            over = self._timer(4)
            while cuts.made < 8 and not over():
                time.sleep(0.05)
        return f"{_some(cuts.made)} commits"

    def _intercept(self, *, copies_at_once: int) -> str:
        """One more copy of each message arrives after the lease, the last first."""
        caught = self._shop.broker.intercept(self._timer(2), copies=copies_at_once)
        _some(len(caught))
        self._ending.wait(self._past_lease)
        self._shop.broker.put_back(caught[::-1])
        return f"{len(caught)} messages"

    def _upset_gateway(self, kind: GatewayFault, seconds: float = 0) -> str:
        times = self._random.randint(1, 4)
        self._shop.gateway.inject(kind, times=times, seconds=seconds)
        return f"{kind} for the next {times} requests"

    def _partition(self, cut: Callable[[Host], AbstractContextManager[None]]) -> str:
        host = self._worker.host
        assert host
        with self._turn(host.lock), cut(host):
            self._ending.wait(self._past_lease)
        return f"the host of {self._worker.name}"

    def _timer(self, seconds: float) -> Callable[[], bool]:
        end = time.monotonic() + seconds
        return lambda: self._ending.is_set() or time.monotonic() > end


def _some(count: int) -> int:
    if not count:
        raise Missed
    return count
