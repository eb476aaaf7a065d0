"""The kinds of fault, and the seeded order and times in which they come."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class Kind:
    weight: int
    needs: str | None = None


# Those that hold up the whole shop are the rarest. `Strike` has a method for each.
KINDS = {
    "kill-worker": Kind(2),
    "freeze-worker": Kind(1),
    "kill-child": Kind(3, "--pool prefork"),
    "freeze-child": Kind(2, "--pool prefork"),
    "kill-beat": Kind(1),
    "freeze-beat": Kind(1),
    "kill-starter": Kind(1),
    "freeze-starter": Kind(1),
    "empty-broker": Kind(2),
    "restart-broker": Kind(1),
    "pause-broker": Kind(1),
    "crash-postgres": Kind(1),
    "end-sessions": Kind(2),
    "drop-commit": Kind(3),
    "drop-commit-reply": Kind(3),
    "double-messages": Kind(2),
    "delay-messages": Kind(2),
    "skew-clock": Kind(2),
    "lose-gateway-replies": Kind(2),
    "lose-gateway-requests": Kind(1),
    "delay-gateway": Kind(1),
    "restart-pgbouncer": Kind(1, "--pgbouncer"),
    "partition": Kind(3, "--hosts"),
    "partition-replies": Kind(2, "--hosts"),
}


@dataclass(frozen=True)
class Fault:
    at: float
    kind: str
    seed: int  # for its victim and its length


def schedule(seed: int, kinds: Sequence[str], *, every: float) -> Iterator[Fault]:
    """One of each kind comes first, so that a short run meets as many as it can."""
    random, at, deck = Random(seed), 0.0, list(kinds)
    while deck:
        for kind in random.sample(deck, len(deck)):
            at += random.expovariate(1 / every)
            yield Fault(at, kind, random.getrandbits(32))
        deck = [kind for kind in kinds for _ in range(KINDS[kind].weight)]
