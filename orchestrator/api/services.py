"""The base classes of code that takes messages: events, or other code bases' commands."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar

from orchestrator.api.caching import cached_property
from orchestrator.authoring import classes, handlers, participants, subscribers
from orchestrator.authoring.values import is_name
from orchestrator.errors import DefinitionError
from orchestrator.messaging.context import MessageContext, MessageWork
from orchestrator.messaging.handling import EventContext, Handling
from orchestrator.messaging.serving import Serving

Work = TypeVar("Work", bound=MessageWork)


class _Service(Generic[Work]):
    """The engine makes a new instance for every attempt. A subclass with no `name` is abstract."""

    name: ClassVar[str] = ""
    db: ClassVar[str] = ""
    queue: ClassVar[str] = ""

    def __init__(self, work: Work) -> None:
        self._engine_work = work

    @cached_property
    def context(self) -> MessageContext:
        return MessageContext(self._engine_work)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt of this class at this event or command, and unique to it."""
        return self._engine_work.idempotency_key


class Subscriber(_Service[Handling]):
    """Subclass it in an app's `subscribers.py`. It gets each key's events one at a time, in order.

    `sources` names the default queues of other code bases whose events it wants.
    """

    sources: ClassVar[Sequence[str]] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        handlers.check_service(cls, Subscriber, subscribers.Handler)
        if cls.name:
            listed = isinstance(cls.sources, list | tuple) and all(map(is_name, cls.sources))
            classes.check_attributes(cls, sources=(listed, "a list of queues"))
            subscribers.register(cls)

    @cached_property
    def context(self) -> EventContext:
        return EventContext(self._engine_work)

    @property
    def in_doubt(self) -> bool:
        """Whether an earlier attempt of this external handler may have had its effect."""
        return self._engine_work.row.tries.doubt


class Participant(_Service[Serving]):
    """Subclass it in an app's `participants.py`. Sagas name its `queue` in `remote=`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        handlers.check_service(cls, Participant, participants.CommandMethod)
        if cls.name:
            if not (cls.queue and classes.members(cls, participants.CommandMethod)):
                raise DefinitionError(f"{cls.__name__} needs a queue, and a method with @command.")
            participants.register(cls)

    @property
    def action_key(self) -> str:
        """In an undo: the idempotency key that the action ran under."""
        return self._engine_work.envelope.actionkey
