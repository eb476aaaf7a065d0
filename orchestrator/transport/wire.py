"""What services say to one another. Each message is a Celery task with one argument: JSON text.

Events, commands and replies are CloudEvents 1.0. docs/wire-format.md is the contract.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from orchestrator.core.values import Lineage

EVENTS_TASK = "orchestrator.events"
COMMAND_TASK = "orchestrator.command"
REPLY_TASK = "orchestrator.reply"
UPKEEP_TASK = "orchestrator.upkeep"

REPLY_PREFIX = "saga.reply."

# Postgres refuses a NUL, and these end up in indexes.
Name = Annotated[str, Meta(min_length=1, max_length=255, pattern=r"^[^\x00]*$")]
Text = Annotated[str, Meta(max_length=1000, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Meta(ge=0, lt=2**31)]
_NULL = Raw(b"null")


class Envelope(Struct, kw_only=True, omit_defaults=True):
    specversion: Literal["1.0"]
    id: Name
    source: Text
    type: Name
    subject: Name | None = None
    time: datetime | None = None
    datacontenttype: str | None = None
    correlationid: Name | None = None
    causationid: Text | None = None
    depth: Count | None = None
    attempt: Count | None = None
    traceparent: Text | None = None
    data: Raw = _NULL

    @property
    def key(self) -> str:
        return self.subject or self.id

    @property
    def lineage(self) -> Lineage:
        """For whatever this message causes."""
        return Lineage(
            self.correlationid or self.id, self.id, self.depth or 0, self.traceparent or ""
        )

    @property
    def timestamp(self) -> float | None:
        return self.time.replace(tzinfo=self.time.tzinfo or UTC).timestamp() if self.time else None


class Command(Envelope, kw_only=True):
    operation: Literal["do", "undo", "check"]
    participant: Name  # the queue that it was sent to
    idempotencykey: Name
    actionkey: Name
    replyto: Name
    replytoken: Text
    keyage: Count | None = None  # seconds from the first attempt in doubt to `time`


class Receipt(Struct):
    """Where a message came from, and its rows there as (id, event id)."""

    queue: Name
    database: Name
    rows: list[tuple[int, Name]]


class Reply(Struct, kw_only=True, omit_defaults=True):
    """Only `type` and `replytoken` are required, to keep a participant simple."""

    specversion: str = ""
    id: str = ""
    source: str = ""
    type: str
    replytoken: Text
    data: Raw = _NULL
    receipt: Receipt | None = None


class Problem(Struct, omit_defaults=True):
    """The data of a reply that is not "done"."""

    code: str = ""
    message: str = ""
    after: float | None = None
    restart: bool = False


class Batch(Struct):
    subscriber: Name
    events: list[Raw]
    receipt: Receipt | None = None


class Acknowledge(Struct, tag="acknowledge"):
    receipt: Receipt


class Subscribe(Struct, tag="subscribe"):
    subscriber: Name
    queue: Name
    types: list[Name]
    project: Name | None = None  # its default queue

    @property
    def address(self) -> str:
        """Two projects may each have a subscriber of one name."""
        return f"{self.subscriber}@{self.project or self.queue}"


class Consume(Struct, tag="consume", omit_defaults=True):
    """A hint that the subscriber's inbox has work that is due."""

    subscriber: Name
    called: bool = False  # a breaker or limit has room for events that it holds


class AskEnded(Struct, tag="ask_ended"):
    """Which of these sagas have ended? A participant must know before it prunes their records."""

    sagas: list[Name]
    queue: Name
    database: Name


class Ended(Struct, tag="ended"):
    seconds_ago: dict[str, float]
    database: Name


Upkeep = Acknowledge | Subscribe | Consume | AskEnded | Ended
