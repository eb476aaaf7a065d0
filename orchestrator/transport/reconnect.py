"""Keeps a worker alive when Redis dies while the worker holds a message.

Celery 5.7 then closes the connection's channel twice. The second close raises an AttributeError
from kombu, which Celery takes for an unrecoverable error. Prefetched links and countdowns make that
the usual case here, so the engine makes the connection forget its channel after the first close.
"""

from typing import Any


def outlive_the_broker(consumer: Any) -> None:
    recover = consumer.on_connection_error_after_connected

    def recover_safely(error: Exception) -> None:
        connection, collect = consumer.connection, consumer.connection.collect

        def collect_for_good(**options: Any) -> None:
            try:
                collect(**options)
            finally:
                connection._default_channel = None

        connection.collect = collect_for_good
        recover(error)

    consumer.on_connection_error_after_connected = recover_safely
