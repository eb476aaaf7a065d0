"""What a new saga or event inherits from the code that makes it."""

from msgspec.structs import replace

from orchestrator import scope
from orchestrator.authoring.names import checked_name
from orchestrator.core.values import Lineage
from orchestrator.observability import tracing


def lineage_here(correlation_id: str | None, *, span: str, key: str) -> Lineage:
    """A correlation id of the caller's own begins a new line, whose depth counts from zero."""
    work = scope.current.get()
    if correlation_id is not None:
        lineage = Lineage(checked_name(correlation_id, what="The correlation id"))
    else:
        lineage = work.lineage if work else Lineage()
    if tracing.is_on():
        return replace(lineage, trace=tracing.mark(span, {"saga.key": key}))
    return lineage
