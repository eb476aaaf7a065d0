"""Every state that one plan can reach: those that need fewer faults first, then breadth first."""

import gc
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from prove import judge
from prove.adapter.machine import begin
from prove.moves import make, moves, words
from prove.specs import Scope, Spec
from prove.view import Violation
from prove.world import Move, World

Trail = tuple["Trail", Move] | None


@dataclass(frozen=True)
class Finding:
    rule: str
    message: str
    plan: str
    trace: tuple[str, ...]
    states: int  # how many had been searched by then

    def __str__(self) -> str:
        steps = (f"  {number:2}. {line}" for number, line in enumerate(self.trace, 1))
        return "\n".join((self.message, f"  plan {self.plan}", *steps))


@dataclass
class Result:
    states: int = 0
    findings: dict[str, Finding] = field(default_factory=dict)  # the first of each rule

    def note(self, spec: Spec, violation: Violation, trail: Trail) -> None:
        if violation.rule in self.findings:
            return
        trace = []
        while trail is not None:
            trail, move = trail
            trace.append(words(move))
        self.findings[violation.rule] = Finding(
            violation.rule, str(violation), str(spec), tuple(reversed(trace)), self.states
        )


def first_world(spec: Spec, *, audit: bool) -> World:
    world = World()
    world.admit(*begin(spec, audit=audit))
    return world


class Search:
    """A state is expanded once, with the fewest faults that reach it, so it has the most left.

    Nothing is searched beyond a violation.
    """

    def __init__(self, spec: Spec, scope: Scope) -> None:
        self.spec, self.scope, self.result = spec, scope, Result()
        self.numbers: dict[Hashable, int] = {}
        self.trails: dict[int, Trail] = {}  # of the states that have been expanded
        self.sources: defaultdict[int, list[int]] = defaultdict(list)  # by moves that are no fault
        self.ends: list[int] = []

    def run(self) -> Result:
        first = first_world(self.spec, audit=self.scope.audit)
        ahead: Frontier = defaultdict(list, {0: [(self._number(first), first, None)]})
        for left in range(self.scope.faults, -1, -1):
            frontier, ahead = ahead, defaultdict(list)
            while frontier:
                depth = min(frontier)
                for number, world, trail in frontier.pop(depth):
                    if number not in self.trails:
                        self.trails[number] = trail
                        self._expand(number, world, frontier, ahead if left else None, depth + 1)
        self._check_that_all_can_end()
        return self.result

    def _number(self, world: World) -> int:
        return self.numbers.setdefault(world.key(), len(self.numbers))

    def _expand(
        self, number: int, world: World, frontier: "Frontier", ahead: "Frontier | None", depth: int
    ) -> None:
        self.result.states += 1
        trail = self.trails[number]
        possible, quiet = moves(world, self.scope, faults=ahead is not None)
        try:
            if quiet and judge.at_rest(world):
                self.ends.append(number)
        except Violation as violation:
            self.result.note(self.spec, violation, trail)
            self.ends.append(number)
            return
        for move in possible:
            try:
                after = make(world, move)
            except Violation as violation:
                self.result.note(self.spec, violation, (trail, move))
                if not move[0]:
                    self.ends.append(number)
                continue
            reached = self._number(after)
            if not move[0]:
                self.sources[reached].append(number)
            if reached not in self.trails:
                queue = ahead if move[0] and ahead is not None else frontier
                queue[depth].append((reached, after, (trail, move)))

    def _check_that_all_can_end(self) -> None:
        able, queue = set(self.ends), list(self.ends)
        for number in queue:
            fresh = set(self.sources[number]) - able
            able |= fresh
            queue += fresh
        for number, trail in self.trails.items():
            if number not in able:
                rule = "from here the sagas cannot end, even with a person and no more faults"
                self.result.note(self.spec, Violation(rule), trail)
                return


Frontier = defaultdict[int, list[tuple[int, World, Trail]]]


def search(spec: Spec, scope: Scope) -> Result:
    # A search keeps all that it makes until it ends, so a collection would find nothing.
    gc.disable()
    try:
        return Search(spec, scope).run()
    finally:
        gc.enable()
