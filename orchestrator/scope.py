"""What the user code that is running now is working on."""

import re
from collections.abc import Callable
from contextvars import ContextVar

from orchestrator.core.masking import masked
from orchestrator.core.outcomes import Outgoing
from orchestrator.core.plan import Policy
from orchestrator.core.values import Lineage


class Scope:
    """One attempt of a saga's step, an event's handler or a participant's command."""

    kind: str  # "saga", "subscriber" or "participant"
    owner = ""  # that one's name. Without one, the scope only masks secrets.
    method: str
    business_key: str
    number: int  # of the attempt
    policy: Policy
    saga_id = ""
    is_action = False  # of a saga's step, rather than its undo or a handler
    #: While this is set, what it publishes outside a transaction waits for its success.
    holds_events = False
    outgoing: tuple[Outgoing, ...] = ()
    drafted: tuple[str, ...] = ()  # what it has published so far, to tell equal events apart
    #: Each gives the secrets in a value that its code has been handed.
    secrets: tuple[Callable[[], set[str]], ...] = ()
    traceparent = ""

    @property
    def label(self) -> str:
        """`method` without an item's number, for whatever is grouped by name."""
        return re.sub(r"\[\d+\]", "", self.method)

    def masked(self, text: str) -> str:
        return masked(text, set().union(*(find() for find in self.secrets)))

    @property
    def lineage(self) -> Lineage:
        """For the sagas and events that it causes."""
        raise NotImplementedError

    @property
    def identity(self) -> str:
        """The same for all attempts at this work."""
        return self.lineage.causation

    @property
    def source(self) -> str:
        return f"/{self.kind}s/{self.owner}"


current: ContextVar[Scope | None] = ContextVar("saga_scope", default=None)
