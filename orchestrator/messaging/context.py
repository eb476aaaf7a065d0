"""An attempt at an event or a command, and what its code may ask about it."""

from datetime import timedelta

from orchestrator.core.values import Lineage
from orchestrator.running.work import Work
from orchestrator.transport import wire


class MessageWork(Work):
    envelope: wire.Envelope
    idempotency_key: str

    def take(self, envelope: wire.Envelope) -> None:
        self.business_key, self.traceparent = envelope.key, envelope.traceparent or ""

    @property
    def lineage(self) -> Lineage:
        return self.envelope.lineage


class MessageContext:
    def __init__(self, work: MessageWork) -> None:
        envelope = work.envelope
        self._work = work
        self.id = envelope.id
        self.type = envelope.type
        self.source = envelope.source
        self.time = envelope.time
        #: The business key.
        self.key = envelope.key
        self.correlation_id = envelope.lineage.correlation
        self.causation_id = envelope.causationid
        #: How many events led here.
        self.depth = envelope.lineage.depth
        self.attempt = work.number

    @property
    def time_left(self) -> timedelta:
        """Until this attempt times out. Give calls to other services no longer than this."""
        return self._work.time_left
