"""Publishing events, and subscribing to them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from orchestrator import scope
from orchestrator.api.databases import engine_tables_in, open_database
from orchestrator.api.lineage import lineage_here
from orchestrator.authoring import events, handlers, subscribers
from orchestrator.authoring.names import checked_name
from orchestrator.authoring.values import is_name
from orchestrator.errors import DefinitionError, InvalidInput, WrongTransaction
from orchestrator.messaging import publishing
from orchestrator.messaging.context import MessageContext
from orchestrator.messaging.handling import Handling
from orchestrator.store import db


def publish(
    event: object,
    *,
    key: str | None = None,
    using: str | None = None,
    on_success: bool = False,
    correlation_id: str | None = None,
) -> str:
    """Publish an event as part of the caller's transaction, and return its id.

    Events with the same key arrive in order. A step or handler passes its own key on. From a
    database action, `on_success` holds the event back until the saga has completed.
    """
    if isinstance(event, type):
        raise InvalidInput(f"publish() takes an event, not its class: {event.__name__}(...).")
    cls: type = type(event)
    name, work = events.type_of(cls), scope.current.get()
    data = events.codec_of(cls).dump(event, what=f"The event {name}")
    if key is None and work is None:
        raise InvalidInput(f"publish() needs the business key of {name}, as in key='order:42'.")
    if work is not None and not (work.policy.db or work.policy.calls):
        raise WrongTransaction(
            f"publish() cannot be part of {work.method!r}, which has no effects."
        )
    own = work.policy.db if work else None
    if on_success and not (
        work and work.is_action and own and using is None and db.in_transaction(own)
    ):
        raise WrongTransaction(
            "publish(on_success=True) is for a saga's actions that have db=, and takes no using=."
        )
    alias = open_database(using, call="publish", preferred=own)
    key = work.business_key if work and key is None else checked_name(key, what="The key")
    outgoing = publishing.draft(
        name,
        data,
        key=key,
        source=work.source if work else f"/databases/{alias or db.main_alias()}",
        lineage=lineage_here(correlation_id, span=f"publish {name}", key=key),
        work=work,
    )
    if work is not None and (on_success or (work.holds_events and alias is None)):
        publishing.hold(work, outgoing)
    else:
        with engine_tables_in(target := alias or own or db.main_alias()):
            publishing.enqueue([outgoing], using=target)
    return outgoing.id


class Subscriber:
    """Subclass it in an app's `subscribers.py`. It gets each key's events one at a time, in order.

    `sources` names the default queues of other code bases whose events it wants.
    """

    name: ClassVar[str] = ""
    db: ClassVar[str] = ""
    queue: ClassVar[str] = ""
    sources: ClassVar[Sequence[str]] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not cls.name:
            return
        declared = handlers.members(cls, subscribers.Handler)
        refusals = [h.on_refusal.__name__ for h in declared.values() if h.on_refusal]
        handlers.check_service(cls, Subscriber, [*declared, *refusals])
        if not isinstance(cls.sources, list | tuple) or not all(map(is_name, cls.sources)):
            raise DefinitionError(
                f"{cls.__name__}.sources is {cls.sources!r}, not a list of queues."
            )
        subscribers.register(cls)

    def __init__(self, work: Handling) -> None:
        self.__work = work

    @cached_property
    def context(self) -> MessageContext:
        return MessageContext(self.__work)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt of this subscriber at this event, and unique to it."""
        return self.__work.idempotency_key

    @property
    def in_doubt(self) -> bool:
        """Whether an earlier attempt of this external handler may have had its effect."""
        return self.__work.row.tries.doubt
