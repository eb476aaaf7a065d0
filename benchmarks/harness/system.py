"""What a measurement needs from a system."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from benchmarks.check import three_steps

Session = Callable[[], AbstractContextManager[object]]


@dataclass(frozen=True, kw_only=True)
class System:
    start: Callable[[int], object]
    """Starts the saga with this number."""
    start_many: Callable[[range], object] | None = None
    session: Session = nullcontext
    """What each calling process holds open."""
    unfinished: str | None = None
    """A query that finds a row until the system has recorded the end of every saga."""
    effects: Callable[[int], Sequence[str]] = three_steps
