"""A figure counts only if every effect happened once, in order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

Figures = dict[str, float]

STALL_SECONDS = 60
COMPLETED = ("reserve", "charge", "ship")
COMPENSATED = ("reserve", "charge", "refund", "release")


class Unavailable(Exception):
    """Why a peer cannot run here."""


class TrialFailed(Exception):
    pass


@dataclass(frozen=True)
class Result:
    figures: Figures = field(default_factory=dict)
    latencies_ms: list[float] = field(default_factory=list)


def is_refused(saga: int) -> bool:
    return saga % 10 == 9


def three_steps(saga: int) -> Sequence[str]:
    return COMPENSATED if is_refused(saga) else COMPLETED


def check_effects(
    effects: Iterable[tuple[int, str]], expected: Mapping[int, Sequence[str]]
) -> None:
    found: defaultdict[int, list[str]] = defaultdict(list)
    for saga, name in effects:
        found[saga].append(name)
    for saga in sorted(found.keys() | expected.keys()):
        if found[saga] != (wanted := list(expected.get(saga, ()))):
            raise TrialFailed(f"Saga {saga} had the effects {found[saga]}, not {wanted}.")
