"""The run's own use of the broker. It goes through kombu, so it is the same for either kind."""

import threading
import time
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

    def meddle(self, until: Callable[[], bool], *, now: int, later: int) -> int:
        """Compete with the workers for messages, and return how many were caught.

        Of each, so many copies go back `now`, and so many `later`: at the end, the last first.
        """
        caught: list[Any] = []
        with suppress(Unreachable), self._connected() as connection:
            producer = connection.Producer()

            def send(message: Any, copies: int) -> None:
                for _ in range(copies):
                    producer.publish(
                        message.body,
                        routing_key=message.delivery_info["routing_key"],
                        headers=message.headers,
                        content_type=message.content_type,
                        content_encoding=message.content_encoding,
                        correlation_id=message.properties.get("correlation_id"),
                    )

            def catch(message: Any) -> None:
                # A copy that comes round again is not multiplied.
                seen = any(each.headers["id"] == message.headers["id"] for each in caught)
                send(message, 1 if seen else now)
                if not seen:
                    caught.append(message)

            queues = [Queue(name, no_declare=True) for name in SHOP_QUEUES]
            with connection.Consumer(queues, on_message=catch, no_ack=True):
                while not until():
                    with suppress(TimeoutError):
                        connection.drain_events(timeout=0.2)
                    time.sleep(0.02)  # or it would chase its own copies while the workers are busy
            for message in reversed(caught):
                send(message, later)
        return len(caught)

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
