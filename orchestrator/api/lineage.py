"""What a new saga or event inherits from the code that makes it."""

from orchestrator import scope
from orchestrator.authoring.names import checked_name
from orchestrator.core.state import Lineage


def lineage_here(correlation_id: str | None) -> Lineage:
    """A correlation id of the caller's own begins a new line, whose depth counts from zero."""
    if correlation_id is not None:
        return Lineage(checked_name(correlation_id, what="The correlation id"))
    work = scope.current.get()
    return work.lineage if work else Lineage()
