"""Applies the core's lock rules to the lock tables."""

from collections.abc import Collection, Mapping, Sequence

from orchestrator.core import lock_queue
from orchestrator.core.effects import AskForLocks
from orchestrator.core.lock_queue import Request
from orchestrator.core.state import Failure
from orchestrator.core.triggers import DenyLocks, GrantLocks, Notice
from orchestrator.execution.change import Change
from orchestrator.store import locks

Answer = tuple[str, Notice]


def settle(
    *,
    asks: Sequence[tuple[Change, AskForLocks]] = (),
    leaving: Mapping[str, str] | None = None,
    ending: Collection[str] = (),
    revisit: Collection[str] = (),
) -> list[Answer]:
    """Queue the `asks`, drop the sagas `leaving` (to their roots) or `ending`, serve the next."""
    locks.serialize()
    tickets = locks.enqueue([_request(change, ask) for change, ask in asks]) if asks else []
    impatient = {ticket for ticket, (_, ask) in zip(tickets, asks, strict=True) if not ask.wait}
    stirred = set(revisit)
    if leaving:
        theirs = locks.requests(owners=leaving.values())
        stirred |= locks.withdraw(tickets=[r.ticket for r in theirs if r.saga in leaving])
    if ending:
        stirred |= locks.withdraw(owners=ending) | locks.free(ending)
    answers: list[Answer] = []
    candidates = set(tickets)
    while candidates or stirred:
        candidates |= locks.next_in_line(stirred) if stirred else set()
        waiting = locks.requests(tickets=candidates) if candidates else []
        granted = _grant(waiting, answers)
        waiting = [request for request in waiting if request.ticket not in granted]
        # A grant can serve its owner's other requests, or close a cycle through them.
        others = locks.requests(owners=set(granted.values())) if granted else []
        denied = _deny(waiting, impatient, answers) if not others else set()
        candidates = {request.ticket for request in (*others, *waiting)} if others else set()
        # A resource stays free when its next in line lost another resource to this round's grants.
        stirred = (stirred if granted else set()) | denied
    return answers


def _request(change: Change, ask: AskForLocks) -> dict[str, object]:
    return {
        "saga": change.saga.id,
        "owner": change.saga.root,
        "step": ask.step,
        "generation": change.state.generation,
        "rank": -change.saga.priority,
        "started": change.saga.started,
        "resources": ask.resources,
    }


def _grant(requests: list[Request], answers: list[Answer]) -> dict[int, str]:
    """Returns the owners of the granted requests, by ticket."""
    if not requests:
        return {}
    holders, heads = locks.holders_and_heads({name for r in requests for name in r.resources})
    granted = []
    for request in requests:
        if lock_queue.grantable(request, holders, heads):
            granted.append(request)
            holders.update(dict.fromkeys(request.resources, request.owner))
    owners = {request.ticket: request.owner for request in granted}
    tokens = locks.grant(owners, set(owners.values())) if granted else {}
    for request in granted:
        own = {name: tokens[name] for name in sorted(request.resources)}
        answers.append((request.saga, GrantLocks(request.step, own, request.generation)))
    return owners


def _deny(waiting: list[Request], impatient: set[int], answers: list[Answer]) -> set[str]:
    """Refuse those that will not wait, and break cycles. Returns the resources they wanted."""
    stirred: set[str] = set()

    def refuse(requests: list[Request], code: str, why: str) -> None:
        stirred.update(locks.withdraw(tickets=[request.ticket for request in requests]))
        for request in requests:
            error = Failure(code, f"{why} {', '.join(sorted(request.resources)[:5])}")
            answers.append((request.saga, DenyLocks(request.step, error, request.generation)))

    if refused := [request for request in waiting if request.ticket in impatient]:
        refuse(refused, "locked", "another saga holds or waits for")
    # Only a saga that holds something can be waited for, and so be in a cycle.
    suspects = {r.owner for r in waiting if r.holding and r.ticket not in impatient}
    while suspects and (victim := lock_queue.victim(*_reachable(suspects))):
        refuse([victim], "deadlock", "it was the youngest in a cycle of sagas, waiting for")
    return stirred


def _reachable(owners: set[str]) -> tuple[list[Request], dict[str, str]]:
    """The part of the waits-for graph that these owners lead to."""
    waiting: list[Request] = []
    holders: dict[str, str] = {}
    seen: set[str] = set()
    while owners and (found := locks.requests(owners=owners)):
        seen |= owners
        waiting += found
        holders |= locks.holders_and_heads({name for r in found for name in r.resources})[0]
        owners = set(holders.values()) - seen
    return waiting, holders
