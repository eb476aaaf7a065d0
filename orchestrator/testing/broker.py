"""A broker that is a list. The driver finds due work in Postgres, as a worker's sweep would."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from unittest.mock import patch

from orchestrator.conf import options
from orchestrator.core.outcomes import Outgoing
from orchestrator.execution import pausing
from orchestrator.messaging import publishing, relay
from orchestrator.store import db, deliveries, pauses
from orchestrator.transport import sender


class _Relay:
    def __init__(self, broker: "Broker", using: str) -> None:
        self._broker, self._using = broker, using

    def wake(self, answered: list[tuple[int, str]] | None = None) -> None:
        if answered:
            deliveries.acknowledge(answered, using=self._using)
        self._broker.outboxes.add(self._using)


class Broker:
    healthy = True

    def __init__(self) -> None:
        self.broker = self
        self.messages: deque[tuple[str, str]] = deque()
        self.outboxes: set[str] = set()  # the databases that may have something to relay
        self.published: list[Outgoing] = []
        #: Read again after each sweep. A worker goes by the clock, which a test must not.
        self.pauses = cache(lambda home: pauses.in_force())

    @contextmanager
    def installed(self) -> Iterator[None]:
        enqueue = publishing.enqueue

        def noting(events: Iterable[Outgoing], *, using: str, take_turn: bool = True) -> None:
            enqueue(listed := list(events), using=using, take_turn=take_turn)
            db.after_commit(partial(self.published.extend, listed), using=using)

        with ExitStack() as stack:
            stack.enter_context(patch.object(sender, "_sender", self))
            stack.enter_context(patch.object(relay, "_relay", partial(_Relay, self)))
            stack.enter_context(patch.object(publishing, "enqueue", noting))
            stack.enter_context(patch.object(pausing, "NOTICE_SECONDS", 0.0))
            stack.enter_context(
                patch.object(pausing, "_in_force", lambda: self.pauses(options().database))
            )
            yield

    def post(self, task: str, queue: str, text: str) -> None:
        self.messages.append((task, text))

    def has_room(self, queue: str) -> bool:
        return True

    def add(self, *hint: object, **options: object) -> None:
        """A link's message only hints that work is due."""

    add_alarm = add

    def flush(self, timeout: float) -> bool:
        return True
