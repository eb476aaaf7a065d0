"""Who gets a lock next, and who gives way when waiters form a cycle."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from orchestrator.core.state import Value


class Request(Value, frozen=True):
    """Resources that a step takes together or not at all."""

    ticket: int
    saga: str
    owner: str  # the saga whose locks these become
    step: str
    generation: int
    resources: list[str]
    started: float  # when its saga started
    holding: bool  # whether the owner already holds a lock


def in_the_way(request: Request, holders: Mapping[str, str]) -> set[str]:
    return {holders[name] for name in request.resources if name in holders} - {request.owner}


def grantable(request: Request, holders: Mapping[str, str], heads: Mapping[str, int]) -> bool:
    """`heads` gives the ticket at the front of each resource's queue.

    Requests take turns, so that one for many resources is not starved. A saga that already holds
    a lock goes ahead of the queue, because those in front of it may be waiting for that lock.
    """
    if in_the_way(request, holders):
        return False
    return request.holding or all(heads.get(name) == request.ticket for name in request.resources)


def victim(waiting: Iterable[Request], holders: Mapping[str, str]) -> Request | None:
    """The youngest saga's request in a cycle of waiters, if there is one."""
    edges: dict[str, dict[str, Request]] = {}
    for request in waiting:
        for holder in in_the_way(request, holders):
            edges.setdefault(request.owner, {})[holder] = request
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        cycle: list[str] = error.args[1]  # each member is waited for by the next
        members = (edges[waiter][holder] for holder, waiter in pairwise(cycle))
        return max(members, key=lambda request: (request.started, request.ticket))
    return None
