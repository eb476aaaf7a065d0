"""Publishes from a background thread, merging what comes close together into batches.

Every message is only a hint that work is due. If one is never sent, the next sweep finds the work
in Postgres, so callers neither wait for the broker nor hear of its failures.
"""

import atexit
import logging
import math
import os
import threading
import time
from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.conf import options
from orchestrator.transport.broker import Broker
from orchestrator.transport.chains import Route

logger = logging.getLogger("orchestrator")

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.1
# Sagas a second. Below this rate, a message each costs less than the wait for a batch.
_BUSY_RATE = 100
_PAUSE_AFTER_ERROR = 0.5
_ALARM_STEP = 0.05
# Countdown messages sit in a worker's memory, so longer waits are left to the sweep.
_LONGEST_ALARM = 2.0


class _Hint(NamedTuple):
    task: str
    queue: str
    text: str


class _Sender:
    def __init__(self) -> None:
        self.broker = Broker()
        self.healthy = True
        self._changed = threading.Condition()
        self._batches: dict[Route, list[str]] = {}
        self._urgent: set[str] = set()
        self._alarms: set[tuple[Route | _Hint, float]] = set()
        self._alarms_sent: set[tuple[Route | _Hint, float]] = set()
        self._sending = False
        self._thread: threading.Thread | None = None

    def add(self, route: Route, saga_ids: Iterable[str], *, urgent: bool = False) -> None:
        with self._changed:
            self._batches.setdefault(route, []).extend(saga_ids)
            if urgent:
                self._urgent.add(route.queues[0])
            self._wake()

    def add_alarm(self, route: Route | _Hint, delay: float) -> None:
        at = math.ceil((time.monotonic() + delay) / _ALARM_STEP) * _ALARM_STEP
        with self._changed:
            self._alarms.add((route, at if delay else 0.0))
            self._wake()

    def flush(self, timeout: float) -> bool:
        with self._changed:
            idle = self._changed.wait_for(
                lambda: not (self._batches or self._alarms or self._sending), timeout
            )
        return idle and self.healthy

    def _wake(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="saga-sender", daemon=True)
            self._thread.start()
        self._changed.notify_all()

    def _run(self) -> None:
        pause = _SHORTEST_PAUSE
        while True:
            with self._changed:
                self._sending = False
                self._changed.notify_all()
            time.sleep(pause if self.healthy else _PAUSE_AFTER_ERROR)
            with self._changed:
                # Only a caller that outruns the pause lengthens it, so an idle system never waits.
                busy = sum(map(len, self._batches.values())) >= max(pause * _BUSY_RATE, 1)
                pause = min(pause * 2, _LONGEST_PAUSE) if busy else pause / 2
                pause = max(pause, _SHORTEST_PAUSE) if self._batches else _SHORTEST_PAUSE
                self._changed.wait_for(lambda: self._batches or self._alarms)
                batches, urgent, alarms = self._batches, self._urgent, self._alarms
                self._batches, self._urgent, self._alarms = {}, set(), set()
                self._sending = True
            try:
                self._send(batches, urgent)
                self._send_alarms(alarms)
            except Exception as error:
                if self.healthy:
                    logger.warning("Cannot reach the broker; the work waits in Postgres: %r", error)
                self.healthy = False
            else:
                self.healthy = True

    def _send(self, batches: dict[Route, list[str]], urgent: set[str]) -> None:
        size = options().batch_size
        for route, saga_ids in batches.items():
            for start in range(0, max(len(saga_ids), 1), size):
                if route.queues[0] not in urgent and not self.broker.has_room(route.queues[0]):
                    break
                urgent.discard(route.queues[0])
                self.broker.send(route, saga_ids[start : start + size])

    def _send_alarms(self, alarms: set[tuple[Route | _Hint, float]]) -> None:
        now = time.monotonic()
        self._alarms_sent = {alarm for alarm in self._alarms_sent if alarm[1] > now}
        for route, at in alarms - self._alarms_sent:
            countdown = max(at - now, 0.0)
            if self.broker.has_room(route.queue if isinstance(route, _Hint) else route.queues[0]):
                if isinstance(route, _Hint):
                    self.broker.post(*route, countdown=countdown)
                else:
                    self.broker.send(route, (), countdown=countdown)
                self._alarms_sent.add((route, at))


_sender = _Sender()


def send(queues: tuple[str, ...], saga_ids: Iterable[str]) -> None:
    """Start a chain for these sagas."""
    _sender.add(Route(options().database, queues), saga_ids)


def ring(queue: str, *, successor: bool = False) -> None:
    """Ask a link to take whatever is due. A link's `successor` takes its place under the cap."""
    _sender.add(Route(options().database, (queue,)), (), urgent=successor)


def ring_later(queue: str, delay: float) -> None:
    if delay <= _LONGEST_ALARM:
        _sender.add_alarm(Route(options().database, (queue,)), delay)


def hint(task: str, queue: str, text: str, delay: float = 0.0) -> None:
    """Send a message in the wire format that a sweep would make up for."""
    if delay <= _LONGEST_ALARM:
        _sender.add_alarm(_Hint(task, queue, text), delay)


class Unreachable(Exception):
    """The broker did not take a message, or may not have."""


def post(task: str, queue: str, text: str) -> None:
    """Send a message in the wire format now, from this thread."""
    try:
        _sender.broker.post(task, queue, text)
    except Exception as error:
        raise Unreachable(repr(error)) from error


def has_room(queue: str) -> bool:
    try:
        return _sender.broker.has_room(queue)
    except Exception as error:
        raise Unreachable(repr(error)) from error


def may_pass_on(queue: str) -> bool:
    """Whether a chain may go on to this queue."""
    try:
        return _sender.healthy and has_room(queue)
    except Unreachable:
        return False


def flush(timeout: float = 1.0) -> bool:
    """Wait until all is sent. Returns whether the broker took it."""
    return _sender.flush(timeout)


def _reset() -> None:
    global _sender
    _sender = _Sender()


os.register_at_fork(after_in_child=_reset)
atexit.register(flush)
