"""Applies the core's lock rules to the lock tables."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.core import lock_queue
from orchestrator.core.lock_queue import Holders, Path, Request
from orchestrator.core.triggers import DenyLocks, GrantLocks, Notice
from orchestrator.core.values import Failure
from orchestrator.store import ancestry, lock_requests, locks
from orchestrator.store.lock_requests import Ask

Answer = tuple[str, Notice]


def settle(
    *,
    asks: Sequence[Ask] = (),
    leaving: Collection[str] = (),
    ending: Mapping[str, str] | None = None,
    revisit: Collection[str] = (),
    review: Collection[int] = (),
) -> list[Answer]:
    """Queue the `asks`, drop the sagas `leaving` or `ending` (to their roots), serve the next.

    The queues of the resources in `revisit` are served too, and the tickets in `review` are
    looked at as if they were new.
    """
    locks.serialize()
    ending = ending or {}
    asks = [ask for ask in asks if ask.saga not in leaving and ask.saga not in ending]
    tickets = lock_requests.enqueue(asks) if asks else []
    serving = _Serving(
        new={*tickets, *review},
        impatient={ticket for ticket, ask in zip(tickets, asks, strict=True) if not ask.wait},
        stirred={*revisit, *_let_go(leaving, ending)},
    )
    serving.run()
    return serving.answers


def _let_go(leaving: Collection[str], ending: Mapping[str, str]) -> set[str]:
    """Returns the resources whose holders or queues changed."""
    roots = {saga for saga, root in ending.items() if saga == root}
    children = {saga: root for saga, root in ending.items() if root not in roots}
    stirred: set[str] = set()
    if (leaving or children) and (tickets := lock_requests.of_sagas({*leaving, *children})):
        stirred |= lock_requests.withdraw(tickets=tickets)
    if children:
        paths = ancestry.paths(children)
        stirred |= locks.pass_up({c: lock_queue.heir(paths[c], ending)[-1] for c in children})
    if roots:
        stirred |= lock_requests.withdraw(roots=roots) | locks.free(roots)
    return stirred


@dataclass
class _Serving:
    new: set[int]  # tickets that have been neither answered nor checked for cycles
    impatient: set[int]
    stirred: set[str]  # resources whose next in line may be able to run
    promoted: set[int] = field(default_factory=set)
    filed: set[int] = field(default_factory=set)
    holdings: list[tuple[Path, str]] = field(default_factory=list)  # just taken, and still wanted
    answers: list[Answer] = field(default_factory=list)

    def run(self) -> None:
        while self.new or self.stirred or self.promoted or self.holdings:
            waiting, holders, heads = self._candidates()
            granted = self._grant(waiting, holders, heads)
            self.new &= {request.ticket for request in waiting} - granted
            waiting = [request for request in waiting if request.ticket in self.new]
            if unfiled := [request for request in waiting if request.ticket not in self.filed]:
                lock_requests.note_waits(unfiled)
                self.filed |= self.new
            # After a grant the same resources are served again. One stays free when its next in
            # line has lost another to this round, and a new holder's descendants may take theirs.
            if not granted:
                self.new, self.stirred = set(), set()
                self._deny(waiting, holders)

    def _candidates(self) -> tuple[list[Request], dict[str, Path], dict[str, int]]:
        tickets, self.promoted = self.new | self.promoted, set()
        if self.stirred:
            tickets |= lock_requests.next_in_line(self.stirred)
        if not (tickets and (requests := lock_requests.read(tickets))):
            return [], {}, {}
        return requests, *locks.holders_and_heads({name for r in requests for name in r.resources})

    def _grant(
        self, requests: list[Request], holders: dict[str, Path], heads: dict[str, int]
    ) -> set[int]:
        before, granted = dict(holders), []
        for request in requests:
            if lock_queue.grantable(request, holders, heads):
                granted.append(request)
                holders.update(dict.fromkeys(request.resources, request.path))
        if not granted:
            return set()
        tokens, wanted = locks.grant(granted)
        if first_timers := {request.path[0] for request in granted if not request.holding}:
            self.promoted = lock_requests.promote(first_timers)
        self.stirred = self.stirred - set(tokens) | wanted
        for name in wanted:
            sagas = lock_queue.new_blockers(before.get(name, ()), holders[name])
            self.holdings += [(saga, name) for saga in sagas]
        for request in granted:
            own = {name: tokens[name] for name in sorted(request.resources)}
            self.answers.append((request.saga, GrantLocks(request.step, own, request.generation)))
        return {request.ticket for request in granted}

    def _deny(self, waiting: list[Request], holders: Holders) -> None:
        """Refuse those that will not wait, and break the cycles that waits and grants closed."""
        if refused := [request for request in waiting if request.ticket in self.impatient]:
            self._refuse(refused, "locked", "another saga holds or waits for")
        suspects = lock_requests.contested(self.holdings) if self.holdings else set()
        self.holdings = []
        for request in waiting:
            # Only a family that holds something can be waited for, and so be in a cycle.
            if request.holding and request.ticket not in self.impatient:
                suspects |= lock_queue.in_the_way(request, holders)
        while victims := _deadlocked(suspects):
            self._refuse(
                victims, "deadlock", "it was the youngest in a cycle of sagas, waiting for"
            )

    def _refuse(self, requests: Sequence[Request], code: str, why: str) -> None:
        self.stirred |= lock_requests.withdraw(tickets=[request.ticket for request in requests])
        for request in requests:
            error = Failure(code, f"{why} {', '.join(sorted(request.resources)[:5])}")
            self.answers.append((request.saga, DenyLocks(request.step, error, request.generation)))


def _deadlocked(suspects: set[Path]) -> Sequence[Request]:
    """The requests to refuse for one cycle that these sagas lead to."""
    rivals = _rivals(suspects)
    links = [
        lock_requests.read(lock_requests.under(waiter[-1], rivals[waiter][rival]))
        for waiter, rival in lock_queue.cycle(rivals)
    ]
    return lock_queue.victims(links) if links and all(links) else ()


def _rivals(sagas: set[Path]) -> dict[Path, dict[Path, list[str]]]:
    """The part of the waits-for graph that these sagas lead to, with each edge's resources."""
    graph: dict[Path, dict[Path, list[str]]] = {}
    while paths := {path[-1]: path for path in sagas if path not in graph}:
        graph |= {path: {} for path in paths.values()}
        if not (wanted := lock_requests.wanted_under(paths)):
            break
        holders, _ = locks.holders_and_heads({name for _, name in wanted})
        for saga, name in wanted:
            if rival := lock_queue.rival(paths[saga], holders.get(name, ())):
                graph[paths[saga]].setdefault(rival, []).append(name)
        sagas = {rival for path in paths.values() for rival in graph[path]}
    return graph
