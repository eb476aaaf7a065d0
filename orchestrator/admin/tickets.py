"""What a preview showed, signed, so that its confirmation can do that and nothing else."""

from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import Any
from uuid import uuid4

from django.core import signing

LIFE = timedelta(hours=1)
EXPIRED = "That preview has expired, so nothing has been done. Start again."


@dataclass(frozen=True)
class Ticket:
    given: dict[str, Any]
    facts: list[tuple[str, str]]  # `given`, as it was shown
    marks: dict[str, str]  # by the id of each saga or dead letter that the action applied to
    rest: str = ""  # the address of the preview of a filter's next batch
    once: str = field(default_factory=lambda: uuid4().hex)

    def sign(self, action: str, user: Any) -> str:
        return signing.dumps(asdict(self), salt=_salt(action, user), compress=True)


def read(text: str, action: str, user: Any) -> Ticket | None:
    """None unless it was made for this action and user, and not too long ago."""
    try:
        return Ticket(**signing.loads(text, salt=_salt(action, user), max_age=LIFE))
    except signing.BadSignature:
        return None


def _salt(action: str, user: Any) -> str:
    return f"orchestrator.admin:{action}:{user.pk}"
