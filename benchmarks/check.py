"""A figure counts only if every effect happened once, in order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence


class TrialFailed(Exception):
    pass


COMPLETED = ("reserve", "charge", "ship")
COMPENSATED = ("reserve", "charge", "refund", "release")


def check_effects(
    effects: Iterable[tuple[int, str]], expected: Mapping[int, Sequence[str]]
) -> None:
    found: defaultdict[int, list[str]] = defaultdict(list)
    for saga, name in effects:
        found[saga].append(name)
    for saga in sorted(found.keys() | expected.keys()):
        if found[saga] != (wanted := list(expected.get(saga, ()))):
            raise TrialFailed(f"Saga {saga} had the effects {found[saga]}, not {wanted}.")
