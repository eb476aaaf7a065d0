"""How often, and how soon, a failed attempt is followed by another."""

from dataclasses import dataclass
from datetime import timedelta
from hashlib import blake2b

from orchestrator.errors import DefinitionError


@dataclass(frozen=True, kw_only=True, slots=True)
class Retry:
    """Up to `attempts` in all, with a pause that doubles from `backoff` up to `max_backoff`."""

    attempts: int = 5
    backoff: timedelta = timedelta(seconds=0.5)
    max_backoff: timedelta = timedelta(minutes=5)

    def __post_init__(self) -> None:
        if not isinstance(self.attempts, int) or self.attempts < 1:
            raise DefinitionError(
                f"Retry(attempts={self.attempts!r}): attempts counts the first one too, "
                "so it is a whole number from 1."
            )
        for pause in (self.backoff, self.max_backoff):
            if not isinstance(pause, timedelta) or pause < timedelta(0):
                raise DefinitionError(f"Retry: a backoff is a timedelta from zero, not {pause!r}.")

    def pause(self, failures: int, *, seed: str) -> float:
        """Seconds to wait: between half and all of the backoff, spread by a hash of `seed`."""
        doubled: float = self.backoff.total_seconds() * 2 ** min(max(failures - 1, 0), 40)
        return min(doubled, self.max_backoff.total_seconds()) * spread(f"{seed}:{failures}")


def spread(seed: str) -> float:
    return 0.5 + int.from_bytes(blake2b(seed.encode(), digest_size=2).digest()) / 0x20000
