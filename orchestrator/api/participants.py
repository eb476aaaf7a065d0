"""The base class of a service that carries out steps for sagas in another code base."""

from functools import cached_property
from typing import Any, ClassVar

from orchestrator.authoring import handlers, participants
from orchestrator.errors import DefinitionError
from orchestrator.messaging.context import MessageContext
from orchestrator.messaging.serving import Serving


class Participant:
    """Subclass it in an app's `participants.py`. Sagas name its `queue` in `remote=`."""

    name: ClassVar[str] = ""
    db: ClassVar[str] = ""
    queue: ClassVar[str] = ""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not cls.name:
            return
        declared = handlers.members(cls, participants.CommandMethod)
        undos = [method.reverse.__name__ for method in declared.values() if method.reverse]
        handlers.check_service(cls, Participant, [*declared, *undos])
        if not (cls.queue and declared):
            raise DefinitionError(f"{cls.__name__} needs a queue, and a method with @command.")
        participants.register(cls)

    def __init__(self, work: Serving) -> None:
        self.__work = work

    @cached_property
    def context(self) -> MessageContext:
        return MessageContext(self.__work)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt of this command, and unique to it."""
        return self.__work.idempotency_key

    @property
    def action_key(self) -> str:
        """In an undo: the idempotency key that the action ran under."""
        return self.__work.envelope.actionkey
