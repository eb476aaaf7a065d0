"""Who gets a lock next, who inherits it, and who gives way when waiters form a cycle.

Locks nest as transactions do. A lock has one holder. The holder's descendants may take it over,
and a saga that ends passes what it holds to its parent.
"""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from orchestrator.core.values import Value

Path = tuple[str, ...]  # a saga's ancestors from the root down, and then the saga itself
Holders = Mapping[str, Path]  # by resource


class Request(Value, frozen=True):
    """Resources that a step takes together or not at all."""

    ticket: int
    path: Path
    step: str
    generation: int
    resources: list[str]
    started: float  # when its saga started
    holding: bool  # whether its family already holds a lock

    @property
    def saga(self) -> str:
        return self.path[-1]


def blocker(waiter: Path, holder: Path) -> Path | None:
    """The last saga that must end before the holder's lock reaches the waiter, if any must."""
    for depth, saga in enumerate(holder):
        if depth == len(waiter) or waiter[depth] != saga:
            return holder[: depth + 1]
    return None


def in_the_way(request: Request, holders: Holders) -> set[Path]:
    held = (holders[name] for name in request.resources if name in holders)
    return {saga for holder in held if (saga := blocker(request.path, holder))}


def grantable(request: Request, holders: Holders, heads: Mapping[str, int]) -> bool:
    """`heads` gives the ticket at the front of each resource's queue.

    Requests take turns, so that one for many resources is not starved. A family that already holds
    a lock goes ahead of the queue, because those in front of it may be waiting for that lock.
    """
    if in_the_way(request, holders):
        return False
    return request.holding or all(heads.get(name) == request.ticket for name in request.resources)


def heir(holder: Path, ending: Container[str]) -> Path:
    """Who holds a lock once these sagas have ended. It is empty if the lock is free."""
    while holder and holder[-1] in ending:
        holder = holder[:-1]
    return holder


def new_blockers(before: Path, after: Path) -> list[Path]:
    """The sagas that a lock comes to depend on as it goes to a new holder."""
    return [after[: depth + 1] for depth in range(len(before), len(after))]


def rival(saga: Path, holder: Path) -> Path | None:
    """The sibling that a saga waits for, if it or a descendant wants this holder's lock.

    A saga cannot end while a descendant waits, so each stands here for its whole subtree, and
    roots count as siblings. What it waits for outside that subtree is never deeper than itself.
    So every deadlock shows as a cycle among siblings, and no other wait need be followed.
    """
    other = blocker(saga, holder)
    return other if other and len(other) == len(saga) else None


def cycle(rivals: Mapping[Path, Iterable[Path]]) -> list[tuple[Path, Path]]:
    """The (waiter, rival) pairs of one cycle, or none."""
    try:
        TopologicalSorter(rivals).prepare()
    except CycleError as error:
        return [(waiter, awaited) for awaited, waiter in pairwise(error.args[1])]
    return []


def victims(links: Collection[Sequence[Request]]) -> Sequence[Request]:
    """Of the requests behind each pair of a cycle, the youngest lot. Less would not break it."""
    return max(links, key=lambda link: min((request.started, request.ticket) for request in link))
