"""The run's own use of the broker. It goes through kombu, so it is the same for either kind."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kombu import Connection, Queue
from kombu.exceptions import OperationalError

from chaos.rig.files import PROBE_TASK
from orchestrator.local.server import Server
from sagas_project.celery import app
from sagas_project.demo.shop import QUEUES

SHOP_QUEUES = ",".join(QUEUES.values()).split(",")
_TIMEOUTS = {"socket_timeout": 5, "read_timeout": 5, "write_timeout": 5, "max_retries": 0}


class Unreachable(Exception):
    """The broker is down, which another fault may well have seen to."""


class Broker:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.lock = threading.Lock()

    def probe(self, queues: list[str], stop: threading.Event) -> None:
        """Keep sending the time to each worker's own queue."""
        while not stop.wait(0.2):
            with suppress(Unreachable), self._connected() as connection:
                while True:
                    for queue in queues:
                        app.send_task(
                            PROBE_TASK,
                            (time.time(),),
                            queue=queue,
                            connection=connection,
                            retry=False,
                            ignore_result=True,
                        )
                    if stop.wait(1):
                        return

    def empty(self) -> None:
        with self._connected() as connection:
            channel = connection.default_channel
            if connection.transport.driver_type == "redis":
                channel.client.flushall()  # the bindings and unacknowledged messages too
            else:
                for queue in SHOP_QUEUES:
                    channel.queue_purge(queue)

    def intercept(self, until: Callable[[], bool], *, copies: int) -> list[Any]:
        """Compete with the workers for messages, and put so many copies of each back at once."""
        caught: dict[str, Any] = {}
        arrived: deque[Any] = deque()

        def pass_on(message: Any) -> None:
            # A copy that comes round again is not multiplied.
            first = caught.setdefault(message.headers["id"], message) is message
            _publish(connection, [message] * (copies if first else 1))

        queues = [Queue(name, no_declare=True) for name in SHOP_QUEUES]
        with suppress(Unreachable), self._connected() as connection:
            with connection.Consumer(queues, on_message=arrived.append, no_ack=True):
                while not until():
                    with suppress(TimeoutError):
                        connection.drain_events(timeout=0.1)
                    if arrived:
                        pass_on(arrived.popleft())
                    time.sleep(0.02)  # or it would chase its own copies while the workers are busy
            while arrived:
                pass_on(arrived.popleft())
        return list(caught.values())

    def put_back(self, messages: list[Any]) -> None:
        with self._connected() as connection:
            _publish(connection, messages)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        connection: Any = Connection(self.server.url, transport_options=_TIMEOUTS)
        errors = (OSError, *connection.connection_errors, *connection.channel_errors)
        try:
            yield connection
        except (OperationalError, *errors) as error:
            raise Unreachable(repr(error)) from error
        finally:
            # A polite close would wait for a broker that is frozen.
            with suppress(*errors):
                connection.collect(socket_timeout=1)


def _publish(connection: Any, messages: list[Any]) -> None:
    for message in messages:
        connection.Producer().publish(
            message.body,
            routing_key=message.delivery_info["routing_key"],
            headers=message.headers,
            content_type=message.content_type,
            content_encoding=message.content_encoding,
            correlation_id=message.properties.get("correlation_id"),
        )
