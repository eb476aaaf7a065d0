"""Random families that take locks, and a judge that shares no code with the lock rules."""

from collections import Counter
from dataclasses import dataclass
from itertools import count
from uuid import uuid4

GRANTED = "granted"


@dataclass(frozen=True)
class Want:
    saga: str
    step: str
    names: tuple[str, ...]
    wait: bool


class Families:
    """`table` has `born(saga, parent, root)` and `settle(wants, leaving, ending)`.

    The second gives (step, outcome) pairs, in the order in which they were decided.
    """

    def __init__(self, table, rng):
        self.table, self.rng = table, rng
        self.parent = {}  # of each running saga
        self.has = {}  # what each took, or got from children that ended
        self.waiting = {}  # by step, in the order of asking
        self.steps = count()
        self.seen = Counter()

    def line(self, saga):
        return [saga, *self.line(self.parent[saga])] if saga else []

    def play(self, turns):
        for _ in range(self.rng.randint(1, 3)):
            self.bear(None)
        names = "abcde"[: self.rng.randint(2, 5)]
        for _ in range(turns):
            if self.rng.random() < 0.5 and len(self.parent) < 9:
                self.bear(self.rng.choice([None, *self.parent, *self.parent]))
            wants, leaving, ending = [], [], []
            for saga in self.rng.sample(list(self.parent), min(len(self.parent), 3)):
                dice = self.rng.random()
                if dice < 0.4:
                    some = tuple(self.rng.sample(names, self.rng.choice([1, 1, 1, 2])))
                    wants.append(Want(saga, f"s{next(self.steps)}", some, dice > 0.04))
                elif dice < 0.44:
                    leaving.append(saga)
                elif dice < 0.6 and self.may_end(saga):
                    ending.append(saga)
            self.settle(wants, leaving, ending)
        while self.parent:
            ending = [saga for saga in self.parent if self.may_end(saga)]
            assert ending, "nothing can go on"
            self.settle([], [], ending)
        return self.seen

    def bear(self, parent):
        saga = str(uuid4())
        self.parent[saga], self.has[saga] = parent, set()
        self.table.born(saga, parent, self.line(saga)[-1])

    def may_end(self, saga):
        return not self.needs(saga)

    def settle(self, wants, leaving, ending):
        answers = self.table.settle(wants, leaving, ending)
        self.waiting = {step: w for step, w in self.waiting.items() if w.saga not in leaving}
        self.waiting |= {want.step: want for want in wants}
        for saga in ending:
            names = self.has.pop(saga)
            if parent := self.parent.pop(saga):
                self.has[parent] |= names
        for step, outcome in answers:
            self.judge(self.waiting[step], outcome)
            del self.waiting[step]
        for want in self.waiting.values():
            assert want.wait
            assert not self.in_cycle(want), "a deadlock went unnoticed"
            assert self.needs(want) or self.must_queue(want, behind_holders=True), "it is idle"

    def judge(self, want, outcome):
        self.seen[outcome] += 1
        if outcome == GRANTED:
            assert not self.needs(want), "two sagas have one lock, and neither is an ancestor"
            assert not self.must_queue(want), "it jumped the queue"
            self.seen["taken over"] += any(
                self.has[above].intersection(want.names) for above in self.line(want.saga)[1:]
            )
            self.has[want.saga].update(want.names)
        elif outcome == "locked":
            assert not want.wait
        else:
            assert self.in_cycle(want), "a false victim"
            roots = {self.line(n)[-1] for n in self.needs(want)}
            self.seen["in a family" if self.line(want.saga)[-1] in roots else "across"] += 1

    def must_queue(self, want, *, behind_holders=False):
        rivals = [other for other in self.waiting.values() if set(other.names) & set(want.names)]
        if self.family_holds(want):
            return False
        return rivals[0] != want or (behind_holders and any(map(self.family_holds, rivals)))

    def family_holds(self, want):
        root = self.line(want.saga)[-1]
        return any(self.has[saga] for saga in self.parent if root in self.line(saga))

    def needs(self, node):
        """What must be over before a want can be served, or a saga can end."""
        if isinstance(node, Want):
            holders = (saga for saga, names in self.has.items() if names.intersection(node.names))
            return {s for holder in holders for s in self.line(holder)} - {*self.line(node.saga)}
        children = {saga for saga, parent in self.parent.items() if parent == node}
        return children | {want for want in self.waiting.values() if want.saga == node}

    def in_cycle(self, want):
        reached, front = set(), self.needs(want)
        while front:
            reached |= front
            front = {other for node in front for other in self.needs(node)} - reached
        return want in reached
