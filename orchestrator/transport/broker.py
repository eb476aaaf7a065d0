"""One process's connection to the broker, and the cap on messages waiting in each queue."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from celery import current_app
from kombu.exceptions import ChannelError

from orchestrator.conf import options
from orchestrator.transport import chains

# kombu would wait for ever on a frozen Redis. The project's own options override these.
_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 2, "max_retries": 0}
_LONGEST_SILENCE = 60.0


def connect() -> Any:
    given = current_app.conf.broker_transport_options or {}
    return current_app.connection_for_write(transport_options=_TIMEOUTS | dict(given))


@dataclass(slots=True)
class _Load:
    depth: int = 0  # as last seen, plus what this process has sent since
    seen_at: float = -_LONGEST_SILENCE
    silence: float = 0.0
    silent_until: float = 0.0


class Broker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._producer: Any = None
        self._loads: dict[str, _Load] = {}

    def send(self, route: chains.Route, saga_ids: Sequence[str], *, countdown: float = 0.0) -> None:
        with self._connected() as producer:
            chains.publish(route, saga_ids, producer=producer, countdown=countdown)

    def post(self, task: str, queue: str, text: str, *, countdown: float = 0.0) -> None:
        with self._connected() as producer:
            # Celery would copy the start of the payload into a header, which workers log.
            current_app.send_task(
                task,
                (text,),
                queue=queue,
                countdown=countdown or None,
                argsrepr="(...)",
                ignore_result=True,
                retry=False,
                producer=producer,
            )

    def has_room(self, queue: str) -> bool:
        """Whether to send another message. If not, the work waits in Postgres.

        It is not forgotten there: each link that is already queued tops up its batch and asks for
        another link while work remains. As the queue may be full of the project's own tasks
        instead, one message still goes out now and then.
        """
        load, now = self._loads.setdefault(queue, _Load()), time.monotonic()
        cap = options().max_queued_messages
        if load.depth >= cap or now - load.seen_at > 1.0:
            load.depth, load.seen_at = self._depth(queue), now
        if load.depth < cap:
            load.depth, load.silence = load.depth + 1, 0.0
            return True
        silence_is_over = bool(load.silence) and now >= load.silent_until
        if silence_is_over or not load.silence:
            load.silence = min(load.silence * 2 or 1.0, _LONGEST_SILENCE)
            load.silent_until = now + load.silence
        return silence_is_over

    def _depth(self, queue: str) -> int:
        with self._connected() as producer:
            connection = producer.connection
            try:
                declared = connection.default_channel.queue_declare(
                    chains.broker_queue(queue), passive=True
                )
            except (ChannelError, *connection.channel_errors):
                return 0  # Redis has no key for an empty queue
            return int(declared.message_count)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        with self._lock:
            if self._producer is None:
                self._producer = current_app.amqp.Producer(connect(), auto_declare=False)
            try:
                yield self._producer
            except Exception:
                producer, self._producer = self._producer, None
                with suppress(Exception):
                    producer.connection.collect()
                raise
